#include "fluid/program.h"

#include <stdatomic.h>
#include <stdlib.h>

keel_program *fluid_program_create(void) {
    static atomic_uint_fast64_t made;
    keel_program *p = calloc(1, sizeof *p);
    if (p) p->serial = atomic_fetch_add(&made, 1);
    return p;
}

void fluid_program_destroy(keel_program *p) {
    if (p) paddle_program_free(&p->description);
    free(p);
}
