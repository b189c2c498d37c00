/* Fusion, and the removal of primitives whose results nobody reads. Every element goes through
 * the same operations in the same order afterwards, so fusion changes no bit. It saves passes
 * over memory in four ways:
 *
 *  - a map with one reader moves into that reader, be it a map or a reduction;
 *  - a map that alone reads a contraction's output becomes its epilogue;
 *  - a cheap map is repeated in each reader that it gives no more to read. That is how the
 *    backward pass remakes a normalised, rectified tensor instead of keeping it;
 *  - a norm and its activation become the prologue of the convolutions and pools that read them. */
#ifndef KEEL_COMPILE_FUSE_H
#define KEEL_COMPILE_FUSE_H

#include "graph/lowering.h"

keel_status fuse(lowering *l);

#endif
