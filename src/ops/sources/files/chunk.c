#include "ops/sources/files/chunk.h"

#include "core/columns.h"
#include "core/error.h"

enum {
    MIN_RUN = 16,
    MAX_RUN_GAP = 64, /* enough for line ends and record headers */
};

/* Returns the extents of the chunk's records if they are neighbours in one file, or else NULL. */
static const fdl_extent *find_run(const fdl_columns *chunk, const fdl_read_context *first)
{
    const fdl_index *index = &first->file->index;
    const int64_t count = chunk->count, *indices = chunk->indices;
    if (count < MIN_RUN || index->extents.size == 0 || first->number + count > index->count ||
        indices[count - 1] != indices[0] + count - 1)
        return NULL;
    const fdl_extent *extents = (const fdl_extent *)index->extents.data + first->number;
    bool apart = false;
    for (int64_t row = 1; row < count; row++) {
        const int64_t gap = extents[row].offset - extents[row - 1].offset - extents[row - 1].size;
        apart |= (indices[row] != indices[0] + row) | (gap < 0) | (gap > MAX_RUN_GAP);
    }
    const int64_t size = extents[count - 1].offset + extents[count - 1].size - extents->offset;
    return apart || size > FDL_MAX_CHUNK_BYTES ? NULL : extents;
}

static fdl_status read_run(fdl_read_context *context, const fdl_extent *extents, int64_t count,
                           fdl_chunk_record *records, fdl_error *error)
{
    const fdl_record_file *file = context->file;
    const int64_t start = extents->offset, first = context->number;
    fdl_file_part part = {file - context->files->files, start,
                          extents[count - 1].offset + extents[count - 1].size - start};
    char *bytes = NULL;
    fdl_read_expect_runs(context, count, 1);
    FDL_TRY(fdl_read_near_parts(context, &part, 1, &bytes, error));
    for (int64_t row = 0; row < count; row++)
        records[row] = (fdl_chunk_record){file, first + row, bytes + (extents[row].offset - start),
                                          (size_t)extents[row].size};
    return FDL_OK;
}

static fdl_status read_records(fdl_file_source *source, fdl_columns *chunk, bool bypass_cache,
                               fdl_chunk_record *records, fdl_error *error)
{
    fdl_read_context context = {
        .scratch = chunk->arena, .sample = chunk->sample, .bypass_cache = bypass_cache};
    FDL_TRY(fdl_file_source_find(source, chunk->indices[0], &context, error));
    records[0] =
        (fdl_chunk_record){context.file, context.number, NULL, (size_t)context.extent.size};
    const fdl_ready_part *ready = chunk->count == 1 && !bypass_cache && !source->find_other_part
                                      ? fdl_sample_take_ready(chunk->sample)
                                      : NULL;
    if (ready) {
        records->bytes = (char *)ready->bytes;
        return FDL_OK;
    }
    const fdl_extent *run = find_run(chunk, &context);
    if (run)
        return read_run(&context, run, chunk->count, records, error);

    fdl_file_part *parts = fdl_columns_scratch(chunk, (size_t)chunk->count * sizeof *parts);
    char **bytes = fdl_columns_scratch(chunk, (size_t)chunk->count * sizeof *bytes);
    if (!parts || !bytes)
        return fdl_fail_memory(error);
    for (int64_t row = 0, size = 0; row < chunk->count; row++) {
        FDL_TRY(fdl_file_source_find(source, chunk->indices[row], &context, error));
        const fdl_extent extent = context.extent;
        FDL_TRY(fdl_read_check_size(extent, error));
        size += extent.size;
        FDL_TRY(fdl_columns_check_size(chunk, (size_t)size, error));
        records[row] = (fdl_chunk_record){context.file, context.number, NULL, (size_t)extent.size};
        parts[row] =
            (fdl_file_part){context.file - context.files->files, extent.offset, extent.size};
    }
    FDL_TRY(fdl_read_near_parts(&context, parts, chunk->count, bytes, error));
    for (int64_t row = 0; row < chunk->count; row++)
        records[row].bytes = bytes[row];
    return FDL_OK;
}

static bool has_bad_remote_row(const fdl_columns *chunk, const fdl_chunk_record *records,
                               fdl_status status)
{
    const bool any_may_be_bad = status == FDL_ERROR_DATA;
    for (int64_t row = 0; (any_may_be_bad || chunk->marks) && row < chunk->count; row++) {
        if ((any_may_be_bad || chunk->marks[row].failure) && records[row].file &&
            fdl_record_file_has_ranges(records[row].file))
            return true;
    }
    return false;
}

fdl_status fdl_file_source_parse_chunk(fdl_file_source *source, fdl_columns *chunk,
                                       fdl_chunk_parser parse, fdl_error *error)
{
    fdl_chunk_record *records =
        fdl_arena_zeroed(chunk->arena, (size_t)chunk->count, sizeof *records);
    if (!records)
        return fdl_fail_memory(error);
    fdl_status status = read_records(source, chunk, false, records, error);
    if (status == FDL_OK)
        status = parse(source, chunk, records, error);
    if (!has_bad_remote_row(chunk, records, status))
        return status;

    /* The damage may be in the cached copy. The engine calls again with that row alone. */
    chunk->marks = NULL;
    if (chunk->count > 1)
        return fdl_fail(error, FDL_ERROR_DATA, "a record is bad");
    FDL_TRY(read_records(source, chunk, true, records, error));
    FDL_TRY(parse(source, chunk, records, error));
    if (!has_bad_remote_row(chunk, records, FDL_OK))
        fdl_record_file_drop_copy(records->file);
    return FDL_OK;
}
