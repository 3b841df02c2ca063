#include "formats/json/fields.h"

#include "core/base.h"
#include "core/error.h"
#include "formats/json/number.h"
#include "formats/json/value.h"

enum {
    /* An object with more distinct keys than this is treated as a map, whose keys are data. */
    MAX_CHILDREN = 256,
    MAX_COLUMNS_WITH_CHILDREN = FDL_MAX_TABLE_COLUMNS / 2,
    MAX_OBJECT_DEPTH = 8,
    MAX_EXACT_DIGITS = 15, /* a double holds every integer of this length */
};

/* Most rows have the same keys in the same order, so a key is first compared with a guess. There is
 * a guess for the first key of the row and of each column's objects, and for the key after each
 * column. */
typedef struct guess {
    bool is_set;
    uint32_t key_size;
    int64_t key; /* an offset into the table's names */
    int64_t number;
} guess;

static size_t first_guess_in(int64_t parent)
{
    return 2 * (size_t)(parent + 1);
}

static size_t guess_after(int64_t number)
{
    return 2 * (size_t)number + 1;
}

void fdl_json_fields_find(const fdl_json_value *const *rows, int64_t count, const char *name,
                          const fdl_json_value **values)
{
    for (const char *end = NULL;; name = end + 1, rows = values) {
        end = strchrnul(name, FDL_NESTED);
        const fdl_string key = {name, (size_t)(end - name)};
        uint32_t hint = 0;
        for (int64_t i = 0; i < count; i++)
            values[i] = rows[i] ? fdl_json_find(rows[i], key, &hint) : NULL;
        if (!*end)
            return;
    }
}

static bool double_would_round(const fdl_json_value *integer)
{
    if (integer->size <= MAX_EXACT_DIGITS)
        return false;
    const int64_t number = fdl_json_integer(integer);
    return number < -(INT64_C(1) << 53) || number > INT64_C(1) << 53;
}

/* A list or an object where a cell should be counts as an empty cell. */
static fdl_status count_cell(fdl_json_fields *self, fdl_column_stats *column,
                             const fdl_json_value *value)
{
    static const uint8_t kinds[FDL_JSON_OBJECT + 1] = {
        [FDL_JSON_BOOL] = FDL_CELL_BOOL,   [FDL_JSON_INTEGER] = FDL_CELL_INT,
        [FDL_JSON_HUGE] = FDL_CELL_CODE,   [FDL_JSON_REAL] = FDL_CELL_FLOAT,
        [FDL_JSON_STRING] = FDL_CELL_TEXT, [FDL_JSON_NOT_FINITE] = FDL_CELL_NOT_FINITE,
    };
    fdl_cell_kind kind = kinds[value->kind];
    if (kind == FDL_CELL_INT && double_would_round(value))
        kind = FDL_CELL_LONG;
    if (kind != FDL_CELL_TEXT || column->cells[kind] > 0) {
        column->cells[kind]++;
        return FDL_OK;
    }
    const fdl_string first_word = fdl_json_to_text(self->parser, value);
    if (!first_word.data)
        return fdl_fail_memory(self->error);
    fdl_column_stats_add_cell(column, kind, first_word, self->line);
    return FDL_OK;
}

/* Stops, and clears `*regular`, where the value leaves this shape or has an object. */
/* NOLINTNEXTLINE(misc-no-recursion): at most FDL_MAX_DIMS deep */
static fdl_status count_cells(fdl_json_fields *self, fdl_column_stats *column,
                              const fdl_json_value *value, int ndim, const int64_t *shape,
                              bool *regular)
{
    if (ndim == 0) {
        *regular = !fdl_json_is_list(value) && value->kind != FDL_JSON_OBJECT;
        return count_cell(self, column, value);
    }
    const bool integers = value->kind == FDL_JSON_INTEGER_LIST;
    *regular = fdl_json_is_list(value) && value->count == shape[0] && (!integers || ndim == 1);
    if (*regular && integers)
        column->cells[FDL_CELL_INT] += value->count;
    const fdl_json_value *end = fdl_json_after(value);
    for (const fdl_json_value *element = value + 1; *regular && element < end;
         element = fdl_json_after(element))
        FDL_TRY(count_cells(self, column, element, ndim - 1, shape + 1, regular));
    return FDL_OK;
}

static fdl_status add_list(fdl_json_fields *self, fdl_column_stats *column,
                           const fdl_json_value *list)
{
    int64_t shape[FDL_MAX_DIMS];
    const int ndim = fdl_json_measure(list, shape);
    bool regular = false;
    if (ndim > 0)
        FDL_TRY(count_cells(self, column, list, ndim, shape, &regular));
    if (!regular) {
        column->irregular++;
        return FDL_OK;
    }
    if (shape[ndim - 1] > 0)
        column->cell_depths |= 1 << ndim;
    fdl_column_stats_add_shape(column, ndim, shape);
    return FDL_OK;
}

/* Finds or adds a field's column. Sets `*number` to -1 for a new field of an object that already
 * has too many. `parent` is -1 for the row itself. */
