/* The config.json that timm saves beside its weights. */
#ifndef KEEL_FORMATS_TIMM_CONFIG_H
#define KEEL_FORMATS_TIMM_CONFIG_H

#include "base/arena.h"
#include "base/error.h"
#include "image/settings.h"

typedef struct timm_config {
    const char *architecture; /* like "resnet50", or NULL */
    image_preparation preparation;
} timm_config;

/* Sets what the file says, and leaves the rest. Keys that Keel has no use for are ignored. */
keel_status timm_config_read(arena *a, const char *path, timm_config *config, keel_error *error);

#endif
