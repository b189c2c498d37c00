/* The elementary functions over all of binary32, against libm's doubles. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "support/rig.h"
#include "support/testing.h"

/* Half of the points are spread over every exponent, and half over where the functions bend. */
enum { POINTS = 1 << 17 };

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double elu(double x) {
    return x > 0 ? x : expm1(x);
}

static keel_tensor *build_elu(keel_graph *g, keel_tensor *x) {
    return keel_elu(g, x, 1);
}

typedef struct sweep {
    const char *name;
    keel_tensor *(*build)(keel_graph *, keel_tensor *);
    double (*truth)(double);
    double low, high; /* where it bends */
    double ulps;
    double zero_below; /* tiny results may be written as zero, since subnormals are slow */
} sweep;

static const sweep sweeps[] = {
    {"exp", keel_exp, exp, -104, 89, .ulps = 1, .zero_below = 4 * FLT_MIN},
    {"log", keel_log, log, 0.25, 4, .ulps = 1},
    {"sqrt", keel_sqrt, sqrt, 0, 4, .ulps = 0.5},
    {"tanh", keel_tanh, tanh, -10, 10, .ulps = 3},
    {"sigmoid", keel_sigmoid, sigmoid, -104, 20, .ulps = 3, .zero_below = 4 * FLT_MIN},
    {"elu", build_elu, elu, -18, 1, .ulps = 1},
};

static void choose_points(const sweep *s, float *x) {
    static const float edges[] = {0,          -0.0f,       1,         -1,        INFINITY,
                                  -INFINITY,  FLT_MAX,     -FLT_MAX,  FLT_MIN,   0x1p-149f,
                                  1.0000001f, 0.99999994f, 88.72283f, 88.72284f, -87.33654f};
    const size_t half = POINTS / 2;
    for (size_t i = 0; i < half; i++) {
        uint32_t bits = (uint32_t)i * 65537U;
        memcpy(&x[i], &bits, sizeof(bits));
        x[half + i] = (float)(s->low + (s->high - s->low) * (double)i / (double)half);
    }
    memcpy(x + half, edges, sizeof(edges));
}

static double error_in_ulps(const sweep *s, float got, double wanted) {
    if (isnan(wanted) || isnan(got)) return isnan(wanted) && isnan(got) ? 0 : INFINITY;
    if (isinf((float)wanted)) return got == (float)wanted ? 0 : INFINITY;
    if (got == 0 && fabs(wanted) < s->zero_below) return 0;
    return fabs(got - wanted) / ldexp(FLT_EPSILON, ilogb(fmax(fabs(wanted), FLT_MIN)));
}

static void check_accuracy(const sweep *s, const float *x, const float *y) {
    double worst = 0;
    size_t at = 0;
    for (size_t i = 0; i < POINTS; i++) {
        double error = error_in_ulps(s, y[i], s->truth(x[i]));
        if (error > worst) {
            worst = error;
            at = i;
        }
    }
    if (worst > s->ulps)
        FAIL_TEST("%s(%.9g) is %.9g and should be %.9g: %.2f ulps off, with %.1f allowed", s->name,
                  (double)x[at], (double)y[at], s->truth(x[at]), worst, s->ulps);
    print_message("%s: at most %.2f ulps off\n", s->name, worst);
}

static void test_sweeps(void **state) {
    (void)state;
    static float x[POINTS], y[POINTS], on_ref[POINTS];
    for (const sweep *s = sweeps; s < sweeps + COUNT(sweeps); s++) {
        choose_points(s, x);
        EACH_TARGET(t) {
            rig r = rig_begin(KEEL_SHAPE(KEEL_BATCH, POINTS));
            r.y = s->build(r.g, r.x);
            rig_start(&r, t, (keel_run_options){0});
            rig_evaluate(&r, 1, x, y);
            check_like_ref(s->name, t, y, on_ref, POINTS);
            rig_free(&r);
        }
        check_accuracy(s, x, on_ref);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_sweeps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
