/* Plain C, for any processor. Without an fma instruction, the C library's fmaf() makes it slow. */
#define PANEL_VECTORS 4
#include "device/cpu/isa_loops.h"

const cpu_isa isa_generic = {ISA_LOOPS, .name = "generic"};
