#include "models/prior_list.h"

/* Beyond this, a size is most likely in pixels. */
enum { LARGEST_SHARE = 2 };

#define KEY(member) .name = #member, .type = &field_reals, .offset = offsetof(prior_shapes, member)

static const field shape_fields[] = {
    {KEY(min), .range = {.min = 1e-4, .max = 1e6}, .also_known_as = "min_sizes"},
    {KEY(max), .range = {.min = 1e-4, .max = 1e6}, .also_known_as = "max_sizes"},
    {KEY(ratios), .range = {.min = 0.01, .max = 100}, .also_known_as = "aspect_ratios"},
    {0},
};

static bool check_sizes(setting_reader *r, const setting *s, const prior_shapes *p) {
    for (size_t i = 0; i < p->min.count; i++) {
        double least = p->min.items[i], most = p->max.count > 0 ? p->max.items[i] : least;
        if (most < least)
            return setting_reject(r, s, "priors: max is %g, which is below its min, %g", most,
                                  least);
        if (most > LARGEST_SHARE)
            return setting_reject(r, s,
                                  "priors: sizes are shares of the input's shorter side, up to %d, "
                                  "and %g is not; for 60 pixels of 300, write 0.2",
                                  LARGEST_SHARE, most);
    }
    return true;
}

static bool read_shapes(setting_reader *r, const field *f, const setting *s, void *value) {
    prior_shapes *p = value;
    if (s->kind != SETTING_MAP)
        return setting_reject(
            r, s, "each item of %s must be like {min: 0.2, max: 0.35, ratios: [2, 3]}", f->name);
    if (!fields_read(r, shape_fields, s, f->name, p)) return false;
    if (p->min.count == 0 || p->min.count > MOST_PRIOR_SIZES)
        return setting_reject(r, s, "priors: min must have 1 to %d sizes", MOST_PRIOR_SIZES);
    if (p->max.count > 0 && p->max.count != p->min.count)
        return setting_reject(r, s, "priors: max must have as many sizes as min, or none");
    if (p->ratios.count > MOST_PRIOR_RATIOS)
        return setting_reject(r, s, "priors: a map can have at most %d ratios", MOST_PRIOR_RATIOS);
    return check_sizes(r, s, p);
}

static json_t *shapes_to_json(const field *f, const void *value) {
    (void)f;
    return fields_to_json(shape_fields, value);
}

static const field_type field_shapes = {sizeof(prior_shapes), read_shapes, shapes_to_json};

static bool read_priors(setting_reader *r, const field *f, const setting *s, void *value) {
    if (s->kind != SETTING_LIST)
        return field_reject(r, f, s, "a list, with an item for each feature map");
    prior_list list = {0};
    list.items = field_read_items(r, f, &field_shapes, s, &list.count);
    if (!list.items) return false;
    *(prior_list *)value = list;
    return true;
}

static json_t *priors_to_json(const field *f, const void *value) {
    const prior_list *list = value;
    return field_items_to_json(f, &field_shapes, list->items, list->count);
}

const field_type field_priors = {sizeof(prior_list), read_priors, priors_to_json};

prior_map prior_map_of(const prior_shapes *shapes, double side) {
    prior_map map = {.size_count = shapes->min.count, .ratio_count = shapes->ratios.count};
    for (size_t i = 0; i < shapes->min.count; i++)
        map.min_sizes[i] = (float)(shapes->min.items[i] * side);
    for (size_t i = 0; i < shapes->max.count; i++)
        map.max_sizes[i] = (float)(shapes->max.items[i] * side);
    for (size_t i = 0; i < shapes->ratios.count; i++)
        map.ratios[i] = (float)shapes->ratios.items[i];
    return map;
}
