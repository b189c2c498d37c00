#include <ctype.h>
#include <string.h>

#include "base/common.h"
#include "doubles/complain.h"
#include "doubles/cuda/ptx.h"

enum { MAX_NAMES = 1 << 16, UNPLACED = -1 };

typedef struct word {
    const char *start;
    int length;
} word;

/* A register, a variable or a label. */
typedef struct name {
    word text;
    ptx_operand meaning;
} name;

typedef struct reader {
    ptx_kernel *kernel;
    const char *rest;
    int line;
    word next;
    name *names; /* a hash table */
    size_t name_count, capacity;
} reader;

/* ---- Words ---- */

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || (c && strchr("_$%.", c));
}

static word take(reader *r) {
    word taken = r->next;
    const char *p = r->rest;
    for (;; p++) {
        if (p[0] == '/' && p[1] == '/') p += strcspn(p, "\n");
        if (!isspace((unsigned char)*p)) break;
        r->line += *p == '\n';
    }
    int length = 0;
    while (is_word_character(p[length])) length++;
    r->next = (word){p, length == 0 && *p ? 1 : length};
    r->rest = p + r->next.length;
    return taken;
}

static bool is(word w, const char *text) {
    return strncmp(w.start, text, (size_t)w.length) == 0 && text[w.length] == '\0';
}

static bool accept(reader *r, const char *text) {
    if (!is(r->next, text)) return false;
    take(r);
    return true;
}

static _Noreturn void refuse(const reader *r, word w) {
    COMPLAIN("PTX line %d: cannot interpret \"%.*s\"", r->line, w.length, w.start);
}

static void expect(reader *r, const char *text) {
    if (!accept(r, text)) refuse(r, r->next);
}

static uint64_t read_number(reader *r) {
    bool negative = accept(r, "-");
    word w = take(r);
    if (!isdigit((unsigned char)*w.start)) refuse(r, w);
    bool is_float = w.start[1] == 'f' || w.start[1] == 'F';
    uint64_t value = is_float ? strtoull(w.start + 2, NULL, 16) : strtoull(w.start, NULL, 0);
    return negative ? -value : value;
}

static name *find_name(reader *r, word w) {
    size_t slot = 0;
    for (int i = 0; i < w.length; i++) slot = slot * 131 + (unsigned char)w.start[i];
    for (;; slot++) {
        name *n = &r->names[slot % MAX_NAMES];
        if (!n->text.start) {
            REQUIRE(++r->name_count < MAX_NAMES, "the PTX has too many names");
            *n = (name){w, {.constant = (uint64_t)UNPLACED}};
        }
        if (n->text.length == w.length && memcmp(n->text.start, w.start, (size_t)w.length) == 0)
            return n;
    }
}

static bool read_type(word w, ptx_type *type) {
    static const char *const types[] = {"b8",  "b16", "b32", "b64", "u8",  "u16", "u32",
                                        "u64", "s8",  "s16", "s32", "s64", "f32"};
    if (is(w, "pred")) {
        *type = (ptx_type){'b', 1};
        return true;
    }
    for (size_t i = 0; i < COUNT(types); i++) {
        if (!is(w, types[i])) continue;
        *type = (ptx_type){w.start[0], (uint8_t)strtol(w.start + 1, NULL, 10)};
        return true;
    }
    return false;
}

/* ---- Variables ---- */

static void read_initialiser(reader *r, uint8_t *to, size_t element, size_t count) {
    accept(r, "{");
    do {
        uint64_t value = read_number(r);
        REQUIRE(count-- > 0, "PTX line %d: too many values", r->line);
        memcpy(to, &value, element);
        to += element;
    } while (accept(r, ","));
    accept(r, "}");
}

