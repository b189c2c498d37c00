/* Names for a message: the first few, and how many there are. */
#ifndef KEEL_TRAIN_WEIGHTS_NAME_SAMPLE_H
#define KEEL_TRAIN_WEIGHTS_NAME_SAMPLE_H

#include "base/report.h"
#include "base/strbuf.h"

/* Start from {0}, and free the text. */
typedef struct name_sample {
    strbuf text;
    size_t count;
} name_sample;

void name_sample_add(name_sample *names, const char *name);

/* Tells how many tensors a run takes from `path`, which that lacks, and which it has to spare. */
void name_samples_report(const char *path, size_t taken, const name_sample *lacking,
                         const name_sample *unused, reporter *report);

#endif
