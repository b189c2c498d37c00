/* Programs that use a scope's variables in unusual ways. */
#include "programs.h"
#include "support/targets.h"

/* clang-format off */
#define NORM(x, y, attrs)                                                                          \
    OP("batch_norm", SLOT("X", x) "," SLOT("Scale", "one") "," SLOT("Bias", "one") ","             \
       SLOT("Mean", "mean") "," SLOT("Variance", "variance"),                                      \
       SLOT("Y", y) "," SLOT("MeanOut", "mean") "," SLOT("VarianceOut", "variance"),               \
       "'momentum': 0.5" attrs)
#define MOMENTUM(p)                                                                                \
    BINARY("elementwise_mul", "x", p, "terms") "," UNARY("mean", "terms", "loss", "") ","          \
    OP("momentum", SLOT("Param", p) "," SLOT("Loss", "loss") "," SLOT("LearningRate", "one") ","   \
       SLOT("Velocity", "velocity"), "", "")
#define CODER                                                                                      \
    FILL("priors", "[2, 4]", "1") ","                                                              \
    OP("box_coder", SLOT("PriorBox", "priors") "," SLOT("TargetBox", "boxes"),                     \
       SLOT("OutputBox", "y"), "")

static const char variables[] =
    "{'name': 'x', 'shape': [-1, 1]}," STORED("one", "[1]") "," STORED("w", "[1]") ","
    STORED("velocity", "[1]") "," STORED("mean", "[1]") "," STORED("variance", "[1]") ","
    STORED("boxes", "[-1, 4]") "," STORED("shapeless", "[]");
static const char startup[] =
    FILL("one", "[1]", "1") "," FILL("w", "[1]", "2") "," FILL("velocity", "[1]", "0") ","
    FILL("mean", "[1]", "0") "," FILL("variance", "[1]", "1");
/* clang-format on */

static keel_array fetched;

/* The samples are 3 and 5. */
static keel_status run(keel_scope *scope, const char *ops, const char *fetch) {
    keel_program *p = program_of(variables, ops);
    keel_array feed = {"x", KEEL_FLOAT32, KEEL_SHAPE(2, 1), .data = (float[]){3, 5}};
    fetched = (keel_array){.name = fetch};
    keel_status status = keel_scope_run(scope, p, (keel_scope_options){.store.device = "cpu"},
                                        &feed, 1, &fetched, fetch != NULL, &last_error);
    keel_program_destroy(p);
    return status;
}

static void check_fetched(double wanted) {
    check_near(fetched.name, 0, *(const float *)fetched.data, wanted, 1e-6);
}

static int start(void **scope) {
    keel_scope *made;
    ASSERT_OK(keel_scope_create(&made, &last_error));
    ASSERT_OK(run(made, startup, NULL));
    *scope = made;
    return 0;
}

static int finish(void **scope) {
    keel_scope_destroy(*scope);
    return 0;
}

/* As a discriminator's do, which sees real samples and then false ones. */
static void test_norms_that_share_statistics_move_them_in_turn(void **scope) {
    ASSERT_OK(
        run(*scope,
            NORM("x", "y", "") "," UNARY("scale", "x", "z", "'scale': 10") "," NORM("z", "u", ""),
            "mean"));
    check_fetched((4.0 / 2 + 40) / 2);
}

static void test_no_op_sees_a_value_that_is_out_of_date(void **scope) {
    ASSERT_FAILS(run(*scope, NORM("x", "y", "") "," UNARY("scale", "mean", "z", ""), "z"),
                 KEEL_EINPUT, "reads mean after its update");
    ASSERT_FAILS(run(*scope, NORM("x", "y", "") "," NORM("x", "z", ", 'is_test': true"), "z"),
                 KEEL_EINPUT, "reads mean after its update");
    ASSERT_FAILS(run(*scope, MOMENTUM("w") "," UNARY("scale", "velocity", "z", ""), "z"),
                 KEEL_EINPUT, "reads velocity after its update");
    ASSERT_OK(run(*scope,
                  UNARY("assign", "mean", "old",
                        "") "," NORM("x", "y", "") "," UNARY("scale", "old", "z", "'bias': 7"),
                  "z"));
    check_fetched(7);
}

