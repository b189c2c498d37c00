#include "device/cpu/patches.h"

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

patches patches_of(const contract_arguments *a) {
    bool mirrored = a->direction == DATA_GRADIENT;
    patches p = {.y = axis_of(&a->window.y, mirrored),
                 .x = axis_of(&a->window.x, mirrored),
                 .source_channels = mirrored ? a->outputs : a->inputs};
    p.channels = p.source_channels / a->groups;
    p.in_place = needs_no_padding(&p.y) && needs_no_padding(&p.x);
    p.pixel_pitch = p.in_place ? p.source_channels : p.channels;
    if (p.in_place) {
        p.y.extent = p.y.source;
        p.x.extent = p.x.source;
    }
    return p;
}

static int line_pitch(const patches *p) {
    return p->x.extent * p->pixel_pitch;
}

/* A target line's anchor, counting through the padded samples. */
static int anchor_line(const patches *p, int line) {
    return line / p->y.target * p->y.extent + anchor_of(&p->y, line % p->y.target);
}

int64_t slab_floats(const patches *p, int lines) {
    if (p->in_place) return 0;
    int64_t samples = pieces_of(lines - 1, p->y.target) + 1;
    int64_t anchors = (int64_t)(lines - 1) * p->y.step / p->y.phases;
    return min_i64(anchors + samples * (p->y.reach + 2), samples * p->y.extent) * line_pitch(p);
}

static void copy_line(const patches *p, const cpu_isa *isa, matrix source, float *to) {
    int first = min_int(max_int(p->x.before, 0), p->x.extent);
    int end = max_int(min_int(p->x.before + p->x.source, p->x.extent), first);
    isa->fill(to, 0, first * p->channels);
    isa->fill(to + end * p->channels, 0, (p->x.extent - end) * p->channels);
    if (end == first) return;
    matrix target = {to + first * p->channels, p->channels};
    source.data += (first - p->x.before) * source.pitch;
    if (p->channels == p->source_channels)
        isa->copy(target, source, 1, (end - first) * p->channels);
    else
        isa->copy(target, source, end - first, p->channels);
}

const float *prepare_slab(const patches *p, const cpu_isa *isa, float *source, range lines,
                          float *slab) {
    int first = anchor_line(p, lines.first), last = anchor_line(p, lines.end - 1) + p->y.reach;
    ptrdiff_t source_pitch = (ptrdiff_t)p->x.source * p->source_channels;
    if (p->in_place) return source + first * source_pitch;
    for (int line = first; line <= last; line++) {
        float *to = slab + (ptrdiff_t)(line - first) * line_pitch(p);
        int sample = line / p->y.extent, y = line % p->y.extent - p->y.before;
        if (y < 0 || y >= p->y.source)
            isa->fill(to, 0, line_pitch(p));
        else
            copy_line(
                p, isa,
                (matrix){source + (sample * p->y.source + y) * source_pitch, p->source_channels},
                to);
    }
    return slab;
}

int list_pixels(const patches *p, range lines, phase ph, int *offsets, int *out_offsets,
                int out_pitch) {
    const patch_axis y = p->y, x = p->x;
    int first_column = (ph.x - x.shift + x.phases) % x.phases;
    int first_offset = anchor_of(&x, first_column) * p->pixel_pitch, step = x.step * p->pixel_pitch;
    int origin = anchor_line(p, lines.first), pitch = line_pitch(p), count = 0;
    for (int line = lines.first; line < lines.end; line++) {
        if ((line % y.target + y.shift) % y.phases != ph.y) continue;
        int start = (anchor_line(p, line) - origin) * pitch + first_offset;
        for (int column = first_column, i = 0; column < x.target;
             column += x.phases, i++, count++) {
            offsets[count] = start + i * step;
            out_offsets[count] = ((line - lines.first) * x.target + column) * out_pitch;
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
    const int channels = p->channels;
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
