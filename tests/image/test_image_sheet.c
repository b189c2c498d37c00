#include "image/font.h"
#include "image/png_save.h"
#include "image/sheet.h"
#include "specimens.h"

static size_t count_colour(const image *page, const uint8_t *colour) {
    size_t count = 0;
    for (size_t i = 0; i < image_bytes(page->size); i += IMAGE_CHANNELS)
        count += memcmp(page->pixels + i, colour, IMAGE_CHANNELS) == 0;
    return count;
}

static void no_picture_is_covered_by_another_or_by_a_caption(void **state) {
    (void)state;
    enum { TILES = 5 };
    char endless[500] = "";
    memset(endless, '#', sizeof endless - 1);
    image_sheet sheet;
    uint8_t tiles[TILES][2 * IMAGE_CHANNELS] = {0};
    ASSERT_OK(sheet_create(TILES, (image_size){2, 1}, &sheet, &last_error));
    for (int i = TILES - 1; i >= 0; i--) {
        tiles[i][0] = tiles[i][4] = (uint8_t)(i + 1);
        sheet_place(&sheet, i, tiles[i], i % 2 ? endless : "gjpqy_|");
    }
    for (int i = 0; i < TILES; i++) {
        assert_int_equal(count_colour(&sheet.page, tiles[i]), sheet.zoom * sheet.zoom);
        assert_int_equal(count_colour(&sheet.page, tiles[i] + 3), sheet.zoom * sheet.zoom);
    }
    image_destroy(&sheet.page);
}

static bool look_alike(const char *one, const char *other) {
    const char *captions[] = {one, other};
    image_sheet sheets[2];
    for (size_t i = 0; i < COUNT(sheets); i++) {
        ASSERT_OK(sheet_create(1, (image_size){1, 1}, &sheets[i], &last_error));
        sheet_place(&sheets[i], 0, (uint8_t[IMAGE_CHANNELS]){0}, captions[i]);
    }
    bool alike =
        memcmp(sheets[0].page.pixels, sheets[1].page.pixels, image_bytes(sheets[0].page.size)) == 0;
    for (size_t i = 0; i < COUNT(sheets); i++) image_destroy(&sheets[i].page);
    return alike;
}

static void any_other_character_is_one_box(void **state) {
    (void)state;
    assert_true(look_alike("caf\xc3\xa9s", "caf\xe7\x8c\xabs"));
    assert_true(look_alike("caf\xc3\xa9s", "caf\ns"));
    assert_false(look_alike("caf\xc3\xa9s", "caf s"));
}

static void no_two_glyphs_are_alike(void **state) {
    (void)state;
    uint64_t shapes[128] = {0};
    for (int c = ' '; c < 128; c++) {
        for (int i = 0; i < GLYPH_WIDTH * GLYPH_HEIGHT; i++)
            shapes[c] = 2 * shapes[c] + glyph_has_ink((uint8_t)c, i % GLYPH_WIDTH, i / GLYPH_WIDTH);
        for (int earlier = ' '; earlier < c; earlier++) assert_true(shapes[earlier] != shapes[c]);
    }
}

static void a_saved_picture_reads_back(void **state) {
    (void)state;
    image scene = make_scene((image_size){31, 20}), back;
    image_file file;
    image_facts facts;
    const char *path = scratch_text("sheet.png", "an older file");
    ASSERT_OK(png_save(&scene, path, &last_error));
    ASSERT_OK(image_file_read(path, &file, &last_error));
    ASSERT_OK(image_probe(&file, &facts, &last_error));
    ASSERT_OK(image_decode(&file, &facts, 1, &back, &last_error));
    assert_true(facts.format == IMAGE_PNG && back.size.width == 31 && back.size.height == 20);
    assert_memory_equal(back.pixels, scene.pixels, image_bytes(scene.size));
    ASSERT_FAILS(png_save(&scene, scratch_path("no/sheet.png"), &last_error), KEEL_EINPUT,
                 "cannot write");
    image_file_release(&file);
    image_destroy(&back);
    image_destroy(&scene);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_picture_is_covered_by_another_or_by_a_caption),
        cmocka_unit_test(any_other_character_is_one_box),
        cmocka_unit_test(no_two_glyphs_are_alike),
        cmocka_unit_test(a_saved_picture_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
