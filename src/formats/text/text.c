#include "formats/text/text.h"

#include "core/error.h"

/* A piece's `state` is the number of blank lines at its end. */
static fdl_status scan_lines(const void *context, fdl_table_piece *piece, fdl_error *error)
{
    const fdl_text_options *options = context;
    int64_t *blank_tail = piece->state;
    for (fdl_line line;;) {
        FDL_TRY(fdl_table_piece_next_line(piece, &line, error));
        const bool blank = fdl_trim(line.text).size == 0;
        if (blank && options->skip_blank)
            continue;
        *blank_tail = blank ? *blank_tail + 1 : 0;
        fdl_line decoded = line;
        const fdl_status status = fdl_lines_decode(&piece->lines, &decoded, &piece->scratch, NULL);
        if (decoded.text.data != line.text.data)
            fdl_arena_reset(&piece->scratch);
        if (status == FDL_ERROR_SYSTEM)
            return fdl_fail_memory(error);
        FDL_TRY(
            fdl_table_stats_add_row(&piece->stats, &piece->index, &line, status == FDL_OK, error));
    }
}

static bool join_blank_tails(const void *context, fdl_table_piece *total,
                             const fdl_table_piece *piece)
{
    int64_t *blank_tail = total->state;
    const int64_t added = *(const int64_t *)piece->state;
    *blank_tail = added == piece->index.count ? *blank_tail + added : added;
    return true;
}

static fdl_status drop_blank_tail(const void *context, fdl_table_piece *total, fdl_error *error)
{
    const int64_t blank_tail = *(const int64_t *)total->state;
    total->stats.summary.valid_rows -= blank_tail;
    total->index.count -= blank_tail;
    total->index.extents.size -= (size_t)blank_tail * sizeof(fdl_extent);
    return FDL_OK;
}

fdl_status fdl_text_scan(const void *context, const fdl_file *file, fdl_index *index,
                         fdl_error *error)
{
    static const fdl_table_scanner scanner = {sizeof(int64_t), .scan_rows = scan_lines,
                                              .join = join_blank_tails, .finish = drop_blank_tail};
    fdl_text_options options = *(const fdl_text_options *)context;
    return fdl_table_scan(&scanner, &options, options.settings, file, index, error);
}
