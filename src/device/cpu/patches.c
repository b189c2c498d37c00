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

static bool is_pointwise(const patch_axis *a) {
    return a->taps == 1 && a->step == 1 && a->phases == 1 && a->source == a->target;
}

/* Pixels are listed line by line, and a dense layer has a line for each. */
static void join_lines(patches *p, int samples) {
    p->x.source = p->x.target = p->x.extent *= samples * p->y.extent;
    p->y.source = p->y.target = p->y.extent = 1;
}

/* Pixels this far apart share a few of the cache's sets. */
static bool crowds_cache(int pitch) {
    return pitch % 128 == 0;
}

term_form term_form_of(const contract_arguments *a, const cpu_isa *isa) {
    if (a->precision == PRECISION_FP32) return TERMS_EXACT;
    if (!has_pairs(a)) return TERMS_ROUNDED;
    return isa->without_pairs ? TERMS_PAIRED : TERMS_SWAPPED;
}

static int source_channels(const contract_arguments *a) {
    return a->direction == DATA_GRADIENT ? a->outputs : a->inputs;
}

/* Whether the source's elements are fit to multiply as they lie. */
static bool is_ready(const contract_arguments *a, const patches *p) {
    if (a->prologue.present) return false;
    if (p->form != TERMS_PAIRED) return p->form == TERMS_EXACT;
    return a->kinds[1] == VIEW_BF16 && source_channels(a) / a->groups % 2 == 0;
}

