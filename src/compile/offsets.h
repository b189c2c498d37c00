/* Gives every scratch value an offset in one block, so that a step allocates nothing and its peak
 * is known before it runs. Values share bytes only if their lifetimes are apart, or if a map can
 * write over an input that it is the last to read. Touches no device. */
#ifndef KEEL_COMPILE_OFFSETS_H
#define KEEL_COMPILE_OFFSETS_H

#include "graph/lowering.h"

keel_status plan_offsets(lowering *l);

#endif
