#include "fluid/ops/settings.h"

#include <inttypes.h>
#include <string.h>

#include "fluid/values.h"

int checked_axis(builder *b, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    reject(b, "there is no axis %" PRId64 " among %d", axis, rank);
    return 0;
}

int axis_attribute(builder *b, const char *name, int otherwise, const fluid_value *x) {
    return x ? checked_axis(b, int_attribute(b, name, otherwise), x->shape.rank) : 0;
}

static void append_integer(builder *b, integers *list, const char *name, double x, double least) {
    if (list->count == COUNT(list->items))
        reject(b, "%s has over %zu numbers", name, COUNT(list->items));
    else
        list->items[list->count++] = (int64_t)(x > INT32_MAX ? INT32_MAX : x > least ? x : least);
}

integers integers_attribute(builder *b, const char *name) {
    numbers given = list_attribute(b, name);
    integers list = {0};
    for (size_t i = 0; i < given.count; i++)
        append_integer(b, &list, name, given.items[i], -INT32_MAX);
    return list;
}

static const keel_array *constant_input(builder *b, const char *slot, size_t index) {
    fluid_value *v = input_at(b, slot, index);
    if (!v || v->stage == STAGE_CONSTANT) return v ? &v->constant : NULL;
    return reject(b, "the input %s (%s) must follow from shapes and constants alone", slot,
                  v->name);
}

integers overridable_integers(builder *b, const char *name, const char *slot,
                              const char *other_slot) {
    integers list = integers_attribute(b, name);
    const char *slots[] = {other_slot, slot};
    for (size_t s = 0; s < COUNT(slots); s++)
        for (size_t i = 0; slots[s] && i < input_count(b, slots[s]); i++) {
            const keel_array *a = constant_input(b, slots[s], i);
            if (i == 0) list.count = 0;
            for (int64_t at = 0; a && at < array_count(a) && !has_failed(b); at++)
                append_integer(b, &list, slots[s], array_get(a, at), BATCH_SIZE);
        }
    return list;
}

double overridable_number(builder *b, const char *name, double otherwise, const char *slot) {
    double number = number_attribute(b, name, otherwise);
    if (input_count(b, slot) == 0) return number;
    const keel_array *a = constant_input(b, slot, 0);
    if (a && array_get(a, 0) == BATCH_SIZE) reject(b, "%s depends on the size of the batch", slot);
    return a ? array_get(a, 0) : number;
}

keel_shape shape_from(builder *b, integers sizes) {
    keel_shape shape = {0};
    if (sizes.count > KEEL_MAX_RANK) reject(b, "a shape has over %d axes", KEEL_MAX_RANK);
    for (; shape.rank < sizes.count && shape.rank < KEEL_MAX_RANK; shape.rank++) {
        int64_t size = sizes.items[shape.rank];
        if (size < 1 && size != BATCH_SIZE) reject(b, "a shape has the size %" PRId64, size);
        shape.dim[shape.rank] = size == BATCH_SIZE ? KEEL_BATCH : max_i64(size, 1);
    }
    const char *problem = shape_problem(shape);
    if (problem) reject(b, "the shape %s %s", show_shape(shape).text, problem);
    return problem ? KEEL_SHAPE(1) : shape;
}

int channel_axis(builder *b, const char *name, const fluid_value *x) {
    const char *layout = text_attribute(b, name, "NCHW");
    if (x && x->shape.rank < 2)
        reject(b, "the input %s has no channels", show_shape(x->shape).text);
    if (!x || has_failed(b)) return 0;
    if (strcmp(layout, "NHWC") == 0) return x->shape.rank - 1;
    if (strncmp(layout, "NC", 2) != 0 && strcmp(layout, "AnyLayout") != 0)
        reject(b, "the %s \"%s\" is not supported", name, layout);
    return 1;
}

fluid_value *image_input(builder *b, const char *slot) {
    fluid_value *x = input(b, slot);
    if (!x || x->shape.rank == 4) return x;
    return reject(b, "the input %s is %s, and must have four axes", slot,
                  show_shape(open_shape(x)).text);
}

void pair_attribute(builder *b, const char *name, int otherwise, int pair[2]) {
    integers list = integers_attribute(b, name);
    if (list.count > 2) reject(b, "%s has %d numbers, and must have two", name, list.count);
    for (int i = 0; i < 2; i++) {
        pair[i] = list.count == 0 ? otherwise : (int)list.items[i % list.count];
        if (pair[i] < 1) reject(b, "%s holds %d, and must hold 1 or more", name, pair[i]);
    }
}

static void pad_to_same(keel_shape image, keel_window *window) {
    for (size_t axis = 0; axis < 2; axis++) {
        int64_t side = image.dim[1 + axis], last = (side - 1) - (side - 1) % window->stride[axis];
        int total = (int)max_i64(last + window->size[axis] - side, 0);
        window->padding[2 * axis] = total / 2;
        window->padding[2 * axis + 1] = total - total / 2;
        window->dilation[axis] = 1; /* as Paddle does */
    }
}

void read_padding(builder *b, keel_shape image, keel_window *window) {
    const char *algorithm = text_attribute(b, "padding_algorithm", "EXPLICIT");
    integers list = integers_attribute(b, "paddings");
    if (has_failed(b) || strcmp(algorithm, "VALID") == 0) return;
    if (strcmp(algorithm, "SAME") == 0)
        pad_to_same(image, window);
    else if (strcmp(algorithm, "EXPLICIT") != 0)
        reject(b, "the padding_algorithm \"%s\" is not supported", algorithm);
    else if (list.count != 0 && list.count != 2 && list.count != 4)
        reject(b, "paddings has %d numbers, and must have two or four", list.count);
    else
        for (int side = 0; side < 4; side++)
            window->padding[side] = (int)list.items[list.count == 2 ? side / 2 : side];
}

void expect_window_fits(builder *b, const fluid_value *x, keel_shape image, keel_window window) {
    for (size_t axis = 0; axis < 2; axis++) {
        int64_t room =
            image.dim[1 + axis] + window.padding[2 * axis] + window.padding[2 * axis + 1];
        if ((int64_t)(window.size[axis] - 1) * max_i64(window.dilation[axis], 1) >= room)
            reject(b, "a %dx%d window does not fit the input %s", window.size[0], window.size[1],
                   show_shape(x->shape).text);
    }
}
