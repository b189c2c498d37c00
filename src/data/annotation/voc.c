#include "data/annotation/voc.h"

#include <expat.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "data/annotation/xml_text.h"

/* Expat goes through an element's declared attributes wherever the element occurs. */
enum { MOST_DECLARED_ATTRIBUTES = 100 };

/* The elements that matter. All within any other, such as an object's <part>, is OTHER too. */
typedef enum element {
    DOCUMENT,
    OTHER,
    ANNOTATION,
    FILENAME,
    SIZE,
    WIDTH,
    HEIGHT,
    OBJECT,
    NAME,
    DIFFICULT,
    BNDBOX,
    XMIN,
    YMIN,
    XMAX,
    YMAX,
    ELEMENTS
} element;

static const struct {
    const char *tag;
    element parent;
} elements[ELEMENTS] = {
    [ANNOTATION] = {"annotation", DOCUMENT},
    [FILENAME] = {"filename", ANNOTATION},
    [SIZE] = {"size", ANNOTATION},
    [WIDTH] = {"width", SIZE},
    [HEIGHT] = {"height", SIZE},
    [OBJECT] = {"object", ANNOTATION},
    [NAME] = {"name", OBJECT},
    [DIFFICULT] = {"difficult", OBJECT},
    [BNDBOX] = {"bndbox", OBJECT},
    [XMIN] = {"xmin", BNDBOX},
    [YMIN] = {"ymin", BNDBOX},
    [XMAX] = {"xmax", BNDBOX},
    [YMAX] = {"ymax", BNDBOX},
};

typedef struct voc_object {
    written_box written;
    bool has[ELEMENTS];
    bool is_faulty;
} voc_object;

typedef struct voc_reader {
    annotation_set *set;
    annotation *item;
    XML_Parser parser;
    int64_t lines_skipped;
    element open[ANNOTATION_MAX_DEPTH + 1];
    int depth, declared_attributes;
    strbuf text; /* since the last tag */
    bool in_object;
    voc_object object;
    bool stopped; /* Expat may still call once or twice */
    keel_status status;
    keel_error *error;
} voc_reader;

static int64_t current_line(const voc_reader *v) {
    return v->lines_skipped + (int64_t)XML_GetCurrentLineNumber(v->parser);
}

static PRINTF_LIKE(2, 3) void complain(voc_reader *v, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    problem_add_list(v->set->problems, v->item->file, current_line(v), format, arguments);
    va_end(arguments);
    v->object.is_faulty = true;
}

static void stop(voc_reader *v) {
    v->stopped = true;
    (void)XML_StopParser(v->parser, XML_FALSE);
}

static void stop_on_failure(voc_reader *v, keel_status status) {
    if (status == KEEL_OK) return;
    v->status = status;
    stop(v);
}

/* ---- Values ---- */

static void take_corner(voc_reader *v, element e, const char *text, float *corner) {
    double value;
    const char *fault = read_coordinate(text, &value);
    if (fault)
        complain(v, "<%s> \"%s\" %s", elements[e].tag, show_text(text).text, fault);
    else
        *corner = (float)value;
}

static void take_difficult(voc_reader *v, const char *text) {
    double value = strcasecmp(text, "true") == 0;
    bool is_plain =
        !*text || strcasecmp(text, "false") == 0 || strcasecmp(text, "unspecified") == 0;
    if (value == 0 && !is_plain && read_coordinate(text, &value))
        complain(v, "<difficult> is \"%s\", and 0 or 1 is wanted", show_text(text).text);
    else
        v->object.written.difficult = value != 0;
}

static void take_name(voc_reader *v, const char *text) {
    if (*text)
        stop_on_failure(v, annotations_name(v->set, text, &v->object.written.name, v->error));
    else
        complain(v, "the object's <name> is empty");
}

/* The photo itself has the last word, so a side that makes no sense is just not stated. */
static int stated_side(const char *text) {
    double value;
    return !read_coordinate(text, &value) && value >= 1 && value <= INT32_MAX ? (int)value : 0;
}

