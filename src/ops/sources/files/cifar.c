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
#include "ops/sources/files/planes.h"
#include "ops/sources/files/source.h"

enum {
    PART_TRAIN,
    PART_TEST,
    TRAINING_BATCHES = 5,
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

/* CIFAR-100 stores the coarse label before the fine label. The columns have the opposite order. */
static fdl_status read_record(const void *state, fdl_read_context *context, fdl_error *error)
{
    const cifar *self = state;
    char *record = NULL;
    FDL_TRY(fdl_read_bytes(context, context->extent, &record, error));
    for (int label_index = 0; label_index < self->label_count; label_index++) {
        const int64_t label =
            fdl_cifar_label(&context->file->index, context->number, record, label_index);
        if (label >= count_classes(self, label_index))
            return fdl_fail(error, FDL_ERROR_DATA, "its label is not one of %" PRId64 " classes",
                            count_classes(self, label_index));
        FDL_TRY(fdl_read_set_value(context, self->label_count - label_index, &label, sizeof label,
                                   error));
    }
    if (!fdl_read_needs_column(context, 0))
        return FDL_OK;
    const fdl_tensor planes = {record + context->extent.size - FDL_CIFAR_IMAGE_SIZE, FDL_UINT8,
                               .ndim = 3, .shape = {3, FDL_CIFAR_SIDE, FDL_CIFAR_SIDE}};
    context->values->data = fdl_arena_alloc(context->scratch, FDL_CIFAR_IMAGE_SIZE);
    if (!context->values->data)
        return fdl_fail_memory(error);
    fdl_planes_interleave(&planes, false, self->source.op->run->isa, context->values->data);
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
            {0},
        },
    .state_size = sizeof(cifar),
    .open = open_cifar,
    .close = fdl_file_source_close,
    FDL_FILE_SOURCE,
};
