#include "models/heads.h"

#include "models/block.h"
#include "models/stages.h"
#include "ops/ops.h"

/* With larger first weights, the first steps go to unlearning noise, and mining picks the noise. */
static const float answer_deviation = 0.01F;

/* The block of a head's `part` that works at the resolution of a map. */
static block block_at(keel_graph *g, const layer *l, const char *part, size_t map) {
    return (block){g, arena_format(&g->memory, "%s.%s", l->name, part), .index = (int)map + 1};
}

static keel_tensor *resized_like(keel_graph *g, keel_tensor *x, const keel_tensor *other,
                                 keel_interpolation interpolation) {
    keel_shape from = keel_shape_of(x), to = keel_shape_of(other);
    if (from.dim[1] == to.dim[1] && from.dim[2] == to.dim[2]) return x;
    return keel_resize(g, x, (int)to.dim[1], (int)to.dim[2], interpolation);
}

/* ---- SSD ---- */

static bool add_extra_maps(keel_graph *g, const layer *l, head_site *site) {
    for (size_t i = 0; i < l->widths.count; i++) {
        int width = (int)l->widths.items[i];
        block b = block_at(g, l, "extras", site->maps.count);
        b.stride[0] = b.stride[1] = 2;
        keel_tensor *x = site->maps.items[site->maps.count - 1];
        x = rectified(&b, x, (unit){"conv1", "bn1", width, .size = 1});
        x = rectified(&b, x, (unit){"conv2", "bn2", 2 * width, 3, .is_strided = true});
        if (!LIST_PUSH(&g->memory, &site->maps, x)) return false;
    }
    return true;
}

/* Fine maps are too shallow to know what they see, so each gets the sum of those above it. */
static void merge_downwards(keel_graph *g, const layer *l, head_site *site, size_t first) {
    int width = (int)l->pyramid;
    keel_tensor *above = NULL;
    for (size_t map = site->maps.count; map-- > first;) {
        block b = block_at(g, l, "pyramid", map);
        keel_tensor *x = site->maps.items[map];
        x = normalized(&b, x, (unit){"conv1", "bn1", width, .size = 1});
        if (above) x = keel_add(g, x, resized_like(g, above, x, KEEL_NEAREST));
        site->maps.items[map] = rectified(&b, x, (unit){"conv2", "bn2", width, .size = 3});
        above = x;
    }
}

static keel_tensor *answer_for_priors(keel_graph *g, const layer *l, head_site *site, size_t map,
                                      const prior_shapes *shapes) {
    keel_tensor *x = site->maps.items[map];
    keel_shape cells = keel_shape_of(x), input = keel_shape_of(site->input);
    prior_map priors = prior_map_of(shapes, (double)min_i64(input.dim[1], input.dim[2]));
    priors.rows = (int)cells.dim[1];
    priors.columns = (int)cells.dim[2];
    if (!LIST_PUSH(&g->memory, &site->priors, priors)) return NULL;

    int64_t each = (int64_t)priors_per_cell(&priors);
    const char *name = arena_format(&g->memory, "%s." HEAD_OUTPUT ".%zu", l->name, map + 1);
    keel_conv_options options = {(int)(each * l->units), .window = centred_window((int)l->size[0])};
    x = op_conv(g, name, x, options, answer_deviation);
    return keel_reshape(g, x, KEEL_SHAPE(KEEL_BATCH, cells.dim[1] * cells.dim[2] * each, l->units));
}

keel_tensor *build_ssd_head(keel_graph *g, const layer *l, head_site *site) {
    size_t count = l->priors.count, extras = l->widths.count, all = site->maps.count + extras;
    if (count < extras || count > all)
        return graph_reject(g,
                            "priors has %zu items, one a feature map, and must have %zu to %zu: "
                            "the head adds %zu maps to the body's %zu",
                            count, extras > 0 ? extras : 1, all, extras, site->maps.count);
    keel_tensor **answers = ARENA_NEW(&g->memory, keel_tensor *, count);
    if (!answers || !add_extra_maps(g, l, site)) return NULL;
    size_t first = all - count;
    if (l->pyramid > 0) merge_downwards(g, l, site, first);
    for (size_t i = 0; i < count; i++)
        answers[i] = answer_for_priors(g, l, site, first + i, &l->priors.items[i]);
    return keel_concat(g, answers, count, 1);
}

/* ---- U-Net ---- */

static keel_tensor *decode(keel_graph *g, const layer *l, keel_tensor *x, keel_tensor *finer,
                           block b) {
    if (l->upsample == UPSAMPLE_TRANSPOSED) {
        keel_conv_options doubling = {b.filters, .window = {.size = {2, 2}, .stride = {2, 2}}};
        x = keel_conv_transpose(g, part_name(&b, "enlarge"), x, doubling);
    }
    /* After doubling, this only makes up for a side that was odd. */
    x = resized_like(g, x, finer, l->upsample == UPSAMPLE_NEAREST ? KEEL_NEAREST : KEEL_BILINEAR);
    if (l->project)
        finer = rectified(&b, finer, (unit){"project.conv", "project.bn", b.filters, .size = 1});
    x = keel_concat(g, (keel_tensor *[]){x, finer}, 2, -1);
    layer stage = {.name = part_name(&b, "blocks"), .units = b.filters, .blocks = l->blocks};
    return build_plain_stage(g, &stage, x);
}

keel_tensor *build_decoder_head(keel_graph *g, const layer *l, head_site *site) {
    size_t map = site->maps.count - 1;
    if (l->widths.count > map)
        return graph_reject(g, "filters has %zu items, and the body has only %zu finer maps",
                            l->widths.count, map);
    keel_tensor *x = site->maps.items[map];
    for (size_t i = 0; i < l->widths.count; i++) {
        block b = block_at(g, l, "steps", --map);
        b.filters = (int)l->widths.items[i];
        x = decode(g, l, x, site->maps.items[map], b);
    }
    keel_conv_options options = {(int)l->units, .window = centred_window(1)};
    x = op_conv(g, arena_format(&g->memory, "%s." HEAD_OUTPUT, l->name), x, options,
                answer_deviation);
    return resized_like(g, x, site->input, KEEL_BILINEAR);
}
