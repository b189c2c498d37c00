#include "run/mpi.h"

#include <dlfcn.h>
#include <string.h>

keel_status mpi_load(mpi_library *mpi, keel_error *error) {
    /* Global, because Open MPI's own plug-ins look for its symbols. */
    void *library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        return fail(error, KEEL_ESYSTEM,
                    "mpirun started this, but Open MPI's library cannot be loaded: %s", dlerror());
    const struct {
        const char *name;
        void *to;
    } symbols[] = {
        {"ompi_mpi_comm_world", &mpi->world},
        {"ompi_mpi_byte", &mpi->byte},
        {"ompi_mpi_errors_return", &mpi->errors_return},
        {"MPI_Initialized", &mpi->initialized},
        {"MPI_Finalized", &mpi->finalized},
        {"MPI_Init_thread", &mpi->init_thread},
        {"MPI_Finalize", &mpi->finalize},
        {"MPI_Comm_dup", &mpi->comm_dup},
        {"MPI_Comm_free", &mpi->comm_free},
        {"MPI_Comm_rank", &mpi->comm_rank},
        {"MPI_Comm_size", &mpi->comm_size},
        {"MPI_Comm_set_errhandler", &mpi->comm_set_errhandler},
        {"MPI_Isend", &mpi->isend},
        {"MPI_Irecv", &mpi->irecv},
        {"MPI_Test", &mpi->test},
        {"MPI_Error_string", &mpi->error_string},
    };
    for (size_t i = 0; i < COUNT(symbols); i++) {
        void *found = dlsym(library, symbols[i].name);
        if (!found)
            return fail(error, KEEL_ESYSTEM, "Open MPI's library lacks %s", symbols[i].name);
        memcpy(symbols[i].to, &found, sizeof found);
    }
    return KEEL_OK;
}
