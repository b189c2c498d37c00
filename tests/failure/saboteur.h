/* Makes a chosen call of the C library fail. It defines those functions in the test program, so it
 * also gets the calls of other libraries, and the product needs no hook. Of a file's writes it gets
 * those through a stream. */
#ifndef KEEL_TESTS_SABOTEUR_H
#define KEEL_TESTS_SABOTEUR_H

#include "base/common.h"

typedef enum call_kind {
    ALLOCATION, /* malloc and its kin, mmap, and starting a thread */
    WRITE,      /* making, writing, flushing, syncing, closing, renaming and removing a file */
} call_kind;

enum { MOST_CALLS = 1 << 19 };

typedef struct sabotage {
    call_kind kind;
    long call;       /* which one fails, from 1; with 0, none does and their stacks are noted */
    bool is_lasting; /* all later ones fail too */
} sabotage;

void sabotage_begin(sabotage wanted);
/* Returns how many calls of that kind there were. */
long sabotage_end(void);

/* Of the last run in which none failed: whether no earlier call had the stack of this one. */
bool call_has_new_stack(long call);
/* Where the last chosen call was made, as addresses for addr2line. */
void print_failed_call(void);

/* Blocks and mappings that have not been freed. */
long live_allocations(void);

#endif
