#include "support/emulation/pairs.h"

#include <float.h>

#include "device/cpu/cpu.h"
#include "kernels/lane.h"
#include "support/testing.h"

static pair_flaw present_flaw;

static float flushed(float x) {
    return fabsf(x) < FLT_MIN ? copysignf(0, x) : x;
}

static float half_of(float word, int odd) {
    return flushed(float_from_bf16((uint16_t)(float_to_bits(word) >> 16 * odd)));
}

static float add_product(float a, float b, int odd, float sum) {
    float nearest = fmaf(half_of(a, odd), half_of(b, odd), flushed(sum));
    double exact = (double)half_of(a, odd) * half_of(b, odd) + sum;
    bool shrinks = present_flaw == ROUNDS_TOWARD_ZERO && fabsf(nearest) > fabs(exact);
    return flushed(shrinks ? nextafterf(nearest, 0) : nearest);
}

/* After Intel's manual: two fused steps, the odd element first, with subnormals flushed. */
static float lane_dot_pairs(float a, float b, float sum) {
    if (present_flaw == PAIR_SUMMED_FIRST)
        return (float)((double)half_of(a, 0) * half_of(b, 0) +
                       (double)half_of(a, 1) * half_of(b, 1) + sum);
    int first = present_flaw != EVEN_TERM_FIRST;
    return add_product(a, b, !first, add_product(a, b, first, sum));
}

#define LANES_MULTIPLY_PAIRS
#define PANEL_VECTORS 4
#include "device/cpu/micro_kernel.h"

static cpu_isa emulated;

/* The micro-kernel has one lane here, so it takes the machine's wider panel in strips. */
static void multiply_in_strips(const product *job) {
    if (!job->paired) {
        emulated.without_pairs->multiply(job);
        return;
    }
    for (int column = 0; column < job->columns; column += PANEL_VECTORS) {
        product strip = *job;
        strip.panel += column;
        strip.out += column;
        strip.columns = min_int(PANEL_VECTORS, job->columns - column);
        multiply(&strip);
    }
}

device *open_with_emulated_pairs(int threads, pair_flaw flaw) {
    const cpu_isa *best;
    ASSERT_OK(isa_choose(NULL, &best, &last_error));
    emulated = *best;
    emulated.name = "emulated";
    emulated.multiply = multiply_in_strips;
    emulated.without_pairs = best->without_pairs ? best->without_pairs : best;
    present_flaw = flaw;
    device *d;
    ASSERT_OK(cpu_open_with(&emulated, threads, &d, &last_error));
    return d;
}
