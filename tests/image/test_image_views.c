/* What is drawn at random, and what the network is given. */
#include <math.h>

#include "image/colour.h"
#include "image/prepare.h"
#include "specimens.h"

enum { DRAWS = 4000, SIDE = 8, VALUES = SIDE * SIDE * IMAGE_CHANNELS };

static const image_preparation square = {.size = {SIDE, SIDE}, .crop_share = 0.875};
static const image_augmentation usual = {
    .area = {0.08, 1},
    .aspect = {0.75, 4.0 / 3},

    .brightness = 0.4,
    .contrast = 0.3,
    .saturation = 0.2,
    .hue = 0.1,
    .chance = {.crop = 1, .flip = 0.5, .brightness = 1, .contrast = 1, .saturation = 1, .hue = 1}};

static void views_lie_between_the_least_region_and_the_photo(void **state) {
    (void)state;
    static const int sides[] = {1, 2, 5, 224, 375, 500, 9000, IMAGE_MAX_SIDE};
    dice d = {3};
    for (uint32_t i = 0; i < DRAWS; i++) {
        image_size photo = {ROLL_ONE_OF(&d, sides), ROLL_ONE_OF(&d, sides)};
        image_preparation p = {.size = {roll_int(&d, 1, 400), roll_int(&d, 1, 400)},
                               .crop_share = roll_float(&d, 0.1, 1)};
        image_augmentation a = {.area = {roll_float(&d, 0, 0.5), 0.5},
                                .aspect = {roll_float(&d, 0.1, 2), 2},
                                .chance.crop = i % 3 / 2.0};
        image_region r = view_draw(photo, NULL, 0, &p, &a, (sample_key){.sample = i}).region;
        image_region least = view_least_region(photo, &p, &a);
        assert_true(r.x >= 0 && r.width > 0 && r.x + r.width <= photo.width + 1e-9);
        assert_true(r.y >= 0 && r.height > 0 && r.y + r.height <= photo.height + 1e-9);
        assert_true(r.width >= least.width && r.height >= least.height);
    }
}

/* With these ranges no draw is rejected, so the distributions are known. */
static void crops_and_flips_have_the_stated_distributions(void **state) {
    (void)state;
    image_preparation wide = {.size = {64, 32}, .crop_share = 1};
    image_augmentation a = {
        .area = {0.1, 0.4}, .aspect = {0.5, 2}, .chance = {.crop = 1, .flip = 0.25}};
    double areas = 0, tilts = 0, squared_tilts = 0, places = 0, flips = 0;
    for (uint32_t i = 0; i < DRAWS; i++) {
        image_view v =
            view_draw((image_size){2000, 1000}, NULL, 0, &wide, &a, (sample_key){.sample = i});
        image_region r = v.region;
        double area = r.width * r.height / 2e6, tilt = log2(r.width / r.height / 2);
        assert_near(area, 0.25, 0.151);
        assert_near(tilt, 0, 1.01);
        areas += area;
        tilts += tilt;
        squared_tilts += tilt * tilt;
        places += r.x / (2000 - r.width) * r.y / (1000 - r.height);
        flips += v.flipped;
    }
    assert_near(areas / DRAWS, 0.25, 0.005);
    assert_near(tilts / DRAWS, 0, 0.03);
    assert_near(squared_tilts / DRAWS, 1.0 / 3, 0.02);
    assert_near(places / DRAWS, 0.25, 0.015);
    assert_near(flips / DRAWS, 0.25, 0.025);
}

static void a_panorama_falls_back_on_its_middle(void **state) {
    (void)state;
    image_region r =
        view_draw((image_size){9000, 30}, NULL, 0, &square, &usual, (sample_key){0}).region;
    assert_true(r.x == 4480 && r.y == 0 && r.width == 40 && r.height == 30);
}

