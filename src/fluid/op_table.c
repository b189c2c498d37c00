/* All the ops, by family. */
#include <string.h>

#include "fluid/builder_parts.h"
#include "fluid/ops/families.h"

static const fluid_op *find_in(const fluid_op *family, const char *type) {
    for (const fluid_op *row = family; row->type; row++)
        if (strcmp(row->type, type) == 0) return row;
    return NULL;
}

const fluid_op *find_op(const char *type) {
    static const fluid_op *const families[] = {
        activation_ops, arithmetic_ops, image_ops,     index_ops,     loss_ops,
        metric_ops,     norm_ops,       product_ops,   reduction_ops, shaping_ops,
        source_ops,     update_ops,     detection_ops,
    };
    const fluid_op *row = NULL;
    for (size_t i = 0; !row && i < COUNT(families); i++) row = find_in(families[i], type);
    return row;
}

bool op_is_marker(const paddle_op *op) {
    return strcmp(op->type, "feed") == 0 || strcmp(op->type, "fetch") == 0;
}

bool op_is_update(const paddle_op *op) {
    return find_in(update_ops, op->type) != NULL;
}
