/* Average precision, as Pascal VOC defines it. Detections are visited by falling score, and each
 * claims the truth of its class and picture that it overlaps most. It is a hit if the overlap is
 * enough and no earlier hit has that truth. If the overlap is enough and the truth is difficult, it
 * does not count at all. Of equal scores, the one that was added first comes first. */
#ifndef KEEL_BOXES_PRECISION_H
#define KEEL_BOXES_PRECISION_H

#include "base/arena.h"
#include "boxes/box.h"

/* The detections of many pictures, each with what it takes to judge it at any overlap. */
typedef struct precision_tally precision_tally;

typedef struct average_precision {
    int64_t truths, detections, hits; /* less the difficult ones */
    /* The envelope is the best precision at each recall or beyond. All are 0 without hits. */
    double integral;     /* of the envelope: VOC from 2010 */
    double eleven_point; /* its mean at recalls of 0, 0.1... 1: VOC 2007 */
    double raw_integral; /* of the precision itself: Fluid */
} average_precision;

/* With room for so many detections in all, and so many truths in a picture. It takes more from the
 * arena if more come. NULL when memory runs out. */
precision_tally *precision_create(arena *a, size_t classes, size_t detections, size_t truths);
/* What that takes, and what sorting it does. */
size_t precision_bytes(size_t classes, size_t detections, size_t truths);

/* Adds a picture. Within a class, `found` is by falling score. All labels are below `classes`.
 * False when memory runs out. */
bool precision_add(precision_tally *p, const detection *found, size_t found_count,
                   const truth_box *truths, size_t truth_count);

/* `least_overlap` is enough, and is above 0. More pictures may be added afterwards. */
average_precision precision_of_class(precision_tally *p, int32_t label, float least_overlap);
/* Counts are added up, and scores are averaged over the classes that have truths. */
average_precision precision_mean(precision_tally *p, float least_overlap);

/* ---- A tally that is kept elsewhere between batches, judged at one overlap ---- */

typedef struct outcome {
    float score;
    bool is_hit;
} outcome;

/* The detections of a class that count, by falling score: as many as precision_of_class() says. */
void precision_outcomes(precision_tally *p, int32_t label, float least_overlap, outcome *outcomes);
/* Adds so many truths, and detections that were judged before. False when memory runs out. */
bool precision_restore(precision_tally *p, int32_t label, int64_t truths, const outcome *outcomes,
                       size_t count);

#endif
