/* The source `text`, which reads each line of a text file as one record. */
#include "formats/text/text.h"

#include "core/error.h"
#include "ops/sources/tables/rows.h"

typedef struct text {
    fdl_row_source rows;
    bool skip_blank;
} text;

static fdl_status parse_lines(const void *state, fdl_rows *rows, fdl_error *error)
{
    const text *self = state;
    if (self->rows.source.column_count == 0 || !fdl_rows_needs(rows, 0))
        return FDL_OK;
    return fdl_rows_lend_strings(rows, 0, NULL, rows->texts) ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status open_text(void *state, fdl_operator *op, fdl_error *error)
{
    text *self = state;
    const fdl_text_options options = {&self->rows.scan, self->skip_blank};
    const fdl_format format = {self->skip_blank ? "text 1, no blanks" : "text 1",
                               (const char *const[]){".txt", NULL}, .scan = fdl_text_scan,
                               .context = &options};
    FDL_TRY(fdl_row_source_open(&self->rows, format, parse_lines, op, error));
    return fdl_file_source_declare(&self->rows.source, &(fdl_column){"text", FDL_TEXT}, op, error);
}

const fdl_descriptor fdl_text_op = {
    .name = "text",
    .help = "Reads the lines of text files, plain or compressed. Columns: `text` (without the "
            "line's end) and `index`.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The files, or their folder."},
            {FDL_PARAM(text, skip_blank, BOOL), .fallback = "false",
             .help = "Whether to leave out all blank lines, and not only those at a file's end."},
            {FDL_ENCODING_PARAM},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(text),
    .open = open_text,
    FDL_ROW_SOURCE,
};
