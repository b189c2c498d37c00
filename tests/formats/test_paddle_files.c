/* Paddle's formats, byte by byte. tests/e2e/test_paddle_models.py has files from real Paddle. */
#include "support/testing.h"

#include "base/strbuf.h"
#include "formats/paddle/model.h"

#define BYTES(text) (text), sizeof(text) - 1
#define ZEROS "\0\0\0\0\0\0\0\0"

/* It has every type of attribute that can be saved, in the form in which it comes back. */
static const char program_text[] =
    "{\"vars\":[{\"name\":\"x\",\"kind\":\"lod_tensor\",\"dtype\":\"int64\",\"shape\":[-1,3],"
    "\"lod_level\":1,\"persistable\":false,\"need_check_feed\":true,\"stop_gradient\":false}],"
    "\"ops\":[{\"type\":\"op\",\"inputs\":{\"X\":[\"x\",\"x\"],\"None\":[]},"
    "\"outputs\":{\"Out\":[\"x\"]},\"attrs\":{\"a\":-1,\"b\":0.5,\"c\":\"é\",\"d\":[1,-2],"
    "\"e\":[0.25,1.0],\"f\":[\"\",\"t\"],\"g\":true,\"h\":[false,true],\"i\":5000000000,"
    "\"j\":{\"longs\":[1]},\"k\":{\"floats\":[]},\"l\":{\"float\":\"-inf\"},\"m\":{\"double\":0.1},"
    "\"n\":{\"doubles\":[0.1]},\"o\":{\"var\":\"x\"},\"p\":{\"vars\":[\"x\"]},\"q\":[]}}]}";

static keel_status from_text(paddle_program *p, const char *text) {
    json_t *json = json_loads(text, 0, NULL);
    assert_non_null(json);
    keel_status status = paddle_program_from_json(p, json, &last_error);
    json_decref(json);
    return status;
}

static uint8_t *encode_sample(paddle_program *p, size_t *size) {
    void *bytes = NULL;
    ASSERT_OK(from_text(p, program_text));
    ASSERT_OK(paddle_program_encode(p, &p->memory, &bytes, size, &last_error));
    return bytes;
}

static keel_status decode(const void *bytes, size_t size) {
    paddle_program p = {0};
    keel_status status = paddle_program_decode(&p, bytes, size, &last_error);
    json_t *json = paddle_program_to_json(&p);
    assert_non_null(json);
    json_decref(json);
    paddle_program_free(&p);
    return status;
}

static void a_program_comes_back_as_it_went(void **state) {
    (void)state;
    paddle_program first = {0}, second = {0};
    size_t size = 0;
    const uint8_t *bytes = encode_sample(&first, &size);
    ASSERT_OK(paddle_program_decode(&second, bytes, size, &last_error));
    json_t *got = paddle_program_to_json(&second), *wanted = json_loads(program_text, 0, NULL);
    assert_true(json_equal(got, wanted));

    const paddle_op *op = second.ops.items[0];
    assert_true(paddle_real(op, "a", 0) == -1 && paddle_int(op, "l", 0) == INT64_MIN);
    assert_int_equal(paddle_int(op, "c", 7), 7);
    json_decref(got);
    json_decref(wanted);
    paddle_program_free(&first);
    paddle_program_free(&second);
}

static void a_program_has_paddles_field_numbers(void **state) {
    (void)state;
    static const char wanted[] = "\x0A\x2E\x08\x00\x10\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01"
                                 "\x1A\x11\x0A\x01w\x12\x0A\x08\x07\x1A\x06\x0A\x02\x08\x05\x10\x00"
                                 "\x18\x01\x22\x0C\x1A\x01o\x22\x07\x0A\x01n\x10\x00\x18\x03"
                                 "\x22\x02\x08\x00";
    paddle_program p = {0};
    paddle_add_tensor(&p, "w", PADDLE_FP32, (keel_shape){0}, true);
    paddle_set_int(&p, paddle_add_op(&p, "o"), "n", 3);
    void *bytes = NULL;
    size_t size = 0;
    ASSERT_OK(paddle_program_encode(&p, &p.memory, &bytes, &size, &last_error));
    assert_int_equal(size, sizeof wanted - 1);
    assert_memory_equal(bytes, wanted, size);
    paddle_program_free(&p);
}

