#include "base/transient.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/pages.h"

void *transient_allocate(size_t bytes) {
    if (bytes < TRANSIENT_MAPPED_BYTES) {
        void *block = pages_allocate(bytes ? bytes : 1);
        return block ? memset(block, 0, bytes) : NULL;
    }
    void *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return NULL;
    (void)madvise(block, bytes, MADV_HUGEPAGE);
    return block;
}

void transient_release(void *block, size_t bytes) {
    if (bytes < TRANSIENT_MAPPED_BYTES)
        free(block);
    else if (block)
        (void)munmap(block, bytes);
}
