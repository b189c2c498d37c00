#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "fixtures.h"

static void check_reads_as(const char *path, const char *wanted) {
    arena a = {0};
    char *text;
    ASSERT_OK(text_read_file(&a, path, 1 << 20, &text, &last_error));
    assert_string_equal(text, wanted);
    arena_free(&a);
}

static void check_refused(const char *path, size_t limit, const char *words) {
    arena a = {0};
    char *text;
    ASSERT_FAILS(text_read_file(&a, path, limit, &text, &last_error), KEEL_EINPUT, words);
    arena_free(&a);
}

typedef struct text_case {
    const char *bytes;
    size_t count;
    const char *wanted;
} text_case;

static void encodings_and_line_ends_give_the_same_text(void **state) {
    (void)state;
    static const text_case cases[] = {
        {BYTES(""), ""},
        {BYTES("a\n\nb"), "a\n\nb\n"},
        {BYTES("a\r\n\r\nb\r\n"), "a\n\nb\n"},
        {BYTES("a\r\rb\r"), "a\n\nb\n"},
        {BYTES("\xEF\xBB\xBFé\n\xEF\xBB\xBF猫\n"), "é\n猫\n"},
        {BYTES("\xFF\xFE\xE9\0\r\0\n\0\x2B\x73\x3D\xD8\x00\xDE"), "é\n猫😀\n"},
        {BYTES("\xFE\xFF\0\xE9\0\n\x73\x2B\xD8\x3D\xDE\x00"), "é\n猫😀\n"},
        {BYTES("\xFF\xFE\0\0\xE9\0\0\0\x00\xF6\x01\0"), "é😀\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        check_reads_as(scratch_file("text", cases[i].bytes, cases[i].count), cases[i].wanted);
        const char *packed = scratch_gzip("packed", cases[i].bytes, cases[i].count);
        check_reads_as(packed, cases[i].wanted);
        assert_int_equal(remove(packed), 0);
    }
}

static void what_is_not_text_is_named(void **state) {
    (void)state;
    static const text_case cases[] = {
        {BYTES("ok\ncaf\xE9\n"), "text:2: the line is not UTF-8, and its encoding cannot be told"},
        {BYTES("\xC0\xAF"), "not UTF-8"},
        {BYTES("\xED\xA0\x80"), "not UTF-8"},
        {BYTES("x\0,\0y\0\n\0"), "UTF-16 with no byte order mark"},
        {BYTES("x\ny\0z\n"), "text:2: the line holds a NUL"},
        {BYTES("\xFF\xFEx\0\x3D\xD8y\0"), "not in the encoding"},
        {BYTES("\xFF\xFEx\0y"), "not in the encoding"},
        {BYTES("PK\3\4xyz"), "xlsx"},
        {BYTES("\x1F\x8B\x08\0\0\0\0\0\0\3"), "gzip data is truncated"},
        {BYTES("\x1F\x8B\x08\0\0\0\0\0\0\3\xFF\xFF"), "gzip data is damaged"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        check_refused(scratch_file("text", cases[i].bytes, cases[i].count), 100, cases[i].wanted);
    check_refused(scratch_text("text", "12345\n67890\n"), 8, "larger than 8 B");
    check_refused(scratch_path("absent"), 8, "cannot open");
}

/* Lines of five units put a CRLF and a surrogate pair across each kind of chunk boundary. */
static void characters_and_line_ends_may_straddle_chunks(void **state) {
    (void)state;
    strbuf wide = {0}, plain = {0};
    strbuf_append(&wide, BYTES("\xFF\xFE"));
    for (int i = 0; i < 40000; i++) {
        strbuf_append(&wide, BYTES("x\0\x3D\xD8\x00\xDE\r\0\n\0"));
        strbuf_format(&plain, "x😀\n");
    }
    check_reads_as(scratch_file("wide", wide.data, wide.length), plain.data);
    scratch_gzip("members", wide.data, 1001);
    check_reads_as(scratch_gzip("members", wide.data + 1001, wide.length - 1001), plain.data);
    strbuf_free(&wide);
    strbuf_free(&plain);
}

static void an_endless_line_is_refused(void **state) {
    (void)state;
    char *line = test_malloc(TEXT_MAX_LINE + 1);
    memset(line, 'x', TEXT_MAX_LINE + 1);
    check_refused(scratch_file("long", line, TEXT_MAX_LINE + 1), SIZE_MAX,
                  "long:1: the line is longer than 16");
    test_free(line);
}

static void a_table_may_come_through_a_pipe(void **state) {
    (void)state;
    static const char table[] = "x;kind\n1,5;a\n2,5;b\n";
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], BYTES(table)), sizeof table - 1);
    assert_int_equal(close(ends[1]), 0);
    char path[32];
    (void)snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    dataset *d = must_load((data_options){.data = path, .val = "none"}, NULL);
    assert_true(d->train.count == 2 && d->schema.columns[0].scaling.mean == 2);
    dataset_destroy(d);
    assert_int_equal(close(ends[0]), 0);
}

static void shown_text_cannot_steer_a_terminal(void **state) {
    (void)state;
    assert_string_equal(show_text("é猫 \x1B[2J\n").text, "é猫 \\x1B[2J\\x0A");
    assert_string_equal(show_text("\xC2\x9B\xE2\x80\x8F\xFF\xE7\x8C").text,
                        "\\u009B\\u200F\\xFF\\xE7\\x8C");
    strbuf text = {0};
    for (int i = 0; i < 100; i++) strbuf_format(&text, "x猫");
    short_text shown = show_text(text.data);
    assert_true(text_is_utf8(shown.text, strlen(shown.text)));
    ASSERT_HAS(shown.text, "猫...");
    strbuf_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encodings_and_line_ends_give_the_same_text),
        cmocka_unit_test(what_is_not_text_is_named),
        cmocka_unit_test(characters_and_line_ends_may_straddle_chunks),
        cmocka_unit_test(an_endless_line_is_refused),
        cmocka_unit_test(a_table_may_come_through_a_pipe),
        cmocka_unit_test(shown_text_cannot_steer_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
