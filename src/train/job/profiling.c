#include "train/job/profiling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/files.h"
#include "base/json_build.h"
#include "base/json_text.h"
#include "base/text.h"

uint64_t profiling_bytes(void) {
    enum { TABLES_AND_THEIR_TEXT = 1 << 20 };
    return PROFILE_EVENTS * sizeof(profile_event) + TABLES_AND_THEIR_TEXT;
}

keel_status profiling_start(profiling *p, device *d, keel_error *error) {
    p->device = d->description;
    if (d->calls->measure) TRY(d->calls->measure(d, &p->ceilings, error));
    return profile_start(&p->profile, error);
}

static double billions_a_second(double count, double seconds) {
    return seconds > 0 ? count / seconds / 1e9 : 0;
}

/* ---- Tables ---- */

static void format_rate(strbuf *text, double count, double seconds, double ceiling) {
    double rate = billions_a_second(count, seconds);
    short_text value = {""}, share = {""};
    if (rate > 0) (void)snprintf(value.text, sizeof value.text, "%.1f", rate);
    if (rate > 0 && ceiling > 0)
        (void)snprintf(share.text, sizeof share.text, "%.0f%%", 100 * rate * 1e9 / ceiling);
    strbuf_format(text, " %9s %5s", value.text, share.text);
}

static void format_sum(const profiling *p, const profile_sum *sum, int width, strbuf *text) {
    strbuf_format(text, "%-*s %-8s %10.3f %5.1f%%", width, show_text(sum->name).text,
                  sum->pass ? sum->pass : "", 1e3 * sum->seconds / (double)p->profile.steps,
                  100 * sum->seconds / p->profile.total.seconds);
    if (sum->bytes > 0) {
        format_rate(text, sum->flops, sum->seconds, p->ceilings.flops);
        format_rate(text, sum->bytes, sum->seconds, p->ceilings.bytes);
    }
    strbuf_format(text, "\n");
}

static void format_table(const profiling *p, const profile_table *t, const char *title, int width,
                         strbuf *text) {
    strbuf_format(text, "\n%-*s %10s %6s %9s %5s %9s\n", width + 9, title, "ms/step", "share",
                  "GFLOP/s", "", "GB/s");
    for (size_t i = 0; i < t->sums.count; i++) format_sum(p, &t->sums.items[i], width, text);
}

static int widest_name(const profile_table *t) {
    int width = 0;
    for (size_t i = 0; i < t->sums.count; i++)
        width = max_int(width, (int)strlen(show_text(t->sums.items[i].name).text));
    return width;
}

void profiling_format(const profiling *p, strbuf *text) {
    const profile *sums = &p->profile;
    strbuf_format(text, "profile of %" PRId64 " step%s on %s\n", sums->steps,
                  sums->steps == 1 ? "" : "s", p->device.text);
    if (p->ceilings.flops > 0)
        strbuf_format(text, "percentages of the ceilings: %.1f GFLOP/s, and %.1f GB/s of memory\n",
                      p->ceilings.flops / 1e9, p->ceilings.bytes / 1e9);
    int width = max_int(widest_name(&sums->layers), widest_name(&sums->kernels));
    format_table(p, &sums->layers, "layer and pass", width, text);
    profile_sum total = sums->total;
    total.name = "total";
    format_sum(p, &total, width, text);
    format_table(p, &sums->kernels, "kernel", width, text);
    strbuf_format(text, "\n");
}

/* ---- JSON ---- */

static json_t *table_to_json(const profile_table *t, double steps) {
    json_t *list = json_array();
    FOR_EACH (const profile_sum, sum, t->sums.items, t->sums.count) {
        json_t *item = json_pack("{s:s, s:s*, s:f, s:f, s:f}", "name", show_text(sum->name).text,
                                 "pass", sum->pass, "seconds", sum->seconds / steps, "flops",
                                 sum->flops / steps, "bytes", sum->bytes / steps);
        list = with_item(list, item);
    }
    return list;
}

static json_t *ceiling_to_json(double rate) {
    return rate > 0 ? json_real(round(rate)) : json_null();
}

json_t *profiling_to_json(const profiling *p) {
    const profile *sums = &p->profile;
    double steps = (double)sums->steps;
    // clang-format off
    return json_pack("{s:I, s:f, s:o, s:o, s:o, s:o}",
                     "steps", (json_int_t)sums->steps,
                     "seconds", sums->total.seconds / steps,
                     "ceiling_flops", ceiling_to_json(p->ceilings.flops),
                     "ceiling_bytes", ceiling_to_json(p->ceilings.bytes),
                     "layers", table_to_json(&sums->layers, steps),
                     "kernels", table_to_json(&sums->kernels, steps));
    // clang-format on
}

/* ---- The trace ---- */

static void format_work(const profile_event *e, strbuf *text) {
    const launch_work *w = &e->work;
    strbuf_format(text, ", \"args\": {\"kernel\": \"%s\", \"launches\": %d, \"grid\": \"%dx%dx%d\"",
                  w->kind, w->launches, w->grid.lines, w->grid.columns, w->grid.channels);
    if (w->depth > 0)
        strbuf_format(text, ", \"depth\": %d, \"taps\": %d, \"stride\": %d", w->depth, w->taps,
                      w->stride);
    strbuf_format(text, ", \"GFLOP/s\": %.1f, \"GB/s\": %.1f}",
                  billions_a_second(w->flops, e->seconds), billions_a_second(w->bytes, e->seconds));
}

/* Both ends are rounded alike, so that events that nest, or touch, still do. */
static void format_event(const profile_event *e, double origin_time, strbuf *text) {
    double start = round((e->start - origin_time) * 1e9);
    double end = round((e->start + e->seconds - origin_time) * 1e9);
    strbuf_format(text, ",\n{\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"name\": ");
    append_json_string(text, e->name);
    strbuf_format(text, ", \"cat\": \"%s\", \"ts\": %.3f, \"dur\": %.3f",
                  e->pass ? e->pass : "step", start / 1e3, (end - start) / 1e3);
    if (e->work.kind) format_work(e, text);
    strbuf_format(text, "}");
}

static keel_status flush(atomic_file *file, strbuf *text, keel_error *error) {
    if (text->failed) return fail_memory(error);
    TRY(atomic_file_write(file, strbuf_text(text), text->length, error));
    strbuf_clear(text);
    return KEEL_OK;
}

static keel_status write_events(const profiling *p, atomic_file *file, strbuf *text,
                                keel_error *error) {
    const profile_event *first = p->profile.events, *end = first + p->profile.event_count;
    double origin_time = INFINITY;
    for (const profile_event *e = first; e < end; e++) origin_time = fmin(origin_time, e->start);
    strbuf_format(text, "{\"traceEvents\": [\n{\"ph\": \"M\", \"pid\": 1, \"tid\": 1, "
                        "\"name\": \"thread_name\", \"args\": {\"name\": ");
    append_json_string(text, p->device.text);
    strbuf_format(text, "}}");
    for (const profile_event *e = first; e < end; e++) {
        format_event(e, origin_time, text);
        TRY(flush(file, text, error));
    }
    strbuf_format(text, "\n]}\n");
    return flush(file, text, error);
}

keel_status profiling_write_trace(const profiling *p, const char *path, keel_error *error) {
    atomic_file file;
    TRY(atomic_file_begin(&file, path, error));
    strbuf text = {0};
    keel_status status = write_events(p, &file, &text, error);
    strbuf_free(&text);
    if (status == KEEL_OK) return atomic_file_commit(&file, error);
    atomic_file_abandon(&file);
    return status;
}