static fdl_status find_field(fdl_json_fields *self, int64_t parent, fdl_string key, int64_t *number)
{
    self->name.size = 0;
    if (parent >= 0) {
        const char *prefix = fdl_stats_view_name(fdl_table_stats_view(self->stats), parent);
        FDL_TRY(fdl_blob_append(&self->name, prefix, strlen(prefix), self->error));
        FDL_TRY(fdl_blob_append(&self->name, &(char){FDL_NESTED}, 1, self->error));
    }
    FDL_TRY(fdl_blob_append(&self->name, key.data, key.size, self->error));
    const fdl_string name = {self->name.data ? self->name.data : "", self->name.size};
    *number = fdl_table_stats_find(self->stats, name);
    if (*number >= 0)
        return FDL_OK;
    fdl_column_stats *parent_column =
        parent >= 0 ? fdl_table_stats_column(self->stats, parent) : NULL;
    if (parent_column && (parent_column->children++ >= MAX_CHILDREN ||
                          self->stats->summary.column_count >= MAX_COLUMNS_WITH_CHILDREN)) {
        parent_column->irregular++;
        return FDL_OK;
    }
    return fdl_table_stats_add_column(self->stats, name, number, self->error);
}

/* Like find_field(), but tries the guess at `place` first, and corrects it. */
static fdl_status guess_field(fdl_json_fields *self, size_t place, int64_t parent, fdl_string key,
                              int64_t *number)
{
    const size_t needed = (place + 1) * sizeof(guess), before = self->guesses.size;
    if (needed > before) {
        void *added = fdl_blob_extend(&self->guesses, needed - before);
        if (!added)
            return fdl_fail_memory(self->error);
        memset(added, 0, needed - before);
    }
    guess *guessed = (guess *)self->guesses.data + place;
    *number = guessed->number;
    if (guessed->is_set && guessed->key_size == key.size &&
        memcmp(self->stats->names.data + guessed->key, key.data, key.size) == 0)
        return FDL_OK;
    FDL_TRY(find_field(self, parent, key, number));
    if (*number < 0)
        return FDL_OK;
    const int64_t name = fdl_table_stats_column(self->stats, *number)->name;
    *guessed =
        (guess){true, (uint32_t)key.size, name + (int64_t)(self->name.size - key.size), *number};
    return FDL_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_OBJECT_DEPTH deep */
static fdl_status add_object(fdl_json_fields *self, const fdl_json_value *object, int64_t parent,
                             int depth)
{
    size_t place = first_guess_in(parent);
    const fdl_json_value *end = fdl_json_after(object);
    for (const fdl_json_value *key = object + 1; key < end; key = fdl_json_next_key(key)) {
        const fdl_json_value *value = key + 1;
        int64_t number = -1;
        FDL_TRY(guess_field(self, place, parent, fdl_json_text(key), &number));
        place = number < 0 ? place : guess_after(number);
        if (number < 0 || value->kind == FDL_JSON_NULL)
            continue;
        fdl_column_stats *column = fdl_table_stats_column(self->stats, number);
        column->rows++;
        if (fdl_json_is_list(value)) {
            FDL_TRY(add_list(self, column, value));
        } else if (value->kind == FDL_JSON_OBJECT) {
            column->objects++;
            column->irregular += depth == MAX_OBJECT_DEPTH;
            if (column->irregular == 0)
                FDL_TRY(add_object(self, value, number, depth + 1));
        } else {
            column->scalars++;
            column->cell_depths |= 1;
            FDL_TRY(count_cell(self, column, value));
        }
    }
    return FDL_OK;
}

fdl_status fdl_json_fields_add_row(fdl_json_fields *fields, const fdl_json_value *row, int64_t line)
{
    fields->line = line;
    return add_object(fields, row, -1, 0);
}

/* Returns the column of `total` that has the name of one in `later`, or NULL. */
static const fdl_column_stats *find_in_total(const fdl_table_stats *total,
                                             const fdl_table_stats *later, int64_t number)
{
    const char *name = fdl_stats_view_name(fdl_table_stats_view(later), number);
    const int64_t found = fdl_table_stats_find(total, (fdl_string){name, strlen(name)});
    return found >= 0 ? fdl_table_stats_column(total, found) : NULL;
}

bool fdl_json_fields_can_merge(const fdl_table_stats *total, const fdl_table_stats *later)
{
    int64_t added = 0;
    for (int64_t i = 0; i < later->summary.column_count; i++)
        added += !find_in_total(total, later, i);
    for (int64_t i = 0; i < later->summary.column_count; i++) {
        const int64_t children = fdl_table_stats_column(later, i)->children;
        if (children == 0)
            continue;
        const fdl_column_stats *before = find_in_total(total, later, i);
        if (children > MAX_CHILDREN ||
            total->summary.column_count + added >= MAX_COLUMNS_WITH_CHILDREN ||
            (before &&
             (before->irregular > 0 || before->children + FDL_MIN(children, added) > MAX_CHILDREN)))
            return false;
    }
    return true;
}

void fdl_json_fields_free(fdl_json_fields *fields)
{
    fdl_blob_free(&fields->name);
    fdl_blob_free(&fields->guesses);
}
