#include "data/annotation/coco.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_text.h"
#include "data/annotation/json_walk.h"
#include "data/annotation/places.h"

typedef enum coco_key {
    KEY_ID,
    KEY_FILE_NAME,
    KEY_WIDTH,
    KEY_HEIGHT,
    KEY_NAME,
    KEY_SUPERCATEGORY,
    KEY_IMAGE_ID,
    KEY_CATEGORY_ID,
    KEY_BBOX,
    KEY_ISCROWD,
    KEY_IGNORE, /* these two are what converters make of VOC's <difficult> */
    KEY_DIFFICULT,
    KEYS
} coco_key;

static const char *const key_names[KEYS] = {"id",   "file_name",     "width",    "height",
                                            "name", "supercategory", "image_id", "category_id",
                                            "bbox", "iscrowd",       "ignore",   "difficult"};

/* An image, a category or an annotation. */
typedef struct record {
    const char *kind;
    int64_t line;
    size_t position; /* in its list, from 1, since the whole file may be one line */
    json_t *values[KEYS];
} record;

/* The three lists come in any order, so an id gets its number at the first mention. */
typedef struct id_table {
    dictionary ids;
    LIST(uint32_t) meanings; /* an annotation or a category for each, or NO_ENTRY */
} id_table;

typedef struct category {
    uint32_t id; /* in the table */
    double rank; /* the id, if that is a number */
    const char *name;
    bool has_boxes;
} category;

typedef struct coco_reader {
    annotation_set *set;
    const char *path;
    json_walk walk;
    id_table images, category_ids;
    LIST(category) categories;
    dictionary headings; /* names that stand above another category */
} coco_reader;

/* ---- One record ---- */

static void complain(coco_reader *c, const record *r, coco_key key, const char *fault) {
    problem_list *problems = c->set->problems;
    if (r->values[key])
        problem_add(problems, c->path, r->line, "%s %zu: \"%s\" is %s, %s", r->kind, r->position,
                    key_names[key], show_json(r->values[key]).text, fault);
    else
        problem_add(problems, c->path, r->line, "%s %zu has no \"%s\"", r->kind, r->position,
                    key_names[key]);
}

static bool read_number(const json_t *json, double *value) {
    if (json_is_string(json)) return !read_coordinate(json_string_value(json), value);
    *value = json_number_value(json);
    return json_is_number(json) && isfinite((float)*value);
}

/* NULL after a complaint. */
static const char *read_text(coco_reader *c, const record *r, coco_key key, short_text *room) {
    const json_t *json = r->values[key];
    if (json_is_string(json) && json_string_value(json)[strspn(json_string_value(json), " \t")])
        return json_string_value(json);
    if (json_is_integer(json))
        (void)snprintf(room->text, sizeof room->text, "%" JSON_INTEGER_FORMAT,
                       json_integer_value(json));
    else if (json_is_real(json)) /* 7.0 is 7 */
        (void)snprintf(room->text, sizeof room->text, "%.17g", json_real_value(json));
    else
        complain(c, r, key, "and a text or a number is wanted");
    return json_is_number(json) ? room->text : NULL;
}

/* `number` is NO_ENTRY after a complaint. */
static keel_status mention(coco_reader *c, id_table *table, const record *r, coco_key key,
                           uint32_t *number, keel_error *error) {
    short_text room;
    const char *id = read_text(c, r, key, &room);
    *number = id ? dictionary_add(&table->ids, id) : NO_ENTRY;
    if (table->ids.failed || (*number == table->meanings.count &&
                              !LIST_PUSH(&c->set->memory, &table->meanings, NO_ENTRY)))
        return fail_memory(error);
    return KEEL_OK;
}

static keel_status define(coco_reader *c, id_table *table, const record *r, size_t meaning,
                          uint32_t *number, keel_error *error) {
    TRY(mention(c, table, r, KEY_ID, number, error));
    if (*number == NO_ENTRY) return KEEL_OK;
    if (table->meanings.items[*number] != NO_ENTRY) complain(c, r, KEY_ID, "like an earlier one's");
    table->meanings.items[*number] = (uint32_t)meaning;
    return KEEL_OK;
}

static int stated_side(const json_t *json) {
    double value;
    return read_number(json, &value) && value >= 1 && value <= INT32_MAX ? (int)value : 0;
}

