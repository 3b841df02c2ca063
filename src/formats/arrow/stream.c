#include "formats/arrow/stream.h"

#include <errno.h>
#include <string.h>

#include "core/error.h"
#include "core/name_index.h"

static fdl_status fail_producer(struct ArrowArrayStream *stream, int code, const char *what,
                                fdl_error *error)
{
    const char *text = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    return fdl_fail(error, code == ENOMEM ? FDL_ERROR_SYSTEM : FDL_ERROR_DATA, "cannot get %s: %s",
                    what, text && text[0] ? text : strerror(code));
}

static void release_stream(struct ArrowArrayStream *stream)
{
    if (stream->release)
        stream->release(stream);
    *stream = (struct ArrowArrayStream){0};
}

/* Replaces the stream with a new one. If the producer declines to leave out fields, this returns
 * FDL_END and keeps the stream, and all fields are asked for from then on. */
static fdl_status open_stream(fdl_arrow_reader *self, fdl_arrow_schema *schema, fdl_error *error)
{
    const fdl_arrow_source *source = &self->source;
    const fdl_arrow_fields fields = self->fields;
    fdl_error cause;
    fdl_error_set(&cause, "`open` failed with no message");
    struct ArrowArrayStream opened = {0}, *stream = &self->stream;
    fdl_status status = fields.count > 0 ? source->open_fields(source->context, fields.names,
                                                               fields.count, &opened, &cause)
                                         : source->open(source->context, &opened, &cause);
    if (status == FDL_END && fields.count > 0) {
        self->fields.count = 0;
        return FDL_END;
    }
    if (status != FDL_OK)
        return fdl_fail(error, status < FDL_ERROR_USAGE ? FDL_ERROR_USAGE : status, "%s",
                        cause.message);
    release_stream(stream);
    *stream = opened;
    if (!stream->release || !stream->get_schema || !stream->get_next)
        return fdl_fail(error, FDL_ERROR_USAGE, "`open` gave no stream, or one that is released");

    struct ArrowSchema given = {0};
    const int code = stream->get_schema(stream, &given);
    if (code != 0)
        return fail_producer(stream, code, "the schema", error);
    fdl_arrow_schema_free(schema);
    status = fdl_arrow_schema_read(schema, &given, error);
    if (given.release)
        given.release(&given);
    return status;
}

static fdl_status open_later_stream(fdl_arrow_reader *self, fdl_error *error)
{
    FDL_TRY(open_stream(self, &self->later_schema, error));
    return fdl_arrow_schema_follow(&self->schema, &self->later_schema, self->fields, error);
}

fdl_status fdl_arrow_reader_open(fdl_arrow_reader *reader, const fdl_arrow_source *source,
                                 fdl_error *error)
{
    reader->source = *source;
    return open_stream(reader, &reader->schema, error);
}

static int64_t top_field_of(const fdl_arrow_column *column)
{
    const fdl_arrow_type *type = column->type;
    while (type->parent->parent)
        type = type->parent;
    return type - type->parent->children;
}

fdl_status fdl_arrow_reader_narrow(fdl_arrow_reader *reader, const fdl_arrow_columns *columns,
                                   const bool *needed, fdl_error *error)
{
    const fdl_arrow_type *root = &reader->schema.root;
    fdl_arena *arena = &reader->schema.arena;
    if (!reader->source.open_fields || columns->count == 0)
        return FDL_OK;
    bool *is_read = fdl_arena_zeroed(arena, (size_t)root->child_count, sizeof *is_read);
    fdl_arrow_fields fields = {fdl_arena_zeroed(arena, (size_t)root->child_count, sizeof(char *))};
    fdl_name_index seen;
    if (!is_read || !fields.names || !fdl_name_index_init(&seen, root->child_count, arena))
        return fdl_fail_memory(error);
    for (int i = 0; i < columns->count; i++)
        is_read[top_field_of(&columns->at[i])] |= !needed || needed[i];
    for (int64_t i = 0; i < root->child_count; i++) {
        const char *name = root->children[i].name;
        if (!fdl_name_index_add(&seen, name, i))
            return FDL_OK; /* fields of one name cannot be asked for by name */
        if (is_read[i])
            fields.names[fields.count++] = name;
    }
    if (fields.count == 0) /* some producers lose the count of rows without any field */
        fields.names[fields.count++] = root->children[top_field_of(columns->at)].name;
    if (fields.count == root->child_count)
        return FDL_OK;
    reader->fields = fields;
    const fdl_status status = open_later_stream(reader, error);
    return status == FDL_END ? FDL_OK : status;
}

fdl_status fdl_arrow_reader_rewind(fdl_arrow_reader *reader, fdl_error *error)
{
    release_stream(&reader->stream);
    fdl_status status = open_later_stream(reader, error);
    if (status == FDL_END)
        status = open_later_stream(reader, error);
    if (status == FDL_OK)
        return FDL_OK;
    release_stream(&reader->stream);
    return fdl_fail_within(error, status, "cannot read the table again: ");
}

fdl_status fdl_arrow_reader_next(fdl_arrow_reader *reader, struct ArrowArray *batch,
                                 fdl_error *error)
{
    struct ArrowArrayStream *stream = &reader->stream;
    fdl_arrow_batch_drop(batch);
    struct ArrowArray next = {0};
    const int code = stream->release ? stream->get_next(stream, &next) : 0;
    fdl_status status = FDL_END;
    if (code != 0) {
        status = fail_producer(stream, code, "the next record batch", error);
    } else if (next.release) {
        *batch = next;
        status = fdl_arrow_schema_check(reader->later_schema.root.format ? &reader->later_schema
                                                                         : &reader->schema,
                                        batch, error);
    }
    if (status != FDL_OK) {
        fdl_arrow_batch_drop(batch);
        release_stream(stream);
    }
    return status;
}

void fdl_arrow_reader_close(fdl_arrow_reader *reader)
{
    release_stream(&reader->stream);
    fdl_arrow_schema_free(&reader->later_schema);
    fdl_arrow_schema_free(&reader->schema);
}

void fdl_arrow_batch_drop(struct ArrowArray *batch)
{
    if (batch->release)
        batch->release(batch);
    *batch = (struct ArrowArray){0};
}
