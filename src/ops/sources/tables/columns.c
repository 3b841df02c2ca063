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
    SPARSEST_NUMBERS = 20, /* one number in this many cells, where the others are NA */
    SPARSEST_WORDS = 100,  /* fewer words than one in this many cells are taken for slips */
};

/* A column of the files, which the pipeline may or may not get. */
typedef struct candidate {
    const fdl_column_stats *finding;
    const char *stored;
    char *name;                                 /* as the user knows it: `parent.child` */
    int64_t parent;                             /* -1 at the top */
    int dtype;                                  /* that the user gave, or INFERRED */
    bool hidden;                                /* within an object that is given whole */
    struct candidate *first_field, *next_field; /* its own, and its parent's */
} candidate;

typedef struct choosing {
    fdl_table_source *table;
    fdl_operator *op;
    candidate *candidates;
    int64_t count;
    /* Of the candidates that are not hidden, if the user names any. */
    fdl_name_index by_name, by_lower_case;
    const candidate *first_mixed; /* the first column that has both numbers and words */
    fdl_text other_mixed;         /* the names of any more */
    fdl_error *error;
} choosing;

static fdl_status list_candidates(choosing *self)
{
    const fdl_table_stats *survey = &self->table->rows.survey;
    const fdl_stats_view findings = fdl_table_stats_view(survey);
    for (int64_t i = 0; i < self->count; i++) {
        const char *stored = fdl_stats_view_name(findings, i), *last = strrchr(stored, FDL_NESTED);
        char *name = fdl_arena_text(&self->op->arena, stored[0] ? stored : FDL_UNNAMED "0");
        if (!name)
            return fdl_fail_memory(self->error);
        for (char *at = name; (at = strchr(at, FDL_NESTED));)
            *at = '.';
        const int64_t parent =
            last ? fdl_table_stats_find(survey, (fdl_string){stored, (size_t)(last - stored)}) : -1;
        self->candidates[i] = (candidate){&findings.columns[i], stored, name, parent, INFERRED};
    }
    for (candidate *own = self->candidates + self->count; own-- > self->candidates;) {
        if (own->parent < 0)
            continue;
        own->next_field = self->candidates[own->parent].first_field;
        self->candidates[own->parent].first_field = own;
    }
    return FDL_OK;
}

/* Whether it is given as a column for each of its fields. */
static bool is_spread(const candidate *own)
{
    const fdl_column_stats *finding = own->finding;
    return finding->children > 0 && finding->objects == finding->rows && !finding->irregular &&
           own->dtype == INFERRED;
}