static void test_a_copy_does_not_update_its_original(void **scope) {
    ASSERT_FAILS(run(*scope, UNARY("assign", "mean", "w", "") "," MOMENTUM("w"), NULL), KEEL_EINPUT,
                 "it changes w, which must be persistable, and not written by an earlier op");
    ASSERT_FAILS(run(*scope, UNARY("assign", "w", "mean", "") "," NORM("x", "y", ""), NULL),
                 KEEL_EINPUT, "it changes mean, which must be");
}

static void test_each_part_of_a_split_needs_a_variable(void **scope) {
    ASSERT_FAILS(
        run(*scope, FILL("z", "[1000]", "0") "," UNARY("split", "z", "y", "'num': 1000"), "y"),
        KEEL_EINPUT, "it cuts 1000 parts, and has 1 output");
}

static void test_a_variable_of_open_shape_must_fit_its_use(void **scope) {
    keel_array narrow = {"boxes", KEEL_FLOAT32, KEEL_SHAPE(12, 1), .data = (float[12]){0}};
    ASSERT_OK(keel_scope_set(*scope, narrow, &last_error));
    ASSERT_FAILS(run(*scope, CODER, "y"), KEEL_EINPUT,
                 "boxes is [12,1] in the scope, and the program needs [N,4]");
    ASSERT_FAILS(run(*scope, UNARY("transpose2", "shapeless", "y", ""), "y"), KEEL_EINPUT,
                 "not what the program declares");
}

/* With no detection, NMS gives one number where it declares six columns. */
static void test_an_empty_detection_is_no_truth(void **scope) {
    /* clang-format off */
    static const char ops[] =
        FILL("corners", "[1, 2, 4]", "0") "," UNARY("reshape2", "x", "scores", "'shape': [1, 1, 2]") ","
        OP("multiclass_nms", SLOT("BBoxes", "corners") "," SLOT("Scores", "scores"),
           SLOT("Out", "found"), "") ","
        OP("detection_map", SLOT("DetectRes", "found") "," SLOT("Label", "found"),
           SLOT("MAP", "y"), "'class_num': 1");
    /* clang-format on */
    ASSERT_FAILS(run(*scope, ops, "y"), KEEL_EINPUT, "a truth is too short to hold a box");
}

static void test_labels_are_whole_and_places_share_the_counts(void **scope) {
    keel_program *p = program_of("{'name': 'label', 'dtype': 'int64', 'shape': [-1, 1]}",
                                 OP("accuracy", SLOT("Indices", "label") "," SLOT("Label", "label"),
                                    SLOT("Total", "n"), ""));
    float labels[] = {0, 1, 2};
    keel_array feed = {"label", KEEL_FLOAT32, KEEL_SHAPE(3, 1), .data = labels};
    keel_array total = {.name = "n"};
    keel_scope_options two = {.places = 2};
    ASSERT_OK(keel_scope_run(*scope, p, two, &feed, 1, &total, 1, &last_error));
    assert_memory_equal(total.data, ((int32_t[]){1, 2}), 2 * sizeof(int32_t));
    labels[1] = 1.5F;
    ASSERT_FAILS(keel_scope_run(*scope, p, two, &feed, 1, &total, 1, &last_error), KEEL_EINPUT,
                 "the feed \"label\" holds 1.5, and the program declares int64");
    keel_program_destroy(p);
}

#define IN_A_SCOPE(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_A_SCOPE(test_norms_that_share_statistics_move_them_in_turn),
        IN_A_SCOPE(test_no_op_sees_a_value_that_is_out_of_date),
        IN_A_SCOPE(test_a_copy_does_not_update_its_original),
        IN_A_SCOPE(test_each_part_of_a_split_needs_a_variable),
        IN_A_SCOPE(test_a_variable_of_open_shape_must_fit_its_use),
        IN_A_SCOPE(test_an_empty_detection_is_no_truth),
        IN_A_SCOPE(test_labels_are_whole_and_places_share_the_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
