#include <string.h>

#include "core/error.h"
#include "core/sample.h"
#include "ops/columns/labels.h"
#include "ops/columns/named_files.h"
#include "ops/sources/whole_file.h"

typedef struct load_file {
    fdl_named_files files;
    int column;
    const char *suffix, *to;

    int file_column;
} load_file;

static fdl_status run_load_file(void *state, fdl_sample *sample, fdl_error *error)
{
    const load_file *self = state;
    fdl_number_text digits;
    const fdl_string name = fdl_element_text(&sample->values[self->column].tensor, 0, &digits);
    fdl_file file;
    const char *path = NULL;
    FDL_TRY(fdl_named_files_open(&self->files, name, self->suffix, &sample->scratch, &file, &path,
                                 error));
    const fdl_status status = fdl_whole_file_read(&file, self->file_column, sample, error);
    fdl_file_close(&file);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", path);
}

/* The folder of the tables that the paths come from. NULL unless all those tables are in the same
 * folder. If no source has a column of this name, a transform has made it, so every source
 * counts. */
static const char *find_table_folder(const fdl_operator *op, const char *column)
{
    const fdl_operator *first = &op->run->operators[op->node.first];
    bool is_from_source = false;
    for (const fdl_operator *other = first; other < op; other++)
        is_from_source |= other->input_count == 0 && fdl_schema_find(&other->schema, column) >= 0;
    const char *folder = NULL;
    for (const fdl_operator *other = first; other < op; other++) {
        if (other->input_count > 0 ||
            (is_from_source && fdl_schema_find(&other->schema, column) < 0))
            continue;
        if (!other->as_source->table_folder ||
            (folder && strcmp(folder, other->as_source->table_folder) != 0))
            return NULL;
        folder = other->as_source->table_folder;
    }
    return folder;
}

/* A second `load_file`, for example for a mask, must not overwrite `image` unless `to` says so. */
static fdl_status choose_target(load_file *self, const fdl_schema *schema, fdl_error *error)
{
    const int image = fdl_schema_find(schema, "image");
    if (!self->to && image >= 0 && image != self->column)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "there is a column 'image' already; name one for the bytes with `to`");
    self->to = self->to ? self->to : "image";
    if (strcmp(self->to, "index") == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "to: the column 'index' is taken");
    return FDL_OK;
}

static fdl_status open_load_file(void *state, fdl_operator *op, fdl_error *error)
{
    load_file *self = state;
    const fdl_column *column = fdl_operator_column(op, self->column);
    const bool can_name_file = fdl_dtype_is_string(column->dtype) || column->dtype == FDL_INT64;
    if (!can_name_file || column->ndim > 0 || op->batched)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not one path%s", column->name,
                        fdl_column_type_text(column).text,
                        op->batched ? "; put load_file before batch" : "");
    FDL_TRY(choose_target(self, &op->schema, error));
    self->suffix = self->suffix ? self->suffix : "";
    const char *table_folder = find_table_folder(op, column->name);
    if (!table_folder && !self->files.root && self->files.allow.count == 0 && !self->files.outside)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the paths in '%s' do not come from a table in one local folder; give the "
                        "folder of the files as `root`, or `outside: true` if they may name any "
                        "file",
                        column->name);
    FDL_TRY(fdl_named_files_prepare(&self->files, table_folder, &op->arena, error));
    op->report.advice = "pack the table and its files into shards, which are read ahead";
    return fdl_operator_declare(op, &(fdl_column){self->to, FDL_BYTES}, &self->file_column, error);
}

const fdl_descriptor fdl_load_file_op = {
    .name = "load_file",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .help = "Reads the file that a column names, and gives its bytes.",
    .params =
        (const fdl_param[]){
            {FDL_NAMED_FILES_PARAM(load_file, root, TEXT),
             .help = "The folder that the paths start from, and may not leave. By default they "
                     "stay inside the table's folder or Hugging Face's cache."},
            {FDL_PARAM(load_file, column, COLUMN), .fallback = "path",
             .help = "The column of paths, or of numbers that name the files."},
            {FDL_PARAM(load_file, to, TEXT),
             .help = "The column for the bytes, which replaces any of that name. By default "
                     "`image`, if that is new or holds the paths."},
            {FDL_PARAM(load_file, suffix, TEXT),
             .help = "What to add to each path, such as `.jpg`."},
            {FDL_ALLOW_PARAM(load_file)},
            {FDL_NAMED_FILES_PARAM(load_file, outside, BOOL), .fallback = "false",
             .help =
                 "Whether a path may lead to any file. Give it only for a table that you trust."},
            {0},
        },
    .state_size = sizeof(load_file),
    .open = open_load_file,
    .run = run_load_file,
};
