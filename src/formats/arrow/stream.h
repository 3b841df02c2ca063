/* Reads the record batches of one stream from a producer. */
#ifndef FDL_FORMATS_ARROW_STREAM_H
#define FDL_FORMATS_ARROW_STREAM_H

#include "formats/arrow/schema.h"

/* Opens a new stream, and reads its schema into `schema`, which is zeroed. The caller closes the
 * stream and frees the schema, also on failure. */
fdl_status fdl_arrow_stream_open(struct ArrowArrayStream *stream, const fdl_arrow_source *source,
                                 fdl_arrow_schema *schema, fdl_error *error);

/* Releases `batch`, and replaces it with the next record batch, which may be empty. At the end or
 * on failure, `batch` is left zeroed and the stream is closed. */
fdl_status fdl_arrow_stream_next(struct ArrowArrayStream *stream, const fdl_arrow_schema *schema,
                                 struct ArrowArray *batch, fdl_error *error);

/* Each releases its argument, unless that is zeroed, and leaves it zeroed. */
void fdl_arrow_stream_close(struct ArrowArrayStream *stream);
void fdl_arrow_batch_drop(struct ArrowArray *batch);

#endif