static void read_variable(reader *r, ptx_space space) {
    ptx_kernel *k = r->kernel;
    ptx_type type = {0};
    size_t alignment = 0;
    while (*r->next.start == '.') {
        word w = take(r);
        if (is(w, ".align") && !type.bits)
            alignment = read_number(r);
        else if (is(w, ".align"))
            (void)read_number(r); /* of what a pointer points to */
        else
            (void)read_type((word){w.start + 1, w.length - 1}, &type);
    }
    if (type.bits < 8) refuse(r, r->next);
    name *n = find_name(r, take(r));
    size_t element = type.bits / 8, count = 1;
    if (accept(r, "[")) {
        count = read_number(r);
        expect(r, "]");
    }
    if (alignment == 0) alignment = element;
    size_t offset = (k->bytes[space] + alignment - 1) / alignment * alignment;
    k->bytes[space] = offset + element * count;
    n->meaning.constant = ((uint64_t)(space + 1) << SPACE_SHIFT) + offset;
    if (space == SPACE_PARAM) {
        REQUIRE(k->parameter_count < PTX_MAX_PARAMETERS, "the kernel has too many parameters");
        k->parameters[k->parameter_count].offset = offset;
        k->parameters[k->parameter_count++].bytes = element * count;
    }
    if (space != SPACE_DATA) return;
    k->data = allocated(realloc(k->data, k->bytes[space]));
    memset(k->data + offset, 0, element * count);
    if (accept(r, "=")) read_initialiser(r, k->data + offset, element, count);
}

/* ---- Instructions ---- */

static int place_in(word w, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (is(w, list[i])) return (int)i;
    return -1;
}
#define PLACE_IN(w, list) place_in(w, list, COUNT(list))
#define SPELLING(name) #name,

static bool read_modifier(word w, ptx_instruction *in) {
    static const char *const comparisons[] = {PTX_COMPARISONS(SPELLING)};
    static const char *const unsigned_comparisons[] = {"lo", "ls", "hi", "hs"};
    static const char *const flags[] = {"wide", "hi", "l", "rn", "rzi", "or", "wrap"};
    static const char *const without_effect[] = {
        "global", "shared", "local", "param", "const", "to", "nc", "volatile", "relaxed",
        "gpu",    "uni",    "sync",  "idx",   "lo",    "r",  "v2", "v4"};
    ptx_type type;
    int found;
    if (read_type(w, &type)) {
        if (!in->type.bits) in->type = type;
        in->source_type = type;
    } else if (in->code == PTX_setp && (found = PLACE_IN(w, comparisons)) >= 0) {
        in->comparison = (ptx_comparison)found;
    } else if (in->code == PTX_setp) {
        if ((found = PLACE_IN(w, unsigned_comparisons)) < 0) return false;
        in->comparison = (ptx_comparison)(PTX_lt + found);
    } else if ((found = PLACE_IN(w, flags)) >= 0) {
        in->flags |= 1U << found;
    } else {
        return PLACE_IN(w, without_effect) >= 0;
    }
    return true;
}

static void read_mnemonic(const reader *r, word w, ptx_instruction *in) {
    static const char *const opcodes[] = {PTX_OPCODES(SPELLING)};
    for (const char *p = w.start; p < w.start + w.length;) {
        word part = {p, 0};
        while (p + part.length < w.start + w.length && p[part.length] != '.') part.length++;
        int code = p == w.start ? PLACE_IN(part, opcodes) : (int)in->code;
        if (code < 0 || (p != w.start && !read_modifier(part, in))) refuse(r, w);
        in->code = (ptx_opcode)code;
        p += part.length + 1;
    }
}

/* Until its label is placed, a branch holds the label's place in the table of names. */
static ptx_operand read_name(reader *r) {
    word w = take(r);
    if (is(w, "%tid.x")) return (ptx_operand){.reg = REGISTER_THREAD};
    if (is(w, "%ctaid.x")) return (ptx_operand){.reg = REGISTER_BLOCK};
    if (!is_word_character(*w.start) || memchr(w.start, '.', (size_t)w.length)) refuse(r, w);
    name *n = find_name(r, w);
    if (*w.start == '$') return (ptx_operand){.constant = (uint64_t)(n - r->names)};
    if (n->meaning.constant == (uint64_t)UNPLACED)
        n->meaning = (ptx_operand){.reg = (uint32_t)r->kernel->registers++};
    return n->meaning;
}

static ptx_operand read_operand(reader *r) {
    ptx_operand operand = {0};
    bool is_address = accept(r, "[");
    if (isdigit((unsigned char)*r->next.start) || is(r->next, "-"))
        operand.constant = read_number(r);
    else
        operand = read_name(r);
    if (accept(r, "+")) operand.constant += read_number(r);
    if (is_address) expect(r, "]");
    return operand;
}

