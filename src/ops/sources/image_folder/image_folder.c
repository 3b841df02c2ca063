/* The source `image_folder`. Each record is an image file. Its label comes from the class folder
 * that holds the file, or from a row of a Hugging Face metadata file. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/name_index.h"
#include "core/sample.h"
#include "core/text.h"
#include "io/allowed_folders.h"
#include "io/paths.h"
#include "ops/sources/image_folder/classes.h"
#include "ops/sources/image_folder/extensions.h"
#include "ops/sources/image_folder/layout.h"
#include "ops/sources/image_folder/metadata.h"
#include "ops/sources/whole_file.h"

#define USUAL_EXTENSIONS "jpg, jpeg, jfif, png, webp, ppm, pgm, bmp, tif, tiff"

enum {
    LABELS_AUTO,
    LABELS_BY_ORDER,
    LABELS_BY_NUMBER,
    LABELS_NONE,
};

enum {
    METADATA_IGNORE,
    METADATA_USE,
    METADATA_AUTO,
};

typedef struct image_folder {
    const char *path;
    const char *working_folder; /* at the time of `open`; see fdl_path_working_folder() */
    fdl_list classes, extensions;
    int labels, metadata;
    bool outside;

    fdl_extensions filter;
    bool has_metadata_file, has_metadata_at_top;
    fdl_folder_metadata *table; /* NULL unless the metadata's rows are the records */
    const char *real_folder; /* resolved `path`; set if the rows must not name files outside it */
    fdl_allowed_folders allowed;
    /* Images that are left out because they are in no class folder, or have no metadata row. */
    int64_t unlisted_count;
    fdl_names files;
    /* The class folders, sorted by name; empty if labels do not come from folders. */
    fdl_names folders;
    int64_t *folder_ends; /* for each folder, the index in `files` after its last image */
    int64_t *folder_labels;
    int image_column, label_column, path_column;
} image_folder;

static bool filter_file(void *state, const char *name)
{
    image_folder *self = state;
    self->has_metadata_file |= fdl_folder_metadata_is_file(NULL, name);
    return fdl_extensions_match_and_count(&self->filter, name);
}

/* Lists the images inside the subfolders in `self->files`, and the images directly in the top
 * folder in `top_level`. */
static fdl_status list_images(image_folder *self, fdl_names *top_level, fdl_operator *op,
                              fdl_error *error)
{
    self->filter.wanted = &self->extensions;
    if (self->labels != LABELS_NONE)
        FDL_TRY(fdl_folder_subfolders(self->path, fdl_extensions_match, &self->filter,
                                      &self->folders, error));
    FDL_TRY(fdl_folder_files(self->path, false, filter_file, self, top_level, error));
    self->has_metadata_at_top = self->has_metadata_file;
    self->folder_ends = fdl_arena_zeroed(&op->arena, (size_t)self->folders.count, sizeof(int64_t));
    if (!self->folder_ends)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < self->folders.count; i++) {
        char folder[PATH_MAX + NAME_MAX + 2];
        snprintf(folder, sizeof folder, "%s/%s", self->path, fdl_names_at(&self->folders, i));
        FDL_TRY(fdl_folder_files(folder, true, filter_file, self, &self->files, error));
        self->folder_ends[i] = self->files.count;
    }
    return FDL_OK;
}

/* Counts the images on disk that no metadata row names. */
static fdl_status count_unlisted(image_folder *self, const fdl_names *in_folders,
                                 const fdl_names *top_level, fdl_error *error)
{
    void *memory = malloc(fdl_name_index_size(self->files.count));
    if (!memory)
        return fdl_fail_memory(error);
    fdl_name_index records = fdl_name_index_in_memory(memory, self->files.count);
    for (int64_t i = 0; i < self->files.count; i++)
        fdl_name_index_add(&records, fdl_names_at(&self->files, i), i);
    for (int64_t i = 0; i < in_folders->count; i++)
        self->unlisted_count += fdl_name_index_find(&records, fdl_names_at(in_folders, i)) < 0;
    for (int64_t i = 0; i < top_level->count; i++)
        self->unlisted_count += fdl_name_index_find(&records, fdl_names_at(top_level, i)) < 0;
    free(memory);
    return FDL_OK;
}

