/* Fluid's detection ops: their table, and the checks that they share. Only the loss runs on the
 * device. The rest is the work of src/boxes, on the host. */
#include "fluid/detection.h"

#include <inttypes.h>
#include <math.h>

#include "fluid/values.h"

const fluid_op detection_ops[] = {
    {.type = "prior_box", .build = build_prior_box},
    {.type = "box_coder", .build = build_box_coder},
    {.type = "ssd_loss", .build = build_ssd_loss},
    {.type = "multiclass_nms", .build = build_multiclass_nms},
    {.type = "detection_map", .build = build_detection_map},
    {0},
};

fluid_value *boxes_input(builder *b, const char *slot, int rank) {
    fluid_value *x = input(b, slot);
    if (!x) return NULL;
    if (x->dtype == KEEL_FLOAT32 && x->shape.rank == rank && x->shape.dim[rank - 1] == BOX_OFFSETS)
        return x;
    return reject(b, "%s is %s %s, and must be float32 with %d axes, the last of size 4", slot,
                  dtype_name(x->dtype), show_shape(x->shape).text, rank);
}

fluid_value *priors_input(builder *b) {
    fluid_value *x = boxes_input(b, "PriorBox", 2);
    return x && has_any_rows(x) ? reject(b, "PriorBox must have no LoD") : x;
}

size_t read_positives(builder *b, const char *name, float *into, size_t most) {
    numbers list = list_attribute(b, name);
    if (list.count > most) reject(b, "%s has %zu numbers; the most is %zu", name, list.count, most);
    for (size_t i = 0; i < list.count && !has_failed(b); i++) {
        into[i] = (float)list.items[i];
        if (!(into[i] > 0)) reject(b, "%s has %g, and all must be above 0", name, list.items[i]);
    }
    return has_failed(b) ? 0 : list.count;
}

bool read_variances(builder *b, const char *name, float into[BOX_OFFSETS]) {
    size_t count = read_positives(b, name, into, BOX_OFFSETS);
    if (count % BOX_OFFSETS != 0) reject(b, "%s has %zu numbers, and must have 4", name, count);
    return count > 0;
}

fluid_value *variances_input(builder *b, const fluid_value *priors, float shared[BOX_OFFSETS]) {
    for (int i = 0; i < BOX_OFFSETS; i++) shared[i] = 1;
    fluid_value *x = input_count(b, "PriorBoxVar") > 0 ? boxes_input(b, "PriorBoxVar", 2) : NULL;
    if (read_variances(b, "variance", shared) && x)
        return reject(b, "it has both PriorBoxVar and the attribute variance");
    if (!x || !priors || shape_equal(x->shape, priors->shape)) return x;
    return reject(b, "the variances %s do not fit the priors %s", show_shape(x->shape).text,
                  show_shape(priors->shape).text);
}

bool check_ragged(builder *b, const fluid_value *value, int64_t columns) {
    if (!value) return false;
    if (!value->ragged)
        reject(b, "%s must have a lod_level of 1, which tells each picture's rows", value->name);
    else if (value->shape.rank != 2 || value->shape.dim[1] != columns)
        reject(b, "the rows of %s must have the shape [%" PRId64 "]", value->name, columns);
    return !has_failed(b);
}

keel_status check_pictures(const keel_array *a, const char *what, int64_t pictures,
                           keel_error *error) {
    if (a->offset_count == 0) return fail(error, KEEL_EINPUT, "the %s have no LoD", what);
    if (array_samples(a) == pictures) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "the %s are for %" PRId64 " pictures, and there are %" PRId64,
                what, array_samples(a), pictures);
}

keel_status check_finite(box truth, int64_t row, keel_error *error) {
    if (isfinite(box_area(truth))) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "box %" PRId64 " of the batch is not finite", row);
}

keel_status read_class(double number, const char *what, int64_t classes, int32_t *label,
                       keel_error *error) {
    if (!(number >= 0 && number < (double)classes))
        return fail(error, KEEL_EINPUT, "%s has the label %g, and the classes are 0 to %" PRId64,
                    what, number, classes - 1);
    *label = (int32_t)number;
    return KEEL_OK;
}
