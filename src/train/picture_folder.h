/* A folder that `predict` fills with a picture for each photo. Nothing is ever overwritten. */
#ifndef KEEL_TRAIN_PICTURE_FOLDER_H
#define KEEL_TRAIN_PICTURE_FOLDER_H

#include "train/options.h"

typedef struct picture_folder {
    const char *path;   /* NULL if no such pictures are wanted */
    const char *option; /* that named it, for messages */
    const char *suffix; /* of each file, like ".png" */
} picture_folder;

/* Fails unless the folder is new or empty, and lies outside the inputs. It makes nothing. */
keel_status picture_folder_check(const picture_folder *folder, word_list inputs, keel_error *error);
/* A free path in the folder, named after the photo. If another has taken that name, it also has
 * `number`. NULL when memory runs out. */
const char *picture_folder_path(arena *a, const picture_folder *folder, const char *photo,
                                int64_t number);

#endif
