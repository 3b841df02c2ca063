/* Caffe's Datum: an image and its label. */
#ifndef FDL_FORMATS_LMDB_DATUM_H
#define FDL_FORMATS_LMDB_DATUM_H

#include <feedline/tensor.h>

#include "core/arena.h"

typedef struct fdl_datum {
    /* One FDL_BYTES string for an encoded file; otherwise planes of uint8 or float32. */
    fdl_tensor image;
    int64_t label;
} fdl_datum;

/* The result is allocated in `arena`. */
fdl_status fdl_datum_parse(fdl_string bytes, fdl_arena *arena, fdl_datum *datum, fdl_error *error);

#endif
