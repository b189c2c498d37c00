#include "formats/onnx/builder.h"

#include "base/files.h"
#include "graph/shape.h"

/* The oldest that has a softmax along one axis, so that the most runtimes can read the file. */
enum { OPERATOR_SET = 13, IR_VERSION = 7 };

/* protobuf-c's messages have no const members, though packing changes none. */
static void *unconst(const void *data) {
    union {
        const void *in;
        void *out;
    } pointer = {data};
    return pointer.out;
}

/* The arena's copy of a variable. */
#define KEPT(b, message) arena_copy(&(b)->memory, &(message), sizeof(message))

/* ---- The graph's ends, and its constants ---- */

static Onnx__Shape *new_shape(onnx_builder *b, keel_shape from) {
    Onnx__Shape shape = ONNX__SHAPE__INIT;
    shape.dim = ARENA_NEW(&b->memory, Onnx__Dimension *, (size_t)from.rank);
    for (int axis = 0; shape.dim && axis < from.rank; axis++) {
        Onnx__Dimension dimension = ONNX__DIMENSION__INIT;
        dimension.dim_value = from.dim[axis];
        dimension.has_dim_value = from.dim[axis] != KEEL_BATCH;
        if (!dimension.has_dim_value) dimension.dim_param = unconst("batch");
        shape.dim[shape.n_dim++] = KEPT(b, dimension);
    }
    return KEPT(b, shape);
}

static Onnx__ValueInfo *new_value_info(onnx_builder *b, const char *name, keel_shape shape,
                                       const char *meaning) {
    Onnx__TensorType tensor = ONNX__TENSOR_TYPE__INIT;
    tensor.elem_type = ONNX__ELEMENT__FLOAT;
    tensor.shape = new_shape(b, shape);
    Onnx__Type type = ONNX__TYPE__INIT;
    type.tensor_type = KEPT(b, tensor);
    Onnx__ValueInfo info = ONNX__VALUE_INFO__INIT;
    info.name = unconst(name);
    info.type = KEPT(b, type);
    info.doc_string = unconst(meaning);
    return KEPT(b, info);
}

void onnx_declare_input(onnx_builder *b, const char *name, keel_shape shape, const char *meaning) {
    (void)LIST_PUSH(&b->memory, &b->inputs, new_value_info(b, name, shape, meaning));
}

void onnx_declare_output(onnx_builder *b, const char *name, keel_shape shape, const char *meaning) {
    (void)LIST_PUSH(&b->memory, &b->outputs, new_value_info(b, name, shape, meaning));
}

static void add_initializer(onnx_builder *b, const char *name, Onnx__Element element,
                            keel_shape shape, const void *data) {
    size_t each = element == ONNX__ELEMENT__FLOAT ? sizeof(float) : sizeof(int64_t);
    Onnx__Tensor tensor = ONNX__TENSOR__INIT;
    tensor.name = unconst(name);
    tensor.data_type = element;
    tensor.n_dims = (size_t)shape.rank;
    tensor.dims = KEPT(b, shape.dim);
    tensor.raw_data = (ProtobufCBinaryData){(size_t)shape_elements(shape) * each, unconst(data)};
    (void)LIST_PUSH(&b->memory, &b->initializers, KEPT(b, tensor));
}

void onnx_add_floats(onnx_builder *b, const char *name, keel_shape shape, const float *data) {
    add_initializer(b, name, ONNX__ELEMENT__FLOAT, shape, data);
}

void onnx_add_property(onnx_builder *b, const char *key, const char *value) {
    Onnx__Property property = ONNX__PROPERTY__INIT;
    property.key = unconst(key);
    property.value = unconst(value);
    (void)LIST_PUSH(&b->memory, &b->properties, KEPT(b, property));
}

/* ---- Nodes ---- */

void onnx_add_node(onnx_builder *b, const char *type, const char *output) {
    Onnx__Node node = ONNX__NODE__INIT;
    node.op_type = unconst(type);
    node.name = node.output = unconst(output);
    b->input_room = b->attribute_room = 0;
    (void)LIST_PUSH(&b->memory, &b->nodes, KEPT(b, node));
}

static Onnx__Node *last_node(const onnx_builder *b) {
    return b->memory.failed ? NULL : b->nodes.items[b->nodes.count - 1];
}

void onnx_input(onnx_builder *b, const char *name) {
    Onnx__Node *n = last_node(b);
    if (n && arena_grow(&b->memory, &n->input, n->n_input, &b->input_room, sizeof(char *)))
        n->input[n->n_input++] = unconst(name);
}

static void input_constant(onnx_builder *b, const char *role, Onnx__Element element,
                           keel_shape shape, const void *data) {
    const Onnx__Node *n = last_node(b);
    const char *name = n ? arena_format(&b->memory, "%s/%s", n->name, role) : NULL;
    add_initializer(b, name, element, shape, data);
    onnx_input(b, name);
}