static fdl_status hash_metadata(const fdl_operator *op, uint64_t *hash, fdl_error *error)
{
    return fdl_folder_metadata_hash(((const image_folder *)op->state)->table, hash, error);
}

/* Whether the rows name images in more than one subfolder, which suggests class folders. */
static bool rows_span_folders(const image_folder *self)
{
    const size_t start = strlen(self->path) + 1;
    const char *first = NULL;
    for (int64_t i = 0; i < self->files.count; i++) {
        const char *path = fdl_names_at(&self->files, i);
        const char *end = path[0] ? strchr(path + start, '/') : NULL;
        if (end && first && strncmp(path, first, (size_t)(end - path) + 1) != 0)
            return true;
        if (end && !first)
            first = path;
    }
    return false;
}

/* For `metadata: auto`. Fails if using the metadata would drop images or lose their labels. */
static fdl_status check_rows(image_folder *self, fdl_error *error)
{
    /* Images that other columns refer to, such as masks, need no rows of their own. */
    const int file_columns =
        fdl_folder_metadata_count_file_columns(self->table, fdl_extensions_match, &self->filter);
    const int64_t unlisted = self->unlisted_count - file_columns * self->files.count;
    /* A metadata file in the top folder may leave out some images on purpose. A metadata file in a
     * subfolder may be a stray file, so it must cover every image. */
    if (unlisted > (self->has_metadata_at_top ? self->files.count : 0))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the metadata in %s has %" PRId64 " rows, and no row for %" PRId64
                        " of its images; give `metadata: false` to ignore the metadata, or "
                        "`metadata: true` to read only the images that have rows",
                        self->path, self->files.count, unlisted);
    if (!fdl_folder_metadata_has_labels(self->table) && rows_span_folders(self))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the metadata in %s has no `label`, and its images lie in folders that may "
                        "be classes; give `metadata: false` to take the labels from the folders, "
                        "or `metadata: true` for the metadata's columns and no labels",
                        self->path);
    return FDL_OK;
}

/* Makes the metadata's rows the records, in place of the images that were listed. */
static fdl_status use_metadata_rows(image_folder *self, const fdl_names *top_level,
                                    fdl_operator *op, fdl_error *error)
{
    fdl_names_free(&self->folders);
    fdl_names in_folders = self->files;
    self->files = (fdl_names){0};
    self->filter = (fdl_extensions){&self->extensions}; /* a row may name any kind of file */
    fdl_status status = fdl_folder_metadata_list(self->table, &self->files, error);
    if (status == FDL_OK)
        status = count_unlisted(self, &in_folders, top_level, error);
    fdl_names_free(&in_folders);
    FDL_TRY(status);
    if (self->metadata == METADATA_AUTO)
        FDL_TRY(check_rows(self, error));
    if (!self->outside) {
        FDL_TRY(fdl_real_folder(self->path, &op->arena, &self->real_folder, error));
        FDL_TRY(fdl_allow_folder(&self->allowed, self->real_folder, &op->arena, error));
    }
    static const fdl_source_functions functions = {.hash_data = hash_metadata};
    op->as_source->functions = &functions;
    return fdl_folder_metadata_declare(self->table, &self->classes, op, error);
}

static fdl_status open_metadata(image_folder *self, fdl_operator *op, fdl_error *error)
{
    const fdl_status status =
        self->classes.count > 0
            ? FDL_OK
            : fdl_folder_layout_refuse_splits(self->path, &self->folders, error);
    if (status == FDL_ERROR_USAGE && self->has_metadata_at_top)
        fdl_error_append(error, ". To use one metadata file for several splits, read it with csv "
                                "or jsonl, and then load_file");
    FDL_TRY(status);
    return fdl_folder_metadata_open(self->path, &self->classes, op, &self->table, error);
}

