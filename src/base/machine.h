/* What this machine gives the process. None of it may decide a result. */
#ifndef KEEL_BASE_MACHINE_H
#define KEEL_BASE_MACHINE_H

#include "base/common.h"

/* An environment variable, or NULL. */
const char *machine_variable(const char *name);
/* The least of the affinity mask, the physical cores in it and the cgroup's quota. */
int machine_cores(void);
/* Bytes that can be had without swapping: reclaimable cache counts, and cgroup limits apply. */
uint64_t machine_free_memory(void);
/* This process's resident bytes, now and at their highest. */
uint64_t machine_resident_bytes(void);
uint64_t machine_peak_bytes(void);
/* A clock that never goes back. */
double machine_seconds(void);
/* For a loop that has polled for this long: offers the core to others, and later on sleeps a
 * little. */
void machine_pause(double seconds_waited);

#endif
