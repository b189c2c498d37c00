#include "run/fault.h"

typedef struct finding {
    const char *what; /* NULL if all is finite */
    int64_t offset;
} finding;

static keel_status scan(const bound_program *b, address from, int64_t bytes, finding *found,
                        keel_error *error) {
    float piece[2048];
    *found = (finding){0};
    for (int64_t done = 0; done < bytes; done += (int64_t)sizeof piece) {
        int64_t size = min_i64(sizeof piece, bytes - done);
        TRY(bound_program_read(b, (address){from.buffer, from.offset + done}, piece, size, error));
        for (int64_t i = 0; i < size / 4; i++) {
            if (isfinite(piece[i])) continue;
            *found = (finding){isnan(piece[i]) ? "a NaN" : "an infinity", done + i * 4};
            return KEEL_OK;
        }
    }
    return KEEL_OK;
}

static void narrow(group *samples, finding found, int64_t sample_bytes) {
    if (sample_bytes > 0) *samples = (group){samples->first + found.offset / sample_bytes, 1};
}

static keel_status check_inputs(const group_program *p, group *samples, keel_error *error) {
    for (size_t i = 0; i < p->input_count; i++) {
        const keel_tensor *x = p->inputs[i];
        if (x->type != KEEL_F32) continue;
        finding found;
        TRY(scan(&p->bound, (address){AREA_FEED, p->input_offsets[i]},
                 tensor_bytes(x, samples->count), &found, error));
        if (!found.what) continue;
        narrow(samples, found, tensor_bytes(x, 1));
        return fail(error, KEEL_ENONFINITE, "the input \"%s\" holds %s", x->node->origin.layer,
                    found.what);
    }
    return KEEL_OK;
}

keel_status find_fault_in_group(const group_program *p, group *samples, keel_error *error) {
    TRY(check_inputs(p, samples, error));
    const program *code = &p->bound.code;
    for (size_t i = 0; i < code->launch_count; i++) {
        const launch_note *note = &code->notes[i];
        finding found;
        TRY(bound_program_run_one(&p->bound, i, error));
        TRY(scan(&p->bound, code->launches[i].operands[0], note->result_bytes, &found, error));
        if (!found.what) continue;
        narrow(samples, found, note->sample_bytes);
        return fail(error, KEEL_ENONFINITE, "layer %s (%s) gave %s in the %s pass",
                    note->origin.layer ? note->origin.layer : "without a name", note->origin.op,
                    found.what, note->origin.pass == PASS_FORWARD ? "forward" : "backward");
    }
    return KEEL_OK;
}

keel_status find_fault_in_state(const bound_program *update, keel_error *error) {
    for (size_t i = update->code.states.count; i-- > 0;) {
        finding found;
        TRY(scan(update, (address){AREA_STATE + (int)i, 0}, state_bytes(update->states[i]), &found,
                 error));
        if (found.what)
            return fail(error, KEEL_ENONFINITE, "the update gave %s in %s", found.what,
                        update->states[i]->name);
    }
    return KEEL_OK;
}
