#include "device/cpu/patches.h"

/* One cache line, which pads a crowding pitch. */
enum { SPARE_FLOATS = 16 };

static int anchor_of(const patch_axis *a, int target) {
    return (target * a->step + a->shift) / a->phases;
}

static patch_axis axis_of(const window_axis *w, bool mirrored) {
    int span = (w->taps - 1) * w->dilation;
    patch_axis a = {.source = w->input,
                    .target = w->output,
                    .taps = w->taps,
                    .dilation = w->dilation,
                    .step = w->stride,
                    .phases = 1,
                    .reach = span,
                    .gap = 1,
                    .before = w->padding,
                    .mirrored = mirrored};
    if (mirrored) {
        a.source = w->output;
        a.target = w->input;
        a.step = 1;
        a.phases = w->stride;
        a.shift = w->padding % w->stride;
        a.reach = span / w->stride;
        a.before = a.reach - w->padding / w->stride;
    }
    a.extent = anchor_of(&a, a.target - 1) + a.reach + 1;
    return a;
}

static bool needs_no_padding(const patch_axis *a) {
    return a->before == 0 && a->extent <= a->source;
}

/* A single tap under a stride skips most of the source, so the slab does too. */
static void leave_out_unread(patch_axis *a) {
    if (a->mirrored || a->taps > 1) return;
    a->gap = a->step;
    a->step = 1;
    a->extent = a->target;
}

/* Pixels this far apart share a few of the cache's sets. */
static bool crowds_cache(int pitch) {
    return pitch % 128 == 0;
}

patches patches_of(const contract_arguments *a, range channels) {
    bool mirrored = a->direction == DATA_GRADIENT;
    int width = channels.end - channels.first;
    patches p = {.y = axis_of(&a->window.y, mirrored),
                 .x = axis_of(&a->window.x, mirrored),
                 .source_channels = mirrored ? a->outputs : a->inputs,
                 .channels = channels,
                 .tap_depth = is_depthwise(a) ? 1 : width};
    /* A filter's gradient goes from pixel to pixel with each term. */
    bool hops = a->direction == FILTER_GRADIENT;
    p.in_place = needs_no_padding(&p.y) && needs_no_padding(&p.x) && !a->prologue.present &&
                 !(hops && crowds_cache(p.source_channels));
    if (p.in_place) {
        p.pixel_pitch = p.source_channels;
        p.y.extent = p.y.source;
        p.x.extent = p.x.source;
        return p;
    }
    p.pixel_pitch = hops && crowds_cache(width) ? width + SPARE_FLOATS : width;
    leave_out_unread(&p.y);
    leave_out_unread(&p.x);
    return p;
}

static int line_pitch(const patches *p) {
    return p->x.extent * p->pixel_pitch;
}

/* A target line's anchor, counting through the padded samples. */
static int anchor_line(const patches *p, int line) {
    return line / p->y.target * p->y.extent + anchor_of(&p->y, line % p->y.target);
}

static range lines_of(const patches *p, range pixels) {
    return (range){pixels.first / p->x.target, (pixels.end - 1) / p->x.target + 1};
}

int64_t slab_floats(const patches *p, int pixels) {
    if (p->in_place) return 0;
    int lines = pieces_of(pixels - 1, p->x.target) + 1;
    int64_t samples = pieces_of(lines - 1, p->y.target) + 1;
    int64_t anchors = (int64_t)(lines - 1) * p->y.step / p->y.phases;
    return min_i64(anchors + samples * (p->y.reach + 2), samples * p->y.extent) * p->x.extent *
           (p->pixel_pitch + SPARE_FLOATS);
}

/* Copies lines of the source into a slab. */
typedef struct copier {
    const patches *p;
    const cpu_isa *isa;
    const prologue *prologue;
    operands operands; /* the prologue's start at the first channel */
    range inside;      /* the columns of the slab that are not padding */
} copier;

static copier copier_of(const patches *p, const cpu_task *task) {
    copier c = {p, task->isa, &task->launch->arguments.contract.prologue, *task->operands, {0}};
    for (int slot = PROLOGUE_SCALE; c.prologue->present && slot < PROLOGUE_END; slot++)
        c.operands.at[slot] += p->channels.first;
    const patch_axis *x = &p->x;
    c.inside.first = min_int(pieces_of(max_int(x->before, 0), x->gap), x->extent);
    c.inside.end = min_int(pieces_of(max_int(x->before + x->source, 0), x->gap), x->extent);
    return c;
}

