/* Finding where a NaN or an infinity began. Each function returns KEEL_ENONFINITE, with the place
 * in its message, or KEEL_OK if it finds none. */
#ifndef KEEL_RUN_FAULT_H
#define KEEL_RUN_FAULT_H

#include "run/group.h"

/* Runs a group that has been fed, with a check after each launch. Narrows `samples` to one, if
 * the faulty tensor tells which. */
keel_status find_fault_in_group(group_program *p, binding on, share *samples, keel_error *error);
/* Looks at the state that an update program has written. */
keel_status find_fault_in_state(const bound_program *update, keel_error *error);

#endif
