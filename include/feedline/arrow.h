/* Reading tables through Arrow's C stream interface, which pyarrow, Polars, DuckDB and Hugging
 * Face's datasets all offer. No Arrow library is needed. docs/arrow.md lists the types. */
#ifndef FEEDLINE_ARROW_H
#define FEEDLINE_ARROW_H

#include "pipeline.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Arrow's ABI fixes these three structs, and the macros that let any header declare them. Whoever
 * holds one calls its `release` once, which then becomes NULL. That frees its children too. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

/* A type. A table's is a struct with a child for each column. */
struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

/* Values of a type, such as the rows of one record batch. */
struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

/* Record batches, one after another. The two getters return 0 or an errno value, and an array
 * whose `release` is NULL marks the end. */
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

/* For each iterator, `open` and the callbacks of what it gives are called one at a time, but from
 * any thread. */
typedef struct fdl_arrow_source {
    size_t size; /* sizeof(fdl_arrow_source) */
    /* Fills `stream` with a new stream of the table, from its first row; the library releases it.
     * It is called when the pipeline opens and, unless the table is resident, for each pass after
     * the first. Unless `once` is set, the device `auto` may open the pipeline a second time. */
    fdl_status (*open)(void *context, struct ArrowArrayStream *stream, fdl_error *error);
    void *context; /* must stay valid until its iterators close */
    /* In memory or mapped: all batches are taken once at open and kept without a copy, giving
     * random access. */
    bool resident;
    /* The rows can be read only once. The device `auto` then stays on the host, since it finds out
     * what a GPU cannot do by opening the pipeline there first. */
    bool once;
} fdl_arrow_source;

/* Appends the source `arrow`. Its list parameter `columns` says which to read; by default, all. */
FDL_API int fdl_pipeline_add_arrow(fdl_pipeline *pipeline, const fdl_arrow_source *source);

#ifdef __cplusplus
}
#endif
#endif
