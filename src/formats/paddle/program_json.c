#include <math.h>
#include <string.h>

#include "base/json_build.h"
#include "base/json_text.h"
#include "base/text.h"
#include "formats/paddle/tensor.h"

/* ---- Variables ---- */

static keel_status read_shape(const json_t *dims, keel_shape *shape, keel_error *error) {
    if (json_array_size(dims) > KEEL_MAX_RANK)
        return fail(error, KEEL_EINPUT, "it has %zu dimensions, and Keel supports %d",
                    json_array_size(dims), KEEL_MAX_RANK);
    shape->rank = (int)json_array_size(dims);
    bool sound = json_is_array(dims);
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *dim = json_array_get(dims, (size_t)axis);
        shape->dim[axis] = max_i64(json_integer_value(dim), -1);
        sound &= json_is_integer(dim) && shape->dim[axis] <= INT32_MAX;
    }
    return sound ? KEEL_OK : fail(error, KEEL_EINPUT, "%s is not a shape", show_json(dims).text);
}

static keel_status read_var(const json_t *json, paddle_var *var, keel_error *error) {
    const char *kind = "lod_tensor", *element = "float32";
    json_t *dims = NULL;
    int persistable = false, need_check_feed = false, stop_gradient = false;
    json_error_t problem;
    if (json_unpack_ex((json_t *)json, &problem, 0, "{s:s, s?s, s?s, s?o, s?i, s?b, s?b, s?b}",
                       "name", &var->name, "kind", &kind, "dtype", &element, "shape", &dims,
                       "lod_level", &var->lod_level, "persistable", &persistable, "need_check_feed",
                       &need_check_feed, "stop_gradient", &stop_gradient) != 0)
        return json_error_code(&problem) == json_error_out_of_memory
                   ? fail_memory(error)
                   : fail(error, KEEL_EINPUT, "%s", problem.text);
    var->persistable = persistable;
    var->need_check_feed = need_check_feed;
    var->stop_gradient = stop_gradient;
    if (!paddle_type_from_name(kind, &var->kind) || paddle_type_size(var->kind) > 0)
        return fail(error, KEEL_EINPUT, "'%s' is not a kind of variable", show_text(kind).text);
    if (!paddle_type_from_name(element, &var->element) || paddle_type_size(var->element) == 0)
        return fail(error, KEEL_EINPUT, "'%s' is not a dtype", show_text(element).text);
    if (var->lod_level < 0 || var->lod_level > PADDLE_MAX_LOD_LEVELS)
        return fail(error, KEEL_EINPUT, "lod_level is %d, and 0 to %d is wanted", var->lod_level,
                    PADDLE_MAX_LOD_LEVELS);
    return dims ? read_shape(dims, &var->shape, error) : KEEL_OK;
}

static keel_status add_var(paddle_program *p, const json_t *json, keel_error *error) {
    paddle_var read = {0};
    keel_status status = read_var(json, &read, error);
    if (status != KEEL_OK) {
        error_prepend(error, "the variable %s: ", show_text(read.name ? read.name : "?").text);
        return status;
    }
    return paddle_add_var(p, read) ? KEEL_OK : fail_memory(error);
}

static json_t *var_to_json(const paddle_var *var) {
    json_t *dims = json_array();
    for (int axis = 0; axis < var->shape.rank; axis++)
        dims = with_item(dims, json_integer(var->shape.dim[axis]));
    paddle_type element = var->kind == PADDLE_LOD_TENSOR ? var->element : PADDLE_FP32;
    return json_pack("{s:s, s:s, s:s, s:o, s:i, s:b, s:b, s:b}", "name", var->name, "kind",
                     paddle_type_name(var->kind), "dtype", paddle_type_name(element), "shape", dims,
                     "lod_level", var->lod_level, "persistable", var->persistable,
                     "need_check_feed", var->need_check_feed, "stop_gradient", var->stop_gradient);
}

/* ---- Attributes ---- */

typedef enum value_sort { TRUTH, NARROW, WIDE, REAL, TEXT } value_sort;

typedef struct attr_form {
    const char *name;
    value_sort sort;
    bool is_list;
} attr_form;

