/* Boxes and masks follow the pixels through any view, and are drawn where they lie. */
#include "image/drawing.h"
#include "image/mask.h"
#include "image/prepare.h"
#include "specimens.h"

enum { DRAWS = 4000, WIDTH = 64, HEIGHT = 48, AREA = WIDTH * HEIGHT };

static const image_preparation stretching = {
    .size = {WIDTH, HEIGHT}, .stretched = true, .mean = {0, 0, 1}};
static const image_augmentation ssd = {.expand = 4,
                                       .area = {0.09, 1},
                                       .aspect = {0.5, 2},
                                       .overlap = {0.1, 0.9},
                                       .chance = {.expand = 0.5, .crop = 1, .flip = 0.5}};

static image_view draw(image_size photo, const truth_box *truths, size_t count,
                       const image_augmentation *a, uint32_t sample) {
    return view_draw(photo, truths, count, &stretching, a, (sample_key){.sample = sample});
}

/* Black, with a red rectangle. It serves as its own mask. */
static image_file red_rectangle(image_size size, box b) {
    image scene;
    ASSERT_OK(image_create(size, &scene, &last_error));
    for (int y = (int)(b.ymin * (float)size.height); y < (int)(b.ymax * (float)size.height); y++)
        for (int x = (int)(b.xmin * (float)size.width); x < (int)(b.xmax * (float)size.width); x++)
            *image_at(&scene, x, y) = 255;
    uint8_t *data;
    size_t bytes = encode_png(&scene, &data);
    image_destroy(&scene);
    return (image_file){"rectangle", data, bytes};
}

/* How far inside the box the centre of an input's pixel is, in pixels. */
static double depth_in(box b, int x, int y) {
    double across = fmin(x + 0.5 - (double)b.xmin * WIDTH, (double)b.xmax * WIDTH - x - 0.5);
    double down = fmin(y + 0.5 - (double)b.ymin * HEIGHT, (double)b.ymax * HEIGHT - y - 0.5);
    return fmin(across, down);
}

static void assert_agreement(box b, const uint8_t *pixel, const mask_value *values) {
    for (int i = 0; i < AREA; i++, pixel += IMAGE_CHANNELS) {
        double depth = depth_in(b, i % WIDTH, i / WIDTH);
        assert_int_equal(pixel[2] == 255, values[i] == MASK_OUTSIDE);
        if (fabs(depth) > 1e-3) assert_int_equal(values[i] == MASK_COLOUR + 0xff0000, depth > 0);
        if (fabs(depth) > 0.5) assert_int_equal(pixel[0] > 127, depth > 0);
    }
}

static void pixels_box_and_mask_agree(void **state) {
    (void)state;
    truth_box truth = {{0.125f, 0.25f, 0.625f, 0.875f}, .label = 7, .difficult = true}, seen;
    image_file file = red_rectangle((image_size){160, 96}, truth.box);
    image_facts facts;
    image_mask mask;
    ASSERT_OK(image_probe(&file, &facts, &last_error));
    ASSERT_OK(mask_decode(&file, &facts, &mask, &last_error));
    for (uint32_t i = 0; i < 200; i++) {
        uint8_t pixels[AREA * IMAGE_CHANNELS];
        mask_value values[AREA];
        image_view view = draw(facts.size, &truth, 1, &ssd, i);
        ASSERT_OK(
            image_render(&file, &facts, &stretching, view, (colour_shift){0}, pixels, &last_error));
        mask_sample(&mask, view, stretching.size, values);
        assert_int_equal(view_boxes(view, facts.size, &truth, 1, &seen), 1);
        assert_true(seen.label == 7 && seen.difficult);
        assert_agreement(seen.box, pixels, values);
    }
    image_destroy(&mask.stored);
    free((void *)file.data);
}

