#include "data/photo/list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file_control.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/text_number.h"
#include "data/annotation/layouts.h"
#include "data/annotation/places.h"
#include "data/photo/names.h"
#include "data/photo/scan.h"

enum { LINES_JUDGED = 20 };

static const char blanks[] = " \t", separators[] = " \t,;";

/* ---- One line ---- */

typedef struct list_entry {
    char *path, *label;
    bool has_more;     /* fields, after the label */
    bool may_be_cells; /* the path could also be several cells of a table */
} list_entry;

static char *trim(char *text, const char *marks) {
    text += strspn(text, marks);
    for (size_t end = strlen(text); end > 0 && strchr(marks, text[end - 1]);) text[--end] = '\0';
    return text;
}

/* Takes CSV's quotes off the start of a text, in place. Returns what follows them, or NULL if the
 * text is not quoted. */
static char *unquote(char *text) {
    if (text[0] != '"') return NULL;
    char *end = text + 1;
    while (*end && (end[0] != '"' || end[1] == '"')) end += *end == '"' ? 2 : 1;
    if (!*end) return NULL;
    char *to = text;
    for (const char *from = text + 1; from < end; from += *from == '"' ? 2 : 1) *to++ = *from;
    *to = '\0';
    return end + 1;
}

/* Paths and labels may both hold blanks, so the surest sign of a path's end is its suffix. */
static size_t path_length(const char *line) {
    size_t length = strlen(line), by_suffix = 0, last_mark = 0, last_blank = 0;
    for (size_t at = 1; at < length; at++) {
        if (!strchr(separators, line[at])) continue;
        if (ends_like_picture(line, at)) by_suffix = at;
        if (line[at] == '\t') return by_suffix > 0 ? by_suffix : at;
        *(line[at] == ' ' ? &last_blank : &last_mark) = at;
    }
    if (by_suffix > 0) return by_suffix;
    if (is_named_like_picture(line)) return strcspn(line, ",;"); /* the label may come first */
    return last_mark > 0 ? last_mark : last_blank > 0 ? last_blank : length;
}

static bool starts_with_number(const char *text) {
    return parse_number(text, strcspn(text, blanks), '.', &(double){0});
}

/* Between blanks, "golden retriever" and "5 dollar bill" are labels, and "0.5 3" is not. */
static bool holds_fields(const char *label, const char *gap, size_t gap_length) {
    for (const char *mark = "\t,;"; *mark; mark++)
        if (memchr(gap, *mark, gap_length)) return strchr(label, *mark) != NULL;
    const char *second = label + strcspn(label, blanks);
    return starts_with_number(label) && starts_with_number(second + strspn(second, blanks));
}

static void turn_backslashes(char *path) {
    while ((path = strchr(path, '\\')) != NULL) *path = '/';
}

/* Cuts the line up in place. False if it is blank or a comment. */
static bool read_entry(char *line, list_entry *e) {
    e->path = line = trim(line, separators);
    if (!*line || (line[0] == '#' && (line[1] == ' ' || path_length(line) == strlen(line))))
        return false;
    char *gap = unquote(line);
    bool is_quoted = gap != NULL;
    if (!is_quoted) gap = line + path_length(line);
    size_t gap_length = strspn(gap, separators);
    e->label = gap + gap_length;
    const char *after = unquote(e->label);
    e->has_more = after ? *after != '\0' : holds_fields(e->label, gap, gap_length);
    *gap = '\0';
    e->path = trim(e->path, blanks);
    if (is_named_like_picture(e->label) && !is_named_like_picture(e->path))
        *e = (list_entry){.path = e->label, .label = e->path, .has_more = e->has_more};
    e->may_be_cells = !is_quoted && (strpbrk(e->path, ",;") || starts_with_number(e->path));
    turn_backslashes(e->path);
    if (is_named_like_picture(e->label)) turn_backslashes(e->label);
    return true;
}

static const char *locate(arena *a, const char *list, const char *root, const char *path) {
    while (strncmp(path, "./", 2) == 0) path += 2;
    return root && path[0] != '/' ? path_join(a, root, path) : path_beside(a, list, path);
}

