/* The `cpu` device: threads, and the widest instruction set that the processor has and the
 * environment variable KEEL_ISA allows. */
#ifndef KEEL_DEVICE_CPU_CPU_H
#define KEEL_DEVICE_CPU_CPU_H

#include "device/device.h"

keel_status cpu_open(int threads, device **d, keel_error *error);

#endif