static void a_box_is_kept_by_its_centre_and_clipped(void **state) {
    (void)state;
    truth_box truths[] = {{{0, 0, 0.375f, 1}, .label = 0},
                          {{0.125f, 0, 0.5f, 0.5f}, .label = 1},
                          {{0.5f, 0.75f, 0.625f, 1}, .label = 2}};
    image_view view = {{20, 0, 40, 30}, .flipped = true};
    assert_int_equal(view_boxes(view, (image_size){80, 60}, truths, COUNT(truths), truths), 1);
    assert_int_equal(truths[0].label, 1);
    assert_memory_equal(&truths[0].box, &((box){0.5f, 0, 1, 1}), sizeof(box));
}

static void any_view_keeps_a_box_and_is_no_smaller_than_the_least(void **state) {
    (void)state;
    static const int sides[] = {1, 2, 5, 224, 375, 9000, IMAGE_MAX_SIDE};
    dice d = {5};
    for (uint32_t i = 0; i < DRAWS; i++) {
        image_size photo = {ROLL_ONE_OF(&d, sides), ROLL_ONE_OF(&d, sides)};
        image_augmentation a = ssd;
        a.expand = roll_float(&d, 1, MOST_EXPANSION);
        a.area[0] = roll_float(&d, 0.001, 1);
        a.aspect[0] = roll_float(&d, 0.1, 2);
        a.aspect[1] = a.aspect[0] * roll_float(&d, 1, 4);
        float x = roll_float(&d, 0, 0.99), y = roll_float(&d, 0, 0.99);
        truth_box truth = {.box = {x, y, x + 0.01f, y + 0.01f}}, seen;
        image_view view = draw(photo, &truth, i % 2, &a, i);
        image_region least = view_least_region(photo, &stretching, &a);
        assert_true(view.region.width >= least.width && view.region.height >= least.height);
        assert_int_equal(view_boxes(view, photo, &truth, i % 2, &seen), i % 2);
    }
}

static void expansion_has_the_stated_distribution(void **state) {
    (void)state;
    image_augmentation a = {.expand = 4, .chance.expand = 0.25};
    double expanded = 0, factors = 0, places = 0;
    for (uint32_t i = 0; i < DRAWS; i++) {
        image_region r = draw((image_size){4000, 2000}, NULL, 0, &a, i).region;
        assert_true(r.x <= 0 && r.x + r.width >= 4000 && r.y <= 0 && r.y + r.height >= 2000);
        assert_near(r.width / r.height, 2, 0.001);
        if (r.height == 2000) continue;
        expanded++;
        factors += r.width / 4000;
        places += r.x / (r.width - 4000) * r.y / (r.height - 2000);
    }
    assert_near(expanded / DRAWS, 0.25, 0.025);
    assert_near(factors / expanded, 2.5, 0.1);
    assert_near(places / expanded, 0.25, 0.025);
}

/* The box is the photo, so a crop's IoU is its share of the area. Each keeps the box's centre,
 * since none is narrower or lower than half, and each sampler finds one within its attempts. */
static void crops_overlap_a_box_as_the_samplers_ask(void **state) {
    (void)state;
    truth_box truth = {.box = {0, 0, 1, 1}};
    image_augmentation a = {
        .area = {0.36, 1}, .aspect = {0.75, 4.0 / 3}, .overlap = {0.4, 0.8}, .chance.crop = 1};
    double uncropped = 0, sides = 0;
    for (uint32_t i = 0; i < DRAWS; i++) {
        image_region r = draw((image_size){9000, 3000}, &truth, 1, &a, i).region;
        assert_true(r.x >= 0 && r.x + r.width <= 9000 && r.y >= 0 && r.y + r.height <= 3000);
        assert_near(log(r.width / r.height / 3), 0, log(4.0 / 3) + 0.001);
        uncropped += r.width == 9000 && r.height == 3000;
        sides += sqrt(r.width * r.height / 27e6);
    }
    double least_sides = sqrt(0.36) + sqrt(0.4) + sqrt(0.5) + sqrt(0.6) + sqrt(0.7) + sqrt(0.8) + 1;
    assert_near(uncropped / DRAWS, 1.0 / 7, 0.02);
    assert_near(sides / DRAWS, (1 + least_sides / 7) / 2, 0.005);
}