/* A lack of memory shows in the arena, here and in the next two. */
static bool finds_picture(arena *a, const char *list, const char *root, const list_entry *e) {
    arena scratch = {0};
    const char *file = locate(&scratch, list, root, e->path);
    bool is_picture = file && holds_picture(file);
    a->failed |= scratch.failed;
    arena_free(&scratch);
    return is_picture;
}

static bool leads_to_picture(arena *a, const char *list, const char *root, const list_entry *e) {
    return (!e->may_be_cells && is_named_like_picture(e->path)) || finds_picture(a, list, root, e);
}

/* Titles count too. A first path that is only misspelt must not pass for a header. */
static bool is_header(arena *a, const char *list, const char *root, const list_entry *e,
                      data_header given, size_t lines_above) {
    if (given != DATA_HEADER_AUTO) return given == DATA_HEADER_YES && lines_above == 0;
    return !strpbrk(e->path, "./") && !leads_to_picture(a, list, root, e);
}

/* ---- Telling a list ---- */

/* Half the lines will do, which allows for a header and for mistakes. */
static keel_status judge_lines(text_reader *text, const char *list, const char *root,
                               list_verdict *verdict, keel_error *error) {
    int lines = 0, entries = 0, wide = 0, xml = 0, masks = 0, unlabelled = 0;
    arena probes = {0};
    while (lines < LINES_JUDGED) {
        text_line line;
        list_entry e;
        TRY(text_next_line(text, &line, error));
        if (!line.text) break;
        if (!read_entry(line.text, &e)) continue;
        lines++;
        entries += !e.has_more && leads_to_picture(&probes, list, root, &e);
        wide += e.has_more && finds_picture(&probes, list, root, &e);
        if (probes.failed) return fail_memory(error);
        xml += has_suffix(e.label, ".xml");
        masks += is_named_like_picture(e.label);
        unlabelled += !*e.label;
    }
    if (entries > 0 && 2 * entries >= lines)
        *verdict = 2 * xml >= entries      ? LIST_OF_XML
                   : 2 * masks >= entries  ? LIST_OF_MASKS
                   : unlabelled >= entries ? LIST_UNLABELLED
                                           : LIST_PLAIN;
    else if (wide > 0)
        *verdict = LIST_TOO_WIDE;
    return KEEL_OK;
}

keel_status list_recognise(const byte_source *source, const char *root, list_verdict *verdict,
                           keel_error *error) {
    *verdict = LIST_NONE;
    byte_source *head;
    TRY(source_of_head(source, &head, error));
    text_reader *text;
    keel_status status = text_open(head, &text, error);
    if (status == KEEL_OK) status = judge_lines(text, source_path(source), root, verdict, error);
    text_close(text);
    source_close(head);
    return status;
}

keel_status list_find_classes(arena *a, const char *list, const char **classes, keel_error *error) {
    static const char *const names[] = {"labels.txt", "label_list", "label_list.txt"};
    for (size_t i = 0; i < COUNT(names); i++) {
        *classes = path_beside(a, list, names[i]);
        if (!*classes) return fail_memory(error);
        if (path_kind_of(*classes) != PATH_FILE || paths_are_same(*classes, list)) continue;
        byte_source *source;
        list_verdict verdict;
        TRY(source_open(*classes, &source, error));
        keel_status status = list_recognise(source, NULL, &verdict, error);
        source_close(source);
        if (status != KEEL_OK || verdict == LIST_NONE) return status;
    }
    *classes = NULL;
    return KEEL_OK;
}

/* ---- Reading one ---- */

static const char *fault_of(const list_entry *e, bool wants_mask) {
    if (wants_mask && !is_named_like_picture(e->label))
        return "the line has no mask after its photo";
    if (!*e->label) return "the line has no label after its path";
    if (e->has_more) return "the line has more than a path and a label";
    if (wants_mask || !is_named_like_picture(e->label)) return NULL;
    return "the label is a picture, and a class is wanted";
}