/* NULL when out of memory. */
static const char *lower_case(const char *name, fdl_arena *arena)
{
    char *copy = fdl_arena_text(arena, name);
    for (char *at = copy; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

static fdl_status index_names(choosing *self)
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

/* `names` are those that the user will look up next. */
static fdl_status hide_fields(choosing *self, const fdl_list *names)
{
    for (candidate *own = self->candidates; own < self->candidates + self->count; own++) {
        const candidate *parent = own->parent >= 0 ? &self->candidates[own->parent] : NULL;
        own->hidden = parent && (parent->hidden || !is_spread(parent));
    }
    return names->count > 0 ? index_names(self) : FDL_OK;
}

static fdl_status find(const choosing *self, const char *param, const char *name, candidate **found)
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

/* `types` takes a column's name in the table, or the one that `columns` gives it. */
static fdl_status apply_types(choosing *self)
{
    const fdl_list *types = &self->table->types, *columns = &self->table->columns;
    const bool for_all = types->unsplit && !strpbrk(types->unsplit, ",=:");
    fdl_name_index new_names;
    if (!fdl_name_index_init(&new_names, columns->count, &self->op->arena))
        return fdl_fail_memory(self->error);
    for (int i = 0; i < columns->count; i++)
        fdl_name_index_add(&new_names, columns->names[i], i);
    FDL_TRY(hide_fields(self, types));
    for (int i = 0; i < types->count; i++) {
        int dtype = INFERRED;
        candidate *own = self->candidates;
        FDL_TRY(parse_dtype(types->texts[i], &dtype, self->error));
        for (; for_all && own < self->candidates + self->count; own++)
            own->dtype = is_spread(own) ? INFERRED : dtype;
        if (for_all)
            break;
        const int64_t renamed = fdl_name_index_find(&new_names, types->names[i]);
        FDL_TRY(
            find(self, "types", renamed >= 0 ? columns->texts[renamed] : types->names[i], &own));
        own->dtype = dtype;
    }
    return hide_fields(self, columns);
}

/* Lists of one depth are a tensor, and a lone cell among flat lists is a list of one. */
static bool is_tensor(const fdl_column_stats *finding)
{
    const int64_t allowed = 1 << finding->ndim | (finding->ndim == 1);
    return !finding->objects && !finding->irregular && (finding->cell_depths & ~allowed) == 0;
}

static unsigned kinds_in(const fdl_column_stats *finding, int64_t rows)
{
    unsigned kinds = finding->rows < rows && finding->ndim == 0 ? KIND(EMPTY) : 0;
    for (int kind = 0; kind < FDL_CELL_KINDS; kind++)
        kinds |= finding->cells[kind] > 0 ? 1U << kind : 0;
    return kinds;
}

/* The first type that holds every value exactly. */
static fdl_dtype infer(unsigned kinds)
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

static const char *path_of(const choosing *self, const fdl_first_cell *witness)
{
    return self->table->rows.source.files.files[witness->file].path;
}

/* Whether a column that has words could be meant as numbers. Whole numbers beside ordinary words
 * are names, as the chromosomes 1 to 22 and X are, and text holds those with no loss. A scan keeps
 * only a column's first word. */
static bool mixes_numbers_and_words(const fdl_column_stats *finding)
{
    const int64_t numbers = finding->cells[FDL_CELL_INT] + finding->cells[FDL_CELL_FLOAT];
    int64_t filled = 0;
    for (int kind = 0; kind < FDL_CELL_KINDS; kind++)
        filled += kind == FDL_CELL_EMPTY ? 0 : finding->cells[kind];
    const fdl_string word = {finding->word.text, strlen(finding->word.text)};
    const int64_t words = finding->cells[FDL_CELL_TEXT];
    if (words == 0)
        return false;
    if (2 * numbers <= filled)
        return word.size > 0 && fdl_cell_means_missing(word) &&
               SPARSEST_NUMBERS * numbers >= filled;
    const bool has_fractions =
        finding->cells[FDL_CELL_FLOAT] + finding->cells[FDL_CELL_NOT_FINITE] > 0;
    return has_fractions || SPARSEST_WORDS * words < filled || fdl_cell_may_replace_number(word);
}

/* All such columns are named at once, so that one edit settles them. */
static fdl_status refuse_mixed(const choosing *self)
{
    const candidate *own = self->first_mixed;
    const fdl_first_cell *word = &own->finding->word;
    fdl_error_set(
        self->error,
        "%s: line %" PRId64 ": column '%s' has '%s' among its numbers; give `types: {%s: "
        "text}` to read it as text, or `types: {%s: float64}` to read NA as NaN and other "
        "words as bad samples, or leave it out of `columns`",
        path_of(self, word), word->line, own->name, word->text, own->name, own->name);
    if (self->other_mixed.chars[0])
        fdl_error_append(self->error, "; the same goes for%s", self->other_mixed.chars + 1);
    return FDL_ERROR_DATA;
}

/* A column that has become text though it looks like numbers. */
static fdl_status question_text(choosing *self, const candidate *own, unsigned kinds)
{
    const fdl_column_stats *finding = own->finding;
    const fdl_first_cell *formatted = &finding->formatted;
    if (kinds & KIND(FORMATTED) && !(kinds & (KIND(TEXT) | KIND(CODE) | KIND(BOOL))))
        return fdl_fail(self->error, FDL_ERROR_DATA,
                        "%s: line %" PRId64 ": column '%s' has '%s'; say how the numbers are "
                        "written, with `decimal: comma` for 1.234,5 or `decimal: point` for "
                        "1,234.5, or keep them as text with `types: {%s: text}`",
                        path_of(self, formatted), formatted->line, own->name, formatted->text,
                        own->name);
    if (!mixes_numbers_and_words(finding))
        return FDL_OK;
    if (self->first_mixed)
        fdl_text_append(&self->other_mixed, ", '%s'", own->name);
    else
        self->first_mixed = own;
    return FDL_OK;
}

static fdl_status choose_type(choosing *self, const candidate *own, fdl_column *column)
{
    const fdl_column_stats *finding = own->finding;
    const int64_t rows = self->table->rows.survey.summary.valid_rows;
    const unsigned kinds = kinds_in(finding, rows);
    column->dtype = own->dtype != INFERRED ? (fdl_dtype)own->dtype
                    : is_tensor(finding)   ? infer(kinds)
                                           : FDL_TEXT;
    /* Given numbers, the rows that do not fit the lists of the others are bad samples. */
    if (!is_tensor(finding) && fdl_dtype_is_string(column->dtype))
        return FDL_OK;
    column->ndim = (int)finding->ndim;
    memcpy(column->shape, finding->shape, sizeof column->shape);
    for (int i = 0; i < column->ndim; i++) {
        if (!is_tensor(finding) || (i == 0 && (finding->rows < rows || finding->scalars > 0)))
            column->shape[i] = FDL_VARIES;
    }
    const bool inferred_text = own->dtype == INFERRED && column->dtype == FDL_TEXT;
    return inferred_text ? question_text(self, own, kinds) : FDL_OK;
}

/* The column is named `prefix`, and then by its own name from `rest` on. */
/* NOLINTNEXTLINE(misc-no-recursion): objects are spread only a few deep */
static fdl_status declare(choosing *self, const candidate *own, const char *prefix, size_t rest)
{
    fdl_file_source *source = &self->table->rows.source;
    if (is_spread(own)) {
        for (const candidate *field = own->first_field; field; field = field->next_field)
            FDL_TRY(declare(self, field, prefix, rest));
        return FDL_OK;
    }
    if (source->column_count == FDL_MAX_TABLE_COLUMNS)
        return fdl_fail(self->error, FDL_ERROR_USAGE, "there are more than %d columns, the limit",
                        FDL_MAX_TABLE_COLUMNS);
    fdl_text name;
    fdl_text_set(&name, "%s%s", prefix, own->name + rest);
    fdl_table_column *chosen = &self->table->chosen[source->column_count];
    *chosen = (fdl_table_column){own->stored};
    chosen->column.name = fdl_arena_text(
        &self->op->arena, strcmp(name.chars, "index") == 0 ? "table_index" : name.chars);
    if (!chosen->column.name)
        return fdl_fail_memory(self->error);
    FDL_TRY(choose_type(self, own, &chosen->column));
    return fdl_file_source_declare(source, &chosen->column, self->op, self->error);
}

/* As a spreadsheet leaves them at the end of each row. */
static bool is_filler(const candidate *own)
{
    if (own->finding->rows > 0 || strncmp(own->name, FDL_UNNAMED, strlen(FDL_UNNAMED)) != 0)
        return false;
    const char *place = own->name + strlen(FDL_UNNAMED);
    return place[strspn(place, "0123456789")] == '\0';
}

fdl_status fdl_table_source_declare(fdl_table_source *table, fdl_operator *op, fdl_error *error)
{
    const fdl_list *wanted = &table->columns;
    const int64_t count = table->rows.survey.summary.column_count;
    choosing self = {table, op, fdl_arena_zeroed(&op->arena, (size_t)count, sizeof(candidate)),
                     count, .error = error};
    const size_t most = wanted->count > 0 ? FDL_MAX_TABLE_COLUMNS : (size_t)count;
    table->chosen = fdl_arena_alloc(&op->arena, most * sizeof *table->chosen);
    if (!self.candidates || !table->chosen)
        return fdl_fail_memory(error);
    FDL_TRY(list_candidates(&self));
    FDL_TRY(apply_types(&self));

    candidate *own = NULL;
    for (int i = 0; i < wanted->count; i++) {
        FDL_TRY(find(&self, "columns", wanted->texts[i], &own));
        FDL_TRY(declare(&self, own, wanted->names[i], strlen(own->name)));
    }
    for (own = self.candidates; wanted->count == 0 && own < self.candidates + count; own++) {
        if (own->parent < 0 && !is_filler(own))
            FDL_TRY(declare(&self, own, "", 0));
    }
    return self.first_mixed ? refuse_mixed(&self) : FDL_OK;
}

fdl_status fdl_table_column_blame(const fdl_table_column *column, fdl_status status,
                                  fdl_error *error)
{
    if (status != FDL_ERROR_DATA)
        return status;
    return fdl_fail_within(error, status, "column '%s': ", column->column.name);
}
