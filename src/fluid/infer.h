/* The types and shapes that a program's ops give, where the program leaves sizes open. */
#ifndef KEEL_FLUID_INFER_H
#define KEEL_FLUID_INFER_H

#include "formats/paddle/program.h"

/* Gives a new reference to the object that keel_program_infer() describes. */
keel_status infer_variables(const paddle_program *p, json_t **variables, keel_error *error);

#endif
