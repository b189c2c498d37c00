/* The cache that all Hugging Face tools share. A repository's folder holds refs/main, which names
 * a commit, and that commit's files in snapshots/COMMIT. Only the standard client writes there. */
#ifndef KEEL_FORMATS_HUB_CACHE_H
#define KEEL_FORMATS_HUB_CACHE_H

#include "base/arena.h"
#include "base/error.h"

/* Like "timm/resnet50.a1_in1k". Such a name is also safe in a path and on a command line. */
bool hub_is_repository_name(const char *name);
/* Whether the environment forbids downloads. */
bool hub_is_offline(void);

/* The folder that the cache has, or would have, for a repository. */
keel_status hub_cache_folder(arena *a, const char *repository, const char **folder,
                             keel_error *error);
/* The path of a file of the main branch. NULL if it is not cached, or when memory runs out. */
const char *hub_cached_file(arena *a, const char *folder, const char *name);
/* How much of the repository is on disk, unfinished downloads included. */
int64_t hub_cached_bytes(const char *folder);

#endif
