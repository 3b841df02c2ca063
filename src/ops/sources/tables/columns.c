#include "ops/sources/tables/columns.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "core/error.h"
#include "core/name_index.h"
#include "core/suggest.h"
#include "core/text.h"
#include "formats/csv/csv.h"

#define KIND(name) (1U << FDL_CELL_##name)

enum {
    INFERRED = -1,
    /* A column that is mostly NA was probably meant to be numeric if at least one in this many
     * non-empty cells is a number. */
    MAX_CELLS_PER_NUMBER = 20,
    /* Words among numbers count as typing errors if fewer than one in this many non-empty cells is
     * a word. */
    MAX_CELLS_PER_WORD = 100,
};

/* A column that the files have. It may or may not become a column of the pipeline. */
typedef struct candidate {
    const fdl_column_stats *stats;
    const char *stored_name;
    char *name;                                   /* as the user writes it: `parent.child` */
    int64_t parent;                               /* -1 for a top-level column */
    int dtype;                                    /* from the parameter `types`, or INFERRED */
    bool hidden;                                  /* its parent object is not flattened */
    struct candidate *first_child, *next_sibling; /* link the fields of an object */
} candidate;

typedef struct column_chooser {
    fdl_table_source *table;
    fdl_operator *op;
    candidate *candidates;
    int64_t count;
    /* These index the candidates that are not hidden. They are built only if the user names
     * columns. */
    fdl_name_index by_name, by_lower_case;
    const candidate *first_mixed; /* the first column that has both numbers and words */
    fdl_text other_mixed;         /* the names of any further such columns */
    fdl_error *error;
} column_chooser;

static fdl_status list_candidates(column_chooser *self)
{
    const fdl_table_stats *stats = &self->table->rows.stats;
    const fdl_stats_view view = fdl_table_stats_view(stats);
    for (int64_t i = 0; i < self->count; i++) {
        const char *key = fdl_stats_view_name(view, i), *last = strrchr(key, FDL_NESTED);
        char *name = fdl_arena_text(&self->op->arena, key[0] ? key : FDL_UNNAMED "0");
        if (!name)
            return fdl_fail_memory(self->error);
        for (char *at = name; (at = strchr(at, FDL_NESTED));)
            *at = '.';
        const int64_t parent =
            last ? fdl_table_stats_find(stats, (fdl_string){key, (size_t)(last - key)}) : -1;
        self->candidates[i] = (candidate){&view.columns[i], key, name, parent, INFERRED};
    }
    for (candidate *entry = self->candidates + self->count; entry-- > self->candidates;) {
        if (entry->parent < 0)
            continue;
        entry->next_sibling = self->candidates[entry->parent].first_child;
        self->candidates[entry->parent].first_child = entry;
    }
    return FDL_OK;
}

/* Whether the candidate is an object that becomes one column for each of its fields. */
static bool is_flattened(const candidate *entry)
{
    const fdl_column_stats *stats = entry->stats;
    return stats->children > 0 && stats->objects == stats->rows && !stats->irregular &&
           entry->dtype == INFERRED;
}

