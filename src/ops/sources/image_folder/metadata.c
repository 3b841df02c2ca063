#include "ops/sources/image_folder/metadata.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"
#include "core/sample.h"
#include "core/text.h"
#include "io/paths.h"
#include "ops/columns/labels.h"
#include "ops/sources/tables/rows.h"

extern const fdl_descriptor fdl_csv_op, fdl_jsonl_op;

struct fdl_folder_metadata {
    /* The internal csv or jsonl source. It has its own schema, so column ids equal positions. */
    fdl_operator table;
    int name_id, label_id; /* the columns `file_name` and `label` (if it is text); -1 if absent */
    int *output_ids; /* for each column of the table, its id in image_folder's schema, or -1 */
    fdl_class_list classes;
};

static fdl_file_source *source_of(const fdl_folder_metadata *self)
{
    return self->table.state;
}

bool fdl_folder_metadata_is_file(void *unused, const char *name)
{
    return strcmp(name, "metadata.csv") == 0 || strcmp(name, "metadata.jsonl") == 0 ||
           strcmp(name, "metadata.parquet") == 0;
}

/* Adds advice to an error from the internal source, whose messages may mention parameters that
 * image_folder does not have. */
static fdl_status add_advice(fdl_status status, fdl_error *error)
{
    if (status == FDL_ERROR_DATA || status == FDL_ERROR_USAGE)
        fdl_error_append(error, ". Give `metadata: false` to ignore the metadata, or read it with "
                                "csv or jsonl, load_file and encode_label, which take more "
                                "parameters");
    return status;
}

static fdl_status open_table(fdl_operator *table, const fdl_names *paths, const fdl_operator *op,
                             fdl_error *error)
{
    const char *first = fdl_names_at(paths, 0), *extension = strrchr(first, '.');
    for (int64_t i = 1; i < paths->count; i++) {
        if (strcmp(strrchr(fdl_names_at(paths, i), '.'), extension) != 0)
            return fdl_fail(error, FDL_ERROR_DATA, "%s and %s are metadata in two formats", first,
                            fdl_names_at(paths, i));
    }
    if (strcmp(extension, ".parquet") == 0)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "%s is Parquet, which this cannot read; save it as metadata.jsonl", first);
    *table = (fdl_operator){.run = op->run, .place = op->place, .id = op->id, .node.first = op->id};
    FDL_TRY(fdl_operator_init(table, strcmp(extension, ".csv") == 0 ? &fdl_csv_op : &fdl_jsonl_op,
                              error));
    FDL_TRY(op->run->bind_source(table, paths, error));
    return fdl_operator_open(table, error);
}

static bool is_scalar_text(const fdl_column *column)
{
    return column && column->dtype == FDL_TEXT && column->ndim == 0;
}

/* Finds the columns `file_name` and `label`. A table without `file_name` is taken to be unrelated,
 * and is ignored. But it is an error if that table has a `label`, or a column whose name contains
 * `file_name`. */
static fdl_status find_columns(fdl_folder_metadata *self, const char *path, fdl_error *error)
{
    const fdl_schema *schema = &self->table.schema;
    const int label = fdl_schema_find(schema, "label");
    self->label_id = is_scalar_text(fdl_operator_column(&self->table, label)) ? label : -1;
    self->name_id = fdl_schema_find(schema, "file_name");
    if (self->name_id < 0)
        self->name_id = fdl_schema_find(schema, "image_file_name");
    if (is_scalar_text(fdl_operator_column(&self->table, self->name_id)))
        return FDL_OK;
    for (int i = 0; i < schema->count; i++) {
        const char *name = fdl_schema_at(schema, i)->column.name;
        if (schema->ids[i] == label || strstr(name, "file_name"))
            return fdl_fail(error, FDL_ERROR_DATA,
                            "%s has a column '%s', but no `file_name` of text that says which "
                            "image each row describes",
                            path, name);
    }
    return FDL_OK;
}

static fdl_status open_files(fdl_folder_metadata *self, const char *folder, const fdl_operator *op,
                             fdl_error *error)
{
    self->name_id = self->label_id = -1;
    fdl_names paths = {0};
    fdl_status status =
        fdl_folder_files(folder, true, fdl_folder_metadata_is_file, NULL, &paths, error);
    if (status == FDL_OK && paths.count > 0) {
        status = open_table(&self->table, &paths, op, error);
        if (status == FDL_OK)
            status = find_columns(self, fdl_names_at(&paths, 0), error);
        add_advice(status, error);
    }
    fdl_names_free(&paths);
    return status;
}