static void take_filename(voc_reader *v, const char *text) {
    v->item->photo = arena_text(&v->set->memory, text);
    if (!v->item->photo) stop_on_failure(v, fail_memory(v->error));
}

static void finish_object(voc_reader *v) {
    v->in_object = false;
    for (element e = NAME; e <= YMAX; e++) {
        if (v->object.has[e] || e == DIFFICULT) continue;
        problem_add(v->set->problems, v->item->file, v->object.written.line,
                    "the object has no <%s>", elements[e].tag);
        return;
    }
    if (!v->object.is_faulty)
        stop_on_failure(v, annotations_add_box(v->set, v->object.written, v->error));
}

/* ---- Expat's calls ---- */

static bool tag_is(const char *tag, element e) {
    const char *prefix_end = strchr(tag, ':');
    return strcasecmp(prefix_end ? prefix_end + 1 : tag, elements[e].tag) == 0;
}

static element element_of(const voc_reader *v, const char *tag) {
    /* Some tools gather the objects in an element of their own. */
    if (v->depth > 0 && !v->in_object && tag_is(tag, OBJECT)) return OBJECT;
    for (element e = ANNOTATION; e < ELEMENTS; e++)
        if (elements[e].parent == v->open[v->depth] && tag_is(tag, e)) return e;
    return OTHER;
}

/* Boxes that would be passed over in silence, and leave their objects to train as background. */
static void check_place(voc_reader *v, const char *tag, element e) {
    if (e == OTHER && v->in_object && tag_is(tag, OBJECT))
        complain(v, "an <object> lies within another");
    if (!v->in_object && tag_is(tag, BNDBOX)) complain(v, "a <bndbox> lies outside any <object>");
    if (e > OBJECT && v->object.has[e] && !v->object.is_faulty)
        complain(v, "the object has a second <%s>", elements[e].tag);
}

static void XMLCALL on_start(void *context, const XML_Char *tag, const XML_Char **attributes) {
    (void)attributes;
    voc_reader *v = context;
    if (v->stopped) return;
    element e = element_of(v, tag);
    if (v->depth == 0 && e != ANNOTATION) {
        complain(v, "this is not Pascal VOC: it starts with <%s>, and <annotation> is wanted",
                 show_text(tag).text);
        stop(v);
    } else if (v->depth == ANNOTATION_MAX_DEPTH) {
        complain(v, "elements nest more than %d deep", ANNOTATION_MAX_DEPTH);
        stop(v);
    } else {
        check_place(v, tag, e);
        if (e == OBJECT) {
            v->in_object = true;
            v->object = (voc_object){
                .written = {.owner = newest_annotation(v->set), .line = (uint32_t)current_line(v)}};
        }
        v->object.has[e] = true;
        v->open[++v->depth] = e;
        strbuf_clear(&v->text);
    }
}

static void XMLCALL on_text(void *context, const XML_Char *text, int length) {
    voc_reader *v = context;
    strbuf_append(&v->text, text, (size_t)length);
    if (v->text.failed) stop_on_failure(v, fail_memory(v->error));
}

static void XMLCALL on_end(void *context, const XML_Char *tag) {
    (void)tag;
    voc_reader *v = context;
    if (v->stopped) return;
    const char *text = v->text.length > 0 ? without_outer_space(v->text.data) : "";
    written_box *written = &v->object.written;
    element e = v->open[v->depth--];
    switch (e) {
    case FILENAME: take_filename(v, text); break;
    case WIDTH: v->item->stated_size.width = stated_side(text); break;
    case HEIGHT: v->item->stated_size.height = stated_side(text); break;
    case OBJECT: finish_object(v); break;
    case NAME: take_name(v, text); break;
    case DIFFICULT: take_difficult(v, text); break;
    case XMIN: take_corner(v, e, text, &written->left); break;
    case YMIN: take_corner(v, e, text, &written->top); break;
    case XMAX: take_corner(v, e, text, &written->right); break;
    case YMAX: take_corner(v, e, text, &written->bottom); break;
    default: break;
    }
    strbuf_clear(&v->text);
}

