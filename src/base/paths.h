/* Paths as people write them in files. A path that is returned is NULL when memory runs out. */
#ifndef KEEL_BASE_PATHS_H
#define KEEL_BASE_PATHS_H

#include "base/arena.h"
#include "base/strbuf.h"

/* In any letter case. */
bool has_suffix(const char *path, const char *suffix);
/* The folder that a file is in. */
char *path_folder(arena *a, const char *path);
/* `path` from the folder of the file `holder`, unless it is absolute. */
char *path_beside(arena *a, const char *holder, const char *path);
/* Where `path` leads when it is written in the file `holder` (NULL for the command line). "~/" is
 * the home folder. A relative path starts beside the holder, unless it exists only from the
 * current folder. */
char *path_as_meant(arena *a, const char *path, const char *holder);
/* The same place from any folder. A link at its end is kept. */
char *path_absolute(arena *a, const char *path);
/* Appends a path as one word of a shell's command, in UTF-8. */
void append_shell_path(strbuf *s, const char *path);

#endif
