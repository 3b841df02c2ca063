/* The format of one slice of an export, which docs/table.md specifies. A slice is this header, the
 * keys that have values, the erased keys, the values, and a checksum of all those bytes. */
#ifndef FDL_DEVICE_HASH_TABLE_SLICE_H
#define FDL_DEVICE_HASH_TABLE_SLICE_H

#include <feedline/tensor.h>

#define FDL_SLICE_MAGIC "FDLTABLE"
#define FDL_SLICE_VERSION 1

enum {
    FDL_SLICE_INCREMENTAL = 1,
    FDL_SLICE_LAST = 2,
};

typedef struct fdl_slice_header {
    char magic[8];
    uint32_t version;
    uint16_t dtype, flags;
    uint64_t length;
    uint64_t sequence, number;
    uint64_t previous; /* the checksum of the previous slice, which may be in an earlier export */
    uint64_t assigned, erased;
} fdl_slice_header;

#define FDL_SLICE_OVERHEAD (sizeof(fdl_slice_header) + sizeof(uint64_t))

_Static_assert(sizeof(fdl_slice_header) == 64 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the header is stored as it lies in memory");
_Static_assert(FDL_UINT8 == 0 && FDL_UINT64 == 11, "exports hold the numbers of dtypes");

#endif
