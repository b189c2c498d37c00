#include <math.h>
#include <string.h>

#include "doubles/complain.h"
#include "doubles/cuda/ptx.h"

typedef struct thread {
    uint64_t *registers;
    uint8_t *spaces[SPACES];
    size_t next;
    bool done;
} thread;

static _Noreturn void refuse(const ptx_instruction *in) {
    COMPLAIN("PTX line %d: cannot interpret this form of the instruction", in->line);
}

/* ---- Values ---- */

static uint64_t low_bits(uint64_t x, uint64_t count) {
    return count >= 64 ? x : x & ((UINT64_C(1) << count) - 1);
}

/* Cuts to the type's width, and extends again as its sign asks. */
static inline uint64_t fit(uint64_t x, ptx_type type) {
    int spare = (64 - type.bits) & 63;
    return type.kind == 's' ? (uint64_t)((int64_t)(x << spare) >> spare) : x << spare >> spare;
}

static inline float to_float(uint64_t bits) {
    float x;
    memcpy(&x, &(uint32_t){(uint32_t)bits}, sizeof x);
    return x;
}

/* A card makes this one NaN, whatever went in. */
static inline uint64_t from_float(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return isnan(x) ? 0x7FFFFFFF : bits;
}

static inline uint64_t operand(const thread *t, const ptx_instruction *in, int i) {
    return t->registers[in->at[i].reg] + in->at[i].constant;
}

/* ---- Arithmetic ---- */

static bool compare(const ptx_instruction *in, uint64_t a, uint64_t b) {
    bool less = in->type.kind == 's' ? (int64_t)a < (int64_t)b : a < b;
    bool equal = a == b, unordered = false;
    if (in->type.kind == 'f') {
        less = to_float(a) < to_float(b);
        equal = to_float(a) == to_float(b);
        unordered = isunordered(to_float(a), to_float(b));
    }
    bool greater = !less && !equal && !unordered;
    switch (in->comparison) {
    case PTX_eq: return equal;
    case PTX_ne: return less || greater;
    case PTX_lt: return less;
    case PTX_le: return less || equal;
    case PTX_gt: return greater;
    case PTX_ge: return greater || equal;
    case PTX_equ: return equal || unordered;
    case PTX_neu: return !equal;
    case PTX_ltu: return less || unordered;
    case PTX_leu: return !greater;
    case PTX_gtu: return greater || unordered;
    case PTX_geu: return !less;
    case PTX_num: return !unordered;
    case PTX_nan: return unordered;
    }
    refuse(in);
}

/* Unlike C's, these order the two zeros. */
static float extreme(float a, float b, bool largest) {
    if (a == b) return (signbit(a) != 0) == largest ? b : a;
    return largest ? fmaxf(a, b) : fminf(a, b);
}

static float float_result(const ptx_instruction *in, float a, float b, float c) {
    /* Without .rn, the assembler is free to fuse or to approximate. */
    if (in->flags == PTX_NEAREST) {
        switch (in->code) {
        case PTX_fma: return fmaf(a, b, c);
        case PTX_add: return a + b;
        case PTX_sub: return a - b;
        case PTX_mul: return a * b;
        case PTX_div: return a / b;
        case PTX_rcp: return 1 / a;
        case PTX_sqrt: return sqrtf(a);
        default: refuse(in);
        }
    }
    switch (in->code) {
    case PTX_abs: return fabsf(a);
    case PTX_neg: return -a;
    case PTX_copysign: return copysignf(b, a);
    case PTX_min: return extreme(a, b, false);
    case PTX_max: return extreme(a, b, true);
    default: refuse(in);
    }
}

static uint64_t convert(const ptx_instruction *in, uint64_t x) {
    ptx_type to = in->type, from = in->source_type;
    x = fit(x, from);
    if (to.kind != 'f' && from.kind != 'f') return fit(x, to);
    if (from.kind != 'f' && in->flags == PTX_NEAREST)
        return from_float(from.kind == 's' ? (float)(int64_t)x : (float)x);
    if (to.kind == 'f' || to.bits > 32 || in->flags != PTX_TRUNCATE) refuse(in);
    double range = ldexp(1, to.bits), least = to.kind == 's' ? -range / 2 : 0;
    double clamped = fmin(fmax(to_float(x), least), least + range - 1);
    return isnan(to_float(x)) ? 0 : (uint64_t)(int64_t)clamped;
}

static uint64_t product(const ptx_instruction *in, uint64_t a, uint64_t b) {
    if (!(in->flags & PTX_HIGH)) return a * b;
    if (in->type.bits < 64) return a * b >> in->type.bits;
    __extension__ typedef __int128 wide;
    __extension__ typedef unsigned __int128 unsigned_wide;
    if (in->type.kind == 's') return (uint64_t)((wide)(int64_t)a * (int64_t)b >> 64);
    return (uint64_t)((unsigned_wide)a * b >> 64);
}

