/* Arithmetic, comparisons and logic. */
#include <float.h>

#include "fluid/formula.h"
#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"

/* Reads X and Y, and lines the one of lower rank up with the other from the attribute "axis". */
static bool read_operands(builder *b, fluid_value *x[2]) {
    x[0] = input(b, "X");
    x[1] = input(b, "Y");
    int axis = int_attribute(b, "axis", -1);
    if (has_failed(b)) return false;
    int lower = x[1]->shape.rank <= x[0]->shape.rank, rank = x[!lower]->shape.rank;
    keel_shape own = open_shape(x[lower]);
    if (axis == -1 || axis == rank - own.rank) return true;
    while (own.rank > 0 && own.dim[own.rank - 1] == 1) own.rank--;
    if (axis < 0 || axis > rank - own.rank)
        reject(b, "%s does not fit %s from axis %d", show_shape(open_shape(x[lower])).text,
               show_shape(open_shape(x[!lower])).text, axis);
    else
        x[lower] = with_rank(b, reshaped(b, x[lower], own), axis, rank);
    return !has_failed(b);
}

static void build_binary(builder *b) {
    fluid_value *x[2];
    if (read_operands(b, x)) output(b, "Out", compute(b, (formula)variant_of(b), x, 2));
}

/* Paddle's gradient goes to Y at a tie. */
static void build_extreme(builder *b) {
    fluid_value *x[2];
    if (read_operands(b, x)) output(b, "Out", COMPUTE(b, (formula)variant_of(b), x[1], x[0]));
}

/* Small whole powers are products, which are exact where they can be. */
static fluid_value *raised(builder *b, fluid_value *x, double exponent) {
    if (exponent == 0.5) return COMPUTE(b, FN_SQRT, x);
    if (exponent != 1 && exponent != 2 && exponent != 3 && exponent != 4)
        return compute_with(b, FN_POWER, x, exponent);
    fluid_value *product = x;
    for (int i = 1; i < (int)exponent; i++) product = COMPUTE(b, FN_MULTIPLY, product, x);
    return product;
}

static void build_elementwise_power(builder *b) {
    fluid_value *x[2];
    if (!read_operands(b, x)) return;
    bool is_plain = x[1]->stage == STAGE_CONSTANT && array_count(&x[1]->constant) == 1 &&
                    x[1]->shape.rank <= x[0]->shape.rank;
    output(b, "Out",
           is_plain ? raised(b, x[0], array_get(&x[1]->constant, 0)) : compute(b, FN_POWER, x, 2));
}

static void build_pow(builder *b) {
    fluid_value *x = input(b, "X"), *factor = optional_input(b, "FactorTensor");
    double exponent = number_attribute(b, "factor", 1);
    output(b, "Out", factor ? COMPUTE(b, FN_POWER, x, factor) : raised(b, x, exponent));
}

enum { QUOTIENT, REMAINDER };

/* Paddle's quotient is cut towards zero, yet its remainder takes the divisor's sign. */
static void build_whole_division(builder *b) {
    fluid_value *x[2];
    if (!read_operands(b, x)) return;
    fluid_value *ratio = COMPUTE(b, FN_DIVIDE, cast_to(b, x[0], KEEL_FLOAT64), x[1]);
    fluid_value *y =
        variant_of(b) == QUOTIENT
            ? COMPUTE(b, FN_TRUNCATE, ratio)
            : COMPUTE(b, FN_SUBTRACT, x[0], COMPUTE(b, FN_MULTIPLY, floor_of(b, ratio), x[1]));
    output(b, "Out", cast_to(b, y, x[0]->dtype));
}

static void build_scale(builder *b) {
    fluid_value *x = input(b, "X"), *factor = optional_input(b, "ScaleTensor");
    double scale = number_attribute(b, "scale", 1), bias = number_attribute(b, "bias", 0);
    bool bias_is_last = flag_attribute(b, "bias_after_scale", true);
    if (bias != 0 && !bias_is_last) x = compute_with(b, FN_ADD, x, bias);
    if (factor || scale != 1)
        x = COMPUTE(b, FN_MULTIPLY, x, factor ? factor : number_value(b, scale));
    if (bias != 0 && bias_is_last) x = compute_with(b, FN_ADD, x, bias);
    output(b, "Out", x);
}

