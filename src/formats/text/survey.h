/* What a scan learns of all rows of a table, which it leaves in the notes of the file's index.
 *
 * Nothing in it depends on which columns are wanted or on their types, so changing those takes no
 * new scan. The surveys of several files add up to one. */
#ifndef FDL_FORMATS_TEXT_SURVEY_H
#define FDL_FORMATS_TEXT_SURVEY_H

#include <jansson.h>

#include "formats/text/cell.h"
#include "formats/text/lines.h"

#define FDL_MAX_TABLE_COLUMNS 16384
#define FDL_NESTED '\xff' /* divides the keys in a nested field's name; UTF-8 never has it */

/* The first cell of some kind. */
typedef struct fdl_witness {
    int64_t file, line; /* `file` is set only in a sum; `line` is 0 if there was none */
    char text[FDL_MAX_SHOWN + 1];
} fdl_witness;

/* What one column holds. */
typedef struct fdl_finding {
    int64_t name;                  /* an offset among the names */
    int64_t rows;                  /* in which it has a value */
    int64_t cells[FDL_CELL_KINDS]; /* counting those in lists */
    fdl_witness styled, word;

    /* These arise only in JSON. */
    int64_t scalars, objects; /* of `rows` */
    int64_t irregular;        /* values that no tensor or set of columns can hold */
    int64_t children;
    int64_t cell_depths;         /* a bit for each depth of lists at which there were cells */
    int64_t ndim;                /* of the deepest list */
    int64_t shape[FDL_MAX_DIMS]; /* FDL_VARIES where they differ */
} fdl_finding;

/* The notes start with this. */
typedef struct fdl_table_facts {
    int64_t finding_count, mark_count;
    int64_t sound_rows, bad_rows;
    int64_t first_bad; /* a record's number */
    int64_t delimiter;
} fdl_table_facts;

/* A zeroed one is empty. */
typedef struct fdl_survey {
    fdl_table_facts facts;
    fdl_blob findings, names, marks;
    json_t *numbers; /* of the findings, by name */
    int64_t last_line;
} fdl_survey;

/* A view of a survey, or of the notes that one has left. */
typedef struct fdl_findings {
    const fdl_table_facts *facts;
    const fdl_finding *columns;
    const char *names;
} fdl_findings;

fdl_findings fdl_findings_of_survey(const fdl_survey *survey);
fdl_findings fdl_findings_of_index(const fdl_index *index);

static inline const char *fdl_findings_name(fdl_findings findings, int64_t number)
{
    return findings.names + findings.columns[number].name;
}

/* The line on which a record starts. */
int64_t fdl_index_line(const fdl_index *index, int64_t record);

/* Adds a record to the index. The line's text is as stored, and only its size is used. */
fdl_status fdl_survey_add_row(fdl_survey *survey, fdl_index *index, const fdl_line *row, bool sound,
                              fdl_error *error);

/* The number of the column with this name, or -1. */
int64_t fdl_survey_find(const fdl_survey *survey, fdl_string name);

/* Adds a column that it does not have yet. */
fdl_status fdl_survey_add_column(fdl_survey *survey, fdl_string name, int64_t *number,
                                 fdl_error *error);

/* It moves when a column is added. */
static inline fdl_finding *fdl_survey_column(const fdl_survey *survey, int64_t number)
{
    return (fdl_finding *)survey->findings.data + number;
}

void fdl_finding_add_cell(fdl_finding *finding, fdl_cell_kind kind, fdl_string text, int64_t line);
void fdl_finding_add_shape(fdl_finding *finding, int64_t ndim, const int64_t *shape);

/* Adds what the scan of a file has found, matching columns by name. */
fdl_status fdl_survey_add_file(fdl_survey *sum, fdl_findings findings, int64_t file,
                               fdl_error *error);

/* Adds each row of a file to the survey and the index. It may end with FDL_END. */
typedef fdl_status (*fdl_surveyor)(const void *context, fdl_lines *lines, fdl_survey *survey,
                                   fdl_arena *scratch, fdl_index *index, fdl_error *error);

/* A whole scan, around the part that is the format's own. */
fdl_status fdl_survey_scan(fdl_surveyor surveyor, const void *context, const fdl_file *file,
                           const char *encoding, fdl_index *index, fdl_error *error);

void fdl_survey_free(fdl_survey *survey);

#endif
