/* The few functions of Open MPI that Keel uses, found at run time. Its handles are pointers, and
 * its named ones are the addresses of symbols; that has held from release 3 to release 5. */
#ifndef KEEL_RUN_MPI_H
#define KEEL_RUN_MPI_H

#include "base/error.h"

typedef struct mpi_object *mpi_handle;

enum { MPI_THREADS_FUNNELED = 1, MPI_ERROR_TEXT_BYTES = 256 };

/* Each returns 0, or a code for error_string(). A status is always NULL, for "ignore". */
typedef struct mpi_library {
    mpi_handle world, byte, errors_return;
    int (*initialized)(int *flag);
    int (*finalized)(int *flag);
    int (*init_thread)(int *argc, char ***argv, int wanted, int *given);
    int (*finalize)(void);
    int (*comm_dup)(mpi_handle comm, mpi_handle *copy);
    int (*comm_free)(mpi_handle *comm);
    int (*comm_rank)(mpi_handle comm, int *rank);
    int (*comm_size)(mpi_handle comm, int *size);
    int (*comm_set_errhandler)(mpi_handle comm, mpi_handle handler);
    int (*isend)(const void *data, int count, mpi_handle type, int to, int tag, mpi_handle comm,
                 mpi_handle *request);
    int (*irecv)(void *data, int count, mpi_handle type, int from, int tag, mpi_handle comm,
                 mpi_handle *request);
    int (*test)(mpi_handle *request, int *done, void *status);
    int (*error_string)(int code, char *text, int *length);
} mpi_library;

/* The library stays loaded: it cannot be started twice in a process anyway. */
keel_status mpi_load(mpi_library *mpi, keel_error *error);

#endif
