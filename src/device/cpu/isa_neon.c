/* A 6x16 tile takes 24 of the 32 registers. */
#include "device/cpu/isa.h"

#if defined(__aarch64__)
#define LANES_NEON
#define PANEL_VECTORS 4
#include "device/cpu/isa_loops.h"

const cpu_isa isa_neon = {ISA_LOOPS, .name = "neon"};
#endif
