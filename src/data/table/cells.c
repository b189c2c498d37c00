#include "data/table/cells.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

#include "base/text_number.h"

enum { LONGEST_GROUPED = 63, EXACT_DIGITS = 15 };

static const char digits[] = "0123456789";

static bool is_one_of(const char *text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(text, words[i]) == 0) return true;
    return false;
}

/* The length of the prefix that the text starts with, or 0. */
static size_t prefix_length(const char *text, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0) return strlen(prefixes[i]);
    return 0;
}

bool cell_is_missing(cell c) {
    static const char *const words[] = {"?", "NA", "N/A", "#N/A", "<NA>", "NaN", "-NaN", "null"};
    if (c.length == 0) return true;
    if (c.length > 4 || !strchr("?Nn#<-", c.text[0])) return false;
    return is_one_of(c.text, words, COUNT(words)) && strcmp(c.text, "Na") != 0; /* sodium */
}

static bool is_infinity(cell c) {
    static const char *const words[] = {"inf", "infinity", "\u221E"};
    return is_one_of(c.text + (c.text[0] == '-' || c.text[0] == '+'), words, COUNT(words));
}

/* Copies a number less its thousands separators, and counts those. */
static int ungroup(const char *text, char mark, char *plain, size_t *length) {
    static const char *const minus[] = {"-", "\u2212"};
    const char *const separators[] = {mark == '.' ? "," : ".", "\u00A0", "\u202F", "'"};
    size_t sign = prefix_length(text, minus, COUNT(minus));
    *length = 0;
    if (sign > 0) plain[(*length)++] = '-';
    text += sign;
    size_t lead = strspn(text, digits);
    bool may_group = lead >= 1 && lead <= 3 && text[0] != '0';
    int groups = 0;
    for (const char *group_end = text + lead; *text; text++) {
        size_t gap =
            may_group && text == group_end ? prefix_length(text, separators, COUNT(separators)) : 0;
        if (gap > 0 && strspn(text + gap, digits) == 3) {
            text += gap;
            group_end = text + 3;
            groups++;
        }
        plain[(*length)++] = *text;
    }
    return groups;
}

number_form cell_number_form(cell c, char mark, double *value) {
    if (parse_number(c.text, c.length, mark, value))
        return c.text[c.length - 1] == ',' ? NUMBER_NONE : NUMBER_PLAIN;
    if (c.length > LONGEST_GROUPED) return NUMBER_NONE;
    char plain[LONGEST_GROUPED];
    size_t length;
    int groups = ungroup(c.text, mark, plain, &length);
    if (length == c.length && groups == 0) return NUMBER_NONE;
    if (!parse_number(plain, length, mark, value)) return NUMBER_NONE;
    if (groups == 0) return NUMBER_PLAIN;
    bool could_be_decimal = groups == 1 && !strchr(c.text, mark) && strpbrk(c.text, ".,");
    return could_be_decimal ? NUMBER_AMBIGUOUS : NUMBER_GROUPED;
}

static bool is_number(cell c) {
    double value;
    return cell_number_form(c, '.', &value) != NUMBER_NONE ||
           cell_number_form(c, ',', &value) != NUMBER_NONE;
}

static bool is_amount(cell c) {
    static const char *const signs[] = {"$",      "-$",     "(", "\u20AC", "\u00A3",
                                        "\u00A5", "\u20B9", "%", ")",      "-"};
    const char *start = c.text + prefix_length(c.text, signs, COUNT(signs));
    start += *start == ' ';
    start += *start == '-';
    size_t length = strspn(start, "0123456789.,");
    number_name number = {{0}};
    if (length >= sizeof number.text) return false;
    memcpy(number.text, start, length);
    if (!is_number((cell){number.text, (uint32_t)length, false})) return false;
    const char *rest = start + length;
    if (*rest == ' ') return !strpbrk(rest + 1, " 0123456789");
    return rest[prefix_length(rest, signs, COUNT(signs))] == '\0';
}

cell_kind cell_kind_of(cell c) {
    if (cell_is_missing(c)) return CELL_MISSING;
    if (is_number(c) || is_infinity(c)) return CELL_NUMBER;
    return is_amount(c) ? CELL_AMOUNT : CELL_WORD;
}

static number_form read_in_style(cell c, number_style style, double *value) {
    number_form form = cell_number_form(c, style.mark == ',' ? ',' : '.', value);
    if (form == NUMBER_NONE && style.mark == 0) return cell_number_form(c, ',', value);
    return form == NUMBER_AMBIGUOUS && style.grouped ? NUMBER_GROUPED : form;
}

const char *cell_number(cell c, number_style style, double *value) {
    number_form form = read_in_style(c, style, value);
    if (form == NUMBER_AMBIGUOUS)
        return "could hold a decimal mark or a thousands separator; "
               "pass --decimal point or --decimal comma";
    if (form != NUMBER_NONE) return isinf((float)*value) ? CELL_TOO_LARGE : NULL;
    *value = NAN;
    if (cell_is_missing(c)) return NULL;
    if (is_infinity(c)) return CELL_TOO_LARGE;
    if (!is_number(c)) return CELL_NOT_A_NUMBER;
    return style.mark == ',' ? "has a decimal point, and the file is read with decimal commas"
                             : "has a decimal comma, and the file is read with decimal points";
}

number_name name_of_number(double value) {
    number_name name;
    (void)snprintf(name.text, sizeof name.text, "%.*g", EXACT_DIGITS, value + 0.0);
    return name;
}

/* "é" is one character on most systems, and an "e" and an accent in the file names of macOS. Gives
 * Unicode's composed form (NFC), or NULL if the text has that form or is no UTF-8. */
static const char *composed(cell c, name_room *room) {
    enum { FIRST_MARK_BYTE = 0xCC }; /* of U+0300, below which all text is composed */
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)c.text;
    size_t plain = 0;
    while (plain < c.length && bytes[plain] < FIRST_MARK_BYTE) plain++;
    if (plain == c.length) return NULL;
    utf8proc_option_t nfc = UTF8PROC_STABLE | UTF8PROC_COMPOSE;
    utf8proc_ssize_t most = COUNT(room->characters) - 1; /* which leaves room for a NUL */
    utf8proc_ssize_t count = utf8proc_decompose(bytes, c.length, room->characters, most, nfc);
    if (count < 0 || count > most || utf8proc_reencode(room->characters, count, nfc) < 0)
        return NULL;
    const char *text = (const char *)room->characters;
    return strcmp(text, c.text) != 0 ? text : NULL;
}

const char *cell_name(cell c, number_style style, name_room *room) {
    const char *respelled = composed(c, room);
    if (respelled) return respelled;
    size_t whole = strspn(c.text, digits);
    double value;
    if (whole == c.length || whole > EXACT_DIGITS || (whole > 1 && c.text[0] == '0')) return c.text;
    number_form form = read_in_style(c, style, &value);
    if (form == NUMBER_NONE || form == NUMBER_AMBIGUOUS || fabs(value) >= 1e15) return c.text;
    room->number = name_of_number(value);
    return room->number.text;
}

const char *loose_name(strbuf *key, const char *name) {
    strbuf_clear(key);
    for (; *name; name++) {
        char c = (char)(*name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a' : *name);
        bool in_number = (c == '-' || c == '.') && name[1] >= '0' && name[1] <= '9';
        if (in_number || !strchr(" _-.", c)) strbuf_append(key, &c, 1);
    }
    return strbuf_text(key);
}
