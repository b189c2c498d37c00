/* Things that are slow to make, kept between runs in $XDG_CACHE_HOME/keel, or ~/.cache/keel. Any
 * number of processes may share the folder, and anything in it may be deleted at any time. Nothing
 * here fails: a cache that is missing, damaged or read-only just has no entry. */
#ifndef KEEL_BASE_CACHE_H
#define KEEL_BASE_CACHE_H

#include "base/strbuf.h"

/* `key` is any text that decides the content. On a miss, `content` is left empty. */
bool cache_read(const char *key, strbuf *content);
void cache_write(const char *key, const strbuf *content);

#endif
