#include "device/device.h"

#include <string.h>

#include "base/machine.h"
#include "device/cpu/cpu.h"
#include "device/ref.h"

keel_status device_open(const char *name, int threads, device **d, keel_error *error) {
    if (threads < 0 || threads > MAX_THREADS)
        return fail(error, KEEL_EINPUT, "%d threads were asked for; 1 to %d can be used", threads,
                    MAX_THREADS);
    if (!name || strcmp(name, "auto") == 0 || strcmp(name, "cpu") == 0)
        return cpu_open(threads > 0 ? threads : machine_cores(), d, error);
    if (strcmp(name, "ref") == 0) return ref_open(d, error);
    return fail(error, KEEL_EINPUT, "there is no device \"%s\"; choose auto, cpu or ref", name);
}
