/* The options of the SSD loss, on every device. Its usual form and its gradient are held to
 * torchvision in tests/e2e/test_boxes_follow_pytorch.py. */
#include <math.h>

#include "ops/detection.h"
#include "support/targets.h"
#include "support/testing.h"

enum { PICTURES = 2, PRIORS = 5, CLASSES = 2 };

/* The first picture has an object at prior 1, and the second none. */
static const int32_t classes[PICTURES][PRIORS] = {{0, 1}};
static const float logits[PICTURES][PRIORS][CLASSES] = {{{0, 1}, {9, 0}, {0, 3}, {0, 2}, {0, -1}},
                                                        {{0, 4}, {0, 0}, {0, 5}, {0, 0}, {0, 0}}};
static const float offsets[PICTURES][PRIORS][4] = {{{7, 7, 7, 7}, {0.5f, -1, 3, -4}}};
static const float wanted_offsets[PICTURES][PRIORS][4] = {{{0}, {0, 0, 1, 0}}};
static const double distance = 0.125 + 0.5 + 1.5 + 3.5;

/* The cross-entropy of two classes, when the wrong one leads by so much. */
static double entropy(double lead) {
    return log1p(exp(lead));
}

static keel_feed feed(keel_graph *g, const char *name, keel_shape shape, const void *data) {
    size_t count = (size_t)(shape.rank == 3 ? shape.dim[2] : 1) * PICTURES * PRIORS;
    return (keel_feed){keel_input(g, name, shape.rank == 3 ? KEEL_F32 : KEEL_I32, shape), data,
                       count * sizeof(float)};
}

static void check_loss(ssd_options options, double with_object, double without) {
    keel_graph *g = keel_graph_create();
    const keel_feed feeds[] = {
        feed(g, "logits", KEEL_SHAPE(KEEL_BATCH, PRIORS, CLASSES), logits),
        feed(g, "offsets", KEEL_SHAPE(KEEL_BATCH, PRIORS, 4), offsets),
        feed(g, "classes", KEEL_SHAPE(KEEL_BATCH, PRIORS), classes),
        feed(g, "wanted", KEEL_SHAPE(KEEL_BATCH, PRIORS, 4), wanted_offsets),
    };
    ssd_loss loss = op_ssd_loss(g, (prior_tensors){feeds[0].input, feeds[1].input},
                                (prior_tensors){feeds[2].input, feeds[3].input}, options);
    float sums[PICTURES], matched[PICTURES], first[PICTURES];
    const keel_fetch fetches[] = {{loss.sum, sums, sizeof sums},
                                  {loss.matched, matched, sizeof matched}};
    EACH_TARGET(t) {
        keel_store *store = target_store(t, 0);
        keel_run *run = target_run(t, store, g, (keel_run_options){0});
        keel_batch batch = {PICTURES, feeds, COUNT(feeds), fetches, COUNT(fetches)};
        ASSERT_OK(keel_run_evaluate(run, batch, &last_error));
        check_like_ref("the sums", t, sums, first, PICTURES);
        check_near("the sum", 0, sums[0], with_object, 1e-5);
        check_near("the sum", 1, sums[1], without, 1e-5);
        check_same_bits("the matched", t, matched, (float[]){1, 0}, PICTURES);
        keel_run_destroy(run);
        keel_store_destroy(store);
    }
    keel_graph_destroy(g);
}

static void options_weigh_and_mine(void **state) {
    (void)state;
    double hardest = entropy(3) + entropy(2) + entropy(1), empty = entropy(5) + entropy(4);
    check_loss(USUAL_SSD, entropy(9) + hardest + distance, empty + entropy(0));
    check_loss((ssd_options){.negative_ratio = 1.9f, .class_weight = 2, .offset_weight = 0.5f},
               2 * (entropy(9) + entropy(3)) + distance / 2, 0);
    /* More than there are: the matched prior still counts once. */
    check_loss((ssd_options){.least_negatives = 100, .class_weight = 1},
               entropy(9) + hardest + entropy(-1), empty + 3 * entropy(0));
}

static void shapes_that_do_not_fit_are_named(void **state) {
    (void)state;
    keel_graph *g = keel_graph_create();
    keel_tensor *five = keel_input(g, "five", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, 5, 4));
    keel_tensor *one = keel_input(g, "one", KEEL_F32, KEEL_SHAPE(KEEL_BATCH, 1, 4));
    keel_tensor *labels = keel_input(g, "labels", KEEL_I32, KEEL_SHAPE(KEEL_BATCH, 5));
    ssd_loss loss =
        op_ssd_loss(g, (prior_tensors){five, five}, (prior_tensors){labels, one}, USUAL_SSD);
    assert_null(loss.sum);
    ASSERT_FAILS(keel_graph_check(g, &last_error), KEEL_EINPUT, "target offsets [N,1,4]");
    keel_graph_destroy(g);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_weigh_and_mine),
        cmocka_unit_test(shapes_that_do_not_fit_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