static fdl_status assign_folder_labels(image_folder *self, fdl_operator *op, fdl_error *error)
{
    fdl_classes classes = {0};
    if (self->labels == LABELS_BY_NUMBER)
        FDL_TRY(fdl_classes_by_number(&self->folders, &op->arena, &classes, error));
    else
        FDL_TRY(fdl_classes_by_order(&self->folders, &self->classes, &op->arena, &classes, error));
    if (self->labels == LABELS_AUTO)
        FDL_TRY(fdl_classes_check_numeric_order(&classes, error));
    self->folder_labels = classes.labels;
    const fdl_column label = {"label", FDL_INT64, .classes = classes.names,
                              .class_count = classes.count};
    return fdl_operator_declare(op, &label, &self->label_column, error);
}

static fdl_status fail_no_images(const image_folder *self, fdl_error *error)
{
    fdl_fail(error, FDL_ERROR_DATA, "%s has no images%s whose names end as `extensions` says",
             self->path, self->labels == LABELS_NONE ? " outside its folders" : "");
    if (self->filter.left_out > 0) {
        fdl_error_append(error, ", but %" PRId64 " of other kinds", self->filter.left_out);
        fdl_error_append(error, "%s", fdl_extensions_left_out_text(&self->filter).chars);
    }
    return FDL_ERROR_DATA;
}

static bool labels_are_by_order(const image_folder *self)
{
    return self->labels == LABELS_AUTO || self->labels == LABELS_BY_ORDER;
}

static bool classes_are_given(const image_folder *self)
{
    return self->classes.count > 0 || self->labels == LABELS_BY_NUMBER;
}

/* Fails if the folder's layout suggests that the user would not get the data they expect. */
static fdl_status check_layout(const image_folder *self, fdl_error *error)
{
    const bool expects_classes = classes_are_given(self);
    if (self->unlisted_count > self->files.count && (!expects_classes || self->files.count == 0))
        return fdl_fail(error, FDL_ERROR_DATA,
                        "%s has more images beside its folders (%" PRId64 ") than in them (%" PRId64
                        "); give `labels: none` to read those beside them%s",
                        self->path, self->unlisted_count, self->files.count,
                        self->files.count ? ", or `classes` to read those in them" : "");
    if (self->files.count == 0)
        return fail_no_images(self, error);
    const char *extensions = self->extensions.unsplit;
    if (self->filter.left_out > self->files.count && extensions &&
        strcmp(extensions, USUAL_EXTENSIONS) == 0)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "%s has %" PRId64 " images of the usual kinds, but %" PRId64
                        " of other kinds%s; list the kinds to read in `extensions`",
                        self->path, self->files.count, self->filter.left_out,
                        fdl_extensions_left_out_text(&self->filter).chars);
    if (expects_classes && self->folders.count == 0)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "`%s` needs a folder for each class, but %s has no folders",
                        self->classes.count > 0 ? "classes" : "labels: number", self->path);
    if (expects_classes || self->folders.count == 0)
        return FDL_OK;
    return fdl_folder_layout_require_classes(self->path, &self->folders, &self->files,
                                             self->folder_ends, error);
}

/* Images directly in the top folder have no label, so they become the records only if there are no
 * class folders. */
static fdl_status choose_records(image_folder *self, fdl_names *top_level, fdl_operator *op,
                                 fdl_error *error)
{
    FDL_TRY(list_images(self, top_level, op, error));
    if (self->has_metadata_file && self->metadata != METADATA_IGNORE && labels_are_by_order(self))
        FDL_TRY(open_metadata(self, op, error));
    if (self->table)
        return use_metadata_rows(self, top_level, op, error);
    if (self->folders.count > 0) {
        self->unlisted_count = top_level->count;
        FDL_TRY(assign_folder_labels(self, op, error));
    } else {
        self->files = *top_level;
        *top_level = (fdl_names){0};
    }
    return check_layout(self, error);
}

