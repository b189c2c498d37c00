#include "run/checks.h"

#include <float.h>
#include <inttypes.h>

#include "ops/ops.h"
#include "run/group.h"
#include "run/optimizer.h"

static keel_status check_tensor(const keel_graph *g, size_t known, const keel_tensor *x,
                                const char *what, keel_error *error) {
    if (!x) return fail(error, KEEL_EINPUT, "%s is NULL", what);
    if (x->node->graph != g)
        return fail(error, KEEL_EINPUT, "%s is a tensor of another graph", what);
    if (x->id >= known)
        return fail(error, KEEL_EINPUT, "%s was added to the graph after the run was created",
                    what);
    return KEEL_OK;
}

static keel_status check_rate_factor(const keel_graph *g, const keel_rate_factor *f,
                                     keel_error *error) {
    if (!f->name) return fail(error, KEEL_EINPUT, "a rate factor's name is NULL");
    if (!(f->factor >= 0 && f->factor < FLT_MAX))
        return fail(error, KEEL_EINPUT,
                    "the rate factor of \"%s\" is %g, and must be finite and 0 or more", f->name,
                    f->factor);
    for (size_t i = 0; i < g->nodes.count; i++)
        if (g->nodes.items[i]->state && name_is_under(g->nodes.items[i]->state->name, f->name))
            return KEEL_OK;
    return fail(error, KEEL_EINPUT, "the rate factor for \"%s\" matches no layer or parameter",
                f->name);
}

keel_status check_options(const keel_graph *g, const executor_options *options, keel_error *error) {
    const keel_run_options *run = &options->run;
    TRY(keel_graph_check(g, error));
    if (run->group < 0)
        return fail(error, KEEL_EINPUT, "the group is %" PRId64 ", and must be 1 or more",
                    run->group);
    if (!run->loss) return KEEL_OK;
    TRY(check_tensor(g, tensor_count(g), run->loss, "the loss", error));
    if (options->divisor)
        TRY(check_tensor(g, tensor_count(g), options->divisor, "the divisor", error));
    if (options->tally_count > MAX_TALLIES)
        return fail(error, KEEL_EINPUT, "a step has at most %d tallies", MAX_TALLIES);
    for (size_t i = 0; i < options->tally_count; i++)
        TRY(check_tensor(g, tensor_count(g), options->tallies[i], "a tally", error));
    if (run->rate_factor_count > 0 && !run->rate_factors)
        return fail(error, KEEL_EINPUT, "the rate factors are NULL");
    for (size_t i = 0; i < run->rate_factor_count; i++)
        TRY(check_rate_factor(g, &run->rate_factors[i], error));
    return optimizer_check(&run->optimizer, error);
}

static keel_status check_inputs(const keel_graph *g, size_t known, const batch_source *batch,
                                keel_error *error) {
    for (size_t i = 0; i < batch->input_count; i++) {
        const keel_tensor *x = batch->inputs[i];
        TRY(check_tensor(g, known, x, "a feed's input", error));
        if (!is_input(x))
            return fail(error, KEEL_EINPUT, "feed %zu is for a tensor that is no keel_input()", i);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (batch->inputs[earlier] == x)
                return fail(error, KEEL_EINPUT, "the input \"%s\" is fed twice",
                            x->node->origin.layer);
    }
    return KEEL_OK;
}

keel_status check_batch(const keel_graph *g, size_t known, const batch_source *batch,
                        keel_error *error) {
    if (batch->samples < 1 || batch->samples > INT32_MAX)
        return fail(error, KEEL_EINPUT, "a batch of %" PRId64 " samples: 1 to 2^31 - 1 are allowed",
                    batch->samples);
    if (batch->input_count > MAX_FEEDS)
        return fail(error, KEEL_EINPUT, "a batch has at most %d feeds", MAX_FEEDS);
    TRY(check_inputs(g, known, batch, error));
    if (batch->fetch_count > 0 && !batch->fetches)
        return fail(error, KEEL_EINPUT, "the fetches are NULL");
    for (size_t i = 0; i < batch->fetch_count; i++) {
        const keel_tensor *x = batch->fetches[i].tensor;
        TRY(check_tensor(g, known, x, "a fetch's tensor", error));
        if (shape_batch_axis(x->shape) > 0)
            return fail(error, KEEL_EINPUT, "fetch %zu is %s, and its batch axis must come first",
                        i, show_shape(x->shape).text);
    }
    return KEEL_OK;
}

keel_status check_fetch_room(const batch_source *batch, keel_error *error) {
    for (size_t i = 0; i < batch->fetch_count; i++) {
        const keel_fetch *f = &batch->fetches[i];
        int64_t bytes = tensor_bytes(f->tensor, batch->samples);
        if (!f->data) return fail(error, KEEL_EINPUT, "the data of fetch %zu is NULL", i);
        if (f->bytes != (uint64_t)bytes)
            return fail(error, KEEL_EINPUT,
                        "fetch %zu has %zu bytes, and %s for %" PRId64 " samples takes %" PRId64, i,
                        f->bytes, show_shape(f->tensor->shape).text, batch->samples, bytes);
    }
    return KEEL_OK;
}