/* Returns NULL when out of memory. */
static const char *lower_case(const char *name, fdl_arena *arena)
{
    char *copy = fdl_arena_text(arena, name);
    for (char *at = copy; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static fdl_status index_names(column_chooser *self)
{
    fdl_arena *arena = &self->op->arena;
    if (!fdl_name_index_init(&self->by_name, self->count, arena) ||
        !fdl_name_index_init(&self->by_lower_case, self->count, arena))
        return fdl_fail_memory(self->error);
    for (int64_t i = 0; i < self->count; i++) {
        if (self->candidates[i].hidden)
            continue;
        const char *lower = lower_case(self->candidates[i].name, arena);
        if (!lower)
            return fdl_fail_memory(self->error);
        fdl_name_index_add(&self->by_name, self->candidates[i].name, i);
        fdl_name_index_add(&self->by_lower_case, lower, i);
    }
    return FDL_OK;
}

/* Hides the fields of objects that are not flattened. `names` are the names that will be looked up
 * next. If there are any, the name indexes are rebuilt. */
static fdl_status update_hidden(column_chooser *self, const fdl_list *names)
{
    for (candidate *entry = self->candidates; entry < self->candidates + self->count; entry++) {
        const candidate *parent = entry->parent >= 0 ? &self->candidates[entry->parent] : NULL;
        entry->hidden = parent && (parent->hidden || !is_flattened(parent));
    }
    return names->count > 0 ? index_names(self) : FDL_OK;
}

static fdl_status find_candidate(const column_chooser *self, const char *param, const char *name,
                                 candidate **found)
{
    int64_t number = fdl_name_index_find(&self->by_name, name);
    if (number < 0) {
        const char *lower = lower_case(name, &self->op->arena);
        if (!lower)
            return fdl_fail_memory(self->error);
        number = fdl_name_index_find(&self->by_lower_case, lower);
    }
    if (number >= 0) {
        *found = &self->candidates[number];
        return FDL_OK;
    }
    fdl_suggestion suggestion = {name};
    for (int64_t i = 0; i < self->count; i++) {
        if (!self->candidates[i].hidden)
            fdl_suggestion_offer(&suggestion, self->candidates[i].name);
    }
    fdl_error_set(self->error, "%s: the table has no column '%s'", param, name);
    fdl_suggestion_append(&suggestion, self->error);
    return FDL_ERROR_USAGE;
}

static fdl_status parse_dtype(const char *text, int *dtype, fdl_error *error)
{
    fdl_suggestion suggestion = {text};
    for (*dtype = 0; fdl_dtype_name(*dtype); ++*dtype) {
        if (strcasecmp(text, fdl_dtype_name(*dtype)) == 0)
            return FDL_OK;
        fdl_suggestion_offer(&suggestion, fdl_dtype_name(*dtype));
    }
    fdl_error_set(error, "types: '%s' is not a type", text);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

/* The parameter `types` may use a column's name in the table, or its new name from `columns`. */
static fdl_status apply_types(column_chooser *self)
{
    const fdl_list *types = &self->table->types, *columns = &self->table->columns;
    const bool for_all = types->unsplit && !strpbrk(types->unsplit, ",=:");
    fdl_name_index new_names;
    if (!fdl_name_index_init(&new_names, columns->count, &self->op->arena))
        return fdl_fail_memory(self->error);
    for (int i = 0; i < columns->count; i++)
        fdl_name_index_add(&new_names, columns->names[i], i);
    FDL_TRY(update_hidden(self, types));
    for (int i = 0; i < types->count; i++) {
        int dtype = INFERRED;
        candidate *entry = self->candidates;
        FDL_TRY(parse_dtype(types->texts[i], &dtype, self->error));
        for (; for_all && entry < self->candidates + self->count; entry++)
            entry->dtype = is_flattened(entry) ? INFERRED : dtype;
        if (for_all)
            break;
        const int64_t renamed = fdl_name_index_find(&new_names, types->names[i]);
        FDL_TRY(find_candidate(self, "types",
                               renamed >= 0 ? columns->texts[renamed] : types->names[i], &entry));
        entry->dtype = dtype;
    }
    return update_hidden(self, columns);
}

/* A column is a tensor if all its lists have the same depth. A scalar among flat lists counts as a
 * list of one element. */
static bool is_tensor(const fdl_column_stats *stats)
{
    const int64_t allowed = 1 << stats->ndim | (stats->ndim == 1);
    return !stats->objects && !stats->irregular && (stats->cell_depths & ~allowed) == 0;
}

static unsigned cell_kinds(const fdl_column_stats *stats, int64_t rows)
{
    unsigned kinds = stats->rows < rows && stats->ndim == 0 ? KIND(EMPTY) : 0;
    for (int kind = 0; kind < FDL_CELL_KINDS; kind++)
        kinds |= stats->cells[kind] > 0 ? 1U << kind : 0;
    return kinds;
}

/* Returns the first of bool, int64, float64 and text that holds every value exactly. */
static fdl_dtype infer_dtype(unsigned kinds)
{
    const unsigned numbers = KIND(INT) | KIND(FLOAT) | KIND(NOT_FINITE);
    if (kinds == KIND(BOOL))
        return FDL_BOOL;
    if (kinds && !(kinds & ~(KIND(INT) | KIND(LONG))))
        return FDL_INT64;
    if (kinds == (KIND(BOOL) | KIND(EMPTY)) ||
        (kinds & numbers && !(kinds & ~(numbers | KIND(EMPTY)))))
        return FDL_FLOAT64;
    return FDL_TEXT;
}

static const char *path_of(const column_chooser *self, const fdl_first_cell *cell)
{
    return self->table->rows.source.files.files[cell->file].path;
}

/* Whether a column that contains words was probably meant to be numeric. Integers mixed with
 * ordinary words are taken to be names, like the chromosomes 1 to 22 and X, and text holds those
 * without loss. Only the column's first word is checked, because the scan records no others. */
static bool mixes_numbers_and_words(const fdl_column_stats *stats)
{
    const int64_t numbers = stats->cells[FDL_CELL_INT] + stats->cells[FDL_CELL_FLOAT];
    int64_t non_empty = 0;
    for (int kind = 0; kind < FDL_CELL_KINDS; kind++)
        non_empty += kind == FDL_CELL_EMPTY ? 0 : stats->cells[kind];
    const fdl_string word = {stats->word.text, strlen(stats->word.text)};
    const int64_t words = stats->cells[FDL_CELL_TEXT];
    if (words == 0)
        return false;
    if (2 * numbers <= non_empty)
        return word.size > 0 && fdl_cell_means_missing(word) &&
               MAX_CELLS_PER_NUMBER * numbers >= non_empty;
    const bool has_fractions = stats->cells[FDL_CELL_FLOAT] + stats->cells[FDL_CELL_NOT_FINITE] > 0;
    return has_fractions || MAX_CELLS_PER_WORD * words < non_empty ||
           fdl_cell_may_replace_number(word);
}

/* The error names all columns that mix numbers and words, so that the user can fix them in one
 * edit. */
static fdl_status refuse_mixed(const column_chooser *self)
{
    const candidate *entry = self->first_mixed;
    const fdl_first_cell *word = &entry->stats->word;
    fdl_error_set(
        self->error,
        "%s: line %" PRId64 ": column '%s' has '%s' among its numbers; give `types: {%s: "
        "text}` to read it as text, or `types: {%s: float64}` to read NA as NaN and other "
        "words as bad samples, or leave it out of `columns`",
        path_of(self, word), word->line, entry->name, word->text, entry->name, entry->name);
    if (self->other_mixed.chars[0])
        fdl_error_append(self->error, "; the same goes for%s", self->other_mixed.chars + 1);
    return FDL_ERROR_DATA;
}

/* Checks a column that was inferred as text, in case it was meant to be numeric. Formatted numbers
 * are an error at once. A mix of numbers and words is recorded for refuse_mixed(). */
static fdl_status check_inferred_text(column_chooser *self, const candidate *entry, unsigned kinds)
{
    const fdl_column_stats *stats = entry->stats;
    const fdl_first_cell *formatted = &stats->formatted;
    if (kinds & KIND(FORMATTED) && !(kinds & (KIND(TEXT) | KIND(CODE) | KIND(BOOL))))
        return fdl_fail(self->error, FDL_ERROR_DATA,
                        "%s: line %" PRId64 ": column '%s' has '%s'; say how the numbers are "
                        "written, with `decimal: comma` for 1.234,5 or `decimal: point` for "
                        "1,234.5, or keep them as text with `types: {%s: text}`",
                        path_of(self, formatted), formatted->line, entry->name, formatted->text,
                        entry->name);
    if (!mixes_numbers_and_words(stats))
        return FDL_OK;
    if (self->first_mixed)
        fdl_text_append(&self->other_mixed, ", '%s'", entry->name);
    else
        self->first_mixed = entry;
    return FDL_OK;
}

static fdl_status choose_type(column_chooser *self, const candidate *entry, fdl_column *column)
{
    const fdl_column_stats *stats = entry->stats;
    const int64_t rows = self->table->rows.stats.summary.valid_rows;
    const unsigned kinds = cell_kinds(stats, rows);
    column->dtype = entry->dtype != INFERRED ? (fdl_dtype)entry->dtype
                    : is_tensor(stats)       ? infer_dtype(kinds)
                                             : FDL_TEXT;
    /* A column that is not a tensor is read as one string. But if the user gave it a numeric type,
     * it stays a list, and the rows that do not fit are bad samples. */
    if (!is_tensor(stats) && fdl_dtype_is_string(column->dtype))
        return FDL_OK;
    column->ndim = (int)stats->ndim;
    memcpy(column->shape, stats->shape, sizeof column->shape);
    for (int i = 0; i < column->ndim; i++) {
        if (!is_tensor(stats) || (i == 0 && (stats->rows < rows || stats->scalars > 0)))
            column->shape[i] = FDL_VARIES;
    }
    const bool inferred_text = entry->dtype == INFERRED && column->dtype == FDL_TEXT;
    return inferred_text ? check_inferred_text(self, entry, kinds) : FDL_OK;
}

/* Declares a column, or one column for each field of a flattened object. The column's name is
 * `prefix`, followed by the candidate's name from the offset `suffix_start` on. */
/* NOLINTNEXTLINE(misc-no-recursion): objects are flattened only a few levels deep */
static fdl_status declare_column(column_chooser *self, const candidate *entry, const char *prefix,
                                 size_t suffix_start)
{
    fdl_file_source *source = &self->table->rows.source;
    if (is_flattened(entry)) {
        for (const candidate *field = entry->first_child; field; field = field->next_sibling)
            FDL_TRY(declare_column(self, field, prefix, suffix_start));
        return FDL_OK;
    }
    if (source->column_count == FDL_MAX_TABLE_COLUMNS)
        return fdl_fail(self->error, FDL_ERROR_USAGE, "there are more than %d columns, the limit",
                        FDL_MAX_TABLE_COLUMNS);
    fdl_text name;
    fdl_text_set(&name, "%s%s", prefix, entry->name + suffix_start);
    fdl_table_column *selected = &self->table->selected[source->column_count];
    *selected = (fdl_table_column){entry->stored_name};
    selected->column.name = fdl_arena_text(
        &self->op->arena, strcmp(name.chars, "index") == 0 ? "table_index" : name.chars);
    if (!selected->column.name)
        return fdl_fail_memory(self->error);
    FDL_TRY(choose_type(self, entry, &selected->column));
    return fdl_file_source_declare(source, &selected->column, self->op, self->error);
}

/* Spreadsheets often leave columns with no name and no values at the end of each row. */
static bool is_empty_unnamed(const candidate *entry)
{
    if (entry->stats->rows > 0 || strncmp(entry->name, FDL_UNNAMED, strlen(FDL_UNNAMED)) != 0)
        return false;
    const char *number = entry->name + strlen(FDL_UNNAMED);
    return number[strspn(number, "0123456789")] == '\0';
}

fdl_status fdl_table_source_declare(fdl_table_source *table, fdl_operator *op, fdl_error *error)
{
    const fdl_list *wanted = &table->columns;
    const int64_t count = table->rows.stats.summary.column_count;
    column_chooser self = {table, op,
                           fdl_arena_zeroed(&op->arena, (size_t)count, sizeof(candidate)), count,
                           .error = error};
    const size_t capacity = wanted->count > 0 ? FDL_MAX_TABLE_COLUMNS : (size_t)count;
    table->selected = fdl_arena_alloc(&op->arena, capacity * sizeof *table->selected);
    if (!self.candidates || !table->selected)
        return fdl_fail_memory(error);
    FDL_TRY(list_candidates(&self));
    FDL_TRY(apply_types(&self));

    candidate *entry = NULL;
    for (int i = 0; i < wanted->count; i++) {
        FDL_TRY(find_candidate(&self, "columns", wanted->texts[i], &entry));
        FDL_TRY(declare_column(&self, entry, wanted->names[i], strlen(entry->name)));
    }
    for (entry = self.candidates; wanted->count == 0 && entry < self.candidates + count; entry++) {
        if (entry->parent < 0 && !is_empty_unnamed(entry))
            FDL_TRY(declare_column(&self, entry, "", 0));
    }
    return self.first_mixed ? refuse_mixed(&self) : FDL_OK;
}

fdl_status fdl_table_column_prefix_error(const fdl_table_column *column, fdl_status status,
                                         fdl_error *error)
{
    if (status != FDL_ERROR_DATA)
        return status;
    return fdl_fail_within(error, status, "column '%s': ", column->column.name);
}
