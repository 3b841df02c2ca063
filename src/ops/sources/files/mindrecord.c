/* The source `mindrecord`, which reads MindSpore's MindRecord files. */
#include "formats/mindrecord/mindrecord.h"

#include <string.h>
#include <sys/stat.h>

#include "core/error.h"
#include "core/suggest.h"
#include "core/text.h"
#include "formats/mindrecord/fields.h"
#include "io/paths.h"
#include "ops/sources/files/source.h"

typedef struct mindrecord {
    fdl_file_source source;
    fdl_list fields;

    fdl_mindrecord_schema schema;
    const fdl_mindrecord_field **column_fields; /* the field that each column reads */
} mindrecord;

static fdl_status read_row(const void *state, fdl_read_context *context, fdl_error *error)
{
    const mindrecord *self = state;
    const fdl_index *index = &context->file->index;
    fdl_mindrecord_row row = {.packs_integers = fdl_mindrecord_packs_integers(index)};
    for (int i = 0; i < self->source.column_count; i++) {
        if (!fdl_read_needs_column(context, i))
            continue;
        const bool in_blob = self->column_fields[i]->blob >= 0;
        fdl_string *part = in_blob ? &row.blob : &row.raw;
        const fdl_extent extent =
            in_blob ? context->extent : fdl_mindrecord_raw_at(index, context->number);
        if (!part->data)
            FDL_TRY(fdl_read_string(context, extent, part, error));
        FDL_TRY(fdl_mindrecord_row_take(&row, &self->schema, self->column_fields[i],
                                        context->scratch, &context->values[i], error));
    }
    return FDL_OK;
}

static fdl_status set_shard_paths(mindrecord *self, const char *first, const json_t *names,
                                  fdl_arena *arena, fdl_error *error)
{
    const char **paths = fdl_arena_zeroed(arena, json_array_size(names), sizeof *paths);
    if (!paths)
        return fdl_fail_memory(error);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name || strchr(name, '/'))
            return fdl_fail(error, FDL_ERROR_DATA, "%s: its list of shards is damaged", first);
        fdl_text path;
        fdl_text_set(&path, "%.*s%s", (int)(fdl_path_name(first) - first), first, name);
        if (!(paths[i] = fdl_arena_text(arena, path.chars)))
            return fdl_fail_memory(error);
    }
    self->source.path = (fdl_list){(int)json_array_size(names), .texts = paths};
    return FDL_OK;
}

/* As in MindSpore, a single path selects all the files that were written together with that file. A
 * list selects only the listed files. */
static fdl_status find_siblings(mindrecord *self, fdl_arena *arena, fdl_error *error)
{
    const char *path = self->source.path.unsplit;
    struct stat info;
    if (!path || stat(path, &info) != 0 || S_ISDIR(info.st_mode))
        return FDL_OK;
    fdl_file file;
    json_t *header = NULL;
    fdl_status status = fdl_file_open(&file, path, error);
    if (status == FDL_OK) {
        status = fdl_mindrecord_read_header(&file, &header, error);
        fdl_file_close(&file);
    }
    if (status != FDL_OK)
        return fdl_fail_within(error, status, "%s: ", path);
    const json_t *names = json_object_get(header, "shard_addresses");
    if (json_array_size(names) > 1)
        status = set_shard_paths(self, path, names, arena, error);
    json_decref(header);
    return status;
}

static bool header_lists_file(const json_t *header, const char *path)
{
    return fdl_mindrecord_find_name(json_object_get(header, "shard_addresses"),
                                    fdl_path_name(path)) >= 0;
}

static bool is_in_folder(const char *path, const char *folder)
{
    const size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 &&
           path + length + strspn(path + length, "/") == fdl_path_name(path);
}

static bool has_file(const fdl_record_files *files, const char *folder, const char *name)
{
    for (int64_t i = 0; name && i < files->count; i++) {
        const char *path = files->files[i].path;
        if (is_in_folder(path, folder) && strcmp(fdl_path_name(path), name) == 0)
            return true;
    }
    return false;
}

static fdl_status check_siblings_present(const fdl_record_files *files, const char *folder,
                                         const fdl_record_file *file, json_t **header,
                                         fdl_error *error)
{
    fdl_file plain;
    FDL_TRY(fdl_record_file_open(file, NULL, &plain, error));
    const fdl_status status = fdl_mindrecord_read_header(&plain, header, error);
    fdl_file_close(&plain);
    if (status != FDL_OK ||
        !header_lists_file(*header, file->path)) /* the files have been renamed */
        return status;
    const json_t *names = json_object_get(*header, "shard_addresses");
    const size_t written = json_array_size(names);
    size_t present = 0;
    for (size_t i = 0; i < written; i++)
        present += has_file(files, folder, json_string_value(json_array_get(names, i)));
    if (present >= written)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "it is one of %zu files, of which its folder has %zu; to read only those, give "
                    "a list of them or a pattern",
                    written, present);
}

