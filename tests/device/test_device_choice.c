/* Which devices are taken, and which refused. PoCL stands in for a machine with three cards. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cards.h"
#include "device/choice.h"
#include "device/survey.h"
#include "support/testing.h"

/* ---- auto ---- */

static void add_card(driver_cards *d, gpu_card card) {
    d->is_listed = true;
    d->cards[d->count++] = card;
}

static void test_auto_takes_each_exact_gpu_once(void **state) {
    (void)state;
    const gpu_driver first = {.name = "first"}, second = {.name = "second"};
    card_inventory all = {{{.driver = &first}, {.driver = &second}}};
    add_card(&all.of[0], (gpu_card){{"A"}, .is_gpu = true, .uuid = {1}});
    add_card(&all.of[0], (gpu_card){{"B"}, .is_gpu = true, .uuid = {2}});
    add_card(&all.of[1], (gpu_card){{"a CPU"}, .is_gpu = false});
    add_card(&all.of[1], (gpu_card){{"A by another name"}, .is_gpu = true, .uuid = {1}});
    add_card(&all.of[1], (gpu_card){{"B"}, .is_gpu = true});
    add_card(&all.of[1], (gpu_card){{"C"}, {"it flushes"}, .is_gpu = true});
    add_card(&all.of[1], (gpu_card){{"A"}, .is_gpu = true, .uuid = {3}});
    add_card(&all.of[1], (gpu_card){{"twin"}, .is_gpu = true});
    add_card(&all.of[1], (gpu_card){{"twin"}, .is_gpu = true});
    card_place places[MAX_ALL_CARDS];
    strbuf taken = {0};
    for (int i = 0, count = cards_automatic(&all, places); i < count; i++)
        strbuf_format(&taken, "%s:%d ", places[i].among->driver->name, places[i].index);
    assert_string_equal(strbuf_text(&taken), "first:0 first:1 second:4 second:5 second:6 ");
    strbuf_free(&taken);
}

static bool never(void) {
    return false;
}

static void test_auto_loads_no_driver_that_has_no_gpu(void **state) {
    (void)state;
    const gpu_driver without_list = {.name = "none", .may_have_gpu = never};
    card_inventory all = {{{.driver = &without_list}, {.driver = &without_list}}};
    card_place places[MAX_ALL_CARDS];
    assert_int_equal(cards_automatic(&all, places), 0);
}

/* ---- Lists ---- */

/* The first of PoCL's devices, which a machine's real cards may come before. */
static int first_pocl(driver_cards *d) {
    *d = (driver_cards){.driver = &opencl_driver};
    for (int i = 0; i + 2 < cards_list(d); i++)
        if (!d->cards[i].is_gpu) return i;
    skip();
    return 0;
}

/* In both texts, a digit stands for that device of PoCL's. */
static void check_dealt(const char *list, int rank, int ranks, const char *wanted, int sharers) {
    driver_cards cards;
    int first = first_pocl(&cards);
    strbuf names = {0}, got = {0};
    for (const char *c = list; *c; c++)
        if (*c >= '0' && *c <= '9')
            strbuf_format(&names, "opencl:%d", first + *c - '0');
        else
            strbuf_append(&names, c, 1);
    device_set set;
    ASSERT_OK(devices_open(&(device_request){names.data, 1, rank, .local_ranks = ranks}, &set,
                           &last_error));
    for (int i = 0; i < set.count; i++) {
        const char *number = strchr(set.at[i]->name.text, ':');
        strbuf_format(&got, "%s", i > 0 ? "," : "");
        if (!number) {
            strbuf_format(&got, "%s", set.at[i]->name.text);
            continue;
        }
        strbuf_format(&got, "%ld", strtol(number + 1, NULL, 10) - first);
        assert_int_equal(set.at[i]->free_bytes, cards.cards[first].total_bytes / (uint64_t)sharers);
    }
    assert_string_equal(strbuf_text(&got), wanted);
    devices_close(&set);
    strbuf_free(&names);
    strbuf_free(&got);
}

static void test_cards_are_dealt_among_local_ranks(void **state) {
    (void)state;
    check_dealt("2,cpu,0,1", 0, 2, "2,cpu,1", 1);
    check_dealt("2,cpu,0,1", 1, 2, "cpu,0", 1);
    check_dealt("0,1", 1, 3, "1", 1);
    check_dealt("0,1", 2, 3, "0", 2);
    check_dealt("1,1", 0, 0, "1,1", 2);
}

static keel_status open_list(const char *names) {
    device_set set;
    keel_status status = devices_open(&(device_request){.names = names}, &set, &last_error);
    assert_int_equal(set.count, 0);
    return status;
}