static keel_status add_entry(photo_scan *p, const list_entry *e, int64_t line, keel_error *error) {
    loader *l = p->loader;
    const char *list = p->scan->rows->path, *fault = fault_of(e, p->scan->has_masks);
    if (fault) {
        problem_add(&l->problems, list, line, "%s", fault);
        return KEEL_OK;
    }
    const char *root = l->options->root, *path = locate(l->memory, list, root, e->path);
    if (p->scan->annotations) {
        arena *scratch = &p->scan->annotations->memory;
        const char *xml = path_within(scratch, root ? root : parent_of(scratch, list), e->label);
        return voc_add_listed(p, path, xml, line, error);
    }
    if (p->scan->has_masks)
        return photo_scan_add_masked(p, path, locate(l->memory, list, root, e->label), line, error);
    uint32_t label;
    TRY(photo_scan_label(p, e->label, &label, error));
    return photo_scan_add(p, path, label, line, error);
}

static keel_status add_entries(photo_scan *p, text_reader *text, keel_error *error) {
    const char *list = p->scan->rows->path;
    const data_options *o = p->loader->options;
    for (size_t lines = 0, headers = 0;;) {
        text_line line;
        list_entry e;
        TRY(text_next_line(text, &line, error));
        if (!line.text) return KEEL_OK;
        if (line.fault) problem_add(&p->loader->problems, list, line.number, "%s", line.fault);
        if (line.fault || !read_entry(line.text, &e)) continue;
        if (lines++ == headers &&
            is_header(p->loader->memory, list, o->root, &e, o->spelling.header, headers)) {
            if (p->loader->memory->failed) return fail_memory(error);
            report_notice(p->loader->reporter, "%s: line %d is a header (--header no)", list,
                          (int)line.number);
            headers++;
        } else {
            TRY(add_entry(p, &e, line.number, error));
        }
    }
}

keel_status photos_from_list(photo_scan *p, byte_source *source, keel_error *error) {
    TRY(find_classes_beside(p->loader, p->scan->rows->path, error));
    text_reader *text;
    keel_status status = text_open(source, &text, error);
    if (status == KEEL_OK) status = add_entries(p, text, error);
    text_close(text);
    return status;
}

/* ---- Walking one ---- */

struct list_walk {
    const char *root;
    byte_source *source;
    text_reader *text;
    data_header header;
    size_t lines, headers;
    bool has_failed;
    arena texts;
    keel_error fault;
};

keel_status list_walk_open(const char *path, const char *root, data_header header, list_walk **walk,
                           keel_error *error) {
    *walk = NULL;
    list_walk *w = calloc(1, sizeof *w);
    if (!w) return fail_memory(error);
    w->root = root;
    w->header = header;
    list_verdict verdict = LIST_NONE;
    keel_status status = source_open(path, &w->source, NULL);
    if (status == KEEL_OK) status = list_recognise(w->source, root, &verdict, NULL);
    if (status == KEEL_OK && verdict != LIST_NONE) status = text_open(w->source, &w->text, NULL);
    if (status == KEEL_OK && verdict != LIST_NONE)
        *walk = w;
    else
        list_walk_close(w);
    return status == KEEL_EMEMORY ? fail_memory(error) : KEEL_OK;
}

keel_status list_walk_next(list_walk *w, listed_photo *next, keel_error *error) {
    const char *list = source_path(w->source);
    arena_free(&w->texts);
    for (*next = (listed_photo){0}; !next->path && !w->has_failed;) {
        text_line line;
        list_entry e;
        keel_status status = text_next_line(w->text, &line, &w->fault);
        if (status == KEEL_EMEMORY) return fail_memory(error);
        w->has_failed = status != KEEL_OK;
        if (w->has_failed) {
            *next = (listed_photo){list, w->fault.message};
        } else if (!line.text) {
            break;
        } else if (line.fault) {
            *next = (listed_photo){
                list, arena_format(&w->texts, "line %" PRId64 ": %s", line.number, line.fault)};
        } else if (read_entry(line.text, &e)) {
            if (w->lines++ == w->headers &&
                is_header(&w->texts, list, w->root, &e, w->header, w->headers))
                w->headers++;
            else
                next->path = locate(&w->texts, list, w->root, e.path);
        }
        if (w->texts.failed) return fail_memory(error);
    }
    return KEEL_OK;
}

void list_walk_close(list_walk *w) {
    if (!w) return;
    text_close(w->text);
    source_close(w->source);
    arena_free(&w->texts);
    free(w);
}