static uint64_t quotient(const ptx_instruction *in, uint64_t a, uint64_t b) {
    if (b == 0) return UINT64_MAX; /* a card does not trap, so compilers may divide early */
    return in->type.kind == 's' ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
}

static uint64_t shift_right(ptx_type type, uint64_t a, uint32_t count) {
    if (type.kind == 's') return (uint64_t)((int64_t)a >> (count < 63 ? count : 63));
    return count < 64 ? a >> count : 0;
}

static uint64_t funnel_shift(const ptx_instruction *in, uint64_t low, uint64_t high, uint64_t by) {
    if (!(in->flags & PTX_WRAP)) refuse(in);
    uint64_t both = high << 32 | low;
    return in->flags & PTX_LEFT ? both << (by & 31) >> 32 : both >> (by & 31);
}

static uint64_t permute_bytes(uint64_t both, uint64_t selectors) {
    uint64_t result = 0;
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        uint64_t byte = both >> 8 * (selectors & 7) & 0xFF;
        result |= (selectors & 8 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    return result;
}

static uint64_t extract_field(ptx_type type, uint64_t a, uint8_t start, uint8_t length) {
    if (length == 0) return 0;
    return fit(shift_right(type, a, start), (ptx_type){type.kind, length < 64 ? length : 64});
}

static uint64_t insert_field(uint64_t field, uint64_t into, uint8_t start, uint8_t length) {
    if (start >= 64) return into;
    uint64_t mask = low_bits(UINT64_MAX, length) << start;
    return (into & ~mask) | (field << start & mask);
}

static inline uint64_t integer_result(const thread *t, const ptx_instruction *in) {
    ptx_type type = in->type;
    uint64_t a = fit(operand(t, in, 1), type), b = fit(operand(t, in, 2), type);
    uint64_t c = operand(t, in, 3);
    bool is_signed = type.kind == 's', less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (in->code) {
    case PTX_add: return a + b;
    case PTX_sub: return a - b;
    case PTX_mul: return product(in, a, b);
    case PTX_mad: return product(in, a, b) + c;
    case PTX_div: return quotient(in, a, b);
    case PTX_rem: return a - quotient(in, a, b) * b;
    case PTX_abs: return (int64_t)a < 0 ? -a : a;
    case PTX_neg: return -a;
    case PTX_min: return less ? a : b;
    case PTX_max: return less ? b : a;
    case PTX_and: return a & b;
    case PTX_or: return a | b;
    case PTX_xor: return a ^ b;
    case PTX_not: return ~a;
    case PTX_shl: return (uint32_t)operand(t, in, 2) < 64 ? a << (uint32_t)operand(t, in, 2) : 0;
    case PTX_shr: return shift_right(type, a, (uint32_t)operand(t, in, 2));
    case PTX_shf: return funnel_shift(in, a, b, c);
    case PTX_bfe: return extract_field(type, a, (uint8_t)b, (uint8_t)c);
    case PTX_bfi: return insert_field(a, b, (uint8_t)c, (uint8_t)operand(t, in, 4));
    case PTX_prmt: return permute_bytes(b << 32 | a, c);
    case PTX_popc: return (uint64_t)__builtin_popcountll(a);
    case PTX_clz: return a ? (uint64_t)(__builtin_clzll(a) - 64 + type.bits) : type.bits;
    default: refuse(in);
    }
}

static inline uint64_t result_of(const thread *t, const ptx_instruction *in) {
    uint64_t a = operand(t, in, 1), b = operand(t, in, 2), c = operand(t, in, 3);
    if (in->code == PTX_setp) return compare(in, fit(a, in->type), fit(b, in->type));
    if (in->code == PTX_selp) return fit(c & 1 ? a : b, in->type);
    if (in->code == PTX_cvt) return convert(in, a);
    if (in->type.kind == 'f')
        return from_float(float_result(in, to_float(a), to_float(b), to_float(c)));
    uint8_t bits = in->flags & PTX_WIDE ? 2 * in->type.bits : in->type.bits;
    return fit(integer_result(t, in), (ptx_type){in->type.kind, bits});
}

/* ---- Moving data ---- */

static inline void move(thread *t, const ptx_instruction *in) {
    if (in->count == 2) {
        t->registers[in->at[0].reg] = fit(operand(t, in, 1), in->type);
        return;
    }
    int parts = in->count - 1, bits = in->type.bits / parts;
    uint64_t whole = in->flags & PTX_LEFT ? operand(t, in, parts) : 0;
    for (int i = 0; i < parts; i++) {
        if (in->flags & PTX_LEFT)
            t->registers[in->at[i].reg] = low_bits(whole >> i * bits, (uint64_t)bits);
        else
            whole |= low_bits(operand(t, in, 1 + i), (uint64_t)bits) << i * bits;
    }
    if (!(in->flags & PTX_LEFT)) t->registers[in->at[0].reg] = whole;
}

static inline uint8_t *locate(const ptx_launch *l, const thread *t, const ptx_instruction *in,
                              int place, size_t bytes) {
    uint64_t address = operand(t, in, place);
    REQUIRE((address & (bytes - 1)) == 0, "PTX line %d: a misaligned access", in->line);
    uint64_t space = (address >> SPACE_SHIFT) - 1, offset = low_bits(address, SPACE_SHIFT);
    if (space < SPACES && offset + bytes <= l->kernel->bytes[space])
        return t->spaces[space] + offset;
    for (const ptx_span *s = l->memory; s < l->memory + l->memory_count; s++)
        if (address >= s->address && address - s->address + bytes <= s->bytes)
            return s->start + (address - s->address);
    COMPLAIN("PTX line %d: an access out of bounds, at %#llx", in->line,
             (unsigned long long)address);
}

static inline void load(const ptx_launch *l, thread *t, const ptx_instruction *in) {
    size_t size = in->type.bits / 8, count = (size_t)in->count - 1;
    const uint8_t *from = locate(l, t, in, (int)count, size * count);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        if (size == 4) /* a constant size is much quicker */
            memcpy(&value, from + i * 4, 4);
        else
            memcpy(&value, from + i * size, size);
        t->registers[in->at[i].reg] = fit(value, in->type);
    }
}