static void test_names_that_are_no_devices(void **state) {
    (void)state;
    const char *wrong[] = {
        "", "gpu", "opencl", "opencl:", "opencl:-1", "cuda:0x", "cpu,", "auto,cpu"};
    for (size_t i = 0; i < COUNT(wrong); i++)
        ASSERT_FAILS(open_list(wrong[i]), KEEL_EINPUT, "cpu, cuda:N, opencl:N");
    driver_cards cards;
    (void)first_pocl(&cards);
    ASSERT_FAILS(open_list("cpu,opencl:31"), KEEL_EINPUT, "the last is opencl:");
}

static void test_the_survey_never_makes_a_cpu_an_automatic_card(void **state) {
    (void)state;
    driver_cards cards;
    char name[32];
    (void)snprintf(name, sizeof name, "opencl:%d", first_pocl(&cards));
    arena a = {0};
    device_survey survey;
    ASSERT_OK(devices_survey(&a, &survey, &last_error));
    const surveyed_device *cpu = survey.devices.items, *pocl = NULL;
    bool takes_a_card = false;
    for (const surveyed_device *s = cpu + 1; s < cpu + survey.devices.count; s++) {
        takes_a_card |= s->automatic;
        if (strcmp(s->name, name) == 0) pocl = s;
    }
    assert_string_equal(cpu->name, "cpu");
    assert_true(cpu->automatic != takes_a_card);
    assert_true(pocl && !pocl->problem && !pocl->automatic && pocl->total_bytes > 0);
    for (size_t i = 0; i < survey.absent.count; i++) assert_true(*survey.absent.items[i].reason);
    arena_free(&a);
}

/* ---- The proof ---- */

static void test_a_card_that_admits_to_being_inexact_is_refused(void **state) {
    (void)state;
    driver_cards cards = {&opencl_driver, .count = 1, .cards = {{.inexact = {"it flushes"}}}};
    device *d;
    bool inexact;
    ASSERT_FAILS(card_open((card_place){&cards, 0}, &d, &inexact, &last_error), KEEL_EDEVICE,
                 "opencl:0 is inexact: it flushes");
    assert_true(inexact);
}

static void test_the_proof_finds_inexact_arithmetic(void **state) {
    (void)state;
    static const char *const faults[] = {
        "#undef fmaf\n#define fmaf(a, b, c) ((a) * (b) + (c))\n",
        "#undef sqrtf\n#define sqrtf(x) ((x) * (1 / sqrt(x)))\n",
        "#undef sqrtf\n#define sqrtf(x) sqrt((x) > 0 && (x) < FLT_MIN ? 0 : (x))\n",
    };
    driver_cards cards;
    card_place place = {&cards, first_pocl(&cards)};
    for (size_t i = 0; i < COUNT(faults); i++) {
        arena a = {0};
        gpu_driver faulty = opencl_driver;
        faulty.preamble = arena_format(&a, "%s%s", opencl_driver.preamble, faults[i]);
        cards.driver = &faulty;
        device *d;
        bool inexact;
        ASSERT_FAILS(card_open(place, &d, &inexact, &last_error), KEEL_EDEVICE,
                     "is inexact: the kernel map left");
        assert_true(inexact);
        arena_free(&a);
    }
}

static void test_a_failure_to_compile_shows_the_log(void **state) {
    (void)state;
    driver_cards cards;
    card_place place = {&cards, first_pocl(&cards)};
    gpu_driver faulty = opencl_driver;
    faulty.preamble = "#error the compiler's own words\n";
    cards.driver = &faulty;
    device *d;
    bool inexact;
    ASSERT_FAILS(card_open(place, &d, &inexact, &last_error), KEEL_EDEVICE, "own words");
    assert_non_null(strstr(last_error.message, "building the kernel map"));
    assert_false(inexact);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_auto_takes_each_exact_gpu_once),
        cmocka_unit_test(test_auto_loads_no_driver_that_has_no_gpu),
        cmocka_unit_test(test_cards_are_dealt_among_local_ranks),
        cmocka_unit_test(test_names_that_are_no_devices),
        cmocka_unit_test(test_the_survey_never_makes_a_cpu_an_automatic_card),
        cmocka_unit_test(test_a_card_that_admits_to_being_inexact_is_refused),
        cmocka_unit_test(test_the_proof_finds_inexact_arithmetic),
        cmocka_unit_test(test_a_failure_to_compile_shows_the_log),
    };
    if (setenv("POCL_DEVICES", "pthread pthread pthread", 1) != 0) return 1;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
