/* Models on the Hugging Face hub. Keel reads them from the standard cache and speaks no HTTP: what
 * is missing comes through the standard client, which knows about tokens, proxies and mirrors. */
#ifndef KEEL_FORMATS_HUB_H
#define KEEL_FORMATS_HUB_H

#include "base/arena.h"
#include "base/error.h"
#include "base/report.h"

#define HUB_WEIGHTS "model.safetensors"
#define HUB_CONFIG "config.json"

/* Gives the path of a repository's HUB_WEIGHTS. Its HUB_CONFIG is beside that, or there has been a
 * warning. A failure says how to get the file by other means. */
keel_status hub_fetch(arena *a, const char *repository, reporter *report, const char **path,
                      keel_error *error);

#endif