static void copy_line(const copier *c, matrix source, float *to) {
    const patches *p = c->p;
    int width = p->channels.end - p->channels.first, pixels = c->inside.end - c->inside.first;
    c->isa->fill(to, 0, c->inside.first * p->pixel_pitch);
    c->isa->fill(to + c->inside.end * p->pixel_pitch, 0,
                 (p->x.extent - c->inside.end) * p->pixel_pitch);
    if (pixels == 0) return;
    matrix target = {to + c->inside.first * p->pixel_pitch, p->pixel_pitch};
    matrix from = {source.data + (c->inside.first * p->x.gap - p->x.before) * source.pitch,
                   p->x.gap * source.pitch};
    if (c->prologue->present)
        c->isa->normalize(target, from, pixels, width, c->prologue, &c->operands);
    else if (from.pitch == width && target.pitch == width)
        c->isa->copy(target, from, 1, pixels * width);
    else
        c->isa->copy(target, from, pixels, width);
}

const float *prepare_slab(const patches *p, const cpu_task *task, range pixels, float *slab) {
    range lines = lines_of(p, pixels);
    int first = anchor_line(p, lines.first), last = anchor_line(p, lines.end - 1) + p->y.reach;
    float *source = task->operands->at[1] + p->channels.first;
    ptrdiff_t source_pitch = (ptrdiff_t)p->x.source * p->source_channels;
    if (p->in_place) return source + first * source_pitch;
    copier c = copier_of(p, task);
    for (int line = first; line <= last; line++) {
        float *to = slab + (ptrdiff_t)(line - first) * line_pitch(p);
        int sample = line / p->y.extent, y = line % p->y.extent * p->y.gap - p->y.before;
        if (y < 0 || y >= p->y.source)
            task->isa->fill(to, 0, line_pitch(p));
        else
            copy_line(
                &c,
                (matrix){source + (sample * p->y.source + y) * source_pitch, p->source_channels},
                to);
    }
    return slab;
}

int list_pixels(const patches *p, range pixels, phase ph, int *offsets, int *out_offsets,
                int out_pitch) {
    const patch_axis y = p->y, x = p->x;
    range lines = lines_of(p, pixels);
    int first_column = (ph.x - x.shift + x.phases) % x.phases;
    int first_offset = anchor_of(&x, first_column) * p->pixel_pitch, step = x.step * p->pixel_pitch;
    int origin = anchor_line(p, lines.first), pitch = line_pitch(p), count = 0;
    for (int line = lines.first; line < lines.end; line++) {
        if ((line % y.target + y.shift) % y.phases != ph.y) continue;
        int offset = (anchor_line(p, line) - origin) * pitch + first_offset;
        int start = line * x.target - pixels.first;
        int end = min_int(start + x.target, pixels.end - pixels.first);
        for (int pixel = start + first_column; pixel < end; pixel += x.phases, offset += step) {
            if (pixel < 0) continue;
            offsets[count] = offset;
            out_offsets[count++] = pixel * out_pitch;
        }
    }
    return count;
}

/* From the anchor, or -1 if this phase does not use the tap. */
static int tap_offset(const patch_axis *a, int in_phase, int tap) {
    if (!a->mirrored) return tap * a->dilation;
    int distance = in_phase - tap * a->dilation;
    return distance % a->phases == 0 ? a->reach + distance / a->phases : -1;
}

int list_taps(const patches *p, phase ph, int *offsets, int *taps) {
    const int channels = p->tap_depth;
    int count = 0;
    for (int tap = 0; tap < p->y.taps * p->x.taps; tap++) {
        int y = tap_offset(&p->y, ph.y, tap / p->x.taps),
            x = tap_offset(&p->x, ph.x, tap % p->x.taps);
        if (y < 0 || x < 0) continue;
        *taps++ = tap;
        int start = y * line_pitch(p) + x * p->pixel_pitch;
        for (int c = 0; c < channels; c++) offsets[count++] = start + c;
    }
    return count;
}
