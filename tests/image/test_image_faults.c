/* Broken files. tests/e2e/test_image_decoding.py checks the pixels of sound ones. */
#include <xxhash.h>

#include "specimens.h"

static const image_size small = {24, 17};

/* In a block of its own, so that a sanitizer sees a read past its end. */
static uint8_t *copy_of(const image_file *file, size_t bytes) {
    return memcpy(malloc(bytes), file->data, bytes);
}

/* What a scan finds at a small size, which must be what decoding finds later. */
static keel_status examine(const image_file *file) {
    image_facts facts;
    image picture;
    TRY(image_probe(file, &facts, &last_error));
    keel_status found = image_decode(file, &facts, facts.max_reduction, &picture, &last_error);
    image_destroy(&picture);
    assert_int_equal(image_decode(file, &facts, 1, &picture, NULL), found);
    assert_true((picture.pixels != NULL) == (found == KEEL_OK));
    image_destroy(&picture);
    return found;
}

static void every_truncation_is_named(void **state) {
    (void)state;
    for (specimen_kind kind = 0; kind < SPECIMEN_KINDS; kind++) {
        image_file whole = make_specimen(kind, small);
        ASSERT_OK(examine(&whole));
        for (size_t bytes = 1; bytes < whole.bytes; bytes++) {
            image_file part = {"part", copy_of(&whole, bytes), bytes};
            bool is_known = image_format_of(part.data, bytes) != IMAGE_NONE;
            assert_true(is_known || bytes < 18);
            ASSERT_FAILS(examine(&part), KEEL_EINPUT, is_known ? "is truncated" : "no known");
            free((void *)part.data);
        }
        free((void *)whole.data);
    }
}

static uint64_t digest_of_pixels(const image_file *file) {
    image_facts facts;
    image picture;
    ASSERT_OK(image_probe(file, &facts, &last_error));
    ASSERT_OK(image_decode(file, &facts, 1, &picture, &last_error));
    uint64_t digest = XXH3_64bits(picture.pixels, image_bytes(picture.size));
    image_destroy(&picture);
    return digest;
}

static void the_check_agrees_with_decoding_on_damaged_files(void **state) {
    (void)state;
    enum { TRIALS = 400 };
    dice d = {7};
    for (specimen_kind kind = 0; kind < SPECIMEN_KINDS; kind++) {
        image_file sound = make_specimen(kind, small);
        int refused = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            uint8_t *data = copy_of(&sound, sound.bytes);
            size_t reach = trial % 2 ? sound.bytes : 40;
            data[roll_bits(&d) % reach] ^= (uint8_t)(1U << roll_int(&d, 0, 7));
            image_file damaged = {"damaged", data, sound.bytes};
            keel_status status = examine(&damaged);
            assert_true(status == KEEL_OK || status == KEEL_EINPUT);
            /* Only PNG has checksums. What it lets pass is damage to a chunk that is not read. */
            if (kind == PLAIN_PNG && status == KEEL_OK)
                assert_true(digest_of_pixels(&damaged) == digest_of_pixels(&sound));
            refused += status != KEEL_OK;
            free(data);
        }
        assert_true(refused > 0);
        free((void *)sound.data);
    }
}

static void facts_of_an_earlier_file_are_not_trusted(void **state) {
    (void)state;
    image_file before = make_specimen(BASELINE_JPEG, small);
    image_file after = make_specimen(BASELINE_JPEG, (image_size){24, 170});
    image_facts facts;
    image picture;
    ASSERT_OK(image_probe(&before, &facts, &last_error));
    ASSERT_FAILS(image_decode(&after, &facts, 1, &picture, &last_error), KEEL_EINPUT,
                 "has changed");
    free((void *)before.data);
    free((void *)after.data);
}

static const char *sparse_file(const char *name, const char *start, int64_t bytes) {
    const char *path = scratch_text(name, start);
    FILE *file = fopen(path, "r+b");
    assert_true(file && fseeko(file, bytes - 1, SEEK_SET) == 0 && fputc(0, file) == 0);
    assert_int_equal(fclose(file), 0);
    return path;
}

static void huge_files_are_refused_unread(void **state) {
    (void)state;
    image_file file;
    const char *video = sparse_file("video.jpg", "    ftypisom", IMAGE_MAX_FILE_BYTES + 1);
    ASSERT_FAILS(image_file_read(video, &file, &last_error), KEEL_EINPUT, "QuickTime video");
    const char *huge = sparse_file("huge.jpg", "\xff\xd8\xff", IMAGE_MAX_FILE_BYTES + 1);
    ASSERT_FAILS(image_file_read(huge, &file, &last_error), KEEL_EINPUT, "the limit");
    assert_null(file.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_is_named),
        cmocka_unit_test(the_check_agrees_with_decoding_on_damaged_files),
        cmocka_unit_test(facts_of_an_earlier_file_are_not_trusted),
        cmocka_unit_test(huge_files_are_refused_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
