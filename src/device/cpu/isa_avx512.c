/* A 6x64 tile takes 24 of the 32 registers. */
#include "device/cpu/isa.h"

#if defined(__x86_64__)
#define LANES_AVX512
#define PANEL_VECTORS 4
#include "device/cpu/isa_loops.h"

const cpu_isa isa_avx512 = {ISA_LOOPS, .name = "avx512"};
const cpu_isa isa_avx512_bf16 = {ISA_LOOPS, .name = "avx512+bf16", .without_pairs = &isa_avx512};
#endif