static void store(const ptx_launch *l, const thread *t, const ptx_instruction *in) {
    size_t size = in->type.bits / 8, count = (size_t)in->count - 1;
    uint8_t *to = locate(l, t, in, 0, size * count);
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, &(uint64_t){operand(t, in, 1 + (int)i)}, size);
}

static void atomic_or(const ptx_launch *l, thread *t, const ptx_instruction *in) {
    if (in->flags != PTX_OR || in->type.bits != 32) refuse(in);
    int place = in->code == PTX_atom;
    uint32_t *flag = (uint32_t *)locate(l, t, in, place, 4), old = *flag;
    *flag |= (uint32_t)operand(t, in, place + 1);
    if (in->code == PTX_atom) t->registers[in->at[0].reg] = old;
}

/* ---- Threads ---- */

/* Until its next barrier, or its end. */
static void run_thread(const ptx_launch *l, thread *t) {
    const ptx_instruction *code = l->kernel->code;
    for (size_t next = t->next;;) {
        const ptx_instruction *in = &code[next++];
        if ((t->registers[in->guard] & 1) != in->wanted) continue;
        switch (in->code) {
        case PTX_mov:
        case PTX_cvta: move(t, in); break;
        case PTX_ld: load(l, t, in); break;
        case PTX_st: store(l, t, in); break;
        case PTX_atom:
        case PTX_red: atomic_or(l, t, in); break;
        case PTX_bra: next = in->at[0].constant; break;
        case PTX_brx: next = in->at[1].constant + 1 + (uint32_t)operand(t, in, 0); break;
        case PTX_bar: t->next = next; return;
        case PTX_ret: t->done = true; return;
        default: t->registers[in->at[0].reg] = result_of(t, in);
        }
    }
}

static void start_thread(thread *t, unsigned block, unsigned index) {
    t->registers[REGISTER_ZERO] = 0;
    t->registers[REGISTER_BLOCK] = block;
    t->registers[REGISTER_THREAD] = index;
    t->next = 0;
    t->done = false;
}

/* `threads` has `count` of them: one for each, or without barriers one that serves all in turn. */
static void run_block(const ptx_launch *l, thread *threads, size_t count, unsigned block) {
    for (unsigned i = 0; i < l->threads; i++) {
        start_thread(&threads[i % count], block, i);
        run_thread(l, &threads[i % count]);
    }
    for (bool waiting = true; waiting;) {
        waiting = false;
        for (thread *t = threads; t < threads + count; t++) {
            if (!t->done) run_thread(l, t);
            waiting |= !t->done;
        }
    }
}

void ptx_run(const ptx_launch *l) {
    const ptx_kernel *k = l->kernel;
    size_t count = k->has_barrier ? l->threads : 1;
    thread *threads = allocated(calloc(count, sizeof *threads));
    uint64_t *registers = allocated(calloc(count * k->registers, sizeof *registers));
    uint8_t *local = allocated(calloc(count * k->bytes[SPACE_LOCAL] + 1, 1));
    uint8_t *shared = allocated(malloc(k->bytes[SPACE_SHARED] + 1));
    for (size_t i = 0; i < count; i++)
        threads[i] = (thread){.registers = registers + i * k->registers,
                              .spaces = {[SPACE_PARAM] = l->parameters,
                                         [SPACE_DATA] = k->data,
                                         [SPACE_SHARED] = shared,
                                         [SPACE_LOCAL] = local + i * k->bytes[SPACE_LOCAL]}};
    /* Backwards, and on NaNs: a kernel may count on no order of blocks and on no old contents. */
    for (unsigned block = l->blocks; block-- > 0;) {
        memset(shared, 0xFF, k->bytes[SPACE_SHARED]);
        run_block(l, threads, count, block);
    }
    free(shared);
    free(local);
    free(registers);
    free(threads);
}
