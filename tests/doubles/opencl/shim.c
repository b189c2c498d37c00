/* A libOpenCL.so.1 that stands in front of the real one, REAL_OPENCL, and goes wrong when told to.
 * It is linked to the real one, so the loader finds there whatever is not defined here.
 *
 *   DOUBLE_FAULT        "clCreateBuffer 3" fails the third such call, and "any 3" the third of all
 *                       those below. "late 3" loses the third launch, and every later wait fails
 *   DOUBLE_SPOIL        text to replace in kernels' sources, with DOUBLE_SPOIL_WITH
 *   DOUBLE_SPOIL_ONLY   limits that to the sources that hold this text */
#define CL_TARGET_OPENCL_VERSION 120
#pragma GCC visibility push(default)
#include <CL/cl.h>
#pragma GCC visibility pop
#include <dlfcn.h>

#include "doubles/complain.h"
#include "doubles/fault_plan.h"

static void *real_library;
static fault_plan plan;
static _Atomic bool lost_work;

__attribute__((constructor)) static void start(void) {
    plan = fault_plan_read("DOUBLE_FAULT");
    real_library = dlopen(REAL_OPENCL, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(real_library, "%s", dlerror());
}

__attribute__((destructor)) static void finish(void) {
    fault_plan_report(&plan);
}

#define REAL(name) (__extension__(__typeof__(name) *) dlsym(real_library, #name))

static bool fails_now(const char *call) {
    return fault_plan_strikes(&plan, "any") || fault_plan_strikes(&plan, call);
}

static void *refuse(cl_int *result, cl_int code) {
    if (result) *result = code;
    return NULL;
}

/* ---- Failing. Parameters have the names that cl.h gives them ---- */

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *errcode_ret) {
    if (fails_now(__func__)) return refuse(errcode_ret, CL_OUT_OF_RESOURCES);
    return REAL(clCreateCommandQueue)(context, device, properties, errcode_ret);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret) {
    if (fails_now(__func__)) return refuse(errcode_ret, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    return REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
}

cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write,
                            size_t offset, size_t size, const void *ptr,
                            cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                            cl_event *event) {
    if (fails_now(__func__)) return CL_OUT_OF_RESOURCES;
    return REAL(clEnqueueWriteBuffer)(command_queue, buffer, blocking_write, offset, size, ptr,
                                      num_events_in_wait_list, event_wait_list, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                           size_t offset, size_t size, void *ptr, cl_uint num_events_in_wait_list,
                           const cl_event *event_wait_list, cl_event *event) {
    if (fails_now(__func__)) return CL_OUT_OF_RESOURCES;
    return REAL(clEnqueueReadBuffer)(command_queue, buffer, blocking_read, offset, size, ptr,
                                     num_events_in_wait_list, event_wait_list, event);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event) {
    if (fails_now(__func__)) return CL_OUT_OF_RESOURCES;
    if (fault_plan_strikes(&plan, "late")) lost_work = true;
    if (lost_work)
        return REAL(clEnqueueMarkerWithWaitList)(command_queue, num_events_in_wait_list,
                                                 event_wait_list, event);
    return REAL(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                        global_work_size, local_work_size, num_events_in_wait_list,
                                        event_wait_list, event);
}

cl_int clWaitForEvents(cl_uint num_events, const cl_event *event_list) {
    cl_int result = REAL(clWaitForEvents)(num_events, event_list);
    return lost_work ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : result;
}

/* ---- Spoiling ---- */

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret) {
    REQUIRE(count == 1, "a source in several strings is not known here");
    const char *old = getenv("DOUBLE_SPOIL"), *new = getenv("DOUBLE_SPOIL_WITH");
    const char *only = getenv("DOUBLE_SPOIL_ONLY"), *source = strings[0];
    const char *found = old && new &&only &&strstr(source, only) ? strstr(source, old) : NULL;
    if (!found)
        return REAL(clCreateProgramWithSource)(context, count, strings, lengths, errcode_ret);
    char *spoiled;
    int before = (int)(found - source);
    REQUIRE(asprintf(&spoiled, "%.*s%s%s", before, source, new, found + strlen(old)) >= 0,
            "out of memory");
    cl_program program =
        REAL(clCreateProgramWithSource)(context, 1, (const char **)&spoiled, NULL, errcode_ret);
    free(spoiled);
    return program;
}
