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
#include "formats/csv/split.h"
#include "io/paths.h"
#include "io/remote/url.h"
#include "ops/sources/tables/columns.h"

#define OPTION(field, param_type) \
    .name = #field, .type = FDL_PARAM_##param_type, .offset = offsetof(csv, options.field)

typedef struct csv {
    fdl_table_source table;
    const char *delimiter;
    fdl_csv_options options;

    const int **cell_positions; /* for each file and column, the position of its cell in a row */
} csv;

/* A column that is being written. */
typedef struct output {
    int position;
    fdl_dtype dtype;
    char *values; /* numbers, or an fdl_string for each row */
} output;

/* The work on one set of rows. */
typedef struct conversion {
    const csv *source;
    fdl_rows *rows;
    output *outputs;
    int count;
    fdl_string *tile; /* for each row of a tile, the cell of each output */

    /* These describe the file of the last row. */
    const fdl_record_file *file;
    fdl_dialect dialect;
    int64_t width;
    const int *cell_positions;
    fdl_csv_cells cells;
} conversion;

/* If the scan found no bad row in a local file, the cells after the last that is read need not be
 * split. A remote file's cached copy is always checked, since it could be damaged. */
static void switch_file(conversion *self, const fdl_record_file *file)
{
    const csv *source = self->source;
    const fdl_table_summary *summary = fdl_index_stats_view(&file->index).summary;
    self->file = file;
    self->dialect =
        (fdl_dialect){(char)summary->delimiter, source->options.quotes != FDL_QUOTES_ARE_TEXT};
    self->width = summary->column_count;
    if (self->count > 0)
        self->cell_positions = source->cell_positions[file - source->table.rows.source.files.files];
    int64_t needed = 0;
    for (int i = 0; i < self->count; i++)
        needed = FDL_MAX(needed, self->cell_positions[self->outputs[i].position] + 1);
    self->cells.capacity = needed;
    self->cells.stops_when_full = summary->bad_rows == 0 && !file->object;
    self->width = self->cells.stops_when_full ? needed : self->width;
}

/* A bad row gets empty cells. */
static fdl_status split_row(conversion *self, int64_t row, fdl_string *to, fdl_error *error)
{
    fdl_rows *rows = self->rows;
    if (rows->records[row].file != self->file)
        switch_file(self, rows->records[row].file);
    if (rows->texts[row].data) {
        const fdl_row_end end =
            fdl_csv_split(self->dialect, rows->texts[row], rows->scratch, &self->cells);
        if (end == FDL_ROW_COMPLETE && fdl_csv_has_width(&self->cells, self->width)) {
            for (int i = 0; i < self->count; i++)
                to[i] = self->cells.at[self->cell_positions[self->outputs[i].position]];
            return FDL_OK;
        }
        if (fdl_csv_fail_row(end, &self->cells, self->width, error) == FDL_ERROR_SYSTEM)
            return FDL_ERROR_SYSTEM;
        fdl_rows_fail(rows, row, error);
    }
    for (int i = 0; i < self->count; i++)
        to[i] = (fdl_string){"", 0};
    return FDL_OK;
}

/* Writes one column of the tile that starts at row `first`. */
static void write_cells(conversion *self, const output *to, int64_t first, fdl_cells cells,
                        fdl_error *error)
{
    if (fdl_dtype_is_string(to->dtype)) {
        for (int64_t row = 0; row < cells.count; row++)
            ((fdl_string *)to->values)[first + row] = fdl_cells_at(cells, row);
        return;
    }
    const size_t size = fdl_dtype_size(to->dtype);
    for (int64_t row = 0; row < cells.count; row++) {
        row += fdl_cells_store(fdl_cells_from(cells, row), self->source->options.decimal, to->dtype,
                               to->values + (size_t)(first + row) * size, error);
        if (row == cells.count)
            return;
        fdl_table_column_prefix_error(&self->source->table.selected[to->position], FDL_ERROR_DATA,
                                      error);
        fdl_rows_fail(self->rows, first + row, error);
    }
}

/* False when out of memory. */
static bool make_outputs(conversion *self)
{
    const fdl_table_source *table = &self->source->table;
    fdl_rows *rows = self->rows;
    const int column_count = table->rows.source.column_count;
    self->outputs = fdl_arena_alloc(rows->scratch, (size_t)column_count * sizeof *self->outputs);
    for (int i = 0; self->outputs && i < column_count; i++) {
        if (!fdl_rows_needs(rows, i))
            continue;
        const fdl_dtype dtype = table->selected[i].column.dtype;
        char *values =
            fdl_dtype_is_string(dtype)
                ? fdl_arena_alloc(rows->scratch, (size_t)rows->count * sizeof(fdl_string))
                : fdl_rows_write(rows, i, NULL);
        if (!values)
            return false;
        self->outputs[self->count++] = (output){i, dtype, values};
    }
    return self->outputs != NULL;
}