static fdl_status check_folder(const fdl_record_files *files, const char *folder, fdl_error *error)
{
    json_t *header = NULL;
    fdl_status status = FDL_OK;
    for (int64_t i = 0; status == FDL_OK && i < files->count; i++) {
        const fdl_record_file *file = &files->files[i];
        if (!is_in_folder(file->path, folder) || header_lists_file(header, file->path))
            continue;
        json_decref(header);
        header = NULL;
        if ((status = check_siblings_present(files, folder, file, &header, error)) != FDL_OK)
            fdl_fail_within(error, status, "%s: ", file->path);
    }
    json_decref(header);
    return status;
}

/* A folder is expected to hold whole datasets, so a missing file is an error. */
static fdl_status check_folders(const fdl_file_source *source, fdl_error *error)
{
    fdl_names given = {0};
    fdl_status status = fdl_paths_expand(&source->path, NULL, &given, error);
    for (int64_t i = 0; status == FDL_OK && i < given.count; i++) {
        if (fdl_path_is_folder(fdl_names_at(&given, i)))
            status = check_folder(&source->files, fdl_names_at(&given, i), error);
    }
    fdl_names_free(&given);
    return status;
}

static fdl_status read_schema(mindrecord *self, fdl_arena *arena, fdl_error *error)
{
    const fdl_record_files *files = &self->source.files;
    const fdl_record_file *first = fdl_file_source_locate(&self->source, 0, NULL).file;
    const char *schema = fdl_mindrecord_schema_text(&first->index);
    for (const fdl_record_file *file = first; file < files->files + files->count; file++) {
        if (file->index.count > 0 && strcmp(fdl_mindrecord_schema_text(&file->index), schema) != 0)
            return fdl_fail(error, FDL_ERROR_DATA, "%s and %s have different schemas", first->path,
                            file->path);
    }
    const fdl_status status = fdl_mindrecord_schema_parse(schema, arena, &self->schema, error);
    return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", first->path);
}

static fdl_status declare_column(mindrecord *self, const char *name, const char *field_name,
                                 fdl_operator *op, fdl_error *error)
{
    fdl_suggestion suggestion = {field_name};
    for (int i = 0; i < self->schema.count; i++) {
        fdl_column column = self->schema.fields[i].column;
        fdl_suggestion_offer(&suggestion, column.name);
        if (strcmp(column.name, field_name) != 0)
            continue;
        self->column_fields[self->source.column_count] = &self->schema.fields[i];
        column.name = name;
        return fdl_file_source_declare(&self->source, &column, op, error);
    }
    fdl_error_set(error, "there is no field '%s'", field_name);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

static fdl_status open_mindrecord(void *state, fdl_operator *op, fdl_error *error)
{
    mindrecord *self = state;
    FDL_TRY(find_siblings(self, &op->arena, error));
    self->source.find_other_part = fdl_mindrecord_raw_at;
    FDL_TRY(fdl_file_source_open(&self->source, &fdl_mindrecord_format, read_row, op, error));
    FDL_TRY(check_folders(&self->source, error));
    FDL_TRY(read_schema(self, &op->arena, error));
    self->column_fields =
        fdl_arena_zeroed(&op->arena, (size_t)self->schema.count + (size_t)self->fields.count,
                         sizeof(fdl_mindrecord_field *));
    if (!self->column_fields)
        return fdl_fail_memory(error);
    for (int i = 0; i < self->fields.count; i++)
        FDL_TRY(declare_column(self, self->fields.names[i], self->fields.texts[i], op, error));
    for (int i = 0; self->fields.count == 0 && i < self->schema.count; i++) {
        const char *name = self->schema.fields[i].column.name;
        FDL_TRY(declare_column(self, name, name, op, error));
    }
    return FDL_OK;
}

const fdl_descriptor fdl_mindrecord_op = {
    .name = "mindrecord",
    .help = "Reads MindSpore's MindRecord files, of version 2.0 or 3.0, without their `.db` files. "
            "Columns: the fields and `index`.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM,
             .help =
                 "The files, or their folder. One file that is not in a list stands for all that "
                 "were written with it."},
            {FDL_PARAM(mindrecord, fields, TEXT), .max_count = 4096, .named = true,
             .names_optional = true,
             .help = "The fields to read, as a list or as `{image: data}`. By default, all."},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(mindrecord),
    .open = open_mindrecord,
    .close = fdl_file_source_close,
    FDL_FILE_SOURCE,
};
