/* A 6x16 tile takes 12 of the 16 registers. */
#include "device/cpu/isa.h"

#if defined(__x86_64__)
#define LANES_AVX2
#define PANEL_VECTORS 2
#include "device/cpu/isa_loops.h"

const cpu_isa isa_avx2 = {ISA_LOOPS, .name = "avx2"};
#endif
