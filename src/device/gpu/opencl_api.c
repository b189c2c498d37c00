#include "device/gpu/opencl_api.h"

#include "base/library.h"

keel_status opencl_load(opencl_api *cl, keel_error *error) {
#define SYMBOL(result, name, ...) {#name, &cl->name},
    const struct {
        const char *name;
        void *function;
    } symbols[] = {OPENCL_FUNCTIONS(SYMBOL)};
#undef SYMBOL
    library *l;
    TRY(library_open(NULL, &l, error));
    /* A tool such as Oclgrind preloads an OpenCL of its own, which must not be mixed with another.
     */
    if (library_find(l, symbols[0].name, symbols[0].function, NULL) != KEEL_OK)
        TRY(library_open("libOpenCL.so.1", &l, error));
    for (size_t i = 0; i < COUNT(symbols); i++)
        TRY(library_find(l, symbols[i].name, symbols[i].function, error));
    return KEEL_OK;
}

/* The codes that a machine can cause. The others would be mistakes of Keel's. */
static const struct {
    int code;
    keel_status status;
    const char *name;
} known_codes[] = {
    {-2, KEEL_EDEVICE, "CL_DEVICE_NOT_AVAILABLE"},
    {-3, KEEL_EDEVICE, "CL_COMPILER_NOT_AVAILABLE"},
    {-4, KEEL_EMEMORY, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
    {CL_OUT_OF_RESOURCES, KEEL_EDEVICE, "CL_OUT_OF_RESOURCES"},
    {-6, KEEL_EMEMORY, "CL_OUT_OF_HOST_MEMORY"},
    {-11, KEEL_EDEVICE, "CL_BUILD_PROGRAM_FAILURE"},
    {-12, KEEL_EMEMORY, "CL_MAP_FAILURE"},
    {-14, KEEL_EDEVICE, "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"},
    {-36, KEEL_EDEVICE, "CL_INVALID_COMMAND_QUEUE"},
    {-42, KEEL_EDEVICE, "CL_INVALID_BINARY"},
    {-43, KEEL_EDEVICE, "CL_INVALID_BUILD_OPTIONS"},
    {-54, KEEL_EDEVICE, "CL_INVALID_WORK_GROUP_SIZE"},
    {CL_INVALID_BUFFER_SIZE, KEEL_EMEMORY, "CL_INVALID_BUFFER_SIZE"},
};

keel_status opencl_check(int code, const char *call, keel_error *error) {
    if (code == CL_SUCCESS) return KEEL_OK;
    for (size_t i = 0; i < COUNT(known_codes); i++)
        if (known_codes[i].code == code)
            return fail(error, known_codes[i].status, "%s: %s", call, known_codes[i].name);
    return fail(error, KEEL_EDEVICE, "%s: OpenCL error %d", call, code);
}
