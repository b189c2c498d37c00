/* Threads that work through a queue of jobs in the background, and sleep when it is empty.
 *
 * Jobs read files, and a read from a dead mount may never return. So a task lets go of its job
 * while it reads. The job can then be withdrawn and the crew destroyed without waiting for it, and
 * the crew can say which file it is. */
#ifndef KEEL_BASE_CREW_H
#define KEEL_BASE_CREW_H

#include "base/error.h"

enum { CREW_PATH_BYTES = 4096 };

typedef struct crew crew;
typedef struct crew_worker crew_worker;

/* The first member of the caller's own job. Start from {0}. */
typedef struct crew_job {
    struct crew_job *next;
    bool unfinished;
} crew_job;

typedef void (*crew_task)(crew_job *job, crew_worker *worker);

/* The threads block all signals, and work in the "C" locale and the default floating-point mode. */
keel_status crew_create(int threads, crew_task task, crew **made, keel_error *error);
/* Every job must be finished or withdrawn. A thread that is stuck in a read is left to end alone.
 */
void crew_destroy(crew *c);

/* ---- For any thread outside the crew ---- */

/* Jobs start in the order of these calls. */
void crew_submit(crew *c, crew_job *job);
/* False if the job is unfinished after so long. */
bool crew_await(crew *c, const crew_job *job, double seconds);
/* Afterwards no task touches the job, which may or may not have been done. */
void crew_withdraw(crew *c, crew_job *job);
/* How long the oldest read has lasted, and its path; 0 if there is none. */
double crew_oldest_read(crew *c, char path[CREW_PATH_BYTES]);

/* ---- For a task ---- */

/* From here on the job may vanish. Returns the worker's own copy of the path, which must fit. */
const char *crew_let_go(crew_worker *w, const char *path);
/* After letting go: waits until no other task has the floor, and has it until this task ends. False
 * if the job has been withdrawn. */
bool crew_take_floor(crew_worker *w);
/* False if the job has been withdrawn, and so must not be touched again. */
bool crew_take_back(crew_worker *w);

#endif
