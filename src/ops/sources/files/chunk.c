#include "ops/sources/files/chunk.h"

#include "core/columns.h"
#include "core/error.h"

enum {
    MIN_RUN = 16,
    MAX_RUN_GAP = 64, /* enough for line ends and record headers */
};

/* A chunk's records, which follow each other in one file's index. */
typedef struct record_run {
    const fdl_extent *extents;
    int64_t count;
    int64_t size; /* from the start of the first to the end of the last */
} record_run;

static bool find_run(const fdl_columns *chunk, const fdl_read_context *first, record_run *run)
{
    const fdl_index *index = &first->file->index;
    const int64_t count = chunk->count, *indices = chunk->indices;
    if (count < MIN_RUN || index->extents.size == 0 || first->number + count > index->count ||
        indices[count - 1] != indices[0] + count - 1)
        return false;
    int64_t wrong = 0;
    for (int64_t row = 1; row < count; row++)
        wrong |= indices[row] - indices[row - 1] - 1;
    const fdl_extent *extents = (const fdl_extent *)index->extents.data + first->number;
    *run = (record_run){extents, count,
                        extents[count - 1].offset + extents[count - 1].size - extents->offset};
    return !wrong && run->size <= FDL_MAX_CHUNK_BYTES;
}

static bool has_small_gaps(record_run run)
{
    bool apart = false;
    for (const fdl_extent *next = run.extents + 1; next < run.extents + run.count; next++)
        apart |= (uint64_t)(next->offset - next[-1].offset - next[-1].size) > MAX_RUN_GAP;
    return !apart;
}

static fdl_status read_as_one(fdl_read_context *context, record_run run, fdl_chunk_record *all,
                              fdl_error *error)
{
    *all = (fdl_chunk_record){context->file, context->number, NULL, (size_t)run.size};
    fdl_file_part part = {context->file - context->files->files, run.extents->offset, run.size};
    fdl_read_expect_runs(context, run.count, 1);
    return fdl_read_near_parts(context, &part, 1, &all->bytes, error);
}

static fdl_status read_run(fdl_read_context *context, record_run run, fdl_chunk_record *records,
                           fdl_error *error)
{
    fdl_chunk_record all;
    FDL_TRY(read_as_one(context, run, &all, error));
    const int64_t start = run.extents->offset;
    for (int64_t row = 0; row < run.count; row++)
        records[row] = (fdl_chunk_record){all.file, all.number + row,
                                          all.bytes + (run.extents[row].offset - start),
                                          (size_t)run.extents[row].size};
    return FDL_OK;
}

/* A copy in the disk cache could change unnoticed, so its rows are always checked. */
fdl_status fdl_file_source_read_regular_rows(fdl_file_source *source, fdl_columns *chunk,
                                             fdl_chunk_record *all, fdl_error *error)
{
    fdl_read_context context = {.scratch = chunk->arena, .sample = chunk->sample};
    FDL_TRY(fdl_file_source_find(source, chunk->indices[0], &context, error));
    record_run run;
    return context.file->index.has_regular_rows && !fdl_record_file_is_copied(context.file) &&
                   find_run(chunk, &context, &run)
               ? read_as_one(&context, run, all, error)
               : FDL_END;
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
    record_run run;
    if (find_run(chunk, &context, &run) && has_small_gaps(run))
        return read_run(&context, run, records, error);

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
