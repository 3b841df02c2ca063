#include "ops/sources/files/chunk.h"

#include "core/columns.h"
#include "core/error.h"

static fdl_status read_records(fdl_file_source *source, fdl_columns *chunk, bool bypass_cache,
                               fdl_chunk_record *records, fdl_error *error)
{
    fdl_file_part *parts = fdl_columns_scratch(chunk, (size_t)chunk->count * sizeof *parts);
    char **bytes = fdl_columns_scratch(chunk, (size_t)chunk->count * sizeof *bytes);
    if (!parts || !bytes)
        return fdl_fail_memory(error);
    fdl_read_context context = {
        .scratch = chunk->arena, .sample = chunk->sample, .bypass_cache = bypass_cache};
    for (int64_t row = 0; row < chunk->count; row++) {
        FDL_TRY(fdl_file_source_find(source, chunk->indices[row], &context, error));
        const fdl_extent extent = context.extent;
        FDL_TRY(fdl_read_check_size(extent, error));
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