static const attr_form forms[] = {
    [PADDLE_ATTR_INT] = {"int", NARROW, false},     [PADDLE_ATTR_INTS] = {"ints", NARROW, true},
    [PADDLE_ATTR_FLOAT] = {"float", REAL, false},   [PADDLE_ATTR_FLOATS] = {"floats", REAL, true},
    [PADDLE_ATTR_STRING] = {"string", TEXT, false}, [PADDLE_ATTR_STRINGS] = {"strings", TEXT, true},
    [PADDLE_ATTR_BOOL] = {"bool", TRUTH, false},    [PADDLE_ATTR_BOOLS] = {"bools", TRUTH, true},
    [PADDLE_ATTR_BLOCK] = {"block", NARROW, false}, [PADDLE_ATTR_BLOCKS] = {"blocks", NARROW, true},
    [PADDLE_ATTR_LONG] = {"long", WIDE, false},     [PADDLE_ATTR_LONGS] = {"longs", WIDE, true},
    [PADDLE_ATTR_DOUBLE] = {"double", REAL, false}, [PADDLE_ATTR_DOUBLES] = {"doubles", REAL, true},
    [PADDLE_ATTR_VAR] = {"var", TEXT, false},       [PADDLE_ATTR_VARS] = {"vars", TEXT, true},
};

static value_sort sort_of(const json_t *value) {
    if (json_is_boolean(value)) return TRUTH;
    if (!json_is_integer(value)) return json_is_real(value) ? REAL : TEXT;
    return json_integer_value(value) == (int32_t)json_integer_value(value) ? NARROW : WIDE;
}

/* The first type in `forms` that holds the value. */
static paddle_attr_type implied_type(const json_t *value) {
    bool is_list = json_is_array(value);
    value_sort sort = is_list ? NARROW : sort_of(value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        value_sort own = sort_of(json_array_get(value, i));
        if (i == 0 || own > sort) sort = own;
    }
    size_t type = 0;
    while (forms[type].sort != sort || forms[type].is_list != is_list) type++;
    return (paddle_attr_type)type;
}

/* Takes the type from around a value that has one. False if that is no type. */
static bool unwrap(const json_t **value, paddle_attr_type *type) {
    *type = implied_type(*value);
    if (!json_is_object(*value)) return true;
    for (size_t i = 0; i < COUNT(forms) && json_object_size(*value) == 1; i++) {
        const json_t *inside = json_object_get(*value, forms[i].name);
        if (!inside) continue;
        *value = inside;
        *type = (paddle_attr_type)i;
        return forms[i].is_list == json_is_array(inside);
    }
    return false;
}

static bool read_real(const json_t *value, double *real) {
    const char *text = json_string_value(value);
    *real = json_number_value(value);
    if (!text) return json_is_number(value);
    if (strcmp(text, "inf") == 0) *real = INFINITY;
    if (strcmp(text, "-inf") == 0) *real = -INFINITY;
    if (strcmp(text, "nan") == 0) *real = NAN;
    return !isfinite(*real);
}

/* False if the JSON is no attribute, or memory runs out. */
static bool read_attr(arena *a, const json_t *json, paddle_attr *attr) {
    if (!unwrap(&json, &attr->type)) return false;
    const attr_form *form = &forms[attr->type];
    attr->count = form->is_list ? json_array_size(json) : 1;
    int64_t *ints = ARENA_NEW(a, int64_t, attr->count);
    double *reals = ARENA_NEW(a, double, attr->count);
    const char **texts = ARENA_NEW(a, const char *, attr->count);
    bool sound = !a->failed;
    for (size_t i = 0; sound && i < attr->count; i++) {
        const json_t *value = form->is_list ? json_array_get(json, i) : json;
        ints[i] = json_is_true(value) ? 1 : json_integer_value(value);
        texts[i] = json_string_value(value);
        if (form->sort == REAL)
            sound = read_real(value, &reals[i]);
        else
            sound = form->sort == TEXT ? texts[i] != NULL : sort_of(value) <= form->sort;
    }
    if (form->sort == TEXT) attr->texts = texts;
    if (form->sort == REAL) attr->reals = reals;
    if (form->sort < REAL) attr->ints = ints;
    return sound;
}

static json_t *value_to_json(const paddle_attr *attr, size_t i) {
    switch (forms[attr->type].sort) {
    case TEXT: return json_string(attr->texts[i]);
    case TRUTH: return json_boolean(attr->ints[i]);
    case REAL: break;
    default: return json_integer(attr->ints[i]);
    }
    double real = attr->reals[i];
    if (isinf(real)) return json_string(real > 0 ? "inf" : "-inf");
    return isnan(real) ? json_string("nan") : json_real(real);
}

static json_t *attr_to_json(const paddle_attr *attr) {
    const attr_form *form = &forms[attr->type];
    json_t *json = form->is_list ? json_array() : value_to_json(attr, 0);
    for (size_t i = 0; form->is_list && i < attr->count; i++)
        json = with_item(json, value_to_json(attr, i));
    return implied_type(json) == attr->type ? json : with_member(json_object(), form->name, json);
}

/* ---- Ops ---- */

typedef void slot_adder(paddle_program *p, paddle_op *op, const char *slot, const char *var);

static bool lists_texts(const json_t *json) {
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!json_is_string(json_array_get(json, i))) return false;
    return json_is_array(json);
}