static void colour_shifts_fill_their_ranges(void **state) {
    (void)state;
    double low[4] = {0}, high[4] = {0};
    for (uint32_t i = 0; i < DRAWS; i++) {
        colour_shift s = colour_draw(&usual, (sample_key){.sample = i});
        double shares[] = {s.brightness / 0.4, s.contrast / 0.3, s.saturation / 0.2, s.hue / 0.1};
        for (size_t k = 0; k < COUNT(shares); k++) {
            low[k] = fmin(low[k], shares[k]);
            high[k] = fmax(high[k], shares[k]);
        }
    }
    for (size_t k = 0; k < COUNT(low); k++) {
        assert_near(low[k], -0.995, 0.005);
        assert_near(high[k], 0.995, 0.005);
    }
}

static void each_colour_shift_has_its_own_chance(void **state) {
    (void)state;
    image_augmentation a = usual;
    a.chance.brightness = 0.2, a.chance.contrast = 0.5, a.chance.saturation = 0.8, a.chance.hue = 0;
    double brightness = 0, contrast = 0, saturation = 0, both = 0;
    for (uint32_t i = 0; i < DRAWS; i++) {
        colour_shift s = colour_draw(&a, (sample_key){.sample = i});
        brightness += s.brightness != 0;
        contrast += s.contrast != 0;
        saturation += s.saturation != 0;
        both += s.contrast != 0 && s.saturation != 0;
        assert_true(s.hue == 0);
    }
    assert_near(brightness / DRAWS, 0.2, 0.025);
    assert_near(contrast / DRAWS, 0.5, 0.025);
    assert_near(saturation / DRAWS, 0.8, 0.025);
    assert_near(both / DRAWS, 0.4, 0.025);
}

static bool same_sample(const image_augmentation *a, sample_key one, sample_key other) {
    image_file file = make_specimen(BASELINE_JPEG, (image_size){200, 150});
    image_facts facts;
    uint8_t pixels[2][VALUES];
    ASSERT_OK(image_probe(&file, &facts, &last_error));
    ASSERT_OK(image_prepare(&file, &facts, &square, a, one, pixels[0], &last_error));
    ASSERT_OK(image_prepare(&file, &facts, &square, a, other, pixels[1], &last_error));
    free((void *)file.data);
    return memcmp(pixels[0], pixels[1], VALUES) == 0;
}

static void the_key_alone_decides_a_sample(void **state) {
    (void)state;
    sample_key key = {1, 2, 3}, others[] = {{2, 2, 3}, {1, 3, 3}, {1, 2, 4}};
    assert_true(same_sample(&usual, key, key));
    for (size_t i = 0; i < COUNT(others); i++) {
        assert_false(same_sample(&usual, key, others[i]));
        assert_false(
            same_sample(&(image_augmentation){.hue = 0.5, .chance.hue = 1}, key, others[i]));
        assert_true(same_sample(&(image_augmentation){0}, key, others[i]));
    }
}

static void floats_follow_the_networks_channel_order(void **state) {
    (void)state;
    image_preparation p = {.size = {2, 1}, .mean = {0, 0.2f, 1}, .deviation = {1, 0.5f, 0.25f}};
    static const uint8_t pixels[] = {0, 51, 255, 102, 255, 51};
    static const double wanted[][6] = {
        [CHANNELS_RGB] = {0, 0, 0, 0.4, 1.6, -3.2}, [CHANNELS_BGR] = {1, 0, -4, 0.2, 1.6, -2.4}};
    for (p.order = CHANNELS_RGB; p.order <= CHANNELS_BGR; p.order++) {
        float values[6];
        image_to_floats(pixels, &p, values);
        for (size_t i = 0; i < COUNT(values); i++) assert_near(values[i], wanted[p.order][i], 1e-6);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_lie_between_the_least_region_and_the_photo),
        cmocka_unit_test(crops_and_flips_have_the_stated_distributions),
        cmocka_unit_test(a_panorama_falls_back_on_its_middle),
        cmocka_unit_test(colour_shifts_fill_their_ranges),
        cmocka_unit_test(each_colour_shift_has_its_own_chance),
        cmocka_unit_test(the_key_alone_decides_a_sample),
        cmocka_unit_test(floats_follow_the_networks_channel_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
