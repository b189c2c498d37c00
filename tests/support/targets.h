/* The one list of ways to run a graph on this machine, all of which must give the same bits. */
#ifndef KEEL_TESTS_TARGETS_H
#define KEEL_TESTS_TARGETS_H

#include "keel/keel.h"
#include "kernels/precision.h"

typedef struct target {
    const char *name;
    const char *device;
    const char *isa; /* for KEEL_ISA; NULL leaves the choice to the engine */
    int threads;
    bool no_fusion;
} target;

/* The first, after NULL, is `ref`. If KEEL_TEST_DEVICE names a device, that is the only other.
 * Their buffers have guard bytes: see support/fence.h. */
const target *next_target(const target *t);
#define EACH_TARGET(t) for (const target *(t) = next_target(NULL); t; (t) = next_target(t))
/* The one for tests whose subject is not the device: the CPU at its best. */
extern const target usual_target;
/* One more for bf16: see support/emulation/pairs.h. */
extern const target emulated_pairs_target;

/* These end the test if they fail. */
/* The one that KEEL_TEST_DEVICE names, or else `otherwise`, without whose driver the test is
 * skipped. It stays open until the end. */
struct device *device_under_test(const char *otherwise);
keel_store *target_store(const target *t, uint64_t seed);
keel_run *target_run(const target *t, keel_store *store, const keel_graph *g,
                     keel_run_options options);
keel_run *target_run_in(precision_kind precision, const target *t, keel_store *store,
                        const keel_graph *g, keel_run_options options);

/* Ends the test unless the two are equal bit for bit. All NaNs count as equal. */
void check_same_bits(const char *what, const target *t, const float *got, const float *wanted,
                     size_t count);
/* Keeps what the first target got in `first`, and holds the others to it. */
void check_like_ref(const char *what, const target *t, const float *got, float *first,
                    size_t count);
/* Ends the test unless |got - wanted| <= tolerance. */
void check_near(const char *what, size_t element, double got, double wanted, double tolerance);

#endif
