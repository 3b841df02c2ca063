#include "formats/text/table_stats.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"

/* A line mark gives the line of a record that does not start on the line after the previous
 * record's. The index's metadata holds the table's summary, the column statistics, the line marks
 * and the names, in that order. */
typedef struct line_mark {
    int64_t record, line;
} line_mark;

fdl_stats_view fdl_table_stats_view(const fdl_table_stats *stats)
{
    return (fdl_stats_view){&stats->summary, (const fdl_column_stats *)stats->columns.data,
                            stats->names.data};
}

static const line_mark *line_marks_of(const fdl_table_summary *summary)
{
    return (const line_mark *)((const fdl_column_stats *)(summary + 1) + summary->column_count);
}

fdl_stats_view fdl_index_stats_view(const fdl_index *index)
{
    const fdl_table_summary *summary = (const fdl_table_summary *)index->metadata.data;
    return (fdl_stats_view){summary, (const fdl_column_stats *)(summary + 1),
                            (const char *)(line_marks_of(summary) + summary->line_mark_count)};
}

int64_t fdl_index_line(const fdl_index *index, int64_t record)
{
    const fdl_table_summary *summary = (const fdl_table_summary *)index->metadata.data;
    const line_mark *last = line_marks_of(summary);
    for (int64_t count = summary->line_mark_count; count > 1; count -= count / 2)
        last += last[count / 2].record <= record ? count / 2 : 0;
    return last->line + record - last->record;
}

fdl_status fdl_table_stats_mark_line(fdl_table_stats *stats, int64_t record, int64_t line,
                                     fdl_error *error)
{
    stats->summary.line_mark_count++;
    return fdl_blob_append(&stats->line_marks, &(line_mark){record, line}, sizeof(line_mark),
                           error);
}

fdl_status fdl_table_stats_add_valid_rows(fdl_table_stats *stats, fdl_index *index,
                                          const fdl_extent *rows, int64_t count, int64_t first_line,
                                          fdl_error *error)
{
    if (index->count == 0 || first_line != stats->last_line + 1)
        FDL_TRY(fdl_table_stats_mark_line(stats, index->count, first_line, error));
    stats->last_line = first_line + count - 1;
    stats->summary.valid_rows += count;
    index->count += count;
    return fdl_blob_append(&index->extents, rows, (size_t)count * sizeof *rows, error);
}

int64_t fdl_table_stats_find(const fdl_table_stats *stats, fdl_string name)
{
    const json_t *number = json_object_getn(stats->column_numbers, name.data, name.size);
    return number ? json_integer_value(number) : -1;
}

fdl_status fdl_table_stats_add_column(fdl_table_stats *stats, fdl_string name, int64_t *number,
                                      fdl_error *error)
{
    *number = stats->summary.column_count;
    if (*number == FDL_MAX_TABLE_COLUMNS)
        return fdl_fail(error, FDL_ERROR_DATA, "there are more than %d columns, the limit",
                        FDL_MAX_TABLE_COLUMNS);
    const fdl_column_stats column = {.name = (int64_t)stats->names.size};
    FDL_TRY(fdl_blob_append(&stats->columns, &column, sizeof column, error));
    FDL_TRY(fdl_blob_append(&stats->names, name.data, name.size, error));
    FDL_TRY(fdl_blob_append(&stats->names, "", 1, error));
    stats->summary.column_count++;
    if (!stats->column_numbers)
        stats->column_numbers = json_object();
    if (json_object_setn_new_nocheck(stats->column_numbers, name.data, name.size,
                                     json_integer(*number)))
        return fdl_fail_memory(error);
    return FDL_OK;
}

void fdl_column_stats_keep_first(fdl_column_stats *column, fdl_cell_kind kind, fdl_string text,
                                 int64_t line)
{
    if (kind < FDL_CELL_FORMATTED)
        return;
    fdl_first_cell *example = kind == FDL_CELL_FORMATTED ? &column->formatted : &column->word;
    example->line = line;
    memcpy(example->text, text.data, (size_t)fdl_cell_shown_size(text));
}

void fdl_column_stats_add_shape(fdl_column_stats *column, int64_t ndim, const int64_t *shape)
{
    for (int64_t i = 0; i < ndim; i++)
        column->shape[i] =
            i >= column->ndim || column->shape[i] == shape[i] ? shape[i] : FDL_VARIES;
    column->ndim = FDL_MAX(column->ndim, ndim);
}

/* Where merged statistics come from: which file, and how many lines come before their first. */
typedef struct origin {
    int64_t file, lines_before;
} origin;

