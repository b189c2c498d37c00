/* Measures the most arithmetic that this machine can do, as `keel train --profile` does but for
 * longer, with the cores and the instruction set that Keel would use. Prints one JSON object. */
#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"
#include "device/cpu/ceilings.h"

int main(void) {
    ceiling_trial trial = {.threads = machine_cores(), .seconds = 1};
    keel_error error;
    if (isa_choose(machine_variable("KEEL_ISA"), &trial.isa, &error) != KEEL_OK ||
        pool_create(trial.threads, trial.threads, &trial.pool, &error) != KEEL_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    printf("{\"isa\": \"%s\", \"cores\": %d, \"flops\": %.0f}\n", trial.isa->name, trial.threads,
           ceiling_of_arithmetic(trial));
    pool_destroy(trial.pool);
    return EXIT_SUCCESS;
}
