/* Keeps values as bf16, in half the memory, where that loses nothing: the value fits, only this
 * program sees it, and each kernel that touches it can take it so. It follows fusion, and like
 * fusion it changes no bit. */
#ifndef KEEL_COMPILE_NARROW_H
#define KEEL_COMPILE_NARROW_H

#include "graph/lowering.h"

keel_status narrow_values(lowering *l);

#endif
