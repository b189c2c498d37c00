/* However a table is written, it gives its clean twin's samples or an error that names the cause.
 */
#include "fixtures.h"

static const char clean[] = "x,y,kind\n1.5,0,a\n-2,1234.5,b\n3,7,a\n0.25,8,b\n";

static void ordinary_spellings_give_the_clean_samples(void **state) {
    (void)state;
    static const char *const twins[] = {
        "1.5,0,a\n-2,1234.5,b\n3,7,a\n0.25,8,b",
        "x,y,kind\r\n\r\n1.5,0,a \r\n-2,1234.5,b\t\r\n \r\n3,7,a\r\n0.25,8,b\r\n,,\r\n",
        "x;y;kind\n1.5;0;a\n-2;1234.5;b\n3;7;a\n0.25;8;b\n",
        "1,5;0;a\n-2;1234,5;b\n3;7;a\n0,25;8;b\n",
        "sep=;\nx;y;kind\n1,5;0;a\n-2;1.234,5;b\n3;7;a\n0,25;8;b\n",
        "x\ty\tkind\n1,5\t0\ta\t\n-2\t1\u00A0234,5\tb\n3\t7\ta\n0,25\t8\tb\n",
        "x|y|kind\n1.5|0|a\n-2|1234.5|b\n3|7|a\n0.25|8|b\n",
        "  x    y kind\n 1.5   0 a\n-2\t1234.5 b \n3 7   a\n0.25 8 b\n",
        "1,5 0 a\n-2 1234,5 b\n3 7 a\n0,25 8 b\n",
        "My small table\nx y kind\n1.5 0 a\n-2 1234.5 b\n3 7 a\n0.25 8 b\n",
        "x, y, kind\n1.5, 0, a\n-2, 1234.5, b\n3, 7, a\n0.25, 8, b\n",
        "x,y,kind,\n1.5,0,a,\n-2,1234.5,b,\n3,7,a,\n0.25,8,b,\n",
        "\"x, cm\",\"y\n\nkg\",k\n\"1.5\",0,a\n-2,\"1,234.5\",b\n3,7, \"a\" \n0.25,8,b\n",
        "x,y,kind\n\"1,5\",0,a\n-2,\"1234,5\",b\n3,7,a\n\"0,25\",8,b\n",
        "Report,,\n,,\nx,y,kind\n1.5,0,a\n-2,1234.5,b\n3,7,a\n0.25,8,b\n",
        "Report 2024\n# by lab 3, room 4\n1.5,0,a\n-2,1234.5,b\n3,7,a\n0.25,8,b\n",
        "Sizes,Sizes,\nx,y,kind\n1.5,0,a\n-2,1234.5,b\n3,7,a\n0.25,8,b\n",
        "# x,y,kind\n1.5,0,a\n-2,1234.5,b\n3,7,a\n0.25,8,b\n",
        ",0,1,2\n9,1.5,0,a\n4,-2,1234.5,b\n6,3,7,a\n1,0.25,8,b\n",
        "Item 1\t1.5\t0\ta\nItem 2\t-2\t1234.5\tb\nItem 3\t3\t7\ta\nItem 4\t0.25\t8\tb\n",
        "1.5 0\ta\n-2 1234.5\tb\n3 7\ta\n0.25 8\tb\n",
        "1.5\t0\ta\n-2\t\t1234.5\tb\n3\t7\ta\n0.25\t8\tb\n",
        "0,1,2\n1.5,0,a\n-2,1234.5,b\n3,7,a\n0.25,8,b\n",
        "größe,重量,种类\n15e-1,-0.0,狗\n\u22122,1.2345E3,猫\n+3.,7.0,狗\n.25,08,猫\n",
        "1.5,0,-1\n-2,1234.5,+1\n3,7,-1.0\n0.25,8,1\n",
        "1.5,0,9\n-2,1234.5,10\n3,7,9\n0.25,8,10\n",
        "1.5,0,FALSE\n-2,1234.5,true\n3,7,False\n0.25,8,TRUE\n",
        "id,x,,y,kind\np1,1.5,,0,a\np2,-2,,1234.5,b\n\"Hi\" x,3,,7,a\np;4,0.25,,8,b\n",
        "# sparse\n0 1:1.5\n1 1:-2 2:1234.5 # a note\n0 2:7 1:3\n1 qid:4 1:0.25 2:8\n",
        "-1 0:1.5\n+1 0:-2 1:1234.5\n-1 0:3 1:7\n+1 0:0.25 1:8\n",
    };
    transcript heard;
    dataset *wanted, *got;
    ASSERT_OK(load_text(clean, (data_options){0}, &heard, &wanted));
    assert_true(wanted->schema.columns[1].scaling.mean == 1249.5 / 4);
    for (size_t i = 0; i < COUNT(twins); i++) {
        if (load_text(twins[i], (data_options){0}, &heard, &got) != KEEL_OK)
            FAIL_TEST("%s\n%s", twins[i], last_error.message);
        if (got->hash != wanted->hash) FAIL_TEST("%s\n%s", twins[i], heard.lines.message);
        for (uint32_t j = 0; j < wanted->train.count; j++) {
            gathered a = gather_one(got, &got->train, j), b = gather_one(wanted, &wanted->train, j);
            assert_memory_equal(&a, &b, sizeof a);
        }
        /* It also fits its own schema, as a resumed run needs. */
        dataset *again =
            must_load((data_options){.data = got->train.path, .val = "none"}, &got->schema);
        assert_int_equal(again->hash, wanted->hash);
        dataset_destroy(again);
        dataset_destroy(got);
    }
    dataset_destroy(wanted);
}

