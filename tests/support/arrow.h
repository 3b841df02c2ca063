/* A producer of Arrow streams, from tables that are written out by hand. Each record batch gets its
 * own copy of every buffer, so that a sanitizer sees a read beyond one or after its release. */
#ifndef FDL_TESTS_ARROW_H
#define FDL_TESTS_ARROW_H

#include "support/run.h"

#define BUFFER(type, ...)                                                \
    {                                                                    \
        (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) \
    }
#define CHARS(text)            \
    {                          \
        text, sizeof(text) - 1 \
    }
#define CHILDREN(...)                \
    .children = (const arrow_node[]) \
    {                                \
        __VA_ARGS__,                 \
        {                            \
            0                        \
        }                            \
    }
#define EXTENSION(name, json) \
    .metadata = {"ARROW:extension:name", name, "ARROW:extension:metadata", json}

/* A type with its array. */
typedef struct arrow_node {
    const char *name, *format;
    int64_t length, offset;
    struct arrow_buffer {
        const void *data;
        size_t size;
    } buffers[3];  /* those after the validity bitmap */
    uint8_t nulls; /* a bit for each slot */
    int shift;     /* misaligns the buffers by this many bytes */
    const char *metadata[4];
    const struct arrow_node *children, *dictionary;
} arrow_node;

typedef struct arrow_producer {
    const arrow_node *table;
    const arrow_node *later; /* if set, what streams after the first give */
    const arrow_node *given; /* if set, what the batches are made of, whatever the schema says */
    int64_t batch_rows;      /* by default, all; an empty batch comes before and after each */
    enum {
        SOUND,
        OPENS_ONCE,
        LACKS_SCHEMA,
        BREAKS_OFF
    } fault;
    /* If set, the producer has `open_fields`, which gives this table, or declines if it is empty.
     */
    const arrow_node *narrow;

    char asked[64]; /* the names that `open_fields` last got, each with a space after it */
    int opens;
    int held, most_held;      /* streams, schemas and batches that are not yet released */
    const void *first_buffer; /* of the first column of the last batch that had rows */
} arrow_producer;

void add_arrow(fdl_pipeline *pipeline, arrow_producer *producer, bool resident);

/* The source `arrow`, with `columns` unless that is NULL, and then the operators of a YAML text. */
fdl_pipeline *arrow_pipeline(arrow_producer *producer, bool resident, const char *columns,
                             const char *operators);

#endif
