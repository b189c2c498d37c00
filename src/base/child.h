/* Running another program, with no shell. It gets our environment, reads nothing, and writes only
 * to us: the library never prints. */
#ifndef KEEL_BASE_CHILD_H
#define KEEL_BASE_CHILD_H

#include "base/error.h"

enum { CHILD_TAIL_BYTES = 2048 };

typedef struct child {
    bool is_running;
    bool succeeded;                  /* once it has ended: it exited with 0 */
    char tail[CHILD_TAIL_BYTES + 1]; /* the end of what it wrote to stdout and stderr */

    int process, output;
} child;

/* `arguments` ends with NULL, and starts with a program's name. If PATH has no such program, this
 * succeeds and the child is not running. */
keel_status child_start(child *c, const char *const *arguments, keel_error *error);
/* Waits for output or for the end, for at most so long. */
void child_wait(child *c, int milliseconds);
/* Ends the child at once, if it is running. */
void child_stop(child *c);

#endif