/* With none declared, no text can grow, and none can come from another file. */
static void XMLCALL on_entity(void *context, const XML_Char *name, int is_parameter,
                              const XML_Char *value, int length, const XML_Char *base,
                              const XML_Char *system_id, const XML_Char *public_id,
                              const XML_Char *notation) {
    (void)is_parameter, (void)value, (void)length, (void)base;
    (void)system_id, (void)public_id, (void)notation;
    voc_reader *v = context;
    if (v->stopped) return;
    complain(v, "the entity \"%s\" is declared, and Keel expands none", show_text(name).text);
    stop(v);
}

static void XMLCALL on_unknown_entity(void *context, const XML_Char *name, int is_parameter) {
    if (!is_parameter) complain(context, "the entity \"%s\" is not known", show_text(name).text);
}

static void XMLCALL on_attribute(void *context, const XML_Char *tag, const XML_Char *name,
                                 const XML_Char *type, const XML_Char *usual, int is_required) {
    (void)tag, (void)name, (void)type, (void)usual, (void)is_required;
    voc_reader *v = context;
    if (v->stopped || ++v->declared_attributes <= MOST_DECLARED_ATTRIBUTES) return;
    complain(v, "more than %d attributes are declared", MOST_DECLARED_ATTRIBUTES);
    stop(v);
}

/* ---- The file ---- */

static const char *syntax_fault(const voc_reader *v) {
    enum XML_Error code = XML_GetErrorCode(v->parser);
    if (code == XML_ERROR_UNCLOSED_TOKEN || (code == XML_ERROR_NO_ELEMENTS && v->depth > 0))
        return "it is cut short";
    if (code == XML_ERROR_INVALID_TOKEN)
        return "a character is out of place; in text, write & as &amp; and < as &lt;";
    return XML_ErrorString(code);
}

static keel_status parse(voc_reader *v, const strbuf *text) {
    /* Expat wants the declaration at the very start. */
    const char *whole = strbuf_text(text);
    size_t blank = strspn(whole, " \t\r\n");
    for (size_t i = 0; i < blank; i++) v->lines_skipped += whole[i] == '\n';
    XML_SetUserData(v->parser, v);
    XML_SetElementHandler(v->parser, on_start, on_end);
    XML_SetCharacterDataHandler(v->parser, on_text);
    XML_SetEntityDeclHandler(v->parser, on_entity);
    XML_SetAttlistDeclHandler(v->parser, on_attribute);
    XML_SetSkippedEntityHandler(v->parser, on_unknown_entity);
    if (XML_Parse(v->parser, whole + blank, (int)(text->length - blank), XML_TRUE) ==
            XML_STATUS_OK ||
        v->stopped)
        return v->status;
    if (XML_GetErrorCode(v->parser) == XML_ERROR_NO_MEMORY) return fail_memory(v->error);
    complain(v, "this is not XML: %s", syntax_fault(v));
    return KEEL_OK;
}

static keel_status read_text(annotation_set *set, const strbuf *text, keel_error *error) {
    voc_reader v = {.set = set,
                    .item = &set->items.items[newest_annotation(set)],
                    .parser = XML_ParserCreate("UTF-8"),
                    .error = error};
    if (!v.parser) return fail_memory(error);
    keel_status status = parse(&v, text);
    XML_ParserFree(v.parser);
    strbuf_free(&v.text);
    return status;
}

keel_status voc_read(annotation_set *set, const char *path, keel_error *error) {
    TRY(annotations_begin(set, path, error));
    strbuf text = {0};
    keel_error cause;
    keel_status status = xml_text_read(path, ANNOTATION_MAX_BYTES, &text, &cause);
    status = status == KEEL_OK ? read_text(set, &text, error)
                               : annotations_tolerate(set, status, &cause, error);
    strbuf_free(&text);
    return status;
}
