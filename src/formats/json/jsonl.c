#include "formats/json/jsonl.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "formats/json/value.h"
#include "formats/text/table_stats.h"

enum {
    /* An object with more distinct keys than this is treated as a map, whose keys are data. */
    MAX_CHILDREN = 256,
    MAX_OBJECT_DEPTH = 8,
};

typedef struct scan_state {
    fdl_table_stats *stats;
    fdl_blob name; /* of the current field */
    int64_t line;
    fdl_error *error;
} scan_state;

const json_t *fdl_jsonl_field(const json_t *row, const char *name)
{
    for (const char *end = NULL;; name = end + 1) {
        end = strchrnul(name, FDL_NESTED);
        row = json_object_getn(row, name, (size_t)(end - name));
        if (!row || !*end)
            return row;
    }
}

/* Returns false unless the value has exactly this shape and contains no objects. */
/* NOLINTNEXTLINE(misc-no-recursion): at most FDL_MAX_DIMS deep */
static bool count_cells(fdl_column_stats *column, const json_t *value, int ndim,
                        const int64_t *shape, int64_t line)
{
    if (ndim == 0) {
        fdl_string text;
        const fdl_cell_kind kind = fdl_json_cell(value, &text);
        fdl_column_stats_add_cell(column, kind, text, line);
        return !json_is_array(value) && !json_is_object(value);
    }
    bool regular = json_is_array(value) && (int64_t)json_array_size(value) == shape[0];
    for (size_t i = 0; regular && i < json_array_size(value); i++)
        regular = count_cells(column, json_array_get(value, i), ndim - 1, shape + 1, line);
    return regular;
}

static void scan_tensor(fdl_column_stats *column, const json_t *value, int64_t line)
{
    int64_t shape[FDL_MAX_DIMS];
    const int ndim = fdl_json_measure(value, shape);
    if (ndim < 0 || !count_cells(column, value, ndim, shape, line)) {
        column->irregular++;
        return;
    }
    column->scalars += ndim == 0;
    if (ndim == 0 || shape[ndim - 1] > 0)
        column->cell_depths |= 1 << ndim;
    fdl_column_stats_add_shape(column, ndim, shape);
}

/* Finds or adds the current field's column. Sets `*number` to -1 for a new field of an object that
 * already has too many. `parent` is -1 for the row itself. */
static fdl_status find_field(scan_state *self, int64_t parent, int64_t *number)
{
    const fdl_string name = {self->name.data ? self->name.data : "", self->name.size};
    *number = fdl_table_stats_find(self->stats, name);
    if (*number >= 0)
        return FDL_OK;
    fdl_column_stats *parent_column =
        parent >= 0 ? fdl_table_stats_column(self->stats, parent) : NULL;
    if (parent_column && (parent_column->children++ >= MAX_CHILDREN ||
                          self->stats->summary.column_count >= FDL_MAX_TABLE_COLUMNS / 2)) {
        parent_column->irregular++;
        return FDL_OK;
    }
    return fdl_table_stats_add_column(self->stats, name, number, self->error);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_OBJECT_DEPTH deep */
static fdl_status scan_object(scan_state *self, json_t *object, int64_t parent, int depth)
{
    if (depth > 0)
        FDL_TRY(fdl_blob_append(&self->name, &(char){FDL_NESTED}, 1, self->error));
    const size_t prefix = depth > 0 ? self->name.size : 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        json_t *value = json_object_iter_value(at);
        int64_t number = -1;
        self->name.size = prefix;
        FDL_TRY(fdl_blob_append(&self->name, json_object_iter_key(at), json_object_iter_key_len(at),
                                self->error));
        FDL_TRY(find_field(self, parent, &number));
        if (number < 0 || json_is_null(value))
            continue;
        fdl_column_stats *column = fdl_table_stats_column(self->stats, number);
        column->rows++;
        column->objects += json_is_object(value);
        column->irregular += json_is_object(value) && depth == MAX_OBJECT_DEPTH;
        if (!json_is_object(value))
            scan_tensor(column, value, self->line);
        else if (column->irregular == 0)
            FDL_TRY(scan_object(self, value, number, depth + 1));
    }
    return FDL_OK;
}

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

static fdl_status scan_line(scan_state *self, fdl_lines *lines, const fdl_line *line,
                            fdl_arena *scratch, fdl_index *index)
{
    if (index->count == 0)
        FDL_TRY(check_first_line(line, self->error));
    fdl_line decoded = *line;
    json_t *row = NULL;
    fdl_status status = fdl_lines_decode(lines, &decoded, scratch, NULL);
    if (status == FDL_OK)
        status = fdl_json_row_parse(decoded.text, scratch, &row, NULL);
    if (status == FDL_ERROR_SYSTEM)
        return fdl_fail_memory(self->error);
    const bool valid = status == FDL_OK;
    self->line = line->number;
    status = valid ? scan_object(self, row, -1, 0) : FDL_OK;
    json_decref(row);
    FDL_TRY(status);
    return fdl_table_stats_add_row(self->stats, index, line, valid, self->error);
}

static fdl_status scan_lines(const void *context, fdl_lines *lines, fdl_table_stats *stats,
                             fdl_arena *scratch, fdl_index *index, fdl_error *error)
{
    scan_state self = {stats, .error = error};
    fdl_status status = FDL_OK;
    for (fdl_line line; status == FDL_OK; fdl_arena_reset(scratch)) {
        status = fdl_lines_next(lines, &line, error);
        if (status == FDL_OK && fdl_trim(line.text).size > 0)
            status = scan_line(&self, lines, &line, scratch, index);
    }
    fdl_blob_free(&self.name);
    return status;
}

fdl_status fdl_jsonl_scan(const void *encoding, const fdl_file *file, fdl_index *index,
                          fdl_error *error)
{
    return fdl_table_scan(scan_lines, NULL, file, encoding, index, error);
}
