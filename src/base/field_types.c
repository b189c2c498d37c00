#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/field.h"
#include "base/text.h"
#include "base/text_number.h"

/* ---- Numbers ---- */

static bool in_range(const number_range *range, double x) {
    return (range->above_min ? x > range->min : x >= range->min) &&
           (range->below_max ? x < range->max : x <= range->max);
}

static bool parse_real(const setting *s, char mark, double *value) {
    if (s->kind != SETTING_TEXT) return false;
    const char *text = s->text + strspn(s->text, " ");
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ') length--;
    return parse_number(text, length, mark, value);
}

static bool read_real(setting_reader *r, const field *f, const setting *s, void *value) {
    const number_range *range = &f->range;
    double x = 0;
    if (!parse_real(s, '.', &x))
        return field_reject(r, f, s, parse_real(s, ',', &x) ? "written with a point" : "a number");
    if (in_range(range, x)) {
        *(double *)value = x + 0.0; /* never -0 */
        return true;
    }
    short_text wanted;
    (void)snprintf(wanted.text, sizeof wanted.text, "%s %g and %s %g",
                   range->above_min ? "above" : "at least", range->min,
                   range->below_max ? "below" : "at most", range->max);
    return field_reject(r, f, s, wanted.text);
}

/* Digits are read exactly; "1e3" and "40.0" are whole numbers too. */
static bool parse_integer(const setting *s, int64_t *value) {
    double x = 0;
    if (!parse_real(s, '.', &x)) return false;
    char *end = NULL;
    errno = 0;
    *value = strtoll(s->text, &end, 10);
    if (*end == '\0') return errno == 0;
    if (x != floor(x) || fabs(x) >= 0x1p53) return false;
    *value = (int64_t)x;
    return true;
}

static bool read_integer(setting_reader *r, const field *f, const setting *s, void *value) {
    int64_t min = (int64_t)f->range.min;
    int64_t max = f->range.max == 0 ? INT64_MAX : (int64_t)f->range.max;
    int64_t n = 0;
    if (parse_integer(s, &n) && n >= min && n <= max) {
        *(int64_t *)value = n;
        return true;
    }
    short_text wanted;
    (void)snprintf(wanted.text, sizeof wanted.text, "a whole number from %lld to %lld",
                   (long long)min, (long long)max);
    return field_reject(r, f, s, wanted.text);
}

static json_t *real_to_json(const field *f, const void *value) {
    (void)f;
    return json_real(*(const double *)value);
}

static json_t *integer_to_json(const field *f, const void *value) {
    (void)f;
    return json_integer(*(const int64_t *)value);
}

const field_type field_real = {sizeof(double), read_real, real_to_json};
const field_type field_integer = {sizeof(int64_t), read_integer, integer_to_json};

/* ---- Words ---- */

/* YAML tools swap the spellings of truth freely, so all are taken for "yes" and "no". */
static const char *plain_truth(const char *word) {
    static const char *const spellings[][2] = {
        {"no", "yes"}, {"false", "true"}, {"off", "on"}, {"0", "1"}};
    for (size_t i = 0; i < COUNT(spellings); i++)
        for (size_t truth = 0; truth < 2; truth++)
            if (strcasecmp(word, spellings[i][truth]) == 0) return spellings[0][truth];
    return word;
}

static bool read_bool(setting_reader *r, const field *f, const setting *s, void *value) {
    const char *word = s->kind == SETTING_TEXT ? plain_truth(s->text) : "";
    bool is_true = strcmp(word, "yes") == 0;
    if (!is_true && strcmp(word, "no") != 0) return field_reject(r, f, s, "true or false");
    *(bool *)value = is_true;
    return true;
}

static bool read_text(setting_reader *r, const field *f, const setting *s, void *value) {
    if (s->kind != SETTING_TEXT) return field_reject(r, f, s, "a single value");
    if (s->text[0] == '\0') return setting_reject(r, s, "%s is given an empty value", f->name);
    *(const char **)value = arena_text(r->memory, s->text);
    return *(const char **)value != NULL;
}

static bool read_choice(setting_reader *r, const field *f, const setting *s, void *value) {
    if (s->kind != SETTING_TEXT) return field_reject(r, f, s, "a single word");
    const char *word = plain_truth(s->text);
    for (int i = 0; f->choices[i]; i++) {
        if (strcasecmp(word, f->choices[i]) != 0) continue;
        memcpy(value, &i, sizeof i);
        return true;
    }
    return setting_reject(r, s, "unknown %s '%s'; %s", f->name, show_text(s->text).text,
                          choice_hint(r->memory, s->text, f->choices));
}

static json_t *bool_to_json(const field *f, const void *value) {
    (void)f;
    return json_boolean(*(const bool *)value);
}

static json_t *text_to_json(const field *f, const void *value) {
    (void)f;
    const char *text = *(const char *const *)value;
    return text ? json_string(text) : json_null();
}

static json_t *choice_to_json(const field *f, const void *value) {
    int i = 0;
    memcpy(&i, value, sizeof i);
    return json_string(f->choices[i]);
}

const field_type field_bool = {sizeof(bool), read_bool, bool_to_json};
const field_type field_text = {sizeof(const char *), read_text, text_to_json};
const field_type field_choice = {sizeof(int), read_choice, choice_to_json};

/* ---- Lists ---- */

static bool read_texts(setting_reader *r, const field *f, const setting *s, void *value) {
    text_list *list = value;
    list->items = (const char *const *)field_read_items(r, f, &field_text, s, &list->count);
    return list->items != NULL;
}

static bool read_integers(setting_reader *r, const field *f, const setting *s, void *value) {
    integer_list *list = value;
    list->items = field_read_items(r, f, &field_integer, s, &list->count);
    return list->items != NULL;
}

static bool read_reals(setting_reader *r, const field *f, const setting *s, void *value) {
    real_list *list = value;
    list->items = field_read_items(r, f, &field_real, s, &list->count);
    return list->items != NULL;
}

static json_t *texts_to_json(const field *f, const void *value) {
    const text_list *list = value;
    return field_items_to_json(f, &field_text, (const void *)list->items, list->count);
}

static json_t *integers_to_json(const field *f, const void *value) {
    const integer_list *list = value;
    return field_items_to_json(f, &field_integer, list->items, list->count);
}

static json_t *reals_to_json(const field *f, const void *value) {
    const real_list *list = value;
    return field_items_to_json(f, &field_real, list->items, list->count);
}

const field_type field_texts = {sizeof(text_list), read_texts, texts_to_json};
const field_type field_integers = {sizeof(integer_list), read_integers, integers_to_json};
const field_type field_reals = {sizeof(real_list), read_reals, reals_to_json};
