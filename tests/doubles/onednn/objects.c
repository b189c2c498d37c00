#include "doubles/onednn/double.h"

/* ---- OpenMP ---- */

static _Thread_local int offered = DEFAULT_THREADS, thread_number;

static void check_threads(int threads) {
    const char *wanted = getenv("DOUBLE_THREADS");
    REQUIRE(wanted ? threads == strtol(wanted, NULL, 10) : threads != DEFAULT_THREADS,
            "%d threads were offered", threads);
}

int omp_get_max_threads(void) {
    return offered;
}

void omp_set_num_threads(int threads) {
    offered = threads;
}

static _Thread_local int dynamic = -1; /* until it is set */

int omp_get_dynamic(void) {
    return dynamic < 0 ? getenv("OMP_DYNAMIC") != NULL : dynamic;
}

void omp_set_dynamic(int is_dynamic) {
    dynamic = is_dynamic;
}

static int threads_granted(int wanted) {
    const char *limit = getenv("OMP_THREAD_LIMIT");
    int most = omp_get_dynamic() ? 1 : limit ? (int)strtol(limit, NULL, 10) : wanted;
    return wanted < most ? wanted : most;
}

void check_offer(void) {
    check_threads(offered);
    REQUIRE(threads_granted(offered) == offered, "a primitive would wait for an absent thread");
}

int omp_get_thread_num(void) {
    return thread_number;
}

void GOMP_parallel(openmp_body body, void *argument, unsigned threads, unsigned flags) {
    REQUIRE(flags == 0 && offered == DEFAULT_THREADS, "the caller's threads were not restored");
    check_threads((int)threads);
    for (thread_number = threads_granted((int)threads); thread_number-- > 0;) body(argument);
}

/* ---- Objects ---- */

const onednn_version *dnnl_version(void) {
    static onednn_version version = {.minor = 99, .cpu_runtime = ONEDNN_OPENMP};
    const char *release = getenv("DOUBLE_ONEDNN_RELEASE");
    version.major = release ? (int)strtol(release, NULL, 10) : 3;
    return &version;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): types */
#define DESTROYS(function, type)                                                                   \
    onednn_enum function(type *object) {                                                           \
        free(object);                                                                              \
        return ONEDNN_SUCCESS;                                                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
DESTROYS(dnnl_engine_destroy, onednn_engine)
DESTROYS(dnnl_stream_destroy, onednn_stream)
DESTROYS(dnnl_primitive_attr_destroy, onednn_attributes)
DESTROYS(dnnl_memory_desc_destroy, onednn_layout)
DESTROYS(dnnl_memory_destroy, onednn_memory)
DESTROYS(dnnl_primitive_desc_destroy, onednn_description)
DESTROYS(dnnl_primitive_destroy, onednn_primitive)

onednn_enum dnnl_engine_create(onednn_engine **engine, onednn_enum kind, size_t index) {
    *engine = allocated(malloc(1));
    return valid_if(kind == ONEDNN_CPU && index == 0);
}

onednn_enum dnnl_stream_create(onednn_stream **stream, onednn_engine *engine, unsigned flags) {
    *stream = allocated(malloc(1));
    return valid_if(engine && flags == ONEDNN_IN_ORDER);
}

onednn_enum dnnl_stream_wait(onednn_stream *stream) {
    return valid_if(stream);
}

onednn_enum dnnl_primitive_attr_create(onednn_attributes **attributes) {
    *attributes = allocated(malloc(1));
    return ONEDNN_SUCCESS;
}

onednn_enum dnnl_primitive_attr_set_scratchpad_mode(onednn_attributes *a, onednn_enum mode) {
    return valid_if(a && mode == ONEDNN_CALLERS_SCRATCH);
}

onednn_enum dnnl_primitive_attr_set_fpmath_mode(onednn_attributes *a, onednn_enum mode) {
    return valid_if(a && mode == ONEDNN_STRICT_MATH);
}

onednn_enum dnnl_memory_desc_create_with_strides(onednn_layout **layout, int rank,
                                                 const int64_t *sizes, onednn_enum type,
                                                 const int64_t *strides) {
    onednn_layout made = {.rank = rank};
    memcpy(made.sizes, sizes, (size_t)rank * sizeof *sizes);
    memcpy(made.strides, strides, (size_t)rank * sizeof *strides);
    *layout = COPY(made);
    return valid_if(type == ONEDNN_F32);
}

onednn_enum dnnl_memory_desc_create_with_tag(onednn_layout **layout, int rank, const int64_t *sizes,
                                             onednn_enum type, onednn_enum tag) {
    REQUIRE(tag == ONEDNN_ANY_LAYOUT, "tag %u", tag);
    onednn_axes strides = {0};
    for (int axis = rank; axis-- > 0;)
        strides[axis] = axis + 1 < rank ? strides[axis + 1] * sizes[axis + 1] : 1;
    return dnnl_memory_desc_create_with_strides(layout, rank, sizes, type, strides);
}

size_t dnnl_memory_desc_get_size(const onednn_layout *layout) {
    return (size_t)elements(layout) * sizeof(float);
}

int dnnl_memory_desc_equal(const onednn_layout *a, const onednn_layout *b) {
    return memcmp(a->sizes, b->sizes, sizeof a->sizes) == 0 &&
           memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

onednn_enum dnnl_memory_create(onednn_memory **memory, const onednn_layout *layout,
                               onednn_engine *engine, void *data) {
    onednn_memory made = {*layout, data};
    *memory = COPY(made);
    return valid_if(engine);
}

onednn_enum dnnl_memory_set_data_handle(onednn_memory *memory, void *data) {
    memory->data = data;
    return valid_if(data);
}