static bool has_colour(const image *picture, int x, int y, rgb colour) {
    return memcmp(image_at(picture, x, y), colour.levels, IMAGE_CHANNELS) == 0;
}

static void an_outline_lies_on_the_boxs_outermost_pixels(void **state) {
    (void)state;
    image picture;
    ASSERT_OK(image_create(stretching.size, &picture, &last_error));
    box b = {0.25f, 0.5f, 1.5f, 0.75f};
    draw_box(&picture, b, 3, NULL);
    for (int i = 0; i < AREA; i++) {
        bool on_edge = depth_in(box_clipped(b), i % WIDTH, i / WIDTH) == 0.5;
        assert_true(
            has_colour(&picture, i % WIDTH, i / WIDTH, on_edge ? class_colour(3) : (rgb){{0}}));
    }
    image_destroy(&picture);
}

static size_t count_ink(box b) {
    image picture;
    ASSERT_OK(image_create(stretching.size, &picture, &last_error));
    draw_box(&picture, b, 0, "dog 0.93");
    size_t count = 0;
    for (int i = 0; i < AREA; i++)
        count += has_colour(&picture, i % WIDTH, i / WIDTH, (rgb){{255, 255, 255}});
    image_destroy(&picture);
    return count;
}

static void a_caption_is_whole_in_any_corner(void **state) {
    (void)state;
    size_t whole = count_ink((box){0.1f, 0.5f, 0.9f, 0.9f});
    assert_true(whole > 50);
    for (int corner = 0; corner < 4; corner++) {
        float x = corner % 2 ? 0.99f : -1, y = corner / 2 ? 0.99f : -1;
        assert_int_equal(count_ink((box){x, y, x + 1.01f, y + 1.01f}), whole);
    }
    assert_int_equal(count_ink((box){NAN, 0, 1, 1}), 0);
}

static void a_legend_wraps_and_leaves_the_picture_free(void **state) {
    (void)state;
    static const char *const names[] = {"sky", "absent", "road", "pavement", "pedestrian"};
    static const bool shown[] = {true, false, true, true, true};
    image picture;
    ASSERT_OK(image_create((image_size){WIDTH, 80}, &picture, &last_error));
    draw_legend(&picture, names, shown, COUNT(names));
    assert_true(has_colour(&picture, 0, 79, class_colour(0)));
    assert_true(has_colour(&picture, 24, 79, class_colour(2)));
    assert_true(has_colour(&picture, 0, 60, class_colour(3)));
    for (int i = 0; i < 60 * WIDTH; i++)
        assert_true(has_colour(&picture, i % WIDTH, i / WIDTH, (rgb){{0}}));
    image_destroy(&picture);
}

static void no_two_classes_share_a_colour(void **state) {
    (void)state;
    for (int32_t a = 0; a < 1024; a++)
        for (int32_t b = 0; b < a; b++)
            assert_true(memcmp(class_colour(a).levels, class_colour(b).levels, IMAGE_CHANNELS) !=
                        0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pixels_box_and_mask_agree),
        cmocka_unit_test(a_box_is_kept_by_its_centre_and_clipped),
        cmocka_unit_test(any_view_keeps_a_box_and_is_no_smaller_than_the_least),
        cmocka_unit_test(expansion_has_the_stated_distribution),
        cmocka_unit_test(crops_overlap_a_box_as_the_samplers_ask),
        cmocka_unit_test(an_outline_lies_on_the_boxs_outermost_pixels),
        cmocka_unit_test(a_caption_is_whole_in_any_corner),
        cmocka_unit_test(a_legend_wraps_and_leaves_the_picture_free),
        cmocka_unit_test(no_two_classes_share_a_colour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