patches patches_of(const contract_arguments *a, const cpu_isa *isa, range channels) {
    bool mirrored = a->direction == DATA_GRADIENT;
    int width = channels.end - channels.first;
    patches p = {.y = axis_of(&a->window.y, mirrored),
                 .x = axis_of(&a->window.x, mirrored),
                 .source_pitch = layout_of(a, source_channels(a)).pixel_pitch,
                 .channels = channels,
                 .tap_depth = is_depthwise(a) ? 1 : terms_at_tap(a, width),
                 .form = term_form_of(a, isa)};
    p.kind = p.form == TERMS_PAIRED ? VIEW_BF16 : VIEW_F32;
    p.swaps_channels = p.form == TERMS_SWAPPED && a->direction != FILTER_GRADIENT;
    /* A filter's gradient goes from pixel to pixel with each term, unless it pairs them first. */
    bool hops = a->direction == FILTER_GRADIENT && p.form != TERMS_PAIRED;
    p.in_place = needs_no_padding(&p.y) && needs_no_padding(&p.x) && is_ready(a, &p) &&
                 !(hops && crowds_cache(p.source_pitch));
    if (p.in_place) {
        p.pixel_pitch = p.source_pitch;
        p.y.extent = p.y.source;
        p.x.extent = p.x.source;
        if (is_pointwise(&p.y) && is_pointwise(&p.x)) join_lines(&p, a->window.samples);
        return p;
    }
    if (p.swaps_channels || p.form == TERMS_PAIRED) width = whole_pairs(width);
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

/* Every stretch that is cleared is whole floats. */
static void clear(const copier *c, typed_matrix slab, int first, int end) {
    c->isa->fill(from_element(slab, first).data, 0,
                 slab.kind == VIEW_BF16 ? (end - first) / 2 : end - first);
}

static void copy_pixels(const copier *c, typed_matrix to, typed_matrix from, int pixels,
                        int width) {
    if (!c->prologue->present && from.pitch == width && to.pitch == width) {
        width *= pixels;
        pixels = 1;
    }
    matrix target = {to.data, to.pitch}, source = {from.data, from.pitch};
    if (c->p->form != TERMS_EXACT)
        c->isa->round(to, from, pixels, width, c->prologue, &c->operands);
    else if (c->prologue->present)
        c->isa->normalize(target, source, pixels, width, c->prologue, &c->operands);
    else
        c->isa->copy(target, source, pixels, width);
}

static void copy_line(const copier *c, typed_matrix source, typed_matrix to) {
    const patches *p = c->p;
    int width = p->channels.end - p->channels.first, pixels = c->inside.end - c->inside.first;
    bool ends_in_zeros = p->tap_depth > width;
    clear(c, to, 0, (ends_in_zeros ? c->inside.end : c->inside.first) * to.pitch);
    clear(c, to, c->inside.end * to.pitch, line_pitch(p));
    if (pixels == 0) return;
    source = from_element(source, (c->inside.first * p->x.gap - p->x.before) * source.pitch);
    source.pitch *= p->x.gap;
    copy_pixels(c, from_element(to, c->inside.first * to.pitch), source, pixels, width);
}

typed_matrix image_from(const cpu_task *task, int slot, int channels, int channel) {
    const contract_arguments *a = &task->launch->arguments.contract;
    image_layout layout = layout_of(a, channels);
    typed_matrix image = {task->operands->at[slot], layout.pixel_pitch, a->kinds[slot]};
    return from_element(image, image_index(layout, 0, channel / (channels / a->groups), channel));
}

static typed_matrix source_of(const patches *p, const cpu_task *task) {
    return image_from(task, 1, source_channels(&task->launch->arguments.contract),
                      p->channels.first);
}

void *prepare_slab(const patches *p, const cpu_task *task, range pixels, float *slab) {
    range lines = lines_of(p, pixels);
    int first = anchor_line(p, lines.first), last = anchor_line(p, lines.end - 1) + p->y.reach;
    typed_matrix source = source_of(p, task);
    ptrdiff_t source_line_pitch = (ptrdiff_t)p->x.source * p->source_pitch;
    if (p->in_place) return from_element(source, first * source_line_pitch).data;
    copier c = copier_of(p, task);
    typed_matrix to = {slab, p->pixel_pitch, p->kind};
    for (int line = first; line <= last; line++, to = from_element(to, line_pitch(p))) {
        int sample = line / p->y.extent, y = line % p->y.extent * p->y.gap - p->y.before;
        if (y < 0 || y >= p->y.source)
            clear(&c, to, 0, line_pitch(p));
        else
            copy_line(&c, from_element(source, (sample * p->y.source + y) * source_line_pitch), to);
    }
    return slab;
}

/* The source's line that a line of the slab holds, or is nearest to. */
static int source_line(const patches *p, int line) {
    int y = line % p->y.extent * p->y.gap - p->y.before;
    return line / p->y.extent * p->y.source + min_int(max_int(y, 0), p->y.source - 1);
}

errand source_errand(const patches *p, const cpu_task *task, range pixels) {
    if (p->y.gap > 1) return (errand){0};
    range lines = lines_of(p, pixels);
    if (!is_pointwise(&p->x) || !is_pointwise(&p->y))
        pixels =
            (range){source_line(p, anchor_line(p, lines.first)) * p->x.source,
                    (source_line(p, anchor_line(p, lines.end - 1) + p->y.reach) + 1) * p->x.source};
    return errand_for(from_element(source_of(p, task), (ptrdiff_t)pixels.first * p->source_pitch),
                      pixels.end - pixels.first, p->channels.end - p->channels.first);
}

/* The first position of a phase, from `position` on. */
static int next_in_phase(const patch_axis *a, int in_phase, int position) {
    return position + (in_phase + a->phases - (position + a->shift) % a->phases) % a->phases;
}

int list_pixels(const patches *p, range pixels, phase ph, patch_area area, pixel_lists to) {
    const patch_axis y = p->y, x = p->x;
    range lines = lines_of(p, pixels);
    int origin = anchor_line(p, lines.first), step = x.step * p->pixel_pitch, count = 0;
    int top = next_in_phase(&y, ph.y, area.y.first), left = next_in_phase(&x, ph.x, area.x.first);
    for (int sample = lines.first / y.target; sample * y.target < lines.end; sample++)
        for (int row = top; row < area.y.end; row += y.phases) {
            int start = (sample * y.target + row) * x.target - pixels.first;
            int end = min_int(area.x.end, pixels.end - pixels.first - start);
            if (end <= max_int(left, -start)) continue;
            int column = start + left < 0 ? next_in_phase(&x, ph.x, -start) : left;
            int offset = (sample * y.extent + anchor_of(&y, row) - origin) * line_pitch(p) +
                         anchor_of(&x, column) * p->pixel_pitch;
            for (; column < end; column += x.phases, offset += step) {
                to.offsets[count] = offset;
                to.out_offsets[count++] = (start + column) * to.out_pitch;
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

bool reads_padding(const patch_axis *a, int in_phase, int target, int tap) {
    int position = (anchor_of(a, target) + tap_offset(a, in_phase, tap)) * a->gap - a->before;
    return position < 0 || position >= a->source;
}

int list_taps(const patches *p, phase ph, int *offsets, int *taps) {
    const int channels = p->tap_depth;
    const bool swaps = p->swaps_channels;
    int count = 0;
    for (int tap = 0; tap < p->y.taps * p->x.taps; tap++) {
        int y = tap_offset(&p->y, ph.y, tap / p->x.taps),
            x = tap_offset(&p->x, ph.x, tap % p->x.taps);
        if (y < 0 || x < 0) continue;
        *taps++ = tap;
        int start = y * line_pitch(p) + x * p->pixel_pitch;
        for (int c = 0; c < channels; c++) offsets[count++] = start + (swaps ? paired_order(c) : c);
    }
    return count;
}
