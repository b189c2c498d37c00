#include "train/report/gallery.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "data/loading/samples.h"
#include "image/drawing.h"
#include "image/png_save.h"
#include "image/resize.h"
#include "train/report/html.h"

enum {
    /* A picture this small is enlarged into squares, not into a blur. */
    MOST_COARSE_SIDE = 64,
    MOST_NAMED_BOXES = 12,
    MOST_CLASSES_IN_LEGEND = 40,
    ENCODER_BYTES = 320 << 10, /* zlib's tables and libpng's rows */
    PATH_TAIL_BYTES = 100,
};

static const char *const verdict_names[] = {
    [BOX_MISSED] = "missed", [BOX_FALSE] = "false", [BOX_FOUND] = "found"};

typedef struct gallery {
    strbuf *html;
    const network *network;
    const data_schema *schema;
    const task_findings *findings;
    image seen, shown; /* the second has room for any mistake, and takes the size of each */
    bool is_marked[MASK_MAX_CLASSES];
} gallery;

static bool has_pictures(const data_schema *schema) {
    return image_area(schema_picture_size(schema)) > 0;
}

size_t gallery_picture_bytes(const data_schema *schema) {
    if (!has_pictures(schema)) return 0;
    const task_findings *f = &task_for(schema)->findings;
    return f->mistakes_shown * (f->marks_pixels ? 3 : 1) *
           html_picture_bytes(largest_mistake(schema));
}

size_t gallery_working_bytes(const data_schema *schema) {
    if (!has_pictures(schema)) return 0;
    image_size seen = schema_picture_size(schema), shown = largest_mistake(schema);
    return feeder_picture_bytes(schema) + image_bytes(seen) + image_bytes(shown) +
           image_resize_bytes(seen, FILTER_BILINEAR, shown) + png_save_bytes(shown) + ENCODER_BYTES;
}

/* ---- Pictures ---- */

static void write_shown(const gallery *g, const char *meaning) {
    image_size size = g->shown.size;
    bool is_coarse = size.width <= MOST_COARSE_SIDE && size.height <= MOST_COARSE_SIDE;
    strbuf_format(g->html, "<img%s alt=\"%s\" src=\"", is_coarse ? " class=coarse" : "", meaning);
    html_picture(g->html, &g->shown);
    html_put(g->html, "\">\n");
}

static keel_status write_sample(const gallery *g, const mistake *m, keel_error *error) {
    TRY(feeder_picture(g->network->feeder, m->sample, g->seen.pixels, error));
    image_view all = {.region = {0, 0, g->seen.size.width, g->seen.size.height}};
    TRY(image_resize(&g->seen, all, FILTER_BILINEAR, &g->shown, error));
    write_shown(g, "the sample");
    return KEEL_OK;
}

static void write_mask(gallery *g, const uint16_t *classes, const char *meaning) {
    for (size_t i = 0; i < image_area(g->shown.size); i++) {
        rgb colour = classes[i] == NO_LABEL ? (rgb){{0, 0, 0}} : class_colour(classes[i]);
        memcpy(g->shown.pixels + i * IMAGE_CHANNELS, colour.levels, IMAGE_CHANNELS);
        if (classes[i] != NO_LABEL) g->is_marked[classes[i]] = true;
    }
    write_shown(g, meaning);
}

/* ---- Boxes ---- */

static void write_box(const gallery *g, const marked_box *marked, bool is_named) {
    const detection *d = &marked->object;
    box b = box_clipped(d->box);
    strbuf_format(
        g->html, "<i class=\"box %s\" style=\"left:%.1f%%;top:%.1f%%;width:%.1f%%;height:%.1f%%\">",
        verdict_names[marked->verdict], 100 * b.xmin, 100 * b.ymin, 100 * (b.xmax - b.xmin),
        100 * (b.ymax - b.ymin));
    strbuf_format(g->html, "<span%s>", is_named ? "" : " class=hushed");
    html_name(g->html, g->schema->classes[d->label]);
    if (marked->verdict != BOX_MISSED) strbuf_format(g->html, " %.2f", d->score);
    html_put(g->html, "</span></i>\n");
}

/* The wrong ones go on top. In a crowd, a name shows only under the pointer. */
static void write_boxes(const gallery *g, const mistake *m) {
    for (size_t i = m->box_count; i-- > 0;)
        write_box(g, &m->boxes[i], m->box_count <= MOST_NAMED_BOXES);
}

/* ---- Captions ---- */

