/* Positions [first, end) along one axis of an image. */
#ifndef KEEL_KERNELS_SPAN_H
#define KEEL_KERNELS_SPAN_H

typedef struct span {
    int first, end;
} span;

#endif
