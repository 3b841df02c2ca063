#include "ops/sources/tables/csv_rows.h"

#include "core/error.h"
#include "formats/csv/csv.h"

/* A column that is being written. */
typedef struct output {
    int position;
    fdl_dtype dtype;
    char *values; /* numbers, or an fdl_string for each row */
} output;

/* The work on one set of rows. */
typedef struct conversion {
    const fdl_csv_source *source;
    fdl_rows *rows;
    output *outputs;
    int count;
    fdl_string *tile;           /* all cells of some rows, row after row */
    fdl_csv_file_layout layout; /* of those rows */
    size_t split_size;          /* if the rows are one record, the bytes of all earlier tiles */
} conversion;

fdl_csv_file_layout fdl_csv_file_layout_of(const fdl_csv_source *source,
                                           const fdl_record_file *file)
{
    const fdl_table_summary *summary = fdl_index_stats_view(&file->index).summary;
    return (fdl_csv_file_layout){
        {(char)summary->delimiter, source->options.quotes != FDL_QUOTES_ARE_TEXT},
        summary->column_count};
}

/* Sets the layout to that of row `first`, and returns the end of the tile that starts there. */
static int64_t begin_tile(conversion *self, int64_t first)
{
    const fdl_chunk_record *records = self->rows->records;
    const fdl_csv_file_layout *const *layouts = self->source->layouts;
    const fdl_record_file *files = self->source->table.rows.source.files.files,
                          *file = records[self->rows->is_one_record ? 0 : first].file;
    self->layout = layouts ? *layouts[file - files] : fdl_csv_file_layout_of(self->source, file);
    const int64_t limit = FDL_MIN(first + fdl_csv_tile_rows(self->layout.width), self->rows->count);
    int64_t end = self->rows->is_one_record ? limit : first + 1;
    while (end < limit &&
           (records[end].file == file ||
            (layouts && layouts[records[end].file - files] == layouts[file - files])))
        end++;
    return end;
}

/* Returns how many of the rows from `first` to `end` follow each other in memory as lines do. */
static int64_t count_lines(const fdl_rows *rows, int64_t first, int64_t end)
{
    const char *next = rows->records[first].bytes;
    int64_t row = first;
    for (; row < end && rows->texts[row].data == next; row++) {
        next += rows->texts[row].size;
        next += 1 + (next[0] == '\r');
    }
    return row - first;
}

/* Splits the simple rows at the start of `count` lines, and returns their number. */
static int64_t split_simple_rows(const conversion *self, const fdl_string *lines, int64_t count,
                                 fdl_string *cells)
{
    const char *end = lines[count - 1].data + lines[count - 1].size;
    end += 1 + (end[0] == '\r' && end[1] == '\n');
    fdl_simple_rows simple = {cells, self->layout.width, count};
    self->source->options.kernels->split_simple_rows(
        self->layout.dialect, (fdl_string){lines->data, (size_t)(end - lines->data)}, &simple);
    /* A damaged copy of the file could have its line ends elsewhere. */
    if (simple.count == 0 ||
        fdl_simple_row_text(&simple, simple.count - 1).data != lines[simple.count - 1].data ||
        fdl_simple_row_text(&simple, simple.count - 1).size != lines[simple.count - 1].size)
        return 0;
    fdl_simple_rows_clean(&simple);
    return simple.count;
}

/* A bad row gets empty cells. */
static fdl_status split_row(const conversion *self, int64_t row, fdl_string *to, fdl_error *error)
{
    static const char padding[FDL_TEXT_PADDING];
    fdl_rows *rows = self->rows;
    const int64_t width = self->layout.width;
    if (rows->texts[row].data) {
        fdl_csv_cells cells = {to, width};
        const fdl_row_end end =
            fdl_csv_split(self->layout.dialect, rows->texts[row], rows->scratch, &cells);
        if (end == FDL_ROW_COMPLETE && fdl_csv_has_width(&cells, width))
            return FDL_OK;
        if (fdl_csv_fail_row(end, &cells, width, error) == FDL_ERROR_SYSTEM)
            return FDL_ERROR_SYSTEM;
        fdl_rows_fail(rows, row, error);
    }
    for (int64_t i = 0; i < width; i++)
        to[i] = (fdl_string){padding, 0};
    return FDL_OK;
}

