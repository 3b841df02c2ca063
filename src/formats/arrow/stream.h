/* Reads a table's record batches from its producer, in one pass after another. */
#ifndef FDL_FORMATS_ARROW_STREAM_H
#define FDL_FORMATS_ARROW_STREAM_H

#include "formats/arrow/columns.h"

/* It must not be moved once it is open. A zeroed reader may be closed. */
typedef struct fdl_arrow_reader {
    fdl_arrow_source source;
    fdl_arrow_schema schema; /* of the whole table */
    fdl_arrow_fields fields; /* that the producer is asked for */
    struct ArrowArrayStream stream;
    fdl_arrow_schema later_schema; /* of `stream`; zeroed while that is the first stream */
} fdl_arrow_reader;

/* Opens the first stream, and reads the schema. The caller closes the reader, also on failure. */
fdl_status fdl_arrow_reader_open(fdl_arrow_reader *reader, const fdl_arrow_source *source,
                                 fdl_error *error);

/* Lets the producer leave out the fields that hold no needed column. It must be called before the
 * first record batch is read. `needed` has an entry for each column, or is NULL if all are. */
fdl_status fdl_arrow_reader_narrow(fdl_arrow_reader *reader, const fdl_arrow_columns *columns,
                                   const bool *needed, fdl_error *error);

/* Goes back to the table's first row. */
fdl_status fdl_arrow_reader_rewind(fdl_arrow_reader *reader, fdl_error *error);

/* Releases `batch`, and replaces it with the next record batch, which may be empty. At the end or
 * on failure, `batch` is left zeroed and the stream is released. */
fdl_status fdl_arrow_reader_next(fdl_arrow_reader *reader, struct ArrowArray *batch,
                                 fdl_error *error);

void fdl_arrow_reader_close(fdl_arrow_reader *reader);

/* Releases the batch, unless it is zeroed, and leaves it zeroed. */
void fdl_arrow_batch_drop(struct ArrowArray *batch);

#endif
