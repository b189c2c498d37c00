#include "run/mpi.h"

#include "base/library.h"

keel_status mpi_load(mpi_library *mpi, keel_error *error) {
    library *l;
    TRY(library_open("libmpi.so.40", &l, error));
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
    for (size_t i = 0; i < COUNT(symbols); i++)
        TRY(library_find(l, symbols[i].name, symbols[i].to, error));
    return KEEL_OK;
}