static keel_status read_slots(paddle_program *p, paddle_op *op, json_t *slots, slot_adder *add,
                              keel_error *error) {
    const char *name;
    json_t *vars;
    json_object_foreach(slots, name, vars) {
        if (!lists_texts(vars))
            return fail(error, KEEL_EINPUT, "%s is %s, and a list of names is wanted",
                        show_text(name).text, show_json(vars).text);
        add(p, op, name, NULL);
        for (size_t i = 0; i < json_array_size(vars); i++)
            add(p, op, name, json_string_value(json_array_get(vars, i)));
    }
    return KEEL_OK;
}

static keel_status read_attrs(paddle_program *p, paddle_op *op, json_t *attrs, keel_error *error) {
    const char *name;
    json_t *value;
    json_object_foreach(attrs, name, value) {
        arena scratch = {0};
        paddle_attr attr = {.name = name};
        bool sound = read_attr(&scratch, value, &attr), starved = scratch.failed;
        if (sound) paddle_set_attr(p, op, attr);
        arena_free(&scratch);
        if (starved) return fail_memory(error);
        if (!sound)
            return fail(error, KEEL_EINPUT, "the attribute %s cannot be %s", show_text(name).text,
                        show_json(value).text);
    }
    return KEEL_OK;
}

static keel_status read_parts(paddle_program *p, paddle_op *op, const json_t *json,
                              keel_error *error) {
    static const char *const keys[] = {"inputs", "outputs", "attrs"};
    json_t *parts[COUNT(keys)];
    for (size_t i = 0; i < COUNT(keys); i++) {
        parts[i] = json_object_get(json, keys[i]);
        if (parts[i] && !json_is_object(parts[i]))
            return fail(error, KEEL_EINPUT, "%s is %s, and an object is wanted", keys[i],
                        show_json(parts[i]).text);
    }
    TRY(read_slots(p, op, parts[0], paddle_add_input, error));
    TRY(read_slots(p, op, parts[1], paddle_add_output, error));
    TRY(read_attrs(p, op, parts[2], error));
    return p->memory.failed ? fail_memory(error) : KEEL_OK;
}

static keel_status add_op(paddle_program *p, const json_t *json, keel_error *error) {
    const char *type = json_string_value(json_object_get(json, "type"));
    if (!type) return fail(error, KEEL_EINPUT, "the op %s has no type", show_json(json).text);
    paddle_op *added = paddle_add_op(p, type);
    if (!added) return fail_memory(error);
    keel_status status = read_parts(p, added, json, error);
    if (status == KEEL_OK) return KEEL_OK;
    p->ops.count--;
    error_prepend(error, "%s: ", show_text(type).text);
    return status;
}

static json_t *slots_to_json(const paddle_slots *slots) {
    json_t *json = json_object();
    for (size_t i = 0; i < slots->count; i++) {
        const paddle_slot *slot = &slots->items[i];
        json_t *vars = json_array();
        for (size_t v = 0; v < slot->vars.count; v++)
            vars = with_item(vars, json_string(slot->vars.items[v]));
        json = with_member(json, slot->name, vars);
    }
    return json;
}

static json_t *op_to_json(const paddle_op *op) {
    json_t *attrs = json_object();
    for (size_t i = 0; i < op->attrs.count; i++)
        attrs = with_member(attrs, op->attrs.items[i].name, attr_to_json(&op->attrs.items[i]));
    json_t *json = with_member(json_object(), "type", json_string(op->type));
    json = with_member(json, "inputs", slots_to_json(&op->inputs));
    json = with_member(json, "outputs", slots_to_json(&op->outputs));
    return with_member(json, "attrs", attrs);
}

/* ---- Programs ---- */

keel_status paddle_program_from_json(paddle_program *p, const json_t *json, keel_error *error) {
    const json_t *vars = json_object_get(json, "vars"), *ops = json_object_get(json, "ops");
    if (!json_is_object(json) || (vars && !json_is_array(vars)) || (ops && !json_is_array(ops)))
        return fail(error, KEEL_EINPUT, "a program is an object with the lists vars and ops");
    for (size_t i = 0; i < json_array_size(vars); i++)
        TRY(add_var(p, json_array_get(vars, i), error));
    for (size_t i = 0; i < json_array_size(ops); i++) TRY(add_op(p, json_array_get(ops, i), error));
    return KEEL_OK;
}

json_t *paddle_program_to_json(const paddle_program *p) {
    json_t *vars = json_array(), *ops = json_array();
    for (size_t i = 0; i < p->vars.count; i++)
        vars = with_item(vars, var_to_json(p->vars.items[i]));
    for (size_t i = 0; i < p->ops.count; i++) ops = with_item(ops, op_to_json(p->ops.items[i]));
    return with_member(with_member(json_object(), "vars", vars), "ops", ops);
}