static void build_increment(builder *b) {
    output(b, "Out", compute_with(b, FN_ADD, input(b, "X"), number_attribute(b, "step", 1)));
}

static void build_sum(builder *b) {
    fluid_value *sum = input(b, "X");
    for (size_t i = 1; i < input_count(b, "X"); i++)
        sum = COMPUTE(b, FN_ADD, sum, input_at(b, "X", i));
    output(b, "Out", sum);
}

static void build_clip(builder *b) {
    double least = overridable_number(b, "min", -FLT_MAX, "Min");
    double most = overridable_number(b, "max", FLT_MAX, "Max");
    output(b, "Out", clamped(b, input(b, "X"), least, most));
}

static void build_cast(builder *b) {
    (void)int_attribute(b, "in_dtype", 0);
    output(b, "Out", cast_to(b, input(b, "X"), dtype_attribute(b, "out_dtype", KEEL_FLOAT32)));
}

/* A comparison's variant is the set of outcomes for which it holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static void build_comparison(builder *b) {
    fluid_value *x[2];
    if (!read_operands(b, x)) return;
    int holds = variant_of(b);
    fluid_value *y = number_value(b, (holds & UNORDERED) != 0);
    y = COMPUTE(b, FN_IF_LESS, x[0], x[1], number_value(b, (holds & LESS) != 0), y);
    y = COMPUTE(b, FN_IF_LESS, x[1], x[0], number_value(b, (holds & GREATER) != 0), y);
    y = COMPUTE(b, FN_IF_EQUAL, x[0], x[1], number_value(b, (holds & EQUAL) != 0), y);
    output(b, "Out", cast_to(b, y, KEEL_BOOL));
}

static fluid_value *truth_of(builder *b, const char *slot) {
    return cast_to(b, cast_to(b, input(b, slot), KEEL_BOOL), KEEL_FLOAT32);
}

/* On 0 and 1, "and" is a minimum, "or" a maximum and "xor" a difference. */
static void build_logic(builder *b) {
    fluid_value *x = truth_of(b, "X"), *y = truth_of(b, "Y");
    output(b, "Out", cast_to(b, COMPUTE(b, (formula)variant_of(b), x, y), KEEL_BOOL));
}

static void build_not(builder *b) {
    output(b, "Out", cast_to(b, compute_with(b, FN_SUBTRACT, truth_of(b, "X"), 1), KEEL_BOOL));
}

static void build_where(builder *b) {
    fluid_value *condition = input(b, "Condition"), *yes = input(b, "X"), *no = input(b, "Y");
    output(b, "Out", COMPUTE(b, FN_IF_EQUAL, condition, number_value(b, 0), no, yes));
}

const fluid_op arithmetic_ops[] = {
    {"elementwise_add", build_binary, FN_ADD},
    {"elementwise_sub", build_binary, FN_SUBTRACT},
    {"elementwise_mul", build_binary, FN_MULTIPLY},
    {"elementwise_div", build_binary, FN_DIVIDE},
    {"elementwise_max", build_extreme, FN_MAXIMUM},
    {"elementwise_min", build_extreme, FN_MINIMUM},
    {"elementwise_pow", build_elementwise_power, 0},
    {"elementwise_floordiv", build_whole_division, QUOTIENT},
    {"elementwise_mod", build_whole_division, REMAINDER},
    {"pow", build_pow, 0},
    {"scale", build_scale, 0},
    {"increment", build_increment, 0},
    {"sum", build_sum, 0},
    {"clip", build_clip, 0},
    {"cast", build_cast, 0},
    {"less_than", build_comparison, LESS},
    {"less_equal", build_comparison, LESS | EQUAL},
    {"greater_than", build_comparison, GREATER},
    {"greater_equal", build_comparison, GREATER | EQUAL},
    {"equal", build_comparison, EQUAL},
    {"not_equal", build_comparison, LESS | GREATER | UNORDERED},
    {"logical_and", build_logic, FN_MINIMUM},
    {"logical_or", build_logic, FN_MAXIMUM},
    {"logical_xor", build_logic, FN_SUBTRACT},
    {"logical_not", build_not, 0},
    {"where", build_where, 0},
    {0},
};
