/* PyTorch names a tensor after every module around it. So a network that was saved from inside a
 * wrapper has a prefix on all its names, like "module.", "_orig_mod." or "model.backbone.". */
#ifndef KEEL_TRAIN_WEIGHTS_NAME_PREFIX_H
#define KEEL_TRAIN_WEIGHTS_NAME_PREFIX_H

#include "base/report.h"
#include "formats/safetensors.h"
#include "run/store.h"

/* Finds the prefix under which the file has most of the store's names, and narrows the file to it.
 * No prefix at all wins a tie; any other tie is an error. */
keel_status drop_name_prefix(safetensors *file, const keel_store *store, reporter *report,
                             keel_error *error);

#endif