static void bad_json_is_named_and_adds_no_op(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"[]", "a program is an object"},
        {"{\"vars\":[{\"name\":\"x\",\"dtype\":\"raw\"}]}", "'raw' is not a dtype"},
        {"{\"vars\":[{\"name\":\"x\",\"shape\":[1,1,1,1,1,1,1]}]}", "x: it has 7 dimensions"},
        {"{\"ops\":[{}]}", "has no type"},
        {"{\"ops\":[{\"type\":\"o\",\"inputs\":{\"X\":\"x\"}}]}", "a list of names is wanted"},
        {"{\"ops\":[{\"type\":\"o\",\"attrs\":{\"a\":[1,\"b\"]}}]}", "o: the attribute a cannot"},
        {"{\"ops\":[{\"type\":\"o\",\"attrs\":{\"a\":{\"int\":5000000000}}}]}", "a cannot be"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        paddle_program p = {0};
        ASSERT_FAILS(from_text(&p, rows[i][0]), KEEL_EINPUT, rows[i][1]);
        assert_int_equal(p.ops.count, 0);
        paddle_program_free(&p);
    }
}

static void damaged_programs_are_refused_or_sound(void **state) {
    (void)state;
    enum { VERSION_BYTES = 4 };
    paddle_program p = {0};
    size_t size = 0;
    uint8_t *bytes = encode_sample(&p, &size);
    for (size_t kept = 1; kept < size; kept++)
        if (kept != size - VERSION_BYTES)
            ASSERT_FAILS(decode(bytes, kept), KEEL_EINPUT, "truncated");
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
        keel_status status = decode(bytes, size);
        assert_true(status == KEEL_OK || status == KEEL_EINPUT);
        bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
    }
    paddle_program_free(&p);
}

/* Puts all of the text inside a field. */
static void wrap(strbuf *s, char tag) {
    strbuf outer = {0};
    strbuf_append(&outer, &tag, 1);
    size_t length = s->length;
    for (; length >= 128; length /= 128) strbuf_append(&outer, &(char){(char)(length | 128U)}, 1);
    strbuf_append(&outer, &(char){(char)length}, 1);
    strbuf_append(&outer, s->data, s->length);
    strbuf_free(s);
    *s = outer;
}

static void absurd_programs_are_refused(void **state) {
    (void)state;
    strbuf s = {0};
    for (int depth = 0; depth < 2000; depth++) wrap(&s, '\x0A');
    ASSERT_FAILS(decode(s.data, s.length), KEEL_EINPUT, "malformed");

    /* Each repeat of a variable's tensor is merged with all before it. */
    strbuf_clear(&s);
    for (int i = 0; i < 20000; i++) strbuf_append(&s, BYTES("\x0A\x04\x08\x05\x10\x01"));
    wrap(&s, '\x1A');
    strbuf_append(&s, BYTES("\x08\x07")); /* the type's kind */
    wrap(&s, '\x12');
    strbuf_append(&s, BYTES("\x0A\x01x")); /* the variable's name */
    wrap(&s, '\x1A');
    strbuf_append(&s, BYTES("\x08\x00\x10\x00")); /* the block's index and parent */
    wrap(&s, '\x0A');
    ASSERT_FAILS(decode(s.data, s.length), KEEL_EINPUT, "far more fields");
    strbuf_free(&s);
}

/* ---- Tensors ---- */

static keel_status load_record(const void *bytes, size_t size) {
    arena a = {0};
    paddle_storage from = {scratch_file("record", bytes, size), .combined = true};
    keel_status status =
        paddle_tensors_load(&a, from, &(paddle_tensor){.name = "w"}, 1, &last_error);
    assert_true(a.bytes < 1 << 20);
    arena_free(&a);
    return status;
}

