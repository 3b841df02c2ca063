#include "formats/json/jsonl.h"

#include <inttypes.h>

#include "core/error.h"
#include "formats/json/fields.h"
#include "formats/text/table_scan.h"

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

static fdl_status scan_line(fdl_json_fields *fields, fdl_lines *lines, const fdl_line *line,
                            fdl_index *index, fdl_error *error)
{
    if (index->count == 0)
        FDL_TRY(check_first_line(line, error));
    fdl_line decoded = *line;
    fdl_json_parser parser = {fields->scratch};
    fdl_status status = fdl_lines_decode(lines, &decoded, fields->scratch, NULL);
    if (status == FDL_OK)
        status = fdl_json_parse_unpadded_row(&parser, decoded.text, NULL);
    if (status == FDL_ERROR_SYSTEM)
        return fdl_fail_memory(error);
    if (status == FDL_OK)
        FDL_TRY(fdl_json_fields_add_row(fields, parser.values, line->number));
    return fdl_table_stats_add_row(fields->stats, index, line, status == FDL_OK, error);
}

static fdl_status scan_lines(const void *context, fdl_table_piece *piece, fdl_error *error)
{
    fdl_json_fields fields = {&piece->stats, &piece->scratch, error};
    fdl_status status = FDL_OK;
    for (fdl_line line; status == FDL_OK; fdl_arena_reset(&piece->scratch)) {
        status = fdl_table_piece_next_line(piece, &line, error);
        if (status == FDL_OK && fdl_trim(line.text).size > 0)
            status = scan_line(&fields, &piece->lines, &line, &piece->index, error);
    }
    fdl_json_fields_free(&fields);
    return status;
}

/* Which of an object's fields are counted can depend on the order of the rows. */
static bool has_no_objects(const void *context, fdl_table_piece *total,
                           const fdl_table_piece *piece)
{
    for (int64_t i = 0; i < piece->stats.summary.column_count; i++) {
        if (fdl_table_stats_column(&piece->stats, i)->objects > 0)
            return false;
    }
    return true;
}

fdl_status fdl_jsonl_scan(const void *settings, const fdl_file *file, fdl_index *index,
                          fdl_error *error)
{
    static const fdl_table_scanner scanner = {.scan_rows = scan_lines, .join = has_no_objects};
    return fdl_table_scan(&scanner, NULL, (fdl_scan_settings *)settings, file, index, error);
}
