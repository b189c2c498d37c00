/* Writing Fluid programs in a test. */
#ifndef KEEL_TESTS_FLUID_PROGRAMS_H
#define KEEL_TESTS_FLUID_PROGRAMS_H

#include <stdio.h>

#include "keel/fluid.h"
#include "support/testing.h"

enum { TEXT = 8192 };

/* JSON is written here with single quotes. */
static inline keel_program *program_of(const char *vars, const char *ops) {
    char json[TEXT];
    assert_true(snprintf(json, sizeof json, "{'vars': [%s], 'ops': [%s]}", vars, ops) < TEXT);
    for (char *c = json; *c; c++)
        if (*c == '\'') *c = '"';
    keel_program *p;
    ASSERT_OK(keel_program_create(json, &p, &last_error));
    return p;
}

#define STORED(name, shape) "{'name': '" name "', 'persistable': true, 'shape': " shape "}"
#define OP(type, inputs, outputs, attrs)                                                           \
    "{'type': '" type "', 'inputs': {" inputs "}, 'outputs': {" outputs "}, 'attrs': {" attrs "}}"
#define SLOT(slot, name) "'" slot "': ['" name "']"
#define UNARY(type, x, y, attrs) OP(type, SLOT("X", x), SLOT("Out", y), attrs)
#define BINARY(type, x, y, z) OP(type, SLOT("X", x) "," SLOT("Y", y), SLOT("Out", z), "")
#define FILL(name, shape, value)                                                                   \
    OP("fill_constant", "", SLOT("Out", name), "'shape': " shape ", 'value': " value)

#endif
