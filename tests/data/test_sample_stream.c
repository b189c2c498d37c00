#include "data/stream.h"
#include "fixtures.h"

/* x has mean 3 and scale 2; colour is red, blue or other. */
static int train(void **state) {
    const char *path = scratch_text(
        "train.csv", "kind,id,x,colour\na,p1,1,red\nb,p2,5,blue\na,p3,1,red\nb,p4,5,red\n");
    *state = must_load((data_options){.data = path, .label = "kind", .val = "none"}, NULL);
    return 0;
}

static int forget(void **state) {
    dataset_destroy(*state);
    return 0;
}

static transcript heard;

/* Writes "LINE KEPT: FEATURES" or "LINE KEPT: PROBLEM" for each record. */
static keel_status stream_text(const dataset *d, const char *text, const char *keep, strbuf *out) {
    sample_stream *stream;
    TRY(stream_open(scratch_text("in.csv", text), &d->schema, (table_spelling){0}, keep,
                    transcript_start(&heard), &stream, &last_error));
    for (;;) {
        float features[8];
        stream_record record;
        ASSERT_OK(stream_next(stream, features, &record, &last_error));
        if (record.end) break;
        strbuf_format(out, "%d %s:", (int)record.line, record.kept);
        if (record.problem) strbuf_format(out, " %s", record.problem);
        for (size_t i = 0; !record.problem && i < schema_features(&d->schema); i++)
            strbuf_format(out, " %g", features[i]);
        strbuf_format(out, "\n");
    }
    stream_close(stream);
    return KEEL_OK;
}

static void check_stream(const dataset *d, const char *text, const char *keep, const char *wanted) {
    strbuf out = {0};
    ASSERT_OK(stream_text(d, text, keep, &out));
    assert_string_equal(strbuf_text(&out), wanted);
    strbuf_free(&out);
}

static void columns_match_by_name_or_position(void **state) {
    check_stream(*state, "kind,id,x,colour\nnew,q,7,blue\n", "id", "2 q: 2 0 1 0\n");
    check_stream(*state, "Colour;ref;X\nblue;\"=1;2\";7,5\n", "ref", "2 =1;2: 2.25 0 1 0\n");
    check_stream(*state, ",q,7,blue\n", NULL, "1 : 2 0 1 0\n");
    check_stream(*state, "q,7,teal\nr,,\n", "1", "1 q: 2 0 0 1\n2 r: 0 1 0 0\n");
    ASSERT_HAS(heard.lines.message, "such as \"teal\"");
    ASSERT_HAS(heard.lines.message, "in.csv:2: filling missing cells");
    check_stream(*state, "x,colour\n", NULL, "");
}

static void a_bad_row_is_a_record_and_reading_goes_on(void **state) {
    check_stream(
        *state,
        "id,x,colour\np,much,red\nq,3\nr,\"3,red\ns,3,r\xE9\nt,1e40,red\nu,5,\"red\"\nv,1,red\nw,3,"
        "red\n",
        "id",
        "2 p: column \"x\": \"much\" is not a number\n"
        "3 q: the row has 2 cells, and the table has 3 columns\n"
        "4 : a quote is never closed\n"
        "5 : the line is not UTF-8, and its encoding cannot be told; save the file as UTF-8\n"
        "6 t: column \"x\": \"1e40\" is beyond the range of a 32-bit float\n"
        "7 u: 1 1 0 0\n8 v: -1 1 0 0\n9 w: 0 1 0 0\n");
}

static void other_columns_are_refused(void **state) {
    static const char *const cases[][3] = {
        {"id,y,colour\np,1,red\n", NULL, "the header lacks column \"x\""},
        {"a,b\n1,2\n", NULL, "2 problems"},
        {"1,red\n2,red\n", NULL, "has 2 columns, and the training data has 4"},
        {"p,1,red,\n", NULL, "cannot be told whether the label column is there"},
        {"x,colour\n1,red\n", "id", "--keep"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_FAILS(stream_text(*state, cases[i][0], cases[i][1], &(strbuf){0}), KEEL_EINPUT,
                     cases[i][2]);
}

static void one_row_of_text_is_not_a_header(void **state) {
    (void)state;
    dataset *d;
    ASSERT_OK(load_text("cap,stem,k\nflat,thin,e\nflat,thin,p\n", (data_options){0}, &heard, &d));
    check_stream(d, "flat,wide\n", NULL, "1 : 1 0 0 1\n");
    check_stream(d, "stem,cap\nwide,flat\n", NULL, "2 : 1 0 0 1\n");
    dataset_destroy(d);
}

static void sparse_lines_take_the_models_width(void **state) {
    (void)state;
    dataset *d;
    ASSERT_OK(load_text("0 0:2\n1 1:2 2:4\n", (data_options){0}, &heard, &d));
    check_stream(d, "1 1:3\n2:6 7:1\n", NULL, "1 : -1 2 -1\n2 : -1 -1 2\n");
    ASSERT_HAS(heard.lines.message, "in.csv:2: ignoring features beyond the model's 3");
    dataset_destroy(d);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_match_by_name_or_position),
        cmocka_unit_test(a_bad_row_is_a_record_and_reading_goes_on),
        cmocka_unit_test(other_columns_are_refused),
        cmocka_unit_test(one_row_of_text_is_not_a_header),
        cmocka_unit_test(sparse_lines_take_the_models_width),
    };
    return cmocka_run_group_tests(tests, train, forget);
}
