/* The verbs of the `keel` command, as one call. */
#ifndef KEEL_COMMAND_H
#define KEEL_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "keel/status.h"

/* Ignore kinds that you do not know: later releases may add some. */
typedef enum keel_event_kind {
    KEEL_EVENT_NOTICE,   /* a line of news: a guess, an epoch's scores */
    KEEL_EVENT_WARNING,  /* a line about something that is probably a mistake */
    KEEL_EVENT_PROGRESS, /* `text` names an activity, and the counts say how far it is */
    KEEL_EVENT_OUTPUT,   /* a piece of what the command writes to stdout, newlines included */
} keel_event_kind;

typedef struct keel_event {
    keel_event_kind kind;
    const char *text;    /* UTF-8, valid during the call */
    int64_t done, total; /* samples; the total is 0 when unknown */
    double per_second;
    double seconds_left; /* of the whole job; negative when unknown */
} keel_event;

/* Called on the thread that called keel_perform(), in the "C" locale and the default floating-point
 * mode. Returning false stops the job at the next safe point, with KEEL_ESTOPPED; a training run
 * writes a checkpoint first. */
typedef bool (*keel_listener)(void *context, const keel_event *event);

/* Performs one command line, without the program's name: {"train", "--model", "mlp", ...}. If
 * `json` is not NULL, it receives what --json prints for a verb that gives one object, else
 * NULL; release it with keel_free(). Only `verify` gives one after a failure, when devices differ.
 * The listener may be NULL. Under mpirun, all ranks must make the call; after a failure, all have
 * its status and one has its message, and they should exit. */
KEEL_API keel_status keel_perform(const char *const *arguments, size_t count,
                                  keel_listener listener, void *context, char **json,
                                  keel_error *error);

#endif
