#include "formats/text/text.h"

#include "core/error.h"
#include "formats/text/table_stats.h"

static fdl_status scan_lines(const void *context, fdl_lines *lines, fdl_table_stats *stats,
                             fdl_arena *scratch, fdl_index *index, fdl_error *error)
{
    const fdl_text_options *options = context;
    int64_t blank_tail = 0;
    fdl_line line;
    fdl_status status = FDL_OK;
    while ((status = fdl_lines_next(lines, &line, error)) == FDL_OK) {
        const bool blank = fdl_trim(line.text).size == 0;
        if (blank && options->skip_blank)
            continue;
        blank_tail = blank ? blank_tail + 1 : 0;
        fdl_line decoded = line;
        fdl_arena_reset(scratch);
        status = fdl_lines_decode(lines, &decoded, scratch, NULL);
        if (status == FDL_ERROR_SYSTEM)
            return fdl_fail_memory(error);
        FDL_TRY(fdl_table_stats_add_row(stats, index, &line, status == FDL_OK, error));
    }
    stats->summary.valid_rows -= blank_tail;
    index->count -= blank_tail;
    index->extents.size -= (size_t)blank_tail * sizeof(fdl_extent);
    return status;
}

fdl_status fdl_text_scan(const void *options, const fdl_file *file, fdl_index *index,
                         fdl_error *error)
{
    return fdl_table_scan(scan_lines, options, file, ((const fdl_text_options *)options)->encoding,
                          index, error);
}
