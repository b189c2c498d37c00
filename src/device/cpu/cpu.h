/* The `cpu` device: threads, and the widest instruction set that the processor has and the
 * environment variable KEEL_ISA allows. */
#ifndef KEEL_DEVICE_CPU_CPU_H
#define KEEL_DEVICE_CPU_CPU_H

#include "base/pool.h"
#include "device/cpu/isa.h"
#include "device/device.h"

keel_status cpu_open(int threads, device **d, keel_error *error);
/* On another library's threads. */
keel_status cpu_open_borrowing(thread_lender lender, int threads, device **d, keel_error *error);
/* With an instruction set that the caller knows the processor to have. */
keel_status cpu_open_with(const cpu_isa *isa, int threads, device **d, keel_error *error);

#endif
