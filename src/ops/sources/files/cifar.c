/* The source `cifar`, which reads CIFAR-10 and CIFAR-100. */
#include "formats/cifar.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base.h"
#include "core/error.h"
#include "core/text.h"
#include "io/paths.h"
#include "ops/sources/copy_rows.h"
#include "ops/sources/files/chunk.h"
#include "ops/sources/files/planes.h"

enum {
    PART_TRAIN,
    PART_TEST,
    TRAINING_BATCHES = 5,
    MAX_COLUMNS = 3,
};

typedef struct cifar {
    fdl_file_source source;
    int part;

    int label_count;
} cifar;

static int64_t count_classes(const cifar *self, int label_index)
{
    return self->label_count == 1 ? 10 : label_index == 0 ? 20 : 100;
}

/* The columns are the image, and then the labels. In memory, the values of one column in all
 * `count` rows come before those of the next. */
static int64_t column_start(int position, int64_t count)
{
    return position == 0
               ? 0
               : count * (FDL_CIFAR_IMAGE_SIZE + (position - 1) * (int64_t)sizeof(int64_t));
}

static int64_t value_size(int position)
{
    return position == 0 ? FDL_CIFAR_IMAGE_SIZE : (int64_t)sizeof(int64_t);
}

/* Writes one row of the columns, of which the image's may be NULL. CIFAR-100 stores the coarse
 * label before the fine label. The columns have the opposite order. */
static fdl_status convert_record(const cifar *self, const fdl_record_file *file, int64_t number,
                                 char *stored, char *const *columns, int64_t row, fdl_error *error)
{
    for (int label_index = 0; label_index < self->label_count; label_index++) {
        const int64_t label = fdl_cifar_label(&file->index, number, stored, label_index);
        if (label >= count_classes(self, label_index))
            return fdl_fail(error, FDL_ERROR_DATA, "its label is not one of %" PRId64 " classes",
                            count_classes(self, label_index));
        ((int64_t *)columns[self->label_count - label_index])[row] = label;
    }
    const fdl_tensor planes = {stored + file->index.first.size - FDL_CIFAR_IMAGE_SIZE, FDL_UINT8,
                               .ndim = 3, .shape = {3, FDL_CIFAR_SIDE, FDL_CIFAR_SIDE}};
    if (columns[0])
        fdl_planes_interleave(&planes, false, self->source.op->run->isa,
                              columns[0] + row * FDL_CIFAR_IMAGE_SIZE);
    return FDL_OK;
}

static fdl_status read_record(const void *state, fdl_read_context *context, fdl_error *error)
{
    const cifar *self = state;
    char *stored = fdl_read_find_ready(context, context->extent), *columns[MAX_COLUMNS] = {0};
    if (!stored)
        FDL_TRY(fdl_read_bytes(context, context->extent, &stored, error));
    for (int i = !fdl_read_needs_column(context, 0); i <= self->label_count; i++) {
        columns[i] = fdl_arena_alloc(context->scratch, (size_t)value_size(i));
        if (!(context->values[i].data = columns[i]))
            return fdl_fail_memory(error);
    }
    return convert_record(self, context->file, context->number, stored, columns, 0, error);
}

static fdl_status convert_records(const void *state, fdl_columns *chunk,
                                  const fdl_chunk_record *records, fdl_error *error)
{
    const cifar *self = state;
    const int first = self->source.first_column;
    char *columns[MAX_COLUMNS] = {0};
    for (int i = !fdl_columns_needs(chunk, first); i <= self->label_count; i++) {
        if (!(columns[i] = fdl_columns_write(chunk, first + i, NULL)))
            return chunk->sample->failure;
    }
    for (int64_t row = 0; row < chunk->count; row++) {
        const fdl_chunk_record *record = &records[row];
        if (convert_record(self, record->file, record->number, record->bytes, columns, row,
                           error) != FDL_OK)
            fdl_columns_fail(chunk, row, "%s", error->message);
    }
    return FDL_OK;
}

static fdl_status load_records(const void *state, fdl_read_context *context, int64_t first,
                               int64_t count, char *rows)
{
    const cifar *self = state;
    char **stored = NULL, *columns[MAX_COLUMNS] = {0};
    for (int i = 0; i <= self->label_count; i++)
        columns[i] = rows + column_start(i, context->files->records);
    FDL_TRY(fdl_read_record_range(context, first, count, &stored, NULL));
    for (int64_t i = 0, number = 0; i < count; i++) {
        const fdl_record_file *file = fdl_record_files_locate(context->files, first + i, &number);
        FDL_TRY(convert_record(self, file, number, stored[i], columns, first + i, NULL));
    }
    return FDL_OK;
}

static void prefetch_image(const void *state, int64_t record)
{
    const fdl_kept_rows *kept = &((const cifar *)state)->source.kept;
    if (fdl_kept_rows_are_loaded(kept))
        fdl_prefetch_row(kept->memory + record * FDL_CIFAR_IMAGE_SIZE, FDL_CIFAR_IMAGE_SIZE);
}

