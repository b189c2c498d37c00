#include "support/testing.h"

#include <math.h>
#include <string.h>

#include "base/strbuf.h"
#include "formats/safetensors.h"
#include "graph/shape.h"

typedef struct bytes {
    unsigned char data[1024];
    size_t count;
} bytes;

static bytes read_bytes(const char *path) {
    bytes b = {0};
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    b.count = fread(b.data, 1, sizeof b.data, file);
    assert_int_equal(fclose(file), 0);
    return b;
}

static const char *handmade(const char *header, const void *data, size_t size) {
    strbuf file = {0};
    uint64_t length = strlen(header);
    strbuf_append(&file, (const char *)&length, sizeof length);
    strbuf_append(&file, header, length);
    strbuf_append(&file, data, size);
    const char *path = scratch_file("handmade", file.data, file.length);
    strbuf_free(&file);
    return path;
}

static const tensor_heading headings[] = {
    {"b.weight", {2, {2, 3}}}, {"a \"é\"", {0}}, {"long", {1, {10001}}}};

static float value_at(size_t tensor, int64_t element) {
    return (float)tensor - 0.25f * (float)element;
}

/* `context` points to the index at which to fail. */
static keel_status fill(void *context, size_t index, float *values, keel_error *error) {
    if (*(size_t *)context == index) return fail(error, KEEL_EDEVICE, "no values");
    for (int64_t i = 0; i < shape_elements(headings[index].shape); i++)
        values[i] = value_at(index, i);
    return KEEL_OK;
}

static keel_status write_sample(const char *path, size_t tensors, size_t fail_at) {
    const metadata_entry note = {"note", "two\nlines, \"keel.checksum\":\"x\""};
    safetensors_contents contents = {headings, tensors, &note, 1, fill, &fail_at};
    return safetensors_write(path, &contents, &last_error);
}

static void what_is_written_is_read(void **state) {
    (void)state;
    const char *path = scratch_path("sample");
    ASSERT_OK(write_sample(path, COUNT(headings), SIZE_MAX));
    safetensors file;
    ASSERT_OK(safetensors_open(&file, path, &last_error));
    assert_true(file.checksummed);
    assert_int_equal(file.count, COUNT(headings));
    assert_int_equal(file.data_start % 8, 0);
    assert_string_equal(safetensors_metadata(&file, "note"), "two\nlines, \"keel.checksum\":\"x\"");
    assert_null(safetensors_metadata(&file, "other"));
    assert_null(safetensors_find(&file, "other"));
    static float values[10001];
    for (size_t t = 0; t < COUNT(headings); t++) {
        const stored_tensor *tensor = safetensors_find(&file, headings[t].name);
        assert_true(shape_equal(tensor->shape, headings[t].shape));
        ASSERT_OK(safetensors_read(&file, tensor, values, &last_error));
        for (int64_t i = 0; i < shape_elements(tensor->shape); i++)
            assert_true(values[i] == value_at(t, i));
    }
    safetensors_close(&file);
}

static void a_failed_write_leaves_the_old_file(void **state) {
    (void)state;
    const char *path = scratch_text("old", "old");
    ASSERT_FAILS(write_sample(path, 2, 1), KEEL_EDEVICE, "no values");
    assert_string_equal(read_bytes(path).data, "old");
    assert_int_equal(path_kind_of(scratch_path("old.partial")), PATH_MISSING);
}

static void no_changed_byte_passes_as_checked(void **state) {
    (void)state;
    ASSERT_OK(write_sample(scratch_path("good"), 2, SIZE_MAX));
    bytes good = read_bytes(scratch_path("good"));
    for (size_t at = 0; at < good.count; at++) {
        bytes bad = good;
        bad.data[at] ^= (unsigned char)(1U << at % 8);
        safetensors file;
        keel_status status =
            safetensors_open(&file, scratch_file("bad", bad.data, bad.count), NULL);
        if (status == KEEL_OK ? file.checksummed : status != KEEL_EINPUT)
            FAIL_TEST("a change in byte %zu gave status %d", at, status);
        safetensors_close(&file);
    }
}

static void truncation_is_named_at_every_length(void **state) {
    (void)state;
    ASSERT_OK(write_sample(scratch_path("good"), 2, SIZE_MAX));
    bytes good = read_bytes(scratch_path("good"));
    for (size_t length = 0; length < good.count; length++) {
        safetensors file;
        ASSERT_FAILS(safetensors_open(&file, scratch_file("cut", good.data, length), &last_error),
                     KEEL_EINPUT, "cut is truncated");
    }
}

