/* "é" is one character on most systems, and an "e" and an accent in the file names of macOS. */
#ifndef KEEL_BASE_TEXT_COMPOSE_H
#define KEEL_BASE_TEXT_COMPOSE_H

#include "base/common.h"

/* Joins each character with the marks that follow it, in place, which turns Unicode's decomposed
 * form (NFD) into its composed one (NFC). Marks are not reordered, so a letter may keep apart one
 * that comes after a mark that it cannot take. */
void text_compose(char *text);
/* A quick test: if false, composing changes nothing. */
bool text_may_compose(const char *text);

#endif
