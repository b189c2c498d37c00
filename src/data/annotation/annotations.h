/* Boxes as their files write them. They become truths once the photos' sizes are known. */
#ifndef KEEL_DATA_ANNOTATION_ANNOTATIONS_H
#define KEEL_DATA_ANNOTATION_ANNOTATIONS_H

#include "base/arena.h"
#include "base/problems.h"
#include "data/dictionary.h"
#include "image/decode.h"

enum {
    ANNOTATION_MAX_BYTES = 16 << 20, /* of a file that describes one photo */
    ANNOTATION_MAX_DEPTH = 64,       /* of XML elements and JSON values */
    ANNOTATION_MAX_BOXES = INT32_MAX,
};

/* What is said of one photo, apart from its boxes. */
typedef struct annotation {
    const char *file;
    const char *photo;      /* as the file names it, or NULL */
    int64_t line;           /* where, in a file of many photos; else 0 */
    image_size stated_size; /* 0 where none is stated */
} annotation;

typedef struct written_box {
    float left, top, right, bottom;
    uint32_t owner; /* its annotation */
    uint32_t name;
    uint32_t line;
    bool difficult;
} written_box;

/* Start from {.problems = ...}. The readers add what is wrong with a file there, and go on. */
typedef struct annotation_set {
    problem_list *problems;
    arena memory;
    LIST(annotation) items;
    written_box *boxes;
    size_t box_count, box_capacity;
    dictionary names;
    bool declares_names; /* in their order, as against meeting them in boxes */
    bool in_shares;      /* of the photo's sides, as against pixels */
} annotation_set;

/* Starts the annotation of another photo, and copies `file`. */
keel_status annotations_begin(annotation_set *set, const char *file, keel_error *error);
keel_status annotations_add_box(annotation_set *set, written_box written, keel_error *error);
/* The number of a class's name, in which outer blanks do not count. */
keel_status annotations_name(annotation_set *set, const char *name, uint32_t *number,
                             keel_error *error);
/* Makes a problem of a failure that is the input's fault, and passes any other on. */
keel_status annotations_tolerate(annotation_set *set, keel_status status, const keel_error *cause,
                                 keel_error *error);
size_t annotations_bytes(const annotation_set *set);
void annotations_free(annotation_set *set);

static inline uint32_t newest_annotation(const annotation_set *set) {
    return (uint32_t)set->items.count - 1;
}

/* Cuts off outer blanks and line ends, in place. */
char *without_outer_space(char *text);
/* Reads a number with either decimal mark. Returns NULL, or what is wrong with the text, as the
 * rest of a sentence. */
const char *read_coordinate(const char *text, double *value);

#endif
