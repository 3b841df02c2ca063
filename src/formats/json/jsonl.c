#include "formats/json/jsonl.h"

#include <inttypes.h>

#include "core/error.h"
#include "formats/json/fields.h"

/* Refuses a file that is one JSON list, or has objects that span lines. Otherwise all of its lines
 * would be bad samples or, worse, only most of them. */
static fdl_status check_first_line(const fdl_line *line, fdl_error *error)
{
    const fdl_string text = fdl_trim(line->text);
    const bool list = text.data[0] == '[';
    if (!list && (text.data[0] != '{' || text.size > 1))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "line %" PRId64 " starts %s, but each line must be one object; `jq -c '%s'` "
                    "converts such a file",
                    line->number, list ? "a list" : "an object of several lines",
                    list ? ".[]" : ".");
}

static fdl_status scan_line(fdl_table_piece *piece, fdl_json_parser *parser,
                            fdl_json_fields *fields, const fdl_line *line, fdl_error *error)
{
    if (!piece->is_ahead && piece->index.count == 0)
        FDL_TRY(check_first_line(line, error));
    fdl_line decoded = *line;
    const fdl_json_value *row = NULL;
    fdl_status status = fdl_lines_decode(&piece->lines, &decoded, &piece->scratch, NULL);
    if (status == FDL_OK)
        status = fdl_json_parse_row(parser, decoded.text, &row, NULL);
    if (status == FDL_ERROR_SYSTEM)
        return fdl_fail_memory(error);
    if (row)
        FDL_TRY(fdl_json_fields_add_row(fields, row, line->number));
    return fdl_table_stats_add_row(&piece->stats, &piece->index, line, row != NULL, error);
}

static fdl_status scan_lines(const void *context, fdl_table_piece *piece, fdl_error *error)
{
    const fdl_jsonl_options *options = context;
    fdl_json_parser parser;
    fdl_json_fields fields = {&piece->stats, &parser, error};
    fdl_status status = FDL_OK;
    for (fdl_line line; status == FDL_OK; fdl_arena_reset(&piece->scratch)) {
        parser = (fdl_json_parser){options->kernels, &piece->scratch};
        status = fdl_table_piece_next_line(piece, &line, error);
        if (status == FDL_OK && fdl_trim(line.text).size > 0)
            status = scan_line(piece, &parser, &fields, &line, error);
    }
    fdl_json_fields_free(&fields);
    return status;
}

static bool can_join(const void *context, fdl_table_piece *total, const fdl_table_piece *piece)
{
    return fdl_json_fields_can_merge(&total->stats, &piece->stats);
}

fdl_status fdl_jsonl_scan(const void *options, const fdl_file *file, fdl_index *index,
                          fdl_error *error)
{
    static const fdl_table_scanner scanner = {.scan_rows = scan_lines, .join = can_join};
    fdl_jsonl_options context = *(const fdl_jsonl_options *)options;
    return fdl_table_scan(&scanner, &context, context.settings, file, index, error);
}