/* A photo is best known by the end of its path. */
static void write_source(const gallery *g, uint32_t sample) {
    const sample_set *set = &g->network->feed.data->val;
    if (!g->schema->photo) {
        strbuf_format(g->html, "<small>image %" PRId64 "</small>", samples_line(set, sample));
        return;
    }
    const char *path = photo_at(set->rows, set->members[sample])->path, *tail = path;
    const char *name = strrchr(path, '/');
    while (strlen(tail) > PATH_TAIL_BYTES && name && tail <= name) tail = strchr(tail, '/') + 1;
    html_put(g->html, "<small title=\"");
    html_text(g->html, show_text(tail).text);
    html_put(g->html, "\">");
    html_name(g->html, name ? name + 1 : path);
    html_put(g->html, "</small>");
}

static void write_caption(const gallery *g, const mistake *m) {
    html_put(g->html, "<figcaption>");
    if (m->answer.text[0]) {
        html_put(g->html, "<span><small>is</small> ");
        html_name(g->html, m->truth.text);
        html_put(g->html, "</span><span><small>got</small> ");
        html_name(g->html, m->answer.text);
        html_put(g->html, "</span>");
    }
    strbuf_format(g->html, "<span%s>%s</span>", m->answer.text[0] ? " class=quiet" : "",
                  m->remark.text);
    write_source(g, m->sample);
    html_put(g->html, "</figcaption>");
}

static void write_legend(const gallery *g) {
    html_put(g->html, "<p class=legend>");
    if (g->findings->marks_pixels) {
        size_t named = 0;
        for (size_t label = 0; label < g->schema->class_count; label++) {
            if (!g->is_marked[label] || ++named > MOST_CLASSES_IN_LEGEND) continue;
            const uint8_t *levels = class_colour((int32_t)label).levels;
            strbuf_format(g->html, "<span style=--ink:#%02x%02x%02x>", levels[0], levels[1],
                          levels[2]);
            html_name(g->html, g->schema->classes[label]);
            html_put(g->html, "</span>");
        }
        html_put(g->html, "<span style=--ink:#000><em>no label</em></span>");
    } else {
        for (box_verdict v = 0; v < BOX_VERDICTS; v++)
            strbuf_format(g->html, "<span class=%s>%s</span>", verdict_names[v], verdict_names[v]);
    }
    html_put(g->html, "</p>\n");
}

/* ---- The card ---- */

static keel_status write_figure(gallery *g, const mistake *m, keel_error *error) {
    g->shown.size = m->size;
    html_put(g->html, "<figure><div>\n");
    TRY(write_sample(g, m, error));
    if (g->findings->marks_pixels) {
        write_mask(g, m->true_classes, "the truth");
        write_mask(g, m->answered_classes, "the prediction");
    }
    write_boxes(g, m);
    html_put(g->html, "</div>");
    write_caption(g, m);
    html_put(g->html, "</figure>\n");
    return KEEL_OK;
}

static keel_status write_figures(gallery *g, const mistakes *worst, keel_error *error) {
    TRY(image_create(schema_picture_size(g->schema), &g->seen, error));
    TRY(image_create(largest_mistake(g->schema), &g->shown, error));
    bool is_marked = task_marks_photos(g->schema->task);
    const char *layout = g->findings->marks_pixels ? "masks" : "boxes";
    strbuf_format(g->html, "<div class=\"gallery %s\">\n", is_marked ? layout : "plain");
    for (size_t rank = 0; rank < worst->ranking.count; rank++)
        TRY(write_figure(g, mistake_at(worst, rank), error));
    html_put(g->html, "</div>\n");
    if (is_marked) write_legend(g);
    return KEEL_OK;
}

static void write_heading(strbuf *html, const task_findings *f) {
    strbuf_format(html, "<section id=worst><header><h2>Worst predictions</h2><p>by %s",
                  f->badness_name);
    if (f->proviso) strbuf_format(html, "; %s", f->proviso);
    if (f->marks_pixels) html_put(html, "; each is the photo, the truth and the prediction");
    html_put(html, "</p></header>\n");
}

keel_status write_gallery(strbuf *html, const network *n, const mistakes *worst,
                          keel_error *error) {
    gallery g = {
        .html = html, .network = n, .schema = n->setup.schema, .findings = &n->task->findings};
    write_heading(html, g.findings);
    keel_status status = KEEL_OK;
    if (has_pictures(g.schema))
        status = write_figures(&g, worst, error);
    else
        write_worst_rows(html, &n->feed.data->val, worst);
    html_put(html, "</section>\n");
    g.shown.size = largest_mistake(g.schema);
    image_destroy(&g.shown);
    image_destroy(&g.seen);
    return status;
}
