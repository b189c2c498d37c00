/* The scorer of masks, against the plain definitions in double precision. */
#include <math.h>

#include "support/dice.h"
#include "support/testing.h"
#include "tasks/task.h"

enum { WIDTH = 8, HEIGHT = 4, CLASSES = 5, MOST_SIDE = 40, PHOTOS = 30 };
enum { ONLY_ANSWERED = 3, ABSENT = 4 };

static const image_preparation input = {.size = {WIDTH, HEIGHT}, .stretched = true};
static const data_schema schema = {
    .task = DATA_TASK_SEGMENT, .class_count = CLASSES, .photo = &input};

typedef struct sample {
    float logits[HEIGHT][WIDTH][CLASSES];
    image_size size;
    uint16_t labels[MOST_SIDE * MOST_SIDE];
} sample;

static sample roll_sample(dice *d) {
    sample s;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            for (int c = 0; c < CLASSES; c++)
                s.logits[y][x][c] =
                    c == ABSENT ? -500 : roll_float(d, -9, 9) + (c == x / 2 ? 9.0f : 0);
    s.size.width = roll_int(d, 1, MOST_SIDE);
    s.size.height = roll_int(d, 1, MOST_SIDE);
    for (size_t i = 0; i < image_area(s.size); i++) {
        int label = roll_int(d, 0, ONLY_ANSWERED);
        s.labels[i] = label == ONLY_ANSWERED ? NO_LABEL : (uint16_t)label;
    }
    return s;
}

static double tent(int cell, int cells, int pixel, int pixels) {
    double place = fmin(fmax((pixel + 0.5) * cells / pixels - 0.5, 0), cells - 1);
    return fmax(0, 1 - fabs(place - cell));
}

static int answer_at(const sample *s, int column, int row) {
    double resized[CLASSES] = {0};
    int best = 0;
    for (int c = 0; c < CLASSES; c++) {
        for (int y = 0; y < HEIGHT; y++)
            for (int x = 0; x < WIDTH; x++)
                resized[c] += tent(x, WIDTH, column, s->size.width) *
                              tent(y, HEIGHT, row, s->size.height) * s->logits[y][x][c];
        if (resized[c] > resized[best]) best = c;
    }
    return best;
}

typedef struct expectation {
    double loss, count, both[CLASSES], either[CLASSES];
} expectation;

static void expect_loss(expectation *e, const sample *s) {
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            int row = (2 * y + 1) * s->size.height / (2 * HEIGHT);
            int label = s->labels[row * s->size.width + (2 * x + 1) * s->size.width / (2 * WIDTH)];
            if (label == NO_LABEL) continue;
            double sum = 0;
            for (int c = 0; c < CLASSES; c++) sum += exp((double)s->logits[y][x][c]);
            e->loss += log(sum) - s->logits[y][x][label];
            e->count++;
        }
}

static void expect_overlaps(expectation *e, const sample *s) {
    for (int i = 0; i < (int)image_area(s->size); i++) {
        int label = s->labels[i], answer = answer_at(s, i % s->size.width, i / s->size.width);
        for (int c = 0; c < CLASSES && label != NO_LABEL; c++) {
            e->both[c] += label == c && answer == c;
            e->either[c] += label == c || answer == c;
        }
    }
}

static void loss_and_miou_follow_their_definitions(void **state) {
    (void)state;
    const task_scoring *scoring = &task_segment.scoring;
    arena memory = {0};
    void *scorer = scoring->create(&memory, &(task_setup){.schema = &schema}, NULL);
    expectation e = {0};
    dice d = {7};
    for (int i = 0; i < PHOTOS; i++) {
        sample s = roll_sample(&d);
        sample_truth truth = {.size = s.size, .labels = s.labels};
        assert_true(scoring->add(scorer, (const float *)s.logits, &truth));
        expect_loss(&e, &s);
        expect_overlaps(&e, &s);
    }
    assert_true(e.either[ONLY_ANSWERED] > 0 && e.either[ABSENT] == 0);
    double ious = 0;
    for (int c = 0; c < ABSENT; c++) ious += e.both[c] / e.either[c];

    score got = scoring->finish(scorer);
    assert_int_equal(got.samples, PHOTOS);
    assert_true(fabs(got.loss - e.loss / e.count) < 1e-7);
    assert_true(fabs(got.metric - ious / ABSENT) < 1e-12);
    arena_free(&memory);
}

static void a_set_with_no_labelled_pixel_scores_zero(void **state) {
    (void)state;
    const task_scoring *scoring = &task_segment.scoring;
    arena memory = {0};
    void *scorer = scoring->create(&memory, &(task_setup){.schema = &schema}, NULL);
    sample s = roll_sample(&(dice){1});
    sample_truth truth = {.size = {1, 1}, .labels = &(uint16_t){NO_LABEL}};
    assert_true(scoring->add(scorer, (const float *)s.logits, &truth));
    score got = scoring->finish(scorer);
    assert_true(got.samples == 1 && got.loss == 0 && got.metric == 0);
    arena_free(&memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loss_and_miou_follow_their_definitions),
        cmocka_unit_test(a_set_with_no_labelled_pixel_scores_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
