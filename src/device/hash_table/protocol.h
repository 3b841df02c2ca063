/* What the OpenCL back end and its kernels agree on. This is both C and OpenCL C.
 *
 * A work-item cannot count on seeing another's plain writes, and never waits for one. So all that
 * is decided within a launch is decided by 32-bit atomic operations on marks. Each row of a batch
 * has a ticket, higher than all of earlier batches, and takes a slot by putting it in the mark.
 * Whoever meets a ticket of this batch finds that slot's key in the batch, which nobody writes. Of
 * rows with one key, the highest ticket stays, and a second launch lets its row write the value. */
#ifndef FDL_DEVICE_HASH_TABLE_PROTOCOL_H
#define FDL_DEVICE_HASH_TABLE_PROTOCOL_H

enum {
    FDL_STATE_BITS = 3,
    FDL_TICKETS = 1 << (32 - FDL_STATE_BITS),
    FDL_TABLE_GROUP = 128, /* work-items */
    FDL_SORT_TILE = 16,    /* pairs that one work-item sorts, or merges */
};

/* The bits of a kernel's `mode`. */
enum {
    FDL_WITH_VALUES = 1,
    FDL_WITH_FLAGS = 2,
    FDL_IF_ABSENT = 4,  /* live keys are left alone, and the first of repeated ones wins */
    FDL_EARLY_COPY = 8, /* the first row to reach a slot writes its value there and then */
};

#endif