static keel_status take_image(coco_reader *c, const record *r, keel_error *error) {
    annotation_set *set = c->set;
    TRY(define(c, &c->images, r, set->items.count, &(uint32_t){0}, error));
    short_text room;
    const char *name = read_text(c, r, KEY_FILE_NAME, &room);
    annotation item = {c->path,
                       name ? arena_text(&set->memory, name) : NULL,
                       r->line,
                       {stated_side(r->values[KEY_WIDTH]), stated_side(r->values[KEY_HEIGHT])}};
    return LIST_PUSH(&set->memory, &set->items, item) && !set->memory.failed ? KEEL_OK
                                                                             : fail_memory(error);
}

static keel_status take_category(coco_reader *c, const record *r, keel_error *error) {
    arena *memory = &c->set->memory;
    category found = {0};
    TRY(define(c, &c->category_ids, r, c->categories.count, &found.id, error));
    if (!read_number(r->values[KEY_ID], &found.rank)) found.rank = INFINITY;
    short_text room;
    const char *name = read_text(c, r, KEY_NAME, &room);
    const char *heading = json_string_value(r->values[KEY_SUPERCATEGORY]);
    if (name && heading && strcmp(name, heading) != 0) dictionary_add(&c->headings, heading);
    found.name = arena_text(memory, name ? name : "?");
    bool is_stored = found.name && LIST_PUSH(memory, &c->categories, found);
    return is_stored && !c->headings.failed ? KEEL_OK : fail_memory(error);
}

static bool read_corners(coco_reader *c, const record *r, written_box *written) {
    const json_t *list = r->values[KEY_BBOX];
    double v[4];
    bool is_read = json_array_size(list) == COUNT(v);
    for (size_t i = 0; is_read && i < COUNT(v); i++)
        is_read = read_number(json_array_get(list, i), &v[i]);
    if (is_read)
        *written = (written_box){.left = (float)v[0],
                                 .top = (float)v[1],
                                 .right = (float)(v[0] + v[2]),
                                 .bottom = (float)(v[1] + v[3])};
    else
        complain(c, r, KEY_BBOX, "and four numbers are wanted: x, y, width and height");
    return is_read;
}

static bool read_flag(coco_reader *c, const record *r, coco_key key) {
    const json_t *json = r->values[key];
    double value = 0;
    if (json && !json_is_null(json) && !json_is_boolean(json) && !read_number(json, &value))
        complain(c, r, key, "and 0 or 1 is wanted");
    return json_is_true(json) || value != 0;
}

/* Its owner and its name are numbers of ids, until resolve_boxes(). */
static keel_status take_annotation(coco_reader *c, const record *r, keel_error *error) {
    written_box written = {0};
    bool has_corners = read_corners(c, r, &written);
    written.line = (uint32_t)r->line;
    for (coco_key key = KEY_ISCROWD; key <= KEY_DIFFICULT; key++)
        written.difficult |= read_flag(c, r, key);
    TRY(mention(c, &c->images, r, KEY_IMAGE_ID, &written.owner, error));
    TRY(mention(c, &c->category_ids, r, KEY_CATEGORY_ID, &written.name, error));
    if (!has_corners || written.owner == NO_ENTRY || written.name == NO_ENTRY) return KEEL_OK;
    return annotations_add_box(c->set, written, error);
}

/* ---- The three lists ---- */

typedef struct section {
    const char *key, *kind;
    coco_key first, last; /* the keys that its records have, beside an id */
    keel_status (*take)(coco_reader *c, const record *r, keel_error *error);
} section;

static const section sections[] = {
    {"images", "image", KEY_FILE_NAME, KEY_HEIGHT, take_image},
    {"categories", "category", KEY_NAME, KEY_SUPERCATEGORY, take_category},
    {"annotations", "annotation", KEY_IMAGE_ID, KEY_DIFFICULT, take_annotation},
};

static coco_key key_of(const section *s, const char *name) {
    for (coco_key key = s->first; key <= s->last; key++)
        if (strcmp(name, key_names[key]) == 0) return key;
    return strcmp(name, key_names[KEY_ID]) == 0 ? KEY_ID : KEYS;
}

static void read_record(coco_reader *c, const section *s, size_t position) {
    json_walk *w = &c->walk;
    record r = {.kind = s->kind, .line = w->line, .position = position};
    (void)json_walk_enter(w, '{', "each item of the list");
    for (const char *name; (name = json_walk_next_key(w)) != NULL;) {
        coco_key key = key_of(s, name);
        if (key == KEYS)
            json_walk_skip(w);
        else if (r.values[key])
            json_walk_reject(w, "%s %zu has \"%s\" twice", s->kind, position, name);
        else
            r.values[key] = json_walk_take(w);
    }
    if (w->status == KEEL_OK) w->status = s->take(c, &r, w->error);
    for (coco_key key = 0; key < KEYS; key++) json_decref(r.values[key]);
}