fdl_status fdl_folder_metadata_open(const char *folder, const fdl_list *classes, fdl_operator *op,
                                    fdl_folder_metadata **metadata, fdl_error *error)
{
    fdl_folder_metadata *self = *metadata = fdl_arena_zeroed(&op->arena, 1, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    FDL_TRY(open_files(self, folder, op, error));
    if (self->name_id < 0 || (classes->count > 0 && !fdl_folder_metadata_has_labels(self))) {
        fdl_folder_metadata_close(self);
        *metadata = NULL;
    }
    return FDL_OK;
}

bool fdl_folder_metadata_has_labels(const fdl_folder_metadata *metadata)
{
    return fdl_schema_find(&metadata->table.schema, "label") >= 0;
}

int fdl_folder_metadata_count_file_columns(fdl_folder_metadata *metadata, fdl_name_filter filter,
                                           void *context)
{
    fdl_file_source *source = source_of(metadata);
    int count = 0;
    for (int id = 0; metadata->table.length > 0 && id < source->column_count; id++) {
        fdl_string text;
        fdl_error ignored;
        if (id == metadata->name_id || !is_scalar_text(fdl_operator_column(&metadata->table, id)) ||
            fdl_file_source_peek(source, 0, id, &text, &ignored) != FDL_OK)
            continue;
        fdl_text name;
        fdl_text_set(&name, "%.*s", (int)FDL_MIN(text.size, PATH_MAX), text.data);
        count += filter(context, name.chars);
    }
    return count;
}

/* Checks a `file_name`, and writes it to `path` with forward slashes and no leading `./`. */
static fdl_status normalize_file_name(fdl_string name, char path[PATH_MAX], fdl_error *error)
{
    if (name.size == 0 || name.size >= PATH_MAX || memchr(name.data, '\0', name.size))
        return fdl_fail(error, FDL_ERROR_DATA, "its `file_name` is empty, or is not a path");
    while (name.size > 2 && name.data[0] == '.' && (name.data[1] == '/' || name.data[1] == '\\'))
        name = (fdl_string){name.data + 2, name.size - 2};
    memcpy(path, name.data, name.size);
    path[name.size] = '\0';
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    if (path[0] == '/' || fdl_path_is_url(path) || strncmp(path, "../", 3) == 0 ||
        strstr(path, "/../"))
        return fdl_fail(error, FDL_ERROR_DATA,
                        "its `file_name` %s is not a path inside the metadata file's folder", path);
    return FDL_OK;
}

fdl_status fdl_folder_metadata_list(fdl_folder_metadata *metadata, fdl_names *paths,
                                    fdl_error *error)
{
    fdl_file_source *source = source_of(metadata);
    for (int64_t record = 0; record < metadata->table.length; record++) {
        fdl_string name;
        char relative[PATH_MAX], folder[PATH_MAX];
        fdl_status status = fdl_file_source_peek(source, record, metadata->name_id, &name, error);
        if (status == FDL_OK)
            status = normalize_file_name(name, relative, error);
        if (status != FDL_OK && status != FDL_ERROR_DATA)
            return status;
        const char *table = fdl_file_source_name(source, record);
        snprintf(folder, sizeof folder, "%.*s", (int)(fdl_path_name(table) - table - 1), table);
        if (!(status == FDL_OK ? fdl_names_add(paths, folder, relative)
                               : fdl_names_add(paths, NULL, "")))
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

static fdl_status collect_classes(fdl_folder_metadata *from, fdl_class_list *classes,
                                  fdl_error *error)
{
    fdl_status status = fdl_class_list_collect(classes, &from->table, from->label_id, NULL, error);
    if (status == FDL_OK)
        status = fdl_class_list_check_distinct(classes, error);
    return add_advice(status, error);
}

/* Loads the classes that the user gave. If `given` is the path of a training set whose metadata has
 * labels, those labels are the classes. */
static fdl_status load_given_classes(fdl_folder_metadata *self, const fdl_list *given,
                                     fdl_operator *op, fdl_error *error)
{
    fdl_folder_metadata other = {.label_id = -1};
    fdl_status status = FDL_OK;
    if (given->unsplit && fdl_path_is_folder(given->unsplit))
        status = open_files(&other, given->unsplit, op, error);
    if (status == FDL_OK && other.label_id >= 0)
        status = collect_classes(&other, &other.classes, error);
    const fdl_list found = {(int)other.classes.count, .texts = other.classes.names};
    if (status == FDL_OK)
        status =
            fdl_class_list_load(&self->classes, found.count ? &found : given, &op->arena, error);
    fdl_folder_metadata_close(&other);
    return status;
}

static fdl_status choose_classes(fdl_folder_metadata *self, const fdl_list *given, fdl_operator *op,
                                 fdl_error *error)
{
    if (self->label_id < 0 && given->count > 0)
        return add_advice(fdl_fail(error, FDL_ERROR_USAGE,
                                   "`classes` numbers labels that are names, but the metadata's "
                                   "`label` is not one text"),
                          error);
    if (self->label_id < 0)
        return FDL_OK;
    return given->count > 0 ? load_given_classes(self, given, op, error)
                            : collect_classes(self, &self->classes, error);
}

fdl_status fdl_folder_metadata_declare(fdl_folder_metadata *metadata, const fdl_list *classes,
                                       fdl_operator *op, fdl_error *error)
{
    FDL_TRY(choose_classes(metadata, classes, op, error));
    op->as_source->table_folder = metadata->table.as_source->table_folder;
    const int count = source_of(metadata)->column_count;
    metadata->output_ids = fdl_arena_zeroed(&op->arena, (size_t)count, sizeof(int));
    if (!metadata->output_ids)
        return fdl_fail_memory(error);
    for (int id = 0; id < count; id++) {
        metadata->output_ids[id] = -1;
        if (id == metadata->name_id)
            continue;
        fdl_column column = *fdl_operator_column(&metadata->table, id);
        if (id == metadata->label_id)
            column = (fdl_column){"label", FDL_INT64, .classes = metadata->classes.names,
                                  .class_count = metadata->classes.count};
        fdl_text name;
        fdl_text_set(&name, "%s", column.name);
        while (strcmp(name.chars, "path") == 0 || fdl_schema_find(&op->schema, name.chars) >= 0) {
            const fdl_text taken = name;
            fdl_text_set(&name, "table_%s", taken.chars);
        }
        column.name = name.chars;
        FDL_TRY(fdl_operator_declare(op, &column, &metadata->output_ids[id], error));
    }
    return FDL_OK;
}

fdl_status fdl_folder_metadata_hash(const fdl_folder_metadata *metadata, uint64_t *hash,
                                    fdl_error *error)
{
    return metadata->table.as_source->functions->hash_data(&metadata->table, hash, error);
}

static fdl_status encode_label(const fdl_folder_metadata *self, const void *text, int64_t *number,
                               fdl_error *error)
{
    fdl_label_iterator labels = {{(void *)text, FDL_TEXT},
                                 fdl_operator_column(&self->table, self->label_id)};
    fdl_string name;
    if (!fdl_label_next(&labels, &name))
        return fdl_fail(error, FDL_ERROR_DATA, "its `label` is empty");
    return fdl_class_list_require(&self->classes, name, number, error);
}

static fdl_status read_row(const fdl_folder_metadata *self, fdl_sample *sample, fdl_error *error)
{
    const fdl_file_source *source = source_of(self);
    const fdl_field *fields = self->table.schema.fields;
    fdl_read_context context =
        fdl_file_source_locate(source, sample->ticket.record, &sample->scratch);
    context.sample = sample;
    fdl_tensor *values = context.values =
        fdl_arena_alloc(&sample->scratch, (size_t)source->column_count * sizeof *values);
    if (!values)
        return fdl_fail_memory(error);
    for (int id = 0; id < source->column_count; id++)
        memcpy(values[id].shape, fields[id].column.shape, sizeof fields[id].column.shape);
    FDL_TRY(source->read(source, &context, error));

    char relative[PATH_MAX];
    FDL_TRY(normalize_file_name(*(const fdl_string *)values[self->name_id].data, relative, error));
    for (int id = 0; id < source->column_count; id++) {
        if (id != self->name_id && id != self->label_id)
            fdl_sample_lend(sample, self->output_ids[id], values[id].data,
                            fields[id].column.ndim > 0 ? values[id].shape : NULL);
    }
    if (self->label_id < 0)
        return FDL_OK;
    int64_t *label = fdl_sample_write(sample, self->output_ids[self->label_id], NULL);
    return label ? encode_label(self, values[self->label_id].data, label, error) : sample->failure;
}

fdl_status fdl_folder_metadata_read(const fdl_folder_metadata *metadata, fdl_sample *sample,
                                    fdl_error *error)
{
    const fdl_status status = read_row(metadata, sample, error);
    if (status != FDL_ERROR_DATA)
        return status;
    return fdl_fail_within(
        error, status, "%s: ", fdl_file_source_name(source_of(metadata), sample->ticket.record));
}

fdl_status fdl_folder_metadata_peek(fdl_folder_metadata *metadata, int64_t record, int column,
                                    void *value, fdl_error *error)
{
    int id = 0;
    while (metadata->output_ids[id] != column)
        id++;
    if (id != metadata->label_id)
        return fdl_file_source_peek(source_of(metadata), record, id, value, error);
    fdl_string text;
    FDL_TRY(fdl_file_source_peek(source_of(metadata), record, id, &text, error));
    return encode_label(metadata, &text, value, error);
}

void fdl_folder_metadata_close(fdl_folder_metadata *metadata)
{
    if (!metadata)
        return;
    fdl_class_list_free(&metadata->classes);
    fdl_operator_close(&metadata->table);
}
