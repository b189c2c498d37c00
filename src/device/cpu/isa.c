#include "device/cpu/isa.h"

#include <string.h>

keel_status isa_choose(const char *cap, const cpu_isa **isa, keel_error *error) {
    struct {
        const char *name;
        const cpu_isa *usable;
    } widest_first[] = {
        {"avx512", NULL}, {"avx2", NULL}, {"neon", NULL}, {"generic", &isa_generic}};
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        widest_first[0].usable =
            __builtin_cpu_supports("avx512bf16") ? &isa_avx512_bf16 : &isa_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        widest_first[1].usable = &isa_avx2;
#elif defined(__aarch64__)
    widest_first[2].usable = &isa_neon;
#endif
    bool allowed = !cap || !*cap;
    for (size_t i = 0; i < COUNT(widest_first); i++) {
        allowed = allowed || strcmp(cap, widest_first[i].name) == 0;
        *isa = widest_first[i].usable;
        if (allowed && *isa) return KEEL_OK;
    }
    return fail(error, KEEL_EINPUT, "KEEL_ISA is \"%s\"; choose avx512, avx2, neon or generic",
                cap);
}