static void read_document(coco_reader *c) {
    json_walk *w = &c->walk;
    bool is_read[COUNT(sections)] = {false};
    if (json_walk_peek(w) == '[')
        json_walk_reject(w, "this is a JSON list, and COCO's object is wanted, with \"images\", "
                            "\"annotations\" and \"categories\"");
    (void)json_walk_enter(w, '{', "a COCO file");
    for (const char *key; (key = json_walk_next_key(w)) != NULL;) {
        size_t i = 0;
        while (i < COUNT(sections) && strcmp(key, sections[i].key) != 0) i++;
        if (i == COUNT(sections)) {
            json_walk_skip(w);
            continue;
        }
        if (is_read[i]) json_walk_reject(w, "\"%s\" comes twice", key);
        is_read[i] = json_walk_enter(w, '[', sections[i].key);
        for (size_t n = 1; json_walk_next_item(w); n++) read_record(c, &sections[i], n);
    }
    for (size_t i = 0; w->status == KEEL_OK && i < COUNT(sections); i++)
        if (!is_read[i])
            w->status =
                fail(w->error, KEEL_EINPUT, "%s is JSON, but not COCO's: it has no list of \"%s\"",
                     c->path, sections[i].key);
}

/* ---- From ids to what they mean ---- */

static bool is_defined(coco_reader *c, const id_table *table, uint32_t id,
                       const written_box *written, const char *kind) {
    if (table->meanings.items[id] != NO_ENTRY) return true;
    problem_add(c->set->problems, c->path, written->line,
                "an annotation names the %s %s, and none has that id", kind,
                show_text(dictionary_text(&table->ids, id)).text);
    return false;
}

static void resolve_boxes(coco_reader *c) {
    annotation_set *set = c->set;
    size_t kept = 0;
    for (size_t i = 0; i < set->box_count; i++) {
        written_box written = set->boxes[i];
        if (!is_defined(c, &c->images, written.owner, &written, "image") ||
            !is_defined(c, &c->category_ids, written.name, &written, "category"))
            continue;
        written.owner = c->images.meanings.items[written.owner];
        c->categories.items[c->category_ids.meanings.items[written.name]].has_boxes = true;
        set->boxes[kept++] = written;
    }
    set->box_count = kept;
}

static int compare_categories(const void *a, const void *b) {
    const category *x = a, *y = b;
    return x->rank != y->rank ? (x->rank < y->rank ? -1 : 1) : strcmp(x->name, y->name);
}

/* Some tools list a supercategory as a category too, which is no class. */
static keel_status resolve_names(coco_reader *c, keel_error *error) {
    annotation_set *set = c->set;
    uint32_t *names = c->category_ids.meanings.items;
    if (c->categories.count > 1)
        qsort(c->categories.items, c->categories.count, sizeof(category), compare_categories);
    for (size_t i = 0; i < c->categories.count; i++) {
        const category *k = &c->categories.items[i];
        bool is_heading = !k->has_boxes && dictionary_find(&c->headings, k->name) != NO_ENTRY;
        if (k->id != NO_ENTRY && !is_heading)
            TRY(annotations_name(set, k->name, &names[k->id], error));
    }
    for (size_t i = 0; i < set->box_count; i++) set->boxes[i].name = names[set->boxes[i].name];
    return KEEL_OK;
}

keel_status coco_read(annotation_set *set, byte_source *source, keel_error *error) {
    coco_reader c = {.set = set, .path = arena_text(&set->memory, source_path(source))};
    if (!c.path) return fail_memory(error);
    set->declares_names = true;
    json_walk_open(&c.walk, source, error);
    read_document(&c);
    keel_status status = json_walk_finish(&c.walk);
    if (status == KEEL_OK) {
        resolve_boxes(&c);
        status = resolve_names(&c, error);
    }
    dictionary_free(&c.images.ids);
    dictionary_free(&c.category_ids.ids);
    dictionary_free(&c.headings);
    return status;
}

/* Passes over what a byte order mark and wide characters add to plain ASCII. */
bool coco_recognise(const byte_source *source) {
    size_t count, found = 0;
    const uint8_t *head = source_head(source, &count);
    if (has_suffix(source_path(source), ".json") && memchr(head, '{', count)) return true;
    char start[3] = {0};
    for (size_t i = 0; i < count && found < 2; i++)
        if (head[i] > ' ' && head[i] < 0x80) start[found++] = (char)head[i];
    return strcmp(start, "{\"") == 0 || strcmp(start, "{}") == 0 || strcmp(start, "{'") == 0 ||
           strcmp(start, "[{") == 0;
}
