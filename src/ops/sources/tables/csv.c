/* The source `csv`, which reads CSV and TSV files. The order of the columns may differ between
 * files. */
#include "formats/csv/csv.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "core/base.h"
#include "core/error.h"
#include "core/name_index.h"
#include "core/text.h"
#include "io/paths.h"
#include "io/remote/url.h"
#include "ops/sources/tables/csv_rows.h"

#define OPTION(field, param_type) \
    .name = #field, .type = FDL_PARAM_##param_type, .offset = offsetof(csv, source.options.field)

typedef struct csv {
    fdl_csv_source source;
    const char *delimiter;
} csv;

/* `names` is scratch space. It must have the capacity for the columns of any file. */
static fdl_status find_cell_positions(const csv *self, const fdl_record_file *file,
                                      fdl_name_index *names, int *cell_positions, fdl_error *error)
{
    const fdl_stats_view view = fdl_index_stats_view(&file->index);
    fdl_name_index_clear(names);
    for (int64_t position = 0; position < view.summary->column_count; position++)
        fdl_name_index_add(names, fdl_stats_view_name(view, position), position);
    for (int i = 0; i < self->source.table.rows.source.column_count; i++) {
        const char *name = self->source.table.selected[i].stored_name;
        cell_positions[i] = (int)fdl_name_index_find(names, name);
        if (cell_positions[i] < 0)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "%s has no column '%s', as other files do; name those that all have "
                            "in `columns`",
                            file->path, name);
    }
    return FDL_OK;
}

static bool are_same(const fdl_csv_file_layout *a, const fdl_csv_file_layout *b, int column_count)
{
    return a->dialect.delimiter == b->dialect.delimiter && a->width == b->width &&
           memcmp(a->cell_positions, b->cell_positions, (size_t)column_count * sizeof(int)) == 0;
}

/* Neighbouring files that are alike share a layout, so that their rows can share a tile. */
static fdl_status find_layouts(csv *self, fdl_arena *arena, fdl_error *error)
{
    const fdl_file_source *source = &self->source.table.rows.source;
    fdl_name_index names;
    const fdl_csv_file_layout **layouts = self->source.layouts =
        fdl_arena_zeroed(arena, (size_t)source->files.count, sizeof(const fdl_csv_file_layout *));
    if (!layouts ||
        !fdl_name_index_init(&names, self->source.table.rows.stats.summary.column_count, arena))
        return fdl_fail_memory(error);
    const fdl_csv_file_layout *last = NULL;
    for (int64_t i = 0; i < source->files.count; i++) {
        const fdl_record_file *file = &source->files.files[i];
        if (file->index.count == 0)
            continue;
        fdl_csv_file_layout *layout = fdl_arena_alloc(arena, sizeof *layout);
        int *cell_positions = fdl_arena_zeroed(arena, (size_t)source->column_count, sizeof(int));
        if (!layout || !cell_positions)
            return fdl_fail_memory(error);
        FDL_TRY(find_cell_positions(self, file, &names, cell_positions, error));
        *layout = fdl_csv_file_layout_of(&self->source, file);
        layout->cell_positions = cell_positions;
        layouts[i] = last = last && are_same(last, layout, source->column_count) ? last : layout;
    }
    return FDL_OK;
}

static fdl_status parse_delimiter(const char *text, char *delimiter, fdl_error *error)
{
    static const char *const named[][2] = {
        {"tab", "\t"}, {"\\t", "\t"}, {"comma", ","}, {"semicolon", ";"}, {"space", " "},
    };
    for (size_t i = 0; i < FDL_LENGTH(named); i++)
        text = strcmp(text, named[i][0]) == 0 ? named[i][1] : text;
    *delimiter = text[0];
    if (text[1] || text[0] & 0x80 || strchr("\"\r\n", text[0]))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "delimiter: '%s' is not tab, comma, semicolon, space or one character of "
                        "ASCII that can divide cells",
                        text);
    return FDL_OK;
}

static fdl_text make_index_name(const fdl_csv_options *options)
{
    uint64_t names_hash = 0;
    for (int i = 0; i < options->names.count; i++)
        names_hash = XXH3_64bits_withSeed(options->names.texts[i], strlen(options->names.texts[i]),
                                          names_hash + 1);
    fdl_text name;
    fdl_text_set(&name, "csv 2 %d %d %d %d %" PRId64 " %" PRId64 " %d %d %" PRIx64,
                 options->delimiter, options->quotes, options->named_delimiter, options->header,
                 options->header_line, options->first_line, options->decimal, options->totals,
                 names_hash);
    return name;
}