static fdl_status parse_rows(const void *state, fdl_rows *rows, fdl_error *error)
{
    conversion self = {state, rows};
    if (!make_outputs(&self))
        return fdl_fail_memory(error);
    const int64_t tile_rows = FDL_MIN(fdl_csv_tile_rows(self.count), rows->count);
    const int64_t max_width = self.source->table.rows.stats.summary.column_count;
    self.cells.at = fdl_arena_alloc(rows->scratch, (size_t)(max_width + tile_rows * self.count) *
                                                       sizeof(fdl_string));
    if (!self.cells.at)
        return fdl_fail_memory(error);
    self.tile = self.cells.at + max_width;
    for (int64_t first = 0; first < rows->count; first += tile_rows) {
        const int64_t count = FDL_MIN(tile_rows, rows->count - first);
        for (int64_t row = 0; row < count; row++)
            FDL_TRY(split_row(&self, first + row, self.tile + row * self.count, error));
        for (int i = 0; i < self.count; i++)
            write_cells(&self, &self.outputs[i], first,
                        (fdl_cells){self.tile + i, count, self.count}, error);
    }
    for (const output *to = self.outputs; to < self.outputs + self.count; to++) {
        if (fdl_dtype_is_string(to->dtype) &&
            !fdl_rows_lend_strings(rows, to->position, NULL, (const fdl_string *)to->values))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

/* `names` is scratch space. It must have the capacity for the columns of any file. */
static fdl_status find_cell_positions(const csv *self, const fdl_record_file *file,
                                      fdl_name_index *names, int *cell_positions, fdl_error *error)
{
    const fdl_stats_view view = fdl_index_stats_view(&file->index);
    fdl_name_index_clear(names);
    for (int64_t position = 0; position < view.summary->column_count; position++)
        fdl_name_index_add(names, fdl_stats_view_name(view, position), position);
    for (int i = 0; i < self->table.rows.source.column_count; i++) {
        const char *name = self->table.selected[i].stored_name;
        cell_positions[i] = (int)fdl_name_index_find(names, name);
        if (cell_positions[i] < 0)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "%s has no column '%s', as other files do; name those that all have "
                            "in `columns`",
                            file->path, name);
    }
    return FDL_OK;
}

static fdl_status find_all_cell_positions(csv *self, fdl_arena *arena, fdl_error *error)
{
    const fdl_file_source *source = &self->table.rows.source;
    fdl_name_index names;
    self->cell_positions =
        fdl_arena_zeroed(arena, (size_t)source->files.count, sizeof *self->cell_positions);
    if (!self->cell_positions ||
        !fdl_name_index_init(&names, self->table.rows.stats.summary.column_count, arena))
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < source->files.count; i++) {
        int *cell_positions =
            fdl_arena_zeroed(arena, (size_t)source->column_count, sizeof *cell_positions);
        if (!cell_positions)
            return fdl_fail_memory(error);
        self->cell_positions[i] = cell_positions;
        if (source->files.files[i].index.count > 0)
            FDL_TRY(
                find_cell_positions(self, &source->files.files[i], &names, cell_positions, error));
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
                 options->delimiter, options->quotes, options->named_csv, options->header,
                 options->header_line, options->first_line, options->decimal, options->totals,
                 names_hash);
    return name;
}

static bool are_named_csv(const fdl_list *paths)
{
    for (int i = 0; i < paths->count; i++) {
        const fdl_text shown = fdl_url_shown(paths->texts[i]);
        if (!fdl_path_has_ending(shown.chars, (const char *const[]){".csv", NULL}))
            return false;
    }
    return true;
}

static fdl_status open_csv(void *state, fdl_operator *op, fdl_error *error)
{
    csv *self = state;
    fdl_csv_options *options = &self->options;
    options->settings = &self->table.rows.scan;
    options->named_csv = are_named_csv(&self->table.rows.source.path);
    /* Every name in `columns` must be in the header, so giving any confirms that there is a
     * header. */
    if (options->header == FDL_HAS_HEADER_UNLESS_DOUBTFUL && self->table.columns.count > 0)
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
    FDL_TRY(fdl_row_source_open(&self->table.rows, format, parse_rows, op, error));
    FDL_TRY(fdl_table_source_declare(&self->table, op, error));
    return find_all_cell_positions(self, &op->arena, error);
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