static fdl_status run_cifar(void *state, fdl_sample *sample, fdl_error *error)
{
    fdl_file_source *source = state;
    const int64_t record = sample->ticket.record;
    const char *rows = fdl_kept_rows_get(&source->kept, &record, 1);
    if (!rows)
        return fdl_file_source_run(source, sample, error);
    for (int i = 0; i < source->column_count; i++)
        fdl_sample_lend(sample, source->first_column + i,
                        rows + column_start(i, source->files.records) + record * value_size(i),
                        NULL);
    return FDL_OK;
}

static fdl_status run_cifar_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    fdl_file_source *source = state;
    const char *rows = fdl_kept_rows_get(&source->kept, chunk->indices, chunk->count);
    if (!rows)
        return fdl_file_source_parse_chunk(source, chunk, convert_records, error);
    for (int i = 0; i < source->column_count; i++) {
        if (fdl_columns_needs(chunk, source->first_column + i))
            fdl_write_rows(chunk, source->first_column + i,
                           rows + column_start(i, source->files.records), (size_t)value_size(i));
    }
    return FDL_OK;
}

static bool is_file(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

/* Replaces the folder in `path` with the files of the chosen `part`. */
static fdl_status choose_files(cifar *self, const char *folder, fdl_arena *arena, fdl_error *error)
{
    static const char *const names[][2] = {
        {"data_batch_1.bin", "test_batch.bin"},
        {"data_batch_1", "test_batch"},
        {"train.bin", "test.bin"},
        {"train", "test"},
    };
    const char **paths = fdl_arena_zeroed(arena, TRAINING_BATCHES, sizeof *paths);
    for (size_t i = 0; paths && i < FDL_LENGTH(names); i++) {
        fdl_text path;
        fdl_text_set(&path, "%s/%s", folder, names[i][self->part]);
        if (!is_file(path.chars))
            continue;
        char *digit = strchr(strrchr(path.chars, '/'), '1');
        self->source.path = (fdl_list){digit ? TRAINING_BATCHES : 1, .texts = paths};
        for (int batch = 0; batch < self->source.path.count; batch++) {
            if (digit)
                *digit = (char)('1' + batch);
            if (!(paths[batch] = fdl_arena_text(arena, path.chars)))
                return fdl_fail_memory(error);
        }
        return FDL_OK;
    }
    return !paths ? fdl_fail_memory(error)
                  : fdl_fail(error, FDL_ERROR_DATA, "%s has no %s or %s, with or without .bin",
                             folder, names[1][self->part], names[3][self->part]);
}

static fdl_status declare_labels(cifar *self, fdl_operator *op, fdl_error *error)
{
    fdl_text path;
    fdl_text_set(&path, "%s", self->source.files.files->path);
    const char *folder = dirname(path.chars);
    for (int label_index = self->label_count - 1; label_index >= 0; label_index--) {
        fdl_column column = {label_index == self->label_count - 1 ? "label" : "coarse_label",
                             FDL_INT64, .class_count = count_classes(self, label_index)};
        FDL_TRY(fdl_cifar_name_classes(folder, &column, &op->arena, error));
        FDL_TRY(fdl_file_source_declare(&self->source, &column, op, error));
    }
    return FDL_OK;
}

static fdl_status open_cifar(void *state, fdl_operator *op, fdl_error *error)
{
    cifar *self = state;
    const char *folder = fdl_paths_single_folder(&self->source.path);
    if (folder)
        FDL_TRY(choose_files(self, folder, &op->arena, error));
    else if (self->part != PART_TRAIN)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "`part` chooses within a folder, which `path` is not");
    FDL_TRY(fdl_file_source_open(&self->source, &fdl_cifar_format, read_record, op, error));

    const fdl_record_files *files = &self->source.files;
    self->label_count = fdl_cifar_label_count(&files->files->index);
    for (const fdl_record_file *file = files->files; file < files->files + files->count; file++) {
        if (fdl_cifar_label_count(&file->index) != self->label_count)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "one of %s and %s is CIFAR-10, and one CIFAR-100", files->files->path,
                            file->path);
    }
    const fdl_row_layout layout = {load_records, column_start(1 + self->label_count, 1)};
    FDL_TRY(fdl_kept_rows_open(&self->source.kept, files, layout, op, error));
    const fdl_column image = {"image", FDL_UINT8, 3, {FDL_CIFAR_SIDE, FDL_CIFAR_SIDE, 3}};
    FDL_TRY(fdl_file_source_declare(&self->source, &image, op, error));
    return declare_labels(self, op, error);
}

const fdl_descriptor fdl_cifar_op = {
    .name = "cifar",
    .help = "Reads CIFAR-10 or CIFAR-100, in the binary version or the Python one that torchvision "
            "downloads. Columns: `image`, `label`, CIFAR-100's `coarse_label`, and `index`.",
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The folder, such as cifar-10-batches-py, or files of it."},
            {FDL_PARAM(cifar, part, CHOICE), .fallback = "train",
             .choices = (const char *const[]){"train", "test", NULL},
             .help = "Which of the folder's files to read."},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {FDL_KEEP_RECORDS_PARAM("Shuffled images", "")},
            {0},
        },
    .state_size = sizeof(cifar),
    .open = open_cifar,
    .close = fdl_file_source_close,
    .run = run_cifar,
    .run_chunk = run_cifar_chunk,
    .prefetch = prefetch_image,
    FDL_FILE_CHUNK_SOURCE,
};
