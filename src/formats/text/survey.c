#include "formats/text/survey.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"

/* A record that does not start on the line after the one before it. The notes hold the facts, the
 * findings, these and the names, in that order. */
typedef struct mark {
    int64_t record, line;
} mark;

fdl_findings fdl_findings_of_survey(const fdl_survey *survey)
{
    return (fdl_findings){&survey->facts, (const fdl_finding *)survey->findings.data,
                          survey->names.data};
}

static const mark *marks_of(const fdl_table_facts *facts)
{
    return (const mark *)((const fdl_finding *)(facts + 1) + facts->finding_count);
}

fdl_findings fdl_findings_of_index(const fdl_index *index)
{
    const fdl_table_facts *facts = (const fdl_table_facts *)index->notes.data;
    return (fdl_findings){facts, (const fdl_finding *)(facts + 1),
                          (const char *)(marks_of(facts) + facts->mark_count)};
}

int64_t fdl_index_line(const fdl_index *index, int64_t record)
{
    const fdl_table_facts *facts = (const fdl_table_facts *)index->notes.data;
    const mark *last = marks_of(facts);
    for (int64_t count = facts->mark_count; count > 1; count -= count / 2)
        last += last[count / 2].record <= record ? count / 2 : 0;
    return last->line + record - last->record;
}

fdl_status fdl_survey_add_row(fdl_survey *survey, fdl_index *index, const fdl_line *row, bool sound,
                              fdl_error *error)
{
    fdl_table_facts *facts = &survey->facts;
    if (index->count == 0 || row->number != survey->last_line + 1) {
        FDL_TRY(fdl_blob_append(&survey->marks, &(mark){index->count, row->number}, sizeof(mark),
                                error));
        facts->mark_count++;
    }
    survey->last_line = row->number;
    facts->sound_rows += sound;
    if (!sound && facts->bad_rows++ == 0)
        facts->first_bad = index->count;
    return fdl_index_add(index, fdl_line_extent(row), error);
}

int64_t fdl_survey_find(const fdl_survey *survey, fdl_string name)
{
    const json_t *number = json_object_getn(survey->numbers, name.data, name.size);
    return number ? json_integer_value(number) : -1;
}

fdl_status fdl_survey_add_column(fdl_survey *survey, fdl_string name, int64_t *number,
                                 fdl_error *error)
{
    *number = survey->facts.finding_count;
    if (*number == FDL_MAX_TABLE_COLUMNS)
        return fdl_fail(error, FDL_ERROR_DATA, "there are more than %d columns, the limit",
                        FDL_MAX_TABLE_COLUMNS);
    const fdl_finding finding = {.name = (int64_t)survey->names.size};
    FDL_TRY(fdl_blob_append(&survey->findings, &finding, sizeof finding, error));
    FDL_TRY(fdl_blob_append(&survey->names, name.data, name.size, error));
    FDL_TRY(fdl_blob_append(&survey->names, "", 1, error));
    survey->facts.finding_count++;
    if (!survey->numbers)
        survey->numbers = json_object();
    if (json_object_setn_new_nocheck(survey->numbers, name.data, name.size, json_integer(*number)))
        return fdl_fail_memory(error);
    return FDL_OK;
}

void fdl_finding_add_cell(fdl_finding *finding, fdl_cell_kind kind, fdl_string text, int64_t line)
{
    if (finding->cells[kind]++ > 0 || kind < FDL_CELL_STYLED)
        return;
    fdl_witness *witness = kind == FDL_CELL_STYLED ? &finding->styled : &finding->word;
    witness->line = line;
    memcpy(witness->text, text.data, (size_t)fdl_cell_shown(text));
}

void fdl_finding_add_shape(fdl_finding *finding, int64_t ndim, const int64_t *shape)
{
    for (int64_t i = 0; i < ndim; i++)
        finding->shape[i] =
            i >= finding->ndim || finding->shape[i] == shape[i] ? shape[i] : FDL_VARIES;
    finding->ndim = FDL_MAX(finding->ndim, ndim);
}

static void add_witness(fdl_witness *sum, const fdl_witness *witness, int64_t file)
{
    if (sum->line > 0)
        return;
    *sum = *witness;
    sum->file = file;
}

static void add_finding(fdl_finding *sum, const fdl_finding *finding, int64_t file)
{
    sum->rows += finding->rows;
    for (int kind = 0; kind < FDL_CELL_KINDS; kind++)
        sum->cells[kind] += finding->cells[kind];
    add_witness(&sum->styled, &finding->styled, file);
    add_witness(&sum->word, &finding->word, file);
    sum->scalars += finding->scalars;
    sum->objects += finding->objects;
    sum->irregular += finding->irregular;
    sum->children = FDL_MAX(sum->children, finding->children);
    sum->cell_depths |= finding->cell_depths;
    fdl_finding_add_shape(sum, finding->ndim, finding->shape);
}

fdl_status fdl_survey_add_file(fdl_survey *sum, fdl_findings findings, int64_t file,
                               fdl_error *error)
{
    sum->facts.sound_rows += findings.facts->sound_rows;
    sum->facts.bad_rows += findings.facts->bad_rows;
    for (int64_t i = 0; i < findings.facts->finding_count; i++) {
        const char *own = fdl_findings_name(findings, i);
        const fdl_string name = {own, strlen(own)};
        int64_t number = fdl_survey_find(sum, name);
        if (number < 0)
            FDL_TRY(fdl_survey_add_column(sum, name, &number, error));
        add_finding(fdl_survey_column(sum, number), &findings.columns[i], file);
    }
    return FDL_OK;
}

static fdl_status write_notes(const fdl_survey *survey, fdl_blob *notes, fdl_error *error)
{
    FDL_TRY(fdl_blob_append(notes, &survey->facts, sizeof survey->facts, error));
    FDL_TRY(fdl_blob_append(notes, survey->findings.data, survey->findings.size, error));
    FDL_TRY(fdl_blob_append(notes, survey->marks.data, survey->marks.size, error));
    return fdl_blob_append(notes, survey->names.data, survey->names.size, error);
}

fdl_status fdl_survey_scan(fdl_surveyor surveyor, const void *context, const fdl_file *file,
                           const char *encoding, fdl_index *index, fdl_error *error)
{
    fdl_lines lines;
    fdl_survey survey = {0};
    fdl_arena scratch = {0};
    fdl_status status = fdl_lines_open(&lines, file, encoding, error);
    if (status == FDL_OK)
        status = surveyor(context, &lines, &survey, &scratch, index, error);
    if (status == FDL_OK || status == FDL_END)
        status = fdl_lines_check_encoding(&lines, error);
    if (status == FDL_OK)
        status = write_notes(&survey, &index->notes, error);
    if (status == FDL_OK)
        status = fdl_lines_hash(&lines, &index->data_hash, error);
    fdl_arena_free(&scratch);
    fdl_survey_free(&survey);
    fdl_lines_free(&lines);
    return status;
}

void fdl_survey_free(fdl_survey *survey)
{
    fdl_blob_free(&survey->findings);
    fdl_blob_free(&survey->names);
    fdl_blob_free(&survey->marks);
    json_decref(survey->numbers);
    *survey = (fdl_survey){0};
}