/* After a try that found no simple row, ever more rows are split without one. */
static fdl_status split_tile(const conversion *self, int64_t first, int64_t end, fdl_error *error)
{
    for (int64_t row = first, lines_end = first, next_try = first; row < end;) {
        fdl_string *cells = self->tile + (row - first) * self->layout.width;
        if (row >= next_try && row >= lines_end)
            lines_end = row + count_lines(self->rows, row, end);
        if (row >= next_try && row < lines_end) {
            const int64_t count =
                split_simple_rows(self, self->rows->texts + row, lines_end - row, cells);
            next_try = count == 0 ? 2 * row - first + 1 : row + count + (row + count < lines_end);
            row += count;
        } else {
            FDL_TRY(split_row(self, row++, cells, error));
        }
    }
    return FDL_OK;
}

/* Splits the next rows of the one record. */
static fdl_status split_regular_tile(conversion *self, int64_t first, int64_t end, fdl_error *error)
{
    const fdl_chunk_record *all = self->rows->records;
    const fdl_string rest = {all->bytes + self->split_size, all->size + 1 - self->split_size};
    const fdl_dialect dialect = {self->layout.dialect.delimiter, all->file->index.has_quoted_cells};
    fdl_simple_rows found = {self->tile, self->layout.width, end - first};
    self->source->options.kernels->split_regular_rows(dialect, rest, &found);
    if (found.count == found.max_count) {
        const fdl_string last = found.cells[found.count * found.width - 1];
        self->split_size = (size_t)(last.data - all->bytes) + last.size + 1;
    }
    if (found.count < found.max_count ||
        (end == self->rows->count && self->split_size <= all->size))
        return fdl_fail(error, FDL_ERROR_DATA, "the file has changed since it was indexed");
    fdl_simple_rows_clean(&found);
    return FDL_OK;
}

/* Writes one column of the tile, which has `count` rows from `first` on. */
static void write_cells(const conversion *self, const output *to, int64_t first, int64_t count,
                        fdl_error *error)
{
    const fdl_csv_options *options = &self->source->options;
    const fdl_cells cells = {self->tile + self->layout.cell_positions[to->position],
                             self->layout.width};
    if (fdl_dtype_is_string(to->dtype)) {
        for (int64_t row = 0; row < count; row++)
            ((fdl_string *)to->values)[first + row] = fdl_cells_at(cells, row);
        return;
    }
    char *values = to->values + (size_t)first * fdl_dtype_size(to->dtype);
    uint64_t left =
        options->kernels->store_cells
            ? options->kernels->store_cells(cells, count, options->decimal, to->dtype, values)
            : fdl_first_rows(count);
    for (;
         left && (left = fdl_cells_store(cells, left, options->decimal, to->dtype, values, error));
         left &= left - 1) {
        fdl_table_column_prefix_error(&self->source->table.selected[to->position], FDL_ERROR_DATA,
                                      error);
        fdl_rows_fail(self->rows, first + __builtin_ctzll(left), error);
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

fdl_status fdl_csv_source_parse(const void *source, fdl_rows *rows, fdl_error *error)
{
    conversion self = {source, rows};
    int64_t capacity = 0;
    if (!make_outputs(&self))
        return fdl_fail_memory(error);
    for (int64_t first = 0, end = 0; first < rows->count; first = end) {
        end = begin_tile(&self, first);
        if (capacity < (end - first) * self.layout.width) {
            capacity = FDL_MAX(2 * capacity, (end - first) * self.layout.width);
            self.tile = fdl_arena_alloc(rows->scratch,
                                        (size_t)(capacity + FDL_SPARE_CELLS) * sizeof *self.tile);
        }
        if (!self.tile)
            return fdl_fail_memory(error);
        FDL_TRY(rows->is_one_record ? split_regular_tile(&self, first, end, error)
                                    : split_tile(&self, first, end, error));
        for (int i = 0; i < self.count; i++)
            write_cells(&self, &self.outputs[i], first, end - first, error);
    }
    for (const output *to = self.outputs; to < self.outputs + self.count; to++) {
        if (fdl_dtype_is_string(to->dtype) &&
            !fdl_rows_lend_strings(rows, to->position, NULL, (const fdl_string *)to->values))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}
