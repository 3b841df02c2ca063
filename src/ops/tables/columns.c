#include "ops/tables/columns.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "core/error.h"
#include "core/suggest.h"
#include "core/text.h"
#include "io/tables/csv.h"

#define KIND(name) (1U << FDL_CELL_##name)

enum {
    INFERRED = -1,
    MOST_REMARKS = 3,
};

/* A column of the files, which the pipeline may or may not get. */
typedef struct candidate {
    const fdl_finding *finding;
    const char *stored;
    char *name;     /* as the user knows it: `parent.child` */
    int64_t parent; /* -1 at the top */
    int dtype;      /* that the user gave, or INFERRED */
    bool hidden;    /* within an object that is given whole */
} candidate;

typedef struct choosing {
    fdl_table_source *table;
    fdl_operator *op;
    candidate *candidates;
    int64_t count;
    int remarks;
    fdl_error *error;
} choosing;

static fdl_status list_candidates(choosing *self)
{
    const fdl_survey *survey = &self->table->rows.survey;
    const fdl_findings findings = fdl_findings_of_survey(survey);
    for (int64_t i = 0; i < self->count; i++) {
        const char *stored = fdl_findings_name(findings, i), *last = strrchr(stored, FDL_NESTED);
        char *name = fdl_arena_text(&self->op->arena, stored[0] ? stored : FDL_UNNAMED "0");
        if (!name)
            return fdl_fail_memory(self->error);
        for (char *at = name; (at = strchr(at, FDL_NESTED));)
            *at = '.';
        const int64_t parent =
            last ? fdl_survey_find(survey, (fdl_string){stored, (size_t)(last - stored)}) : -1;
        self->candidates[i] = (candidate){&findings.columns[i], stored, name, parent, INFERRED};
    }
    return FDL_OK;
}

/* Whether it is given as a column for each of its fields. */
static bool is_spread(const candidate *own)
{
    const fdl_finding *finding = own->finding;
    return finding->children > 0 && finding->objects == finding->rows && !finding->irregular &&
           own->dtype == INFERRED;
}

static void hide_fields(choosing *self)
{
    for (candidate *own = self->candidates; own < self->candidates + self->count; own++) {
        const candidate *parent = own->parent >= 0 ? &self->candidates[own->parent] : NULL;
        own->hidden = parent && (parent->hidden || !is_spread(parent));
    }
}

static candidate *match(const choosing *self, const char *name,
                        int (*compare)(const char *, const char *))
{
    for (candidate *own = self->candidates; own < self->candidates + self->count; own++) {
        if (!own->hidden && compare(own->name, name) == 0)
            return own;
    }
    return NULL;
}

static fdl_status find(const choosing *self, const char *param, const char *name, candidate **found)
{
    if ((*found = match(self, name, strcmp)) || (*found = match(self, name, strcasecmp)))
        return FDL_OK;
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
static const char *name_in_table(const fdl_list *columns, const char *name)
{
    for (int i = 0; i < columns->count; i++) {
        if (strcmp(columns->names[i], name) == 0)
            return columns->texts[i];
    }
    return name;
}

static fdl_status apply_types(choosing *self)
{
    const fdl_list *types = &self->table->types;
    const bool for_all = types->unsplit && !strpbrk(types->unsplit, ",=:");
    hide_fields(self);
    for (int i = 0; i < types->count; i++) {
        int dtype = INFERRED;
        candidate *own = self->candidates;
        FDL_TRY(parse_dtype(types->texts[i], &dtype, self->error));
        for (; for_all && own < self->candidates + self->count; own++)
            own->dtype = is_spread(own) ? INFERRED : dtype;
        if (for_all)
            break;
        FDL_TRY(find(self, "types", name_in_table(&self->table->columns, types->names[i]), &own));
        own->dtype = dtype;
    }
    hide_fields(self);
    return FDL_OK;
}

/* Lists of one depth are a tensor, and a lone cell among flat lists is a list of one. */
static bool is_tensor(const fdl_finding *finding)
{
    const int64_t allowed = 1 << finding->ndim | (finding->ndim == 1);
    return !finding->objects && !finding->irregular && (finding->cell_depths & ~allowed) == 0;
}

static unsigned kinds_in(const fdl_finding *finding, int64_t rows)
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

static const char *path_of(const choosing *self, const fdl_witness *witness)
{
    return self->table->rows.source.files.files[witness->file].path;
}

/* A column that has become text though it looks like numbers. */
static fdl_status question_text(choosing *self, const candidate *own, unsigned kinds)
{
    const fdl_finding *finding = own->finding;
    const fdl_witness *styled = &finding->styled, *word = &finding->word;
    if (kinds & KIND(STYLED) && !(kinds & (KIND(TEXT) | KIND(CODE) | KIND(BOOL))))
        return fdl_fail(self->error, FDL_ERROR_DATA,
                        "%s: line %" PRId64 ": column '%s' has '%s'; say how the numbers are "
                        "written, with `decimal: comma` for 1.234,5 or `decimal: point` for "
                        "1,234.5, or keep them as text with `types: {%s: text}`",
                        path_of(self, styled), styled->line, own->name, styled->text, own->name);
    const int64_t numbers = finding->cells[FDL_CELL_INT] + finding->cells[FDL_CELL_FLOAT];
    if (!(kinds & KIND(TEXT)) || 2 * numbers <= finding->rows || self->remarks++ >= MOST_REMARKS)
        return FDL_OK;
    fdl_text sentence;
    fdl_text_set(&sentence,
                 "Column '%s' is mostly numbers, but is read as text because %s has '%s' in line "
                 "%" PRId64 "; `types` says which it is.",
                 own->name, path_of(self, word), word->text, word->line);
    return fdl_row_source_remark(&self->table->rows, sentence.chars, self->op, self->error);
}

static fdl_status choose_type(choosing *self, const candidate *own, fdl_column *column)
{
    const fdl_finding *finding = own->finding;
    const int64_t rows = self->table->rows.survey.facts.sound_rows;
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
    for (int64_t i = 0; is_spread(own) && i < self->count; i++) {
        if (self->candidates[i].parent == own - self->candidates)
            FDL_TRY(declare(self, &self->candidates[i], prefix, rest));
    }
    if (is_spread(own))
        return FDL_OK;
    if (source->column_count == FDL_MOST_TABLE_COLUMNS)
        return fdl_fail(self->error, FDL_ERROR_USAGE, "there are more than %d columns, the limit",
                        FDL_MOST_TABLE_COLUMNS);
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
    const int64_t count = table->rows.survey.facts.finding_count;
    choosing self = {table, op, fdl_arena_zeroed(&op->arena, (size_t)count, sizeof(candidate)),
                     count, .error = error};
    const size_t most = wanted->count > 0 ? FDL_MOST_TABLE_COLUMNS : (size_t)count;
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
    return FDL_OK;
}

fdl_status fdl_table_column_blame(const fdl_table_column *column, fdl_status status,
                                  fdl_error *error)
{
    if (status != FDL_ERROR_DATA)
        return status;
    return fdl_fail_within(error, status, "column '%s': ", column->column.name);
}
