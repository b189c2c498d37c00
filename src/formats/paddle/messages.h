/* What the readers and writers of programs and of tensors share: their use of protobuf-c. */
#ifndef KEEL_FORMATS_PADDLE_MESSAGES_H
#define KEEL_FORMATS_PADDLE_MESSAGES_H

#include "formats/paddle/program.h"
#include "paddle.pb-c.h"

/* Unpacks into `a`, taking memory in proportion to `size`. Bytes that are no such message are
 * KEEL_EINPUT. */
keel_status message_unpack(arena *a, const ProtobufCMessageDescriptor *kind, const void *bytes,
                           size_t size, ProtobufCMessage **message, keel_error *error);

/* A failure's message follows a name: "has 9 dimensions...". */
keel_status shape_from_message(const PaddlePb__Tensor *tensor, keel_shape *shape,
                               keel_error *error);
/* The result points into `shape`. */
PaddlePb__Tensor shape_to_message(paddle_type element, keel_shape *shape);

#endif