static fdl_status report_left_out(const image_folder *self, fdl_operator *op, fdl_error *error)
{
    fdl_text name;
    fdl_text_set(&name, "images left out");
    if (self->unlisted_count > 0)
        fdl_text_append(&name, " for %s%s",
                        self->table ? "having no row in the metadata" : "being in no class folder",
                        self->filter.left_out ? " or" : "");
    if (self->filter.left_out > 0)
        fdl_text_append(&name, " for their extension");
    fdl_text_append(&name, "%s", fdl_extensions_left_out_text(&self->filter).chars);
    op->report.counters[0].name = fdl_arena_text(&op->arena, name.chars);
    op->report.counters[0].value = self->unlisted_count + self->filter.left_out;
    return op->report.counters[0].name ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status open_image_folder(void *state, fdl_operator *op, fdl_error *error)
{
    image_folder *self = state;
    if (!labels_are_by_order(self) && self->classes.count > 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "give either classes or labels: %s, not both",
                        self->labels == LABELS_NONE ? "none" : "number");
    size_t length = strlen(self->path);
    while (length > 1 && self->path[length - 1] == '/')
        length--;
    self->path = fdl_arena_copy(&op->arena, self->path, length);
    if (!self->path)
        return fdl_fail_memory(error);
    FDL_TRY(fdl_path_working_folder(self->path, &op->arena, &self->working_folder, error));

    FDL_TRY(
        fdl_operator_declare(op, &(fdl_column){"image", FDL_BYTES}, &self->image_column, error));
    fdl_names top_level = {0};
    const fdl_status status = choose_records(self, &top_level, op, error);
    fdl_names_free(&top_level);
    FDL_TRY(status);
    op->class_origin = classes_are_given(self) ? FDL_CLASSES_GIVEN : FDL_CLASSES_INFERRED;
    FDL_TRY(report_left_out(self, op, error));
    op->report.advice = "pack the folder into shards, which are read ahead";
    fdl_operator_set_count(op, self->files.count);
    for (int64_t i = 0; i < self->files.count; i++) {
        const char *path = fdl_names_at(&self->files, i),
                   *relative_path = path[0] ? path + length : "";
        fdl_operator_fingerprint(op, relative_path, strlen(relative_path));
    }
    fdl_operator_fingerprint(op, self->folder_labels,
                             (size_t)self->folders.count * sizeof(int64_t));
    return fdl_operator_declare(op, &(fdl_column){"path", FDL_TEXT}, &self->path_column, error);
}

static int64_t label_of(const image_folder *self, int64_t record)
{
    return self->folder_labels[fdl_find_end(self->folder_ends, self->folders.count, record)];
}

static fdl_status open_image(const image_folder *self, const char *path, fdl_file *file,
                             fdl_error *error)
{
    char absolute[2 * PATH_MAX];
    if (!self->real_folder) {
        snprintf(absolute, sizeof absolute, "%s%s", self->working_folder, path);
        return fdl_file_open(file, absolute, error);
    }
    snprintf(absolute, sizeof absolute, "%s%s", self->real_folder, path + strlen(self->path) + 1);
    const fdl_status status = fdl_allowed_open(&self->allowed, file, absolute, error);
    if (status != FDL_END)
        return status;
    /* The row's path is inside the folder, and only a link leads outside. That is a property of the
     * folder's layout and not a bad sample, so `on_error` must not skip it. */
    fdl_error_append(error,
                     ", and the metadata may name only files inside %s; give "
                     "`outside: true` if you trust the links in that folder",
                     self->path);
    return FDL_ERROR_USAGE;
}

static fdl_status run_image_folder(void *state, fdl_sample *sample, fdl_error *error)
{
    const image_folder *self = state;
    const char *path = fdl_names_at(&self->files, sample->ticket.record);
    const size_t length = strlen(path);
    char *text = fdl_sample_write_string(sample, self->path_column, length);
    if (text)
        memcpy(text, path, length + 1);
    int64_t *label =
        self->folders.count ? fdl_sample_write(sample, self->label_column, NULL) : NULL;
    if (label)
        *label = label_of(self, sample->ticket.record);
    if (self->table)
        FDL_TRY(fdl_folder_metadata_read(self->table, sample, error));
    if (!fdl_sample_needs(sample, self->image_column))
        return FDL_OK;

    fdl_file file;
    FDL_TRY(open_image(self, path, &file, error));
    const fdl_status status = fdl_whole_file_read(&file, self->image_column, sample, error);
    fdl_file_close(&file);
    return status;
}

static const char *record_path(const void *state, int64_t index)
{
    return fdl_names_at(&((const image_folder *)state)->files, index);
}

static fdl_status peek(void *state, int64_t index, int column, void *value, fdl_error *error)
{
    const image_folder *self = state;
    const char *path = record_path(state, index);
    if (column == self->image_column)
        return fdl_fail(error, FDL_ERROR_USAGE, "it cannot look at images before they are read");
    if (column == self->path_column)
        *(fdl_string *)value = (fdl_string){path, strlen(path)};
    else if (self->table)
        return fdl_folder_metadata_peek(self->table, index, column, value, error);
    else
        *(int64_t *)value = label_of(self, index);
    return FDL_OK;
}

static void close_image_folder(void *state)
{
    image_folder *self = state;
    fdl_names_free(&self->files);
    fdl_names_free(&self->folders);
    fdl_folder_metadata_close(self->table);
}

const fdl_descriptor fdl_image_folder_op = {
    .name = "image_folder",
    .help = "Reads a folder that holds a folder of image files for each class, in torchvision's "
            "order. Columns: `image` (the file's bytes), `label`, `path` and `index`. A folder of "
            "images alone has no `label`. With a Hugging Face `metadata.csv` or `metadata.jsonl`, "
            "its rows give the images, the labels and further columns. Hidden files and folders "
            "are left out.",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(image_folder, path, TEXT), .required = true, .help = "The folder."},
            {FDL_PARAM(image_folder, classes, TEXT), .max_count = INT_MAX,
             .help = "The class names in label order, or the path of the training set to take "
                     "them from. By default, this folder's own."},
            {FDL_PARAM(image_folder, labels, CHOICE), .fallback = "auto",
             .choices = (const char *const[]){"auto", "order", "number", "none", NULL},
             .help = "Whether a label is the class's place in the order, or its folder's name "
                     "read as a number. By default its place, but folders such as 1, 10 and 2 are "
                     "an error. `none` reads only the images that lie in `path` itself."},
            {FDL_PARAM(image_folder, metadata, CHOICE), .fallback = "auto", .not_in_state = true,
             .choices = (const char *const[]){"false", "true", "auto", NULL},
             .help = "Whether to read a `metadata.csv` or `metadata.jsonl`, if there is one. By "
                     "default it is read, but it is an error if it leaves out most images, or has "
                     "no `label` for images in several folders."},
            {FDL_PARAM(image_folder, outside, BOOL), .fallback = "false", .not_in_state = true,
             .help = "Whether the metadata's rows may name files that links put outside `path`."},
            {FDL_PARAM(image_folder, extensions, TEXT), .max_count = 64,
             .fallback = USUAL_EXTENSIONS,
             .help = "How the names of images end, in any letter case."},
            {0},
        },
    .state_size = sizeof(image_folder),
    .open = open_image_folder,
    .run = run_image_folder,
    .close = close_image_folder,
    .record_name = record_path,
    .peek = peek,
};