void onnx_input_floats(onnx_builder *b, const char *role, keel_shape shape, const float *values) {
    size_t bytes = (size_t)shape_elements(shape) * sizeof *values;
    input_constant(b, role, ONNX__ELEMENT__FLOAT, shape, arena_copy(&b->memory, values, bytes));
}

void onnx_input_ints(onnx_builder *b, const char *role, const int64_t *values, size_t count) {
    input_constant(b, role, ONNX__ELEMENT__INT64, KEEL_SHAPE((int64_t)count),
                   arena_copy(&b->memory, values, count * sizeof *values));
}

static void set_attribute(onnx_builder *b, const char *name, Onnx__Attribute__Type type,
                          Onnx__Attribute attribute) {
    attribute.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&onnx__attribute__descriptor);
    attribute.name = unconst(name);
    attribute.type = type;
    Onnx__Node *n = last_node(b);
    if (n && arena_grow(&b->memory, &n->attribute, n->n_attribute, &b->attribute_room,
                        sizeof(Onnx__Attribute *)))
        n->attribute[n->n_attribute++] = KEPT(b, attribute);
}

void onnx_set_int(onnx_builder *b, const char *name, int64_t value) {
    set_attribute(b, name, ONNX__ATTRIBUTE__TYPE__INT, (Onnx__Attribute){.has_i = 1, .i = value});
}

void onnx_set_ints(onnx_builder *b, const char *name, const int *values, size_t count) {
    int64_t *wide = ARENA_NEW(&b->memory, int64_t, count);
    for (size_t i = 0; wide && i < count; i++) wide[i] = values[i];
    set_attribute(b, name, ONNX__ATTRIBUTE__TYPE__INTS,
                  (Onnx__Attribute){.n_ints = count, .ints = wide});
}

void onnx_set_float(onnx_builder *b, const char *name, float value) {
    set_attribute(b, name, ONNX__ATTRIBUTE__TYPE__FLOAT, (Onnx__Attribute){.has_f = 1, .f = value});
}

void onnx_set_string(onnx_builder *b, const char *name, const char *value) {
    set_attribute(b, name, ONNX__ATTRIBUTE__TYPE__STRING, (Onnx__Attribute){.s = unconst(value)});
}

/* ---- Saving ---- */

/* Takes the bytes as they are packed, so that the weights are not in memory twice. */
typedef struct file_sink {
    ProtobufCBuffer base;
    atomic_file file;
    keel_status status;
    keel_error *error;
} file_sink;

static void append_to_file(ProtobufCBuffer *buffer, size_t bytes, const uint8_t *data) {
    file_sink *sink = (file_sink *)buffer;
    if (sink->status == KEEL_OK)
        sink->status = atomic_file_write(&sink->file, data, bytes, sink->error);
}

static keel_status save_model(const Onnx__Model *model, const char *path, keel_error *error) {
    size_t bytes = onnx__model__get_packed_size(model);
    if (bytes > INT32_MAX)
        return fail(error, KEEL_EINPUT, "the model takes %s, and an ONNX file holds under 2 GiB",
                    show_bytes(bytes).text);
    file_sink sink = {.base = {append_to_file}, .error = error};
    TRY(atomic_file_begin(&sink.file, path, error));
    onnx__model__pack_to_buffer(model, &sink.base);
    if (sink.status == KEEL_OK) return atomic_file_commit(&sink.file, error);
    atomic_file_abandon(&sink.file);
    return sink.status;
}

keel_status onnx_save(const onnx_builder *b, const char *graph_name, const char *path,
                      keel_error *error) {
    if (b->memory.failed) return fail_memory(error);
    Onnx__Graph graph = ONNX__GRAPH__INIT;
    graph.name = unconst(graph_name);
    graph.node = b->nodes.items;
    graph.n_node = b->nodes.count;
    graph.initializer = b->initializers.items;
    graph.n_initializer = b->initializers.count;
    graph.input = b->inputs.items;
    graph.n_input = b->inputs.count;
    graph.output = b->outputs.items;
    graph.n_output = b->outputs.count;

    Onnx__OperatorSet operators = ONNX__OPERATOR_SET__INIT;
    operators.domain = unconst("");
    operators.version = OPERATOR_SET;

    Onnx__Model model = ONNX__MODEL__INIT;
    model.ir_version = IR_VERSION;
    model.producer_name = unconst("keel");
    model.producer_version = unconst(KEEL_VERSION);
    model.graph = &graph;
    model.opset_import = &operators;
    model.metadata_props = b->properties.items;
    model.n_metadata_props = b->properties.count;
    return save_model(&model, path, error);
}