static void merge_example(fdl_first_cell *total, const fdl_first_cell *example, origin from)
{
    if (total->line > 0 || example->line == 0)
        return;
    *total = *example;
    total->file = from.file;
    total->line += from.lines_before;
}

static void merge_column(fdl_column_stats *total, const fdl_column_stats *column, origin from)
{
    total->rows += column->rows;
    for (int kind = 0; kind < FDL_CELL_KINDS; kind++)
        total->cells[kind] += column->cells[kind];
    merge_example(&total->formatted, &column->formatted, from);
    merge_example(&total->word, &column->word, from);
    total->scalars += column->scalars;
    total->objects += column->objects;
    total->irregular += column->irregular;
    total->cell_depths |= column->cell_depths;
    fdl_column_stats_add_shape(total, column->ndim, column->shape);
}

fdl_status fdl_table_stats_merge(fdl_table_stats *total, fdl_stats_view view, int64_t file,
                                 fdl_error *error)
{
    total->summary.valid_rows += view.summary->valid_rows;
    total->summary.bad_rows += view.summary->bad_rows;
    for (int64_t i = 0; i < view.summary->column_count; i++) {
        const char *stored = fdl_stats_view_name(view, i);
        const fdl_string name = {stored, strlen(stored)};
        int64_t number = fdl_table_stats_find(total, name);
        if (number < 0)
            FDL_TRY(fdl_table_stats_add_column(total, name, &number, error));
        fdl_column_stats *column = fdl_table_stats_column(total, number);
        merge_column(column, &view.columns[i], (origin){file});
        column->children = FDL_MAX(column->children, view.columns[i].children);
    }
    return FDL_OK;
}

/* Finds the total's column for one of a piece. A new field is one more child of its object. */
static fdl_status match_column(fdl_table_stats *total, const fdl_table_stats *piece,
                               int64_t *number, fdl_error *error)
{
    const fdl_column_stats *column = fdl_table_stats_column(piece, *number);
    const int64_t end =
        *number + 1 < piece->summary.column_count ? column[1].name : (int64_t)piece->names.size;
    const fdl_string name = {piece->names.data + column->name, (size_t)(end - 1 - column->name)};
    *number = fdl_table_stats_find(total, name);
    if (*number >= 0)
        return FDL_OK;
    const char *last = memrchr(name.data, FDL_NESTED, name.size);
    const int64_t parent =
        last ? fdl_table_stats_find(total, (fdl_string){name.data, (size_t)(last - name.data)})
             : -1;
    if (parent >= 0)
        fdl_table_stats_column(total, parent)->children++;
    return fdl_table_stats_add_column(total, name, number, error);
}

fdl_status fdl_table_stats_append(fdl_table_stats *total, const fdl_table_stats *piece,
                                  int64_t records_before, int64_t lines_before, fdl_error *error)
{
    if (total->summary.bad_rows == 0 && piece->summary.bad_rows > 0)
        total->summary.first_bad = records_before + piece->summary.first_bad;
    total->summary.valid_rows += piece->summary.valid_rows;
    total->summary.bad_rows += piece->summary.bad_rows;
    const line_mark *marks = (const line_mark *)piece->line_marks.data;
    for (int64_t i = 0; i < piece->summary.line_mark_count; i++) {
        if (i > 0 || lines_before + marks[i].line != total->last_line + 1)
            FDL_TRY(fdl_table_stats_mark_line(total, records_before + marks[i].record,
                                              lines_before + marks[i].line, error));
    }
    total->last_line = marks ? lines_before + piece->last_line : total->last_line;
    for (int64_t i = 0; i < piece->summary.column_count; i++) {
        int64_t number = i;
        if (piece->names.size > 0)
            FDL_TRY(match_column(total, piece, &number, error));
        merge_column(fdl_table_stats_column(total, number), fdl_table_stats_column(piece, i),
                     (origin){.lines_before = lines_before});
    }
    return FDL_OK;
}

fdl_status fdl_table_stats_write(const fdl_table_stats *stats, fdl_blob *metadata, fdl_error *error)
{
    FDL_TRY(fdl_blob_append(metadata, &stats->summary, sizeof stats->summary, error));
    FDL_TRY(fdl_blob_append(metadata, stats->columns.data, stats->columns.size, error));
    FDL_TRY(fdl_blob_append(metadata, stats->line_marks.data, stats->line_marks.size, error));
    return fdl_blob_append(metadata, stats->names.data, stats->names.size, error);
}

void fdl_table_stats_free(fdl_table_stats *stats)
{
    fdl_blob_free(&stats->columns);
    fdl_blob_free(&stats->names);
    fdl_blob_free(&stats->line_marks);
    json_decref(stats->column_numbers);
    *stats = (fdl_table_stats){0};
}
