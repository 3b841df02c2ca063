#include "formats/arrow/stream.h"

#include <errno.h>
#include <string.h>

#include "core/error.h"

static fdl_status fail_producer(struct ArrowArrayStream *stream, int code, const char *what,
                                fdl_error *error)
{
    const char *text = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    return fdl_fail(error, code == ENOMEM ? FDL_ERROR_SYSTEM : FDL_ERROR_DATA, "cannot get %s: %s",
                    what, text && text[0] ? text : strerror(code));
}

fdl_status fdl_arrow_stream_open(struct ArrowArrayStream *stream, const fdl_arrow_source *source,
                                 fdl_arrow_schema *schema, fdl_error *error)
{
    fdl_error cause;
    fdl_error_set(&cause, "`open` failed with no message");
    struct ArrowArrayStream opened = {0};
    fdl_status status = source->open(source->context, &opened, &cause);
    if (status != FDL_OK)
        return fdl_fail(error, status < FDL_ERROR_USAGE ? FDL_ERROR_USAGE : status, "%s",
                        cause.message);
    *stream = opened;
    if (!stream->release || !stream->get_schema || !stream->get_next)
        return fdl_fail(error, FDL_ERROR_USAGE, "`open` gave no stream, or one that is released");

    struct ArrowSchema given = {0};
    const int code = stream->get_schema(stream, &given);
    if (code != 0)
        return fail_producer(stream, code, "the schema", error);
    status = fdl_arrow_schema_read(schema, &given, error);
    if (given.release)
        given.release(&given);
    return status;
}

fdl_status fdl_arrow_stream_next(struct ArrowArrayStream *stream, const fdl_arrow_schema *schema,
                                 struct ArrowArray *batch, fdl_error *error)
{
    fdl_arrow_batch_drop(batch);
    struct ArrowArray next = {0};
    const int code = stream->release ? stream->get_next(stream, &next) : 0;
    fdl_status status = FDL_END;
    if (code != 0) {
        status = fail_producer(stream, code, "the next record batch", error);
    } else if (next.release) {
        *batch = next;
        status = fdl_arrow_schema_check(schema, batch, error);
    }
    if (status != FDL_OK) {
        fdl_arrow_batch_drop(batch);
        fdl_arrow_stream_close(stream);
    }
    return status;
}

void fdl_arrow_stream_close(struct ArrowArrayStream *stream)
{
    if (stream->release)
        stream->release(stream);
    *stream = (struct ArrowArrayStream){0};
}

void fdl_arrow_batch_drop(struct ArrowArray *batch)
{
    if (batch->release)
        batch->release(batch);
    *batch = (struct ArrowArray){0};
}
