#include "run/fault.h"

typedef struct finding {
    const char *what; /* NULL while all is finite */
    origin origin;
    int64_t sample; /* in the group; -1 if it cannot be told */
} finding;

static keel_status stop_at_fault(void *context, const watched_piece *piece, keel_error *error) {
    (void)error;
    for (int64_t i = 0; i < piece->count; i++) {
        if (isfinite(piece->values[i])) continue;
        *(finding *)context = (finding){
            isnan(piece->values[i]) ? "a NaN" : "an infinity", piece->origin,
            piece->sample_elements > 0 ? (piece->first + i) / piece->sample_elements : -1};
        return KEEL_ENONFINITE;
    }
    return KEEL_OK;
}

static keel_status show_inputs(const group_program *p, binding on, const watcher *watch,
                               keel_error *error) {
    for (size_t i = 0; i < p->input_count; i++) {
        const keel_tensor *x = p->inputs[i];
        if (x->type != KEEL_F32) continue;
        watched_piece like = {.origin = x->node->origin};
        if (shape_batch_axis(x->shape) == 0) like.sample_elements = tensor_bytes(x, 1) / 4;
        TRY(bound_program_show(&p->bound, on, (address){AREA_FEED, p->input_offsets[i]},
                               tensor_bytes(x, p->samples), like, watch, error));
    }
    return KEEL_OK;
}

keel_status find_fault_in_group(group_program *p, binding on, share *samples, keel_error *error) {
    finding found = {0};
    watcher watch = {stop_at_fault, &found};
    keel_status status = show_inputs(p, on, &watch, error);
    bool in_input = found.what != NULL;
    if (status == KEEL_OK) status = bound_program_run(&p->bound, on, &watch, error);
    if (!found.what) return status;
    if (found.sample >= 0)
        *samples = (share){samples->first + found.sample, samples->first + found.sample + 1};
    if (in_input)
        return fail(error, KEEL_ENONFINITE, "the input \"%s\" holds %s", found.origin.layer,
                    found.what);
    return fail(error, KEEL_ENONFINITE, "layer %s (%s) gave %s in the %s pass",
                found.origin.layer ? found.origin.layer : "without a name", found.origin.op,
                found.what, found.origin.pass == PASS_FORWARD ? "forward" : "backward");
}

keel_status find_fault_in_state(const bound_program *update, keel_error *error) {
    finding found = {0};
    watcher watch = {stop_at_fault, &found};
    /* The program lists them from its last launch to its first. */
    for (size_t i = update->code.states.count; i-- > 0;) {
        const state_spec *spec = update->states[i];
        keel_status status =
            bound_program_show(update, (binding){0}, (address){AREA_STATE + (int)i, 0},
                               state_bytes(spec), (watched_piece){0}, &watch, error);
        if (found.what)
            return fail(error, KEEL_ENONFINITE, "the update gave %s in %s", found.what, spec->name);
        TRY(status);
    }
    return KEEL_OK;
}