static bool all_end_with(const fdl_list *paths, const char *ending)
{
    for (int i = 0; i < paths->count; i++) {
        const fdl_text shown = fdl_url_shown(paths->texts[i]);
        if (!fdl_path_has_ending(shown.chars, (const char *const[]){ending, NULL}))
            return false;
    }
    return true;
}

static fdl_status open_csv(void *state, fdl_operator *op, fdl_error *error)
{
    csv *self = state;
    fdl_csv_options *options = &self->source.options;
    options->settings = &self->source.table.rows.scan;
    options->kernels = fdl_csv_kernels_for(op->run->isa);
    const fdl_list *paths = &self->source.table.rows.source.path;
    if (all_end_with(paths, ".csv"))
        options->named_delimiter = ',';
    else if (all_end_with(paths, ".tsv"))
        options->named_delimiter = '\t';
    /* Every name in `columns` must be in the header, so giving any confirms that there is a
     * header. */
    if (options->header == FDL_HAS_HEADER_UNLESS_DOUBTFUL && self->source.table.columns.count > 0)
        options->header = FDL_HAS_HEADER;
    if (self->delimiter)
        FDL_TRY(parse_delimiter(self->delimiter, &options->delimiter, error));
    if (options->header_line > 0 && options->header == FDL_HAS_NO_HEADER)
        return fdl_fail(error, FDL_ERROR_USAGE, "give either header_line or header: false");
    if (options->first_line > 0 && options->first_line <= options->header_line)
        return fdl_fail(error, FDL_ERROR_USAGE, "first_line must lie below header_line");

    const fdl_text name = make_index_name(options);
    const fdl_format format = {name.chars, (const char *const[]){".csv", ".tsv", NULL},
                               .scan = fdl_csv_scan, .context = options};
    FDL_TRY(fdl_row_source_open(&self->source.table.rows, format, fdl_csv_source_parse, op, error));
    FDL_TRY(fdl_table_source_declare(&self->source.table, op, error));
    return find_layouts(self, &op->arena, error);
}

const fdl_descriptor fdl_csv_op = {
    .name = "csv",
    .help = "Reads CSV and TSV files, plain or compressed. Columns: the table's and `index`. Each "
            "gets the first of bool, int64, float64 and text that holds its cells in all rows.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The files, or their folder."},
            {FDL_COLUMNS_PARAM},
            {FDL_TYPES_PARAM},
            {FDL_PARAM(csv, delimiter, TEXT),
             .help = "One character, `tab` or `space`. By default, whichever of comma, semicolon, "
                     "tab and `|` fits a file's first rows."},
            {OPTION(header, CHOICE), .fallback = "auto",
             .choices = (const char *const[]){"false", "true", "auto", NULL},
             .help = "Whether a row names the columns. If not, they are `column_1` and so on. By "
                     "default one does, but a row that could as well be data is refused."},
            {OPTION(names, TEXT), .max_count = FDL_MAX_TABLE_COLUMNS,
             .help = "Names for the columns of files with no header. With `header_line`, they "
                     "replace the header's."},
            {OPTION(header_line, INT), .min = 1,
             .help = "The line of the header, from 1. By default, the first below any title."},
            {OPTION(first_line, INT), .min = 1,
             .help = "The line at which the data starts. By default, the one after the header."},
            {OPTION(decimal, CHOICE), .fallback = "plain",
             .choices = (const char *const[]){"plain", "point", "comma", NULL},
             .help = "How numbers are written: 1234.5, also 1,234.5, or 1.234,5."},
            {OPTION(quotes, CHOICE), .fallback = "auto",
             .choices = (const char *const[]){"false", "true", "auto", NULL},
             .help = "Whether quotes enclose cells. If not, they are part of the text. By default "
                     "they do, but TSV in which they would join whole rows is refused."},
            {OPTION(totals, CHOICE), .fallback = "refuse",
             .choices = (const char *const[]){"refuse", "skip", "keep", NULL},
             .help = "What to do with a row of \"Total\" and numbers. `refuse` minds only a file's "
                     "last row."},
            {FDL_ENCODING_PARAM},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(csv),
    .open = open_csv,
    FDL_ROW_SOURCE,
};
