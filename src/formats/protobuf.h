/* Parses protocol buffers into an arena. */
#ifndef FDL_FORMATS_PROTOBUF_H
#define FDL_FORMATS_PROTOBUF_H

#include <feedline/tensor.h>
#include <protobuf-c/protobuf-c.h>

#include "core/arena.h"

/* `what` names the message type for errors, as in "a Caffe Datum". Each bytes field is
 * followed by a zero byte, but an empty field may be NULL. */
fdl_status fdl_protobuf_parse(const ProtobufCMessageDescriptor *type, const char *what,
                              fdl_string bytes, fdl_arena *arena, void **message, fdl_error *error);

#endif
