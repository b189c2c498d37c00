/* --profile: a profile of the first device's steps, its tables and its trace. */
#ifndef KEEL_TRAIN_JOB_PROFILING_H
#define KEEL_TRAIN_JOB_PROFILING_H

#include <jansson.h>

#include "base/strbuf.h"
#include "run/profile.h"

typedef struct profiling {
    profile profile;
    short_text device;
    device_ceilings ceilings; /* 0 if the device cannot measure them */
} profiling;

/* What a profile holds for the whole run, for the memory plan. */
uint64_t profiling_bytes(void);

/* Start from {0}, and free the profile even after a failure. It measures the device's ceilings,
 * which takes MEASURING_BYTES for a moment. */
keel_status profiling_start(profiling *p, device *d, keel_error *error);

/* These need one step or more. */
void profiling_format(const profiling *p, strbuf *text);
/* NULL when memory runs out. */
json_t *profiling_to_json(const profiling *p);
/* In the Trace Event Format, which Perfetto opens. */
keel_status profiling_write_trace(const profiling *p, const char *path, keel_error *error);

#endif
