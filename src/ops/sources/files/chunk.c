#include "ops/sources/files/chunk.h"

#include <string.h>

#include "core/clock.h"
#include "core/columns.h"
#include "core/error.h"

enum {
    MAX_GAP = 512, /* records that are at most this far apart are read together */
};

static fdl_status locate_records(const fdl_file_source *source, const fdl_columns *chunk,
                                 fdl_chunk_record *records, fdl_read_context *context,
                                 fdl_error *error)
{
    for (int64_t row = 0; row < chunk->count; row++) {
        FDL_TRY(fdl_file_source_find(source, chunk->indices[row], context, error));
        FDL_TRY(fdl_read_check_size(context->extent, error));
        records[row] =
            (fdl_chunk_record){context->file, context->number, NULL, (size_t)context->extent.size};
    }
    return FDL_OK;
}

static int64_t offset_of(const fdl_chunk_record *record)
{
    return fdl_index_at(&record->file->index, record->number).offset;
}

/* Reads the first record and its neighbours, and sets `*count` to their number. */
static fdl_status read_neighbours(fdl_read_context *context, fdl_chunk_record *records,
                                  int64_t *count, fdl_error *error)
{
    fdl_extent all = {offset_of(records), (int64_t)records->size};
    int64_t end = 1;
    for (; end < *count && records[end].file == records->file; end++) {
        const int64_t gap = offset_of(&records[end]) - (all.offset + all.size);
        if (gap < 0 || gap > MAX_GAP)
            break;
        all.size += gap + (int64_t)records[end].size;
    }
    char *bytes = fdl_arena_alloc(context->scratch, (size_t)all.size + FDL_RECORD_PADDING);
    if (!bytes)
        return fdl_fail_memory(error);
    memset(bytes + all.size, 0, FDL_RECORD_PADDING);
    for (int64_t i = 0; i < end; i++)
        records[i].bytes = bytes + (offset_of(&records[i]) - all.offset);
    *count = end;
    context->file = records->file;
    return fdl_read_into(context, all, bytes, error);
}

static fdl_status read_records(fdl_read_context *context, fdl_chunk_record *records, int64_t count,
                               fdl_error *error)
{
    for (int64_t row = 0, taken = 0; row < count; row += taken) {
        taken = count - row;
        FDL_TRY(read_neighbours(context, records + row, &taken, error));
    }
    return FDL_OK;
}

static bool has_bad_remote_row(const fdl_columns *chunk, const fdl_chunk_record *records,
                               fdl_status status)
{
    const bool any_may_be_bad = status == FDL_ERROR_DATA;
    for (int64_t row = 0; (any_may_be_bad || chunk->marks) && row < chunk->count; row++) {
        if ((any_may_be_bad || chunk->marks[row].failure) &&
            fdl_record_file_has_ranges(records[row].file))
            return true;
    }
    return false;
}

fdl_status fdl_file_source_parse_chunk(fdl_file_source *source, fdl_columns *chunk,
                                       fdl_chunk_parser parse, fdl_error *error)
{
    fdl_chunk_record *records = fdl_columns_scratch(chunk, (size_t)chunk->count * sizeof *records);
    if (!records)
        return fdl_fail_memory(error);
    fdl_read_context context = {.scratch = chunk->arena, .sample = chunk->sample};
    FDL_TRY(locate_records(source, chunk, records, &context, error));
    context.timed = !source->stream;
    fdl_status status = read_records(&context, records, chunk->count, error);
    if (status == FDL_OK && context.timed)
        fdl_prefetch_gate_after(&source->prefetch_gate,
                                fdl_now() - context.nanoseconds / chunk->count,
                                context.size_read / (size_t)chunk->count);
    if (status == FDL_OK)
        status = parse(source, chunk, records, error);
    if (!has_bad_remote_row(chunk, records, status))
        return status;

    /* The damage may be in the cached copy. The engine calls again with that row alone. */
    chunk->marks = NULL;
    if (chunk->count > 1)
        return fdl_fail(error, FDL_ERROR_DATA, "a record is bad");
    context.bypass_cache = true;
    FDL_TRY(read_records(&context, records, 1, error));
    FDL_TRY(parse(source, chunk, records, error));
    if (!has_bad_remote_row(chunk, records, FDL_OK))
        fdl_record_file_drop_copy(records->file);
    return FDL_OK;
}
