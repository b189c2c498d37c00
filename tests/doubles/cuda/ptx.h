/* An interpreter of PTX, so that what NVRTC makes of a kernel can run without a GPU. It knows the
 * instructions that Keel's kernels compile to, with IEEE arithmetic only, and refuses the rest.
 * Every access is checked for bounds and alignment, which is stricter than a card. */
#ifndef KEEL_TESTS_DOUBLES_PTX_H
#define KEEL_TESTS_DOUBLES_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define PTX_OPCODES(X)                                                                             \
    X(mov) X(cvta) X(ld) X(st) X(atom) X(red) X(bra) X(brx) X(bar) X(ret) X(setp) X(selp) X(cvt)   \
    X(add) X(sub) X(mul) X(mad) X(fma) X(div) X(rem) X(rcp) X(sqrt) X(abs) X(neg) X(copysign)      \
    X(min) X(max) X(and) X(or) X(xor) X(not) X(shl) X(shr) X(shf) X(bfe) X(bfi) X(prmt) X(popc)    \
    X(clz)
/* clang-format on */

/* lt, le, gt and ge come last, with their unsigned spellings in the same order. */
#define PTX_COMPARISONS(X)                                                                         \
    X(eq) X(ne) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) X(num) X(nan) X(lt) X(le) X(gt) X(ge)

#define PTX_NAME(name) PTX_##name,
typedef enum ptx_opcode { PTX_OPCODES(PTX_NAME) } ptx_opcode;
typedef enum ptx_comparison { PTX_COMPARISONS(PTX_NAME) } ptx_comparison;
#undef PTX_NAME

typedef struct ptx_type {
    char kind; /* as in the text: s, u, b or f. A predicate is a b1 */
    uint8_t bits;
} ptx_type;

enum {
    PTX_WIDE = 1 << 0,
    PTX_HIGH = 1 << 1,
    PTX_LEFT = 1 << 2,
    PTX_NEAREST = 1 << 3,
    PTX_TRUNCATE = 1 << 4,
    PTX_OR = 1 << 5,
    PTX_WRAP = 1 << 6,
};

enum { REGISTER_ZERO, REGISTER_THREAD, REGISTER_BLOCK, FIXED_REGISTERS };

/* A register plus a constant, which covers registers, numbers, labels and addresses alike. */
typedef struct ptx_operand {
    uint32_t reg;
    uint64_t constant;
} ptx_operand;

enum { PTX_MAX_OPERANDS = 5, PTX_MAX_PARAMETERS = 32 };

typedef struct ptx_instruction {
    ptx_opcode code;
    ptx_type type, source_type;
    ptx_comparison comparison;
    unsigned flags;
    uint32_t guard; /* the instruction runs if this register is non-zero exactly when `wanted` */
    bool wanted;
    int count;
    int line;
    ptx_operand at[PTX_MAX_OPERANDS]; /* in the text's order, with vectors spread out */
} ptx_instruction;

/* All spaces lie in one range of addresses, so a generic address equals any other. A module's own
 * variables start at (space + 1) << SPACE_SHIFT, and allocation n at n << ALLOCATION_SHIFT. */
typedef enum ptx_space { SPACE_PARAM, SPACE_DATA, SPACE_SHARED, SPACE_LOCAL, SPACES } ptx_space;
enum { SPACE_SHIFT = 28, ALLOCATION_SHIFT = 32 };

typedef struct ptx_kernel {
    char name[64];
    int target;      /* the 90 of sm_90 */
    int max_threads; /* 0 if it does not say */
    bool has_barrier;
    struct {
        size_t offset, bytes;
    } parameters[PTX_MAX_PARAMETERS];
    int parameter_count;
    size_t bytes[SPACES];
    uint8_t *data; /* the contents of SPACE_DATA */
    ptx_instruction *code;
    size_t length, registers;
} ptx_kernel;

/* Reads a module that has one kernel. */
void ptx_read(ptx_kernel *k, const char *text);
void ptx_free(ptx_kernel *k);

typedef struct ptx_span {
    uint8_t *start;
    size_t bytes;
    uint64_t address; /* by which the kernel knows it */
} ptx_span;

typedef struct ptx_launch {
    const ptx_kernel *kernel;
    unsigned blocks, threads;
    uint8_t *parameters;
    ptx_span memory[PTX_MAX_PARAMETERS]; /* all the device memory that it may touch */
    int memory_count;
} ptx_launch;

void ptx_run(const ptx_launch *l);

#endif
