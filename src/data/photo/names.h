/* Telling pictures from other files. A name suggests what a file is; its content decides. */
#ifndef KEEL_DATA_PHOTO_NAMES_H
#define KEEL_DATA_PHOTO_NAMES_H

#include "base/common.h"

/* Whether the first `length` bytes end like a picture's name, in any letter case. Formats that Keel
 * cannot read count too. */
bool ends_like_picture(const char *text, size_t length);
bool is_named_like_picture(const char *path);
/* By its first bytes. False if it cannot be read. */
bool holds_picture(const char *path);
/* By its name, or else its first bytes. */
bool seems_picture(const char *path);
/* Whether systems and tools leave folders of this name among a user's own. */
bool is_litter(const char *name);

#endif
