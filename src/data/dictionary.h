/* Numbers distinct texts in order of arrival. "true" and "false" match in any letter case, since
 * spreadsheets change it. */
#ifndef KEEL_DATA_DICTIONARY_H
#define KEEL_DATA_DICTIONARY_H

#include "base/strbuf.h"

#define NO_ENTRY UINT32_MAX

/* Start from {0}. */
typedef struct dictionary {
    strbuf texts;
    size_t *starts;
    uint32_t *slots;
    uint32_t count, capacity;
    bool failed; /* set for good when memory runs out */
} dictionary;

/* The text's number; NO_ENTRY when memory runs out. */
uint32_t dictionary_add(dictionary *d, const char *text);
uint32_t dictionary_find(const dictionary *d, const char *text);
/* Valid until the next addition. */
const char *dictionary_text(const dictionary *d, uint32_t entry);
size_t dictionary_bytes(const dictionary *d);
void dictionary_free(dictionary *d);

/* Texts match if their keys are equal. */
const char *dictionary_key(const char *text);

#endif