static void broken_tables_are_named(void **state) {
    (void)state;
    static const struct {
        const char *text, *words;
    } cases[] = {
        {"", "t.csv has no rows"},
        {"x,y,kind\n", "has no rows of data"},
        {"x,y,k\n1,2,a\n\nabc,3,b\n4,5,a\n", "t.csv:4: column \"x\": \"abc\" is not a number"},
        {"abc,2,a\n1,3,b\n4,5,a\n6,7,b\n", "t.csv:1: column 1: \"abc\" is not a number"},
        {"x,y,k\nkg,m,-\n1,3,b\n4,5,a\n", "t.csv:2: column \"x\": \"kg\""},
        {"1,2,a\n3,$4,b\n5,6,a\n", "t.csv:2: column 2: \"$4\" is not a number"},
        {"1,2,a\n\x1B[2J,4,b\n5,6,a\n", "\"\\x1B[2J\" is not a number"},
        {"1,2,a\n3,b\n5,6,b\n", "t.csv:2: the row has 2 cells, and the table has 3 columns"},
        {"1,2,a\n3,4,5,b\n5,6,b\n", "t.csv:2: the row has 4 cells"},
        {"1,a\n3,4,b\n5,6,a\n", "t.csv:1: the row has 2 cells"},
        {"x,y,k\n1,2,3,a\n3,4,5,b\n", "t.csv:1: the header has 3 names, and the rows below have 4"},
        {"1,2,a\n3,\"4,b\n5,6,b\n7,8,a\n", "t.csv:2: a quote is never closed"},
        {"1,2,a\n3,1e39,b\n5,6,b\n", "t.csv:2: column 2: \"1e39\" is beyond the range"},
        {"1,2,a\n3,-inf,b\n5,6,b\n", "\"-inf\" is beyond the range"},
        {"1,2,a\n3,4,\n5,6,b\n", "t.csv:2: the label, in column 3, is missing"},
        {"1,2,0.5\n3,4,NaN\n5,6,1.5\n", "t.csv:2: the label, in column 3, is missing"},
        {"1,2,0\n3,4,one\n5,6,1\n", "\"one\" is not a number; correct it, or pass --task classify"},
        {"1,2,a\n3,4,a\n", "every label is \"a\""},
        {"k\na\nb\na\n", "no column to learn from"},
        {"1.5;2;a\n3.5;4,5;b\n5;6;a\n", "t.csv:2: column 2: \"4,5\" has a decimal comma"},
        {"1,234\t2\ta\n3\t4\tb\n", "t.csv:1: column 1: \"1,234\" could hold a decimal mark or a"},
        {"1,5;2;a\n3,5;1.234;b\n", "t.csv:2: column 2: \"1.234\" could hold"},
        {"n,1,2.5\nn,3,4.5\nTotal,4,7\n", "t.csv:3: the last row holds totals"},
        {"gr\xF6\xDF,y,k\n1,2,a\n3,4,b\n", "t.csv:1: the line is not UTF-8"},
        {"1,2,a\n3,4,caf\xE9\n5,6,b\n", "t.csv:2: the line is not UTF-8"},
        {"0 1:1 2:2\n1 1:3 1:4\n1 1:5\n", "t.csv:2: \"1:4\" repeats an index"},
        {"0 1:1 2:2\n1 1:3 oops\n1 1:5\n", "t.csv:2: \"oops\" is not INDEX:VALUE"},
        {"0 1:1\n1 99999999999999999999:1\n", "more than 100000 columns"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        transcript heard;
        dataset *d;
        keel_status status = load_text(cases[i].text, (data_options){0}, &heard, &d);
        if (status == KEEL_OK) FAIL_TEST("%s\n%s", cases[i].text, heard.lines.message);
        ASSERT_FAILS(status, KEEL_EINPUT, cases[i].words);
        assert_null(d);
    }
}

static void problems_of_both_files_come_together(void **state) {
    (void)state;
    transcript heard;
    dataset *d;
    data_options options = {.val = scratch_text("v.csv", "x,y,kind\n1,2,a\n3,4,c\n")};
    ASSERT_FAILS(load_text("x,y,kind\n1,2,a\n3,b\n5,x,b\n7,8,b\n", options, &heard, &d),
                 KEEL_EINPUT, "3 problems");
    ASSERT_HAS(last_error.message, "t.csv:3: the row has 2 cells");
    ASSERT_HAS(last_error.message, "t.csv:4: column \"y\"");
    ASSERT_HAS(last_error.message, "v.csv:3: the class \"c\" is not in the training data");

    strbuf text = {0};
    for (int i = 1; i <= 3000; i++)
        strbuf_format(&text, "%d,%s,%d\n", i % 7, i % 100 ? "1" : "?!", i % 2);
    ASSERT_FAILS(load_text(text.data, (data_options){0}, &heard, &d), KEEL_EINPUT,
                 "30 problems; the first 20");
    ASSERT_HAS(last_error.message, "t.csv:2000:");
    assert_null(strstr(last_error.message, "t.csv:2100:"));
    strbuf_free(&text);
}

static void options_override_the_guesses(void **state) {
    (void)state;
    static const struct {
        const char *text;
        table_spelling spelling;
        double mean;
        const char *said;
    } cases[] = {
        {"5,9,a\n1,2,a\n3,4,b\n",
         {0},
         3,
         "3 columns separated by commas; no header (--header yes)"},
        {"5,9,a\n1,2,a\n3,4,b\n",
         {.header = DATA_HEADER_YES},
         2,
         "label is column \"a\" (--label)"},
        {"T\nx,y,k\n1,2,a\n3,4,b\n",
         {0},
         2,
         "line 2 is a header (--header no); skipping 1 title row"},
        {"2019,2020,2021,k\n1,5,2,a\n3,4,9,b\n", {0}, 2, "line 1 is a header"},
        {"0,1,2,a\n6,5,2,a\n3,4,9,b\n", {0}, 3, "no header"},
        {"0,1,2,k\n6,5,2,a\n3,4,9,b\n", {.header = DATA_HEADER_NO}, 3, ""},
        {"1,500;a\n2,500;b\n", {0}, 2, "decimal commas (--decimal point)"},
        {"1,500;a\n2,500;b\n", {.decimal = DATA_DECIMAL_POINT}, 2000, ""},
        {"1.500;a\n2.500;b\n", {0}, 2, "decimal points (--decimal comma)"},
        {"1.500;a\n2.500;b\n", {.decimal = DATA_DECIMAL_COMMA}, 2000, ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        transcript heard;
        dataset *d;
        ASSERT_OK(
            load_text(cases[i].text, (data_options){.spelling = cases[i].spelling}, &heard, &d));
        if (d->schema.columns[0].scaling.mean != cases[i].mean) FAIL_TEST("case %zu", i);
        ASSERT_HAS(heard.lines.message, cases[i].said);
        dataset_destroy(d);
    }
}

static void rows_after_the_preview_are_read_alike(void **state) {
    (void)state;
    strbuf text = {0};
    for (int i = 0; i < 1999; i++) strbuf_format(&text, "1;;;%d\n", i % 2);
    strbuf_format(&text, "1,5;7;\"two\nlines\";1\n1;9;\"two\nlines\";0\n");
    transcript heard;
    dataset *d;
    ASSERT_OK(load_text(text.data, (data_options){0}, &heard, &d));
    assert_true(d->schema.columns[0].scaling.mean == 1 + 0.5 / 2001);
    assert_true(d->schema.columns[1].scaling.mean == 8);
    assert_string_equal(d->schema.columns[2].values[0], "two\nlines");
    assert_int_equal(samples_line(&d->train, 2000), 2002);
    dataset_destroy(d);

    strbuf_clear(&text);
    for (int i = 0; i <= DATA_MAX_COLUMNS; i++) strbuf_format(&text, "1,");
    ASSERT_FAILS(load_text(text.data, (data_options){0}, &heard, &d), KEEL_EINPUT,
                 "more than 100000 columns");
    strbuf_free(&text);
}

/* For the sanitizers: any damage gives finite samples or an error about the input. */
static void damaged_tables_never_crash(void **state) {
    (void)state;
    static const char *const starts[] = {clean, "0 1:1.5 3:2\n1 1:-2 2:4\n0 2:7\n",
                                         "\"a\";b;c\n1,5;\"x\ny\";2\n2;z;3\n4;z;2\n"};
    static const char damage[] = ",,;\t \"\"\n\n\r.:#-019ex?\xC2\xA0";
    uint64_t seed = 2;
    int loaded = 0;
    for (int round = 0; round < 1500; round++) {
        char *text = strdup(starts[round % 3]);
        for (int hits = 0; hits <= round % 5; hits++) {
            size_t at = next_bits(&seed) % strlen(text);
            text[at] = damage[next_bits(&seed) % (sizeof damage - 1)];
        }
        transcript heard;
        dataset *d;
        keel_status status = load_text(text, (data_options){0}, &heard, &d);
        assert_true(status == KEEL_OK || status == KEEL_EINPUT);
        if (d && schema_features(&d->schema) < 100) {
            assert_in_range((int)(gather_one(d, &d->train, 0).features[0] + 3), 0, 6);
            loaded++;
        }
        dataset_destroy(d);
        free(text);
    }
    assert_in_range(loaded, 100, 1400);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_spellings_give_the_clean_samples),
        cmocka_unit_test(broken_tables_are_named),
        cmocka_unit_test(problems_of_both_files_come_together),
        cmocka_unit_test(options_override_the_guesses),
        cmocka_unit_test(rows_after_the_preview_are_read_alike),
        cmocka_unit_test(damaged_tables_never_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
