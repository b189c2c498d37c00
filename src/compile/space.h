/* Changes of coordinates for an expression. Neither changes which elements meet. */
#ifndef KEEL_COMPILE_SPACE_H
#define KEEL_COMPILE_SPACE_H

#include "kernels/arguments.h"

/* Drops axes of size 1, and joins neighbours that every view steps through as one. */
void collapse_space(map_arguments *map);

/* Moves an expression to the space `dim`, in which `through` tells the point of the old space, by
 * its dense index. Fails if the views cannot be put as strides there. */
bool rebase_space(expression *e, const int *dim, const view *through);

#endif
