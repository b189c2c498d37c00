#include "device/gpu/cuda_api.h"

#include "base/library.h"
#include "base/machine.h"

keel_status cuda_check(const cuda_api *api, const char *call, cuda_result result,
                       keel_error *error) {
    if (result == CUDA_OK) return KEEL_OK;
    keel_status status = result == CUDA_NO_MEMORY ? KEEL_EMEMORY : KEEL_EDEVICE;
    const char *name = NULL, *meaning = NULL;
    if (api->cuGetErrorName(result, &name) != CUDA_OK ||
        api->cuGetErrorString(result, &meaning) != CUDA_OK)
        return fail(error, status, "%s: CUDA error %u", call, result);
    return fail(error, status, "%s: %s (%s)", call, name, meaning);
}

/* Comes before the other symbols, so that an old driver is called old and not incomplete. */
static keel_status check_release(cuda_api *api, library *driver, keel_error *error) {
    TRY(library_find(driver, "cuDriverGetVersion", &api->cuDriverGetVersion, error));
    cuda_result result = api->cuDriverGetVersion(&api->release);
    if (result != CUDA_OK)
        return fail(error, KEEL_EDEVICE,
                    "libcuda.so.1 is not a working driver (CUDA error %u); if it is the toolkit's "
                    "stub, take its folder out of LD_LIBRARY_PATH",
                    result);
    if (api->release < OLDEST_CUDA)
        return fail(error, KEEL_EDEVICE,
                    "NVIDIA's driver supports CUDA %d.%d, and %d.0 or later is needed",
                    api->release / 1000, api->release % 1000 / 10, OLDEST_CUDA / 1000);
    return KEEL_OK;
}

static keel_status start(const cuda_api *api, keel_error *error) {
    cuda_result result = api->cuInit(0);
    keel_status status = cuda_check(api, "cuInit", result, error);
    /* The driver applies this variable itself, and it is the usual reason for seeing no card. */
    const char *visible = machine_variable("CUDA_VISIBLE_DEVICES");
    if (result == CUDA_NO_CARD && visible)
        error_append(error, "; CUDA_VISIBLE_DEVICES is \"%s\"", visible);
    return status;
}

keel_status cuda_api_load(cuda_api *api, keel_error *error) {
    library *driver;
    if (library_open("libcuda.so.1", &driver, error) != KEEL_OK) {
        error_prepend(error, "NVIDIA's driver could not be loaded: ");
        return KEEL_EDEVICE;
    }
    TRY(check_release(api, driver, error));
#define FIND(name, suffix, ...) TRY(library_find(driver, #name suffix, &api->name, error));
    CUDA_FUNCTIONS(FIND)
#undef FIND
    return start(api, error);
}
