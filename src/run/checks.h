/* What an executor refuses, before it does any work. */
#ifndef KEEL_RUN_CHECKS_H
#define KEEL_RUN_CHECKS_H

#include "run/executor.h"

keel_status check_options(const keel_graph *g, const executor_options *options, keel_error *error);
/* `known` is the graph's tensor_count() when the executor was made. */
keel_status check_batch(const keel_graph *g, size_t known, const batch_source *batch,
                        keel_error *error);
/* The part that a plan does without: the room for fetches. */
keel_status check_fetch_room(const batch_source *batch, keel_error *error);

#endif