#define TENSOR(name, dtype, shape, offsets)                                                        \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static void malformed_headers_are_named(void **state) {
    (void)state;
    static const struct {
        const char *header;
        size_t data_bytes;
        const char *words;
    } cases[] = {
        {"[]", 0, "not a safetensors file"},
        {"{", 0, "not valid JSON"},
        {"{\"a\":1}", 0, "a lacks a dtype"},
        {"{\"__metadata__\":{\"k\":1}}", 0, "other than texts"},
        {"{" TENSOR("a", "F33", "[1]", "[0,4]") "}", 4, "a has an unknown dtype"},
        {"{" TENSOR("a", "F32", "[2]", "[0,4]") "}", 4, "do not fit its shape"},
        {"{" TENSOR("a", "F32", "[-1,-1]", "[0,4]") "}", 4, "impossible shape"},
        {"{" TENSOR("a", "F32", "[1.0]", "[0,4]") "}", 4, "impossible shape"},
        {"{" TENSOR("a", "F32", "[4294967296,4294967296]", "[0,0]") "}", 0, "impossible shape"},
        {"{" TENSOR("a", "F32", "[1,1,1,1,1,1,1]", "[0,4]") "}", 4, "more dimensions"},
        {"{" TENSOR("a", "F32", "[1]", "[4,0]") "}", 4, "impossible offsets"},
        {"{" TENSOR("a", "F32", "[1]", "[0,4,8]") "}", 4, "two offsets"},
        {"{" TENSOR("a", "F32", "[1]", "[4,8]") "}", 8, "a comes after a gap"},
        {"{" TENSOR("a", "F32", "[1]", "[0,4]") "}", 6, "2 bytes follow"},
        {"{" TENSOR("a", "F32", "[1]", "[0,4]") "," TENSOR("b", "F32", "[1]", "[2,6]") "}", 6,
         "b overlaps"},
        {"{" TENSOR("a", "F32", "[1]", "[0,4]") "," TENSOR("a", "F32", "[1]", "[4,8]") "}", 8,
         "not valid JSON"},
    };
    safetensors file;
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *path = handmade(cases[i].header, "12345678", cases[i].data_bytes);
        ASSERT_FAILS(safetensors_open(&file, path, &last_error), KEEL_EINPUT, cases[i].words);
    }
    ASSERT_FAILS(safetensors_open(&file, scratch_text("huge", "12345678{}"), &last_error),
                 KEEL_EINPUT, "the limit is");
    ASSERT_FAILS(safetensors_open(&file, scratch_text("zip", "PK\3\4......"), &last_error),
                 KEEL_EINPUT, "PyTorch");
    ASSERT_FAILS(safetensors_open(&file, scratch_text("lfs", "version https://git"), &last_error),
                 KEEL_EINPUT, "git lfs pull");
    ASSERT_FAILS(safetensors_open(&file, scratch_text("page", "<!doctype html>"), &last_error),
                 KEEL_EINPUT, "web page");
}

/* IEEE's definition of a 16-bit float with so many bits of fraction. */
static double decode(unsigned code, int fraction_bits) {
    int top = (1 << (15 - fraction_bits)) - 1, exponent = (int)(code & 0x7FFFU) >> fraction_bits;
    double fraction = ldexp(code & ((1U << fraction_bits) - 1), -fraction_bits);
    double sign = code >> 15U ? -1 : 1;
    if (exponent == top) return fraction == 0 ? sign * INFINITY : NAN;
    return sign *
           (exponent ? ldexp(1 + fraction, exponent - top / 2) : ldexp(fraction, 1 - top / 2));
}

static void check_every_code(const char *header, int fraction_bits) {
    static uint16_t codes[1 << 16];
    static float values[1 << 16];
    for (size_t i = 0; i < COUNT(codes); i++) codes[i] = (uint16_t)i;
    safetensors file;
    ASSERT_OK(safetensors_open(&file, handmade(header, codes, sizeof codes), &last_error));
    assert_false(file.checksummed);
    ASSERT_OK(safetensors_read(&file, &file.tensors[0], values, &last_error));
    safetensors_close(&file);
    for (unsigned i = 0; i < COUNT(codes); i++) {
        double wanted = decode(i, fraction_bits);
        if (isnan(wanted) ? !isnan(values[i])
                          : values[i] != wanted || !signbit(values[i]) != (i < 0x8000))
            FAIL_TEST("code %#x gave %a, not %a", i, values[i], wanted);
    }
}

static void every_half_is_widened_exactly(void **state) {
    (void)state;
    check_every_code("{" TENSOR("a", "F16", "[65536]", "[0,131072]") "}", 10);
    check_every_code("{" TENSOR("a", "BF16", "[65536]", "[0,131072]") "}", 7);
}

static void integers_may_be_present_but_not_read(void **state) {
    (void)state;
    const double data[] = {0, 0.1};
    const char *header =
        "{" TENSOR("n", "I64", "[]", "[0,8]") "," TENSOR("x", "F64", "[1]", "[8,16]") "}  ";
    safetensors file;
    ASSERT_OK(safetensors_open(&file, handmade(header, data, sizeof data), &last_error));
    float value;
    ASSERT_OK(safetensors_read(&file, safetensors_find(&file, "x"), &value, &last_error));
    assert_true(value == 0.1f);
    ASSERT_FAILS(safetensors_read(&file, safetensors_find(&file, "n"), &value, &last_error),
                 KEEL_EINPUT, "n is I64");
    safetensors_close(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read),
        cmocka_unit_test(a_failed_write_leaves_the_old_file),
        cmocka_unit_test(no_changed_byte_passes_as_checked),
        cmocka_unit_test(truncation_is_named_at_every_length),
        cmocka_unit_test(malformed_headers_are_named),
        cmocka_unit_test(every_half_is_widened_exactly),
        cmocka_unit_test(integers_may_be_present_but_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
