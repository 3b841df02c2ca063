/* Statistics about all rows of a table. A scan collects them and stores them in the metadata of the
 * file's record index.
 *
 * The statistics do not depend on which columns are selected or on their types, so changing those
 * needs no new scan. The statistics of several files can be merged. */
#ifndef FDL_FORMATS_TEXT_TABLE_STATS_H
#define FDL_FORMATS_TEXT_TABLE_STATS_H

#include <jansson.h>

#include "formats/text/cell.h"
#include "formats/text/lines.h"

#define FDL_MAX_TABLE_COLUMNS 16384
#define FDL_NESTED '\xff' /* separates the keys in a nested field's name; never occurs in UTF-8 */

/* The first cell of some kind in a column, to be quoted in error messages. */
typedef struct fdl_first_cell {
    int64_t file, line; /* `file` is set only after merging; `line` is 0 if there is no such cell */
    char text[FDL_MAX_SHOWN + 1];
} fdl_first_cell;

/* Statistics about one column. */
typedef struct fdl_column_stats {
    int64_t name;                  /* an offset into the table's `names` */
    int64_t rows;                  /* rows in which the column has a value */
    int64_t cells[FDL_CELL_KINDS]; /* counts by kind, including cells in lists */
    fdl_first_cell formatted, word;

    /* The remaining fields are used only for JSON. */
    int64_t scalars, objects; /* how many of `rows` hold a scalar, or an object */
    int64_t irregular;        /* values that no tensor or set of columns can hold */
    int64_t children;
    int64_t cell_depths;         /* one bit for each list depth at which cells were found */
    int64_t ndim;                /* of the deepest list */
    int64_t shape[FDL_MAX_DIMS]; /* FDL_VARIES where the rows differ */
} fdl_column_stats;

/* Statistics about the table as a whole. The index's metadata starts with this struct. */
typedef struct fdl_table_summary {
    int64_t column_count, line_mark_count;
    int64_t valid_rows, bad_rows;
    int64_t first_bad; /* the record number of the first bad row */
    int64_t delimiter;
} fdl_table_summary;

/* Statistics that are being collected. A zero-initialised value is empty. */
typedef struct fdl_table_stats {
    fdl_table_summary summary;
    fdl_blob columns, names, line_marks;
    json_t *column_numbers; /* maps each column's name to its number */
    int64_t last_line;
} fdl_table_stats;

/* A read-only view of statistics, either while they are collected or in an index's metadata. */
typedef struct fdl_stats_view {
    const fdl_table_summary *summary;
    const fdl_column_stats *columns;
    const char *names;
} fdl_stats_view;

fdl_stats_view fdl_table_stats_view(const fdl_table_stats *stats);
fdl_stats_view fdl_index_stats_view(const fdl_index *index);

static inline const char *fdl_stats_view_name(fdl_stats_view view, int64_t number)
{
    return view.names + view.columns[number].name;
}

/* Returns the line on which a record starts. */
int64_t fdl_index_line(const fdl_index *index, int64_t record);

/* Notes the line of a record that does not start on the line after the previous record's. */
fdl_status fdl_table_stats_mark_line(fdl_table_stats *stats, int64_t record, int64_t line,
                                     fdl_error *error);

/* Adds a row to the index as a record. `row->text` must be the stored text, not the decoded text.
 * Only its size is used. */
static inline fdl_status fdl_table_stats_add_row(fdl_table_stats *stats, fdl_index *index,
                                                 const fdl_line *row, bool valid, fdl_error *error)
{
    if (index->count == 0 || row->number != stats->last_line + 1)
        FDL_TRY(fdl_table_stats_mark_line(stats, index->count, row->number, error));
    stats->last_line = row->number;
    stats->summary.valid_rows += valid;
    if (!valid && stats->summary.bad_rows++ == 0)
        stats->summary.first_bad = index->count;
    return fdl_index_add(index, (fdl_extent){row->offset, (int64_t)row->text.size}, error);
}

/* The same for valid rows of one line each, which follow each other from `first_line` on. */
fdl_status fdl_table_stats_add_valid_rows(fdl_table_stats *stats, fdl_index *index,
                                          const fdl_extent *rows, int64_t count, int64_t first_line,
                                          fdl_error *error);

/* Returns the number of the column with this name, or -1. */
int64_t fdl_table_stats_find(const fdl_table_stats *stats, fdl_string name);

/* Adds a column, which must not exist yet. */
fdl_status fdl_table_stats_add_column(fdl_table_stats *stats, fdl_string name, int64_t *number,
                                      fdl_error *error);

/* The pointer becomes invalid when a column is added. */
static inline fdl_column_stats *fdl_table_stats_column(const fdl_table_stats *stats, int64_t number)
{
    return (fdl_column_stats *)stats->columns.data + number;
}

/* Call this for the first cell of each kind, which error messages may quote. */
void fdl_column_stats_keep_first(fdl_column_stats *column, fdl_cell_kind kind, fdl_string text,
                                 int64_t line);

static inline void fdl_column_stats_add_cell(fdl_column_stats *column, fdl_cell_kind kind,
                                             fdl_string text, int64_t line)
{
    if (column->cells[kind]++ == 0)
        fdl_column_stats_keep_first(column, kind, text, line);
}

void fdl_column_stats_add_shape(fdl_column_stats *column, int64_t ndim, const int64_t *shape);

/* Merges the statistics of one file into `total`, matching columns by name. */
fdl_status fdl_table_stats_merge(fdl_table_stats *total, fdl_stats_view view, int64_t file,
                                 fdl_error *error);

/* Adds the statistics of the next piece of the same file to `total`, which must have rows. Columns
 * are matched by name, or by number if the piece has no names. */
fdl_status fdl_table_stats_append(fdl_table_stats *total, const fdl_table_stats *piece,
                                  int64_t records_before, int64_t lines_before, fdl_error *error);

/* Writes an index's metadata. Saved states hold a hash of these bytes, so they must not change. */
fdl_status fdl_table_stats_write(const fdl_table_stats *stats, fdl_blob *metadata,
                                 fdl_error *error);

void fdl_table_stats_free(fdl_table_stats *stats);

#endif