static void bad_records_are_named(void **state) {
    (void)state;
    static const struct {
        const char *bytes;
        size_t size;
        const char *words;
    } rows[] = {
        {BYTES("\1\0\0\0" ZEROS), "is not in Paddle's format"},
        {BYTES("\0\0\0\0\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"), "levels of LoD"},
        {BYTES("\0\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x70"), "is truncated"},
        {BYTES(ZEROS ZEROS "\xFF\xFF\xFF\xFF"), "a description of 4294967295 bytes"},
        {BYTES(ZEROS ZEROS "\2\0\0\0\x08\x07"), "elements of type 7"},
        {BYTES(ZEROS ZEROS "\7\0\0\0\x08\5\x10\xFF\xFF\xFF\x7F"), "needs 1073741820 more bytes"},
        {BYTES(ZEROS ZEROS "\x0A\0\0\0\x08\5\x10\xFF\xFF\x7F\x10\xFF\xFF\x7F"), "past the limit"},
        {BYTES(ZEROS ZEROS "\x0D\0\0\0\x08\5\x10\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\1"),
         "a negative dimension"},
        {BYTES("\0\0\0\0\1\0\0\0\0\0\0\0\x08\0\0\0\0\0\0\0" ZEROS "\0\0\0\0\4\0\0\0\x08\5\x10\1"),
         "a LoD that does not fit"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        ASSERT_FAILS(load_record(rows[i].bytes, rows[i].size), KEEL_EINPUT, rows[i].words);
}

static const float values[] = {1, 2, 3, 4, 5, 6};

static void a_combined_file_is_in_the_order_of_bytes(void **state) {
    (void)state;
    const paddle_tensor saved[] = {
        {"conv2d_2", PADDLE_INT8, {1, {2}}, "\xFF\x02", {{(const uint64_t[]){0, 0, 2}, 3}}, 1},
        {"conv2d_10", PADDLE_FP32, {2, {2, 3}}, .data = values}};
    static const char start[] = ZEROS ZEROS "\6\0\0\0\x08\5\x10\2\x10\3\0\0\x80\x3F";
    paddle_storage file = {scratch_path("new/params"), .combined = true};
    ASSERT_OK(paddle_tensors_save(file, saved, 2, &last_error));
    char head[sizeof start - 1];
    assert_int_equal(file_peek(file.path, head, sizeof head), sizeof head);
    assert_memory_equal(head, start, sizeof head);

    arena a = {0};
    paddle_tensor loaded[] = {{.name = "conv2d_2"}, {.name = "conv2d_10"}};
    ASSERT_OK(paddle_tensors_load(&a, file, loaded, 2, &last_error));
    assert_true(paddle_tensor_at(&loaded[0], 0) == -1 && loaded[0].lod[0].offsets[2] == 2);
    assert_memory_equal(loaded[1].data, values, sizeof values);
    ASSERT_FAILS(paddle_tensors_load(&a, file, loaded, 1, &last_error), KEEL_EINPUT, "bytes more");
    arena_free(&a);
}

static void names_stay_inside_their_folder(void **state) {
    (void)state;
    const char *names[] = {"../out", "a/../../out", scratch_path("out"), "", ".", "a//b", "a/"};
    paddle_storage folder = {.path = scratch_path("inside")};
    paddle_tensor tensors[] = {{"a/..b", PADDLE_FP32, {1, {6}}, .data = values},
                               {NULL, PADDLE_FP32, {1, {6}}, .data = values}};
    arena a = {0};
    for (size_t i = 0; i < COUNT(names); i++) {
        tensors[1].name = names[i];
        ASSERT_FAILS(paddle_tensors_save(folder, tensors, 2, &last_error), KEEL_EINPUT, "inside");
        ASSERT_FAILS(paddle_tensors_load(&a, folder, &tensors[1], 1, &last_error), KEEL_EINPUT,
                     "does not name a file inside");
    }
    assert_int_equal(path_kind_of(folder.path), PATH_MISSING);
    assert_int_equal(path_kind_of(scratch_path("out")), PATH_MISSING);
    ASSERT_OK(paddle_tensors_save(folder, tensors, 1, &last_error));
    assert_int_equal(path_kind_of(scratch_path("inside/a/..b")), PATH_FILE);
    arena_free(&a);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_comes_back_as_it_went),
        cmocka_unit_test(a_program_has_paddles_field_numbers),
        cmocka_unit_test(bad_json_is_named_and_adds_no_op),
        cmocka_unit_test(damaged_programs_are_refused_or_sound),
        cmocka_unit_test(absurd_programs_are_refused),
        cmocka_unit_test(bad_records_are_named),
        cmocka_unit_test(a_combined_file_is_in_the_order_of_bytes),
        cmocka_unit_test(names_stay_inside_their_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