static ptx_instruction *emit(reader *r, ptx_opcode code) {
    ptx_kernel *k = r->kernel;
    if (k->length == r->capacity) {
        r->capacity = 2 * r->capacity + 256;
        k->code = allocated(realloc(k->code, r->capacity * sizeof *k->code));
    }
    k->code[k->length] = (ptx_instruction){.code = code, .line = r->line};
    return &k->code[k->length++];
}

static void read_instruction(reader *r, word first) {
    ptx_instruction *in = emit(r, PTX_mov);
    if (is(first, "@")) {
        in->wanted = !accept(r, "!");
        in->guard = read_name(r).reg;
        first = take(r);
    }
    read_mnemonic(r, first, in);
    r->kernel->has_barrier |= in->code == PTX_bar;
    while (!accept(r, ";")) {
        if (in->count == PTX_MAX_OPERANDS) refuse(r, first);
        /* A move to a vector unpacks, and is told from one that packs by this flag. */
        if (accept(r, "{") && in->code == PTX_mov && in->count == 0) in->flags |= PTX_LEFT;
        in->at[in->count++] = read_operand(r);
        accept(r, "}");
        accept(r, ",");
    }
}

/* Becomes a row of branches, for brx to jump into, behind one that skips them. */
static void read_branch_targets(reader *r) {
    size_t skip = r->kernel->length;
    emit(r, PTX_brx);
    do emit(r, PTX_bra)->at[0] = read_name(r);
    while (accept(r, ","));
    r->kernel->code[skip].at[0].constant = r->kernel->length - 1;
}

static void place_labels(const reader *r) {
    for (size_t i = 0; i < r->kernel->length; i++) {
        ptx_instruction *in = &r->kernel->code[i];
        if (in->code != PTX_bra && (in->code != PTX_brx || in->count == 0)) continue;
        ptx_operand *label = &in->at[in->code == PTX_brx];
        const name *n = &r->names[label->constant];
        if (n->meaning.constant == (uint64_t)UNPLACED) refuse(r, n->text);
        *label = n->meaning;
    }
}

/* ---- Modules ---- */

static void read_entry(reader *r) {
    word w = take(r);
    REQUIRE(!*r->kernel->name, "the module has more than one kernel");
    (void)snprintf(r->kernel->name, sizeof r->kernel->name, "%.*s", w.length, w.start);
    expect(r, "(");
    while (accept(r, ".param")) {
        read_variable(r, SPACE_PARAM);
        accept(r, ",");
    }
    expect(r, ")");
}

static void read_directive(reader *r, word w) {
    static const char *const with_a_number[] = {".version", ".address_size", ".minnctapersm"};
    if (PLACE_IN(w, with_a_number) >= 0) {
        take(r);
    } else if (is(w, ".reg") || is(w, ".pragma")) {
        while (r->next.length > 0 && !accept(r, ";")) take(r);
    } else if (is(w, ".target")) {
        r->kernel->target = (int)strtol(take(r).start + strlen("sm_"), NULL, 10);
    } else if (is(w, ".maxntid")) {
        r->kernel->max_threads = (int)read_number(r);
        while (accept(r, ",")) r->kernel->max_threads *= (int)read_number(r);
    } else if (is(w, ".entry")) {
        read_entry(r);
    } else if (is(w, ".branchtargets")) {
        read_branch_targets(r);
    } else if (is(w, ".global") || is(w, ".const")) {
        read_variable(r, SPACE_DATA);
    } else if (is(w, ".shared") || is(w, ".local")) {
        read_variable(r, is(w, ".shared") ? SPACE_SHARED : SPACE_LOCAL);
    } else if (!is(w, ".visible")) {
        refuse(r, w);
    }
}

void ptx_read(ptx_kernel *k, const char *text) {
    *k = (ptx_kernel){.registers = FIXED_REGISTERS};
    reader r = {.kernel = k, .rest = text, .line = 1};
    r.names = allocated(calloc(MAX_NAMES, sizeof(name)));
    for (take(&r); r.next.length > 0;) {
        word w = take(&r);
        if (strchr("{};", *w.start)) continue;
        if (*w.start == '.')
            read_directive(&r, w);
        else if (accept(&r, ":"))
            find_name(&r, w)->meaning.constant = k->length;
        else
            read_instruction(&r, w);
    }
    emit(&r, PTX_ret);
    place_labels(&r);
    free(r.names);
}

void ptx_free(ptx_kernel *k) {
    free(k->code);
    free(k->data);
}
