/* What this machine gives the process. None of it may decide a result. */
#ifndef KEEL_BASE_MACHINE_H
#define KEEL_BASE_MACHINE_H

#include "base/strbuf.h"

/* An environment variable, or NULL. */
const char *machine_variable(const char *name);

/* Physical cores, each by the number of its first hardware thread. */
typedef struct core_set {
    uint64_t bits[16];
} core_set;

int core_set_size(const core_set *set);
bool core_sets_overlap(const core_set *a, const core_set *b);
void core_set_add(core_set *set, const core_set *more);

/* Those in the affinity mask of this process, and of the one that started it. */
core_set machine_core_set(void);
core_set machine_parent_core_set(void);
/* The cgroup's, in cores; INT_MAX if there is none. */
int machine_core_quota(void);
/* The least of the affinity mask, the physical cores in it and the cgroup's quota. */
int machine_cores(void);
/* How many of its threads can run at once: the logical processors in the affinity mask. */
int machine_processors(void);
/* Bytes that can be had without swapping: reclaimable cache counts, and cgroup limits apply. */
uint64_t machine_free_memory(void);
/* This process's resident bytes, at their highest. */
uint64_t machine_peak_bytes(void);
/* A clock that never goes back. */
double machine_seconds(void);
/* Seconds since 1970. */
double machine_time_of_day(void);
/* For a loop that has polled for this long: offers the core to others, and later on sleeps a
 * little. */
void machine_pause(double seconds_waited);
/* A signal ends it early. */
void machine_sleep(int seconds);
/* The host name. */
short_text machine_name(void);

#endif
