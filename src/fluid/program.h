/* The inside of a public program. */
#ifndef KEEL_FLUID_PROGRAM_H
#define KEEL_FLUID_PROGRAM_H

#include "formats/paddle/program.h"
#include "keel/fluid.h"

struct keel_program {
    paddle_program description;
    uint64_t serial; /* unlike an address, never used again; scopes know their plans by it */
};

/* An empty one, to be filled before its first run. NULL when memory runs out. */
keel_program *fluid_program_create(void);
void fluid_program_destroy(keel_program *p);

static inline const paddle_program *program_description(const keel_program *p) {
    return &p->description;
}

#endif
