#include "data/annotation/annotations.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "data/table/cells.h"

enum { LEAST_GROWTH = 1024 };

keel_status annotations_begin(annotation_set *set, const char *file, keel_error *error) {
    annotation item = {.file = arena_text(&set->memory, file)};
    return item.file && LIST_PUSH(&set->memory, &set->items, item) ? KEEL_OK : fail_memory(error);
}

keel_status annotations_add_box(annotation_set *set, written_box written, keel_error *error) {
    if (set->box_count == ANNOTATION_MAX_BOXES)
        return fail(error, KEEL_EINPUT, "there are more boxes than the limit of %d",
                    ANNOTATION_MAX_BOXES);
    if (set->box_count == set->box_capacity) {
        size_t capacity = set->box_count + set->box_count / 4 + LEAST_GROWTH;
        written_box *boxes = realloc(set->boxes, capacity * sizeof *boxes);
        if (!boxes) return fail_memory(error);
        set->boxes = boxes;
        set->box_capacity = capacity;
    }
    set->boxes[set->box_count++] = written;
    return KEEL_OK;
}

keel_status annotations_name(annotation_set *set, const char *name, uint32_t *number,
                             keel_error *error) {
    char *copy = strdup(name);
    if (!copy) return fail_memory(error);
    const char *text = without_outer_space(copy);
    name_room room;
    cell c = {text, (uint32_t)strlen(text), false};
    *number = dictionary_add(&set->names, cell_name(c, (number_style){0}, &room));
    free(copy);
    return *number == NO_ENTRY ? fail_memory(error) : KEEL_OK;
}

keel_status annotations_tolerate(annotation_set *set, keel_status status, const keel_error *cause,
                                 keel_error *error) {
    if (status == KEEL_OK) return KEEL_OK;
    if (status != KEEL_EINPUT) return fail(error, status, "%s", cause->message);
    problem_add(set->problems, NULL, 0, "%s", cause->message);
    return KEEL_OK;
}

size_t annotations_bytes(const annotation_set *set) {
    return set->memory.bytes + set->box_capacity * sizeof *set->boxes +
           dictionary_bytes(&set->names);
}

void annotations_free(annotation_set *set) {
    arena_free(&set->memory);
    free(set->boxes);
    dictionary_free(&set->names);
    *set = (annotation_set){0};
}

char *without_outer_space(char *text) {
    static const char space[] = " \t\r\n";
    text += strspn(text, space);
    for (size_t end = strlen(text); end > 0 && strchr(space, text[end - 1]);) text[--end] = '\0';
    return text;
}

const char *read_coordinate(const char *text, double *value) {
    cell c = {text, (uint32_t)strlen(text), false};
    number_form form = cell_number_form(c, '.', value);
    if (form == NUMBER_NONE) form = cell_number_form(c, ',', value);
    if (form == NUMBER_NONE) return CELL_NOT_A_NUMBER;
    if (form == NUMBER_AMBIGUOUS) return "could hold a decimal mark or a thousands separator";
    return isinf((float)*value) ? CELL_TOO_LARGE : NULL;
}
