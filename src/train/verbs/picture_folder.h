/* The folder --out, where `predict` saves pictures. Nothing is ever overwritten. */
#ifndef KEEL_TRAIN_VERBS_PICTURE_FOLDER_H
#define KEEL_TRAIN_VERBS_PICTURE_FOLDER_H

#include "train/options/options.h"

/* Fails unless the folder is new or empty, and lies outside the inputs. It makes nothing. */
keel_status picture_folder_check(const char *folder, word_list inputs, keel_error *error);
/* A free path in the folder, named after the photo and ending in `suffix`. If another has taken
 * that name, it also has `number`. NULL when memory runs out. */
const char *picture_folder_path(arena *a, const char *folder, const char *photo, const char *suffix,
                                int64_t number);

#endif
