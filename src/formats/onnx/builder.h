/* Making an ONNX file. Texts and tensors' data are not copied. When memory runs out, the builders
 * do nothing and onnx_save() says so. */
#ifndef KEEL_FORMATS_ONNX_BUILDER_H
#define KEEL_FORMATS_ONNX_BUILDER_H

#include "base/arena.h"
#include "base/error.h"
#include "keel/graph.h"
#include "onnx.pb-c.h"

/* Start from {0}, and free `memory`. */
typedef struct onnx_builder {
    LIST(Onnx__Node *) nodes;
    LIST(Onnx__Tensor *) initializers;
    LIST(Onnx__ValueInfo *) inputs, outputs;
    LIST(Onnx__Property *) properties;
    size_t input_room, attribute_room; /* of the last node */
    arena memory;
} onnx_builder;

/* Both are of floats. KEEL_BATCH becomes the free dimension "batch". */
void onnx_declare_input(onnx_builder *b, const char *name, keel_shape shape, const char *meaning);
void onnx_declare_output(onnx_builder *b, const char *name, keel_shape shape, const char *meaning);
void onnx_add_floats(onnx_builder *b, const char *name, keel_shape shape, const float *data);
void onnx_add_property(onnx_builder *b, const char *key, const char *value);

/* An operator of set 13. The functions below add to the last node, and copy their numbers. */
void onnx_add_node(onnx_builder *b, const char *type, const char *output);
/* "" leaves an optional input out. */
void onnx_input(onnx_builder *b, const char *name);
/* Inputs that are constants, named after the node and their `role`. */
void onnx_input_floats(onnx_builder *b, const char *role, keel_shape shape, const float *values);
void onnx_input_ints(onnx_builder *b, const char *role, const int64_t *values, size_t count);
void onnx_set_int(onnx_builder *b, const char *name, int64_t value);
void onnx_set_ints(onnx_builder *b, const char *name, const int *values, size_t count);
void onnx_set_float(onnx_builder *b, const char *name, float value);
void onnx_set_string(onnx_builder *b, const char *name, const char *value);

/* Replaces the file atomically. Equal models give equal bytes. */
keel_status onnx_save(const onnx_builder *b, const char *graph_name, const char *path,
                      keel_error *error);

#endif
