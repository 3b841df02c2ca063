/* Reads tables through Arrow's C stream interface, which pyarrow, Polars, DuckDB and Hugging Face's
 * datasets all offer. No Arrow library is needed. docs/arrow.md lists the supported types. */
#ifndef FEEDLINE_ARROW_H
#define FEEDLINE_ARROW_H

#include "pipeline.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Arrow's ABI defines these three structs, and the guard macros that let any header declare them.
 * The owner of a struct calls its `release` once. That frees the struct's children too, and sets
 * `release` to NULL. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

/* Describes a type. A table's type is a struct with one child for each column. */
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

/* Holds values of one type, such as the rows of one record batch. */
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

/* A sequence of record batches. `get_schema` and `get_next` return 0 or an errno value. An array
 * whose `release` is NULL marks the end. */
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

/* An iterator may call these functions and the stream's callbacks from any thread, but makes only
 * one such call at a time. */
typedef struct fdl_arrow_source {
    size_t size; /* sizeof(fdl_arrow_source) */
    /* Fills `stream` with a new stream that starts at the table's first row. The library releases
     * the stream. `open` is called when the pipeline opens. Unless the table is resident, it is
     * called again for each pass after the first. */
    fdl_status (*open)(void *context, struct ArrowArrayStream *stream, fdl_error *error);
    void *context; /* must stay valid until its iterators close */
    /* Set this if the table is in memory or memory-mapped. All record batches are then read when
     * the pipeline opens, and held without being copied. That allows random access. */
    bool resident;
    bool once; /* has no effect */
    /* For a producer that saves work by leaving columns out, such as a reader of Parquet; may be
     * NULL. It is like `open`, but the stream needs only these top-level fields, in any order. The
     * names stay valid until the iterator closes.
     *
     * If the pipeline reads only some fields, the stream from `open` just gives the schema. This
     * function then opens the stream of every pass, the first time before that one is released. If
     * it returns FDL_END, the stream from `open` is read after all. */
    fdl_status (*open_fields)(void *context, const char *const *names, int count,
                              struct ArrowArrayStream *stream, fdl_error *error);
} fdl_arrow_source;

/* Appends the source `arrow`. Its list parameter `columns` says which to read; by default, all. */
FDL_API int fdl_pipeline_add_arrow(fdl_pipeline *pipeline, const fdl_arrow_source *source);

#ifdef __cplusplus
}
#endif
#endif
