/* A hash table from 64-bit keys to values of one fixed size, on an OpenCL device or on the host. */
#ifndef FEEDLINE_TABLE_H
#define FEEDLINE_TABLE_H

#include "device.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_table fdl_table;

/* Zero is the default for every field. */
typedef struct fdl_table_options {
    size_t size; /* sizeof(fdl_table_options) */
    fdl_dtype dtype;
    int64_t length;                  /* elements in a value; 1 by default */
    const char *device;              /* see device.h */
    struct _cl_command_queue *queue; /* to work on, in its context and on its device */
} fdl_table_options;

#ifdef __cplusplus
}
#endif
#endif
