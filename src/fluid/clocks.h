/* The Adam family's bias correction. Fluid has no count of steps for it: each parameter has
 * variables that hold the powers of the betas. So each optimizer of a scope has its own age, and a
 * checkpoint brings it along. */
#ifndef KEEL_FLUID_CLOCKS_H
#define KEEL_FLUID_CLOCKS_H

#include "fluid/run.h"

/* Two powers for each rule of the update; those that the optimizer lacks have no data. */
typedef struct beta_clocks {
    keel_array *powers;
    size_t rule_count;
} beta_clocks;

/* If the parameters prove to be of different ages, each rule gets a pace, and the plan's executor
 * is destroyed so that it is made anew. */
keel_status clocks_read(fluid_run *r, beta_clocks *c, keel_error *error);
/* Corrects the rate, or else writes the paces. */
keel_status clocks_correct_rate(fluid_run *r, const beta_clocks *c, double *rate,
                                keel_error *error);
keel_status clocks_advance(fluid_run *r, const beta_clocks *c, keel_error *error);

#endif
