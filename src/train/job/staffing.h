/* How well a job can use the devices and cores that it was given. */
#ifndef KEEL_TRAIN_JOB_STAFFING_H
#define KEEL_TRAIN_JOB_STAFFING_H

#include "train/job/job.h"

/* Of a full batch. No more devices than this can work on it. */
int64_t job_groups(const job *j);
/* Like "cpu (avx2, 4 threads)", with the other ranks if there are any. */
void append_devices(const job *j, strbuf *text);
/* Warns of devices and cores that will stay idle, naming the setting that would use them. */
void warn_of_idleness(const job *j);

#endif
