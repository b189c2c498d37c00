#include "data/mask/legend.h"

#include <string.h>

#include "base/text.h"

enum { COLOUR_TEXT_BYTES = 32 };

/* Around a name and between its colour's numbers. */
static const char marks[] = " \t,;:\"";
static const char cell_marks[] = "\t,;";

static bool read_colour(const char *text, size_t length, mask_value *v) {
    char copy[COLOUR_TEXT_BYTES] = "";
    if (length >= sizeof copy) return false;
    for (size_t i = 0; i < length; i++) copy[i] = (char)(text[i] == '"' ? ' ' : text[i]);
    bool is_one_word = !strpbrk(copy, marks); /* a number alone is part of a name */
    return (!is_one_word || copy[0] == '#') && read_mask_value(copy, v);
}

/* Takes a colour off either end of a line, in place, and returns the name. */
static char *cut_colour(char *whole, mask_value *v) {
    char *line = whole + strspn(whole, marks);
    size_t length = strlen(line);
    while (length > 0 && strchr(marks, line[length - 1])) length--;
    for (size_t end = strcspn(line, marks), next; end < length;
         end = next + strcspn(line + next, marks)) {
        next = end + strspn(line + end, marks);
        if (read_colour(line + next, length - next, v)) {
            line[end] = '\0';
            return line;
        }
        if (read_colour(line, end, v)) {
            line[length] = '\0';
            return line + next;
        }
    }
    *v = NO_MASK_VALUE;
    return whole;
}

static const char *next_word(const char *text) {
    text += strcspn(text, marks);
    return text + strspn(text, marks);
}

static bool holds_colour(const char *line) {
    for (const char *first = line; *first; first = next_word(first))
        for (const char *last = first; *last && last - first < COLOUR_TEXT_BYTES;
             last = next_word(last))
            if (read_colour(first, (size_t)(last - first) + strcspn(last, marks), &(mask_value){0}))
                return true;
    return false;
}

/* Of four numbers, any three could be the colour, and the other an id or an alpha. `name` lies
 * within `copy`, which is the line with its colour cut off. */
static bool has_more_columns(const char *line, const char *copy, const char *name) {
    bool is_quoted = name > copy && name[-1] == '"' && !strchr(name, '"');
    return !is_quoted && strpbrk(name, cell_marks) && holds_colour(line);
}

size_t legend_find(const mask_legend *legend, mask_value v) {
    size_t place = 0;
    while (place < legend->count && legend->values[place] != v) place++;
    return place;
}

void legend_remove(mask_legend *legend, size_t place) {
    size_t later = --legend->count - place;
    memmove(&legend->names[place], &legend->names[place + 1], later * sizeof *legend->names);
    memmove(&legend->values[place], &legend->values[place + 1], later * sizeof *legend->values);
}

static keel_status check_colours(const mask_legend *legend, const char *path, keel_error *error) {
    for (size_t i = 0; i < legend->count; i++) {
        short_text name = show_text(legend->names[i]);
        size_t first = legend_find(legend, legend->values[i]);
        if (legend->values[i] == NO_MASK_VALUE)
            return fail(error, KEEL_EINPUT,
                        "%s: \"%s\" has no colour, such as 128,64,128, and other classes have one",
                        path, name.text);
        if (first < i)
            return fail(error, KEEL_EINPUT, "%s: \"%s\" has the same colour as \"%s\"", path,
                        name.text, show_text(legend->names[first]).text);
        for (size_t j = 0; j < i; j++)
            if (strcmp(legend->names[j], legend->names[i]) == 0)
                return fail(error, KEEL_EINPUT, "%s: the class \"%s\" is listed twice", path,
                            name.text);
    }
    return KEEL_OK;
}

/* With two numbers, it is more likely a first class whose colour is damaged. */
static bool is_header(const char *line) {
    int numbers = 0;
    for (const char *word = line; *word; word = next_word(word))
        numbers +=
            *word >= '0' && *word <= '9' && strspn(word, "0123456789") == strcspn(word, marks);
    return line[0] == '#' || (strpbrk(line, cell_marks) && numbers < 2);
}

keel_status legend_read(arena *a, const dictionary *lines, const char *path, mask_legend *legend,
                        keel_error *error) {
    if (lines->count > MASK_MAX_CLASSES)
        return fail(error, KEEL_EINPUT, "%s has %u classes, and the limit for masks is %d", path,
                    lines->count, MASK_MAX_CLASSES);
    legend->count = lines->count;
    for (uint32_t i = 0; i < lines->count; i++) {
        const char *line = dictionary_text(lines, i);
        char *copy = arena_text(a, line);
        if (!copy) return fail_memory(error);
        legend->names[i] = cut_colour(copy, &legend->values[i]);
        if (has_more_columns(line, copy, legend->names[i]))
            return fail(error, KEEL_EINPUT,
                        "%s: \"%s\" is not just a name and a colour; write lines like "
                        "sky,128,64,128, and quote a name with a comma",
                        path, show_text(line).text);
        legend->gives_colours |= legend->values[i] != NO_MASK_VALUE;
    }
    if (!legend->gives_colours) return KEEL_OK;
    while (legend->values[0] == NO_MASK_VALUE && is_header(legend->names[0]))
        legend_remove(legend, 0);
    return check_colours(legend, path, error);
}

/* The index's bits go in turn to red, green and blue, from their highest bit down. */
mask_value voc_colour(size_t index) {
    int32_t colour = 0;
    for (int bit = 7; bit >= 0; bit--)
        for (int shift = 16; shift >= 0; shift -= 8, index >>= 1)
            colour |= (int32_t)(index & 1) << (shift + bit);
    return value_of_colour(colour);
}
