/* The index's metadata starts with one byte: the number of labels in each record. For a pickle, one
 * array for each kind of label follows, with one byte for each record. */
#include "formats/cifar.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/base.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/pickle.h"

enum {
    MAX_NAMES_FILE = 1 << 20,
};

/* Appends the labels under this key to the metadata, if the pickle has any. */
static fdl_status add_labels(const fdl_file *file, const char *key, fdl_index *index,
                             fdl_error *error)
{
    fdl_blob list = {0};
    fdl_extent data = {0};
    fdl_status status = fdl_pickle_extract(file, key, &list, &data, error);
    const fdl_extent *labels = (const fdl_extent *)list.data;
    const int64_t count = (int64_t)(list.size / sizeof *labels);
    if (status == FDL_OK && count > 0 && data.size != count * FDL_CIFAR_IMAGE_SIZE)
        status = fdl_fail(error, FDL_ERROR_DATA,
                          "it has %" PRId64 " labels, but not so many images of CIFAR's", count);
    for (int64_t i = 0; status == FDL_OK && i < count; i++) {
        const bool fits =
            labels[i].size < 0 && labels[i].offset >= 0 && labels[i].offset < UINT8_MAX;
        status = fdl_blob_append(&index->metadata, &(uint8_t){fits ? labels[i].offset : UINT8_MAX},
                                 1, error);
    }
    if (count > 0) {
        index->metadata.data[0]++;
        index->count = count;
        index->stride = FDL_CIFAR_IMAGE_SIZE;
        index->first = (fdl_extent){data.offset, FDL_CIFAR_IMAGE_SIZE};
    }
    fdl_blob_free(&list);
    return status;
}

static fdl_status scan_pickle(const fdl_file *file, fdl_index *index, fdl_error *error)
{
    FDL_TRY(add_labels(file, "labels", index, error));
    if (index->count > 0)
        return FDL_OK;
    FDL_TRY(add_labels(file, "coarse_labels", index, error));
    FDL_TRY(add_labels(file, "fine_labels", index, error));
    return fdl_cifar_label_count(index) == 2
               ? FDL_OK
               : fdl_fail(error, FDL_ERROR_DATA, "it is a pickle, but has no labels of CIFAR's");
}

static fdl_status scan_cifar(const void *context, const fdl_file *file, fdl_index *index,
                             fdl_error *error)
{
    char head[4] = {0};
    FDL_TRY(fdl_read_at(file->descriptor, 0, head, FDL_MIN(file->size, sizeof head), error));
    FDL_TRY(fdl_blob_append(&index->metadata, "", 1, error));
    if (fdl_pickle_starts(head, sizeof head))
        return scan_pickle(file, index, error);

    const int64_t size = (int64_t)file->size;
    const bool is_cifar10 = size % (FDL_CIFAR_IMAGE_SIZE + 1) == 0;
    if (is_cifar10 == (size % (FDL_CIFAR_IMAGE_SIZE + 2) == 0))
        return fdl_fail(error, FDL_ERROR_DATA, "its size is %s",
                        is_cifar10 ? "that of CIFAR-10 and of CIFAR-100 alike"
                                   : "not that of whole records of CIFAR-10 or CIFAR-100");
    index->metadata.data[0] = is_cifar10 ? 1 : 2;
    index->stride = FDL_CIFAR_IMAGE_SIZE + fdl_cifar_label_count(index);
    index->first = (fdl_extent){0, index->stride};
    index->count = size / index->stride;
    return FDL_OK;
}

const fdl_format fdl_cifar_format = {.scan = scan_cifar};

int fdl_cifar_label_count(const fdl_index *index)
{
    return index->metadata.data[0];
}

int64_t fdl_cifar_label(const fdl_index *index, int64_t number, const char *record, int which)
{
    return (uint8_t)(index->metadata.size > 1
                         ? index->metadata.data[1 + which * index->count + number]
                         : record[which]);
}

/* Each name is a line of a text file, or a string in a pickle. */
static fdl_status find_names(const fdl_file *file, const char *key, char *text, fdl_blob *extents,
                             fdl_error *error)
{
    FDL_TRY(fdl_file_read(file, text, file->size, error));
    if (fdl_pickle_starts(text, file->size))
        return fdl_pickle_extract(file, key, extents, &(fdl_extent){0}, error);
    for (const char *at = text + strspn(text, "\xef\xbb\xbf"); *(at += strspn(at, "\r\n"));) {
        const fdl_extent line = {at - text, (int64_t)strcspn(at, "\r\n")};
        FDL_TRY(fdl_blob_append(extents, &line, sizeof line, error));
        at += line.size;
    }
    return FDL_OK;
}

static fdl_status read_names(const fdl_file *file, const char *key, fdl_column *column,
                             fdl_arena *arena, fdl_error *error)
{
    if (file->size > MAX_NAMES_FILE)
        return fdl_fail(error, FDL_ERROR_DATA, "it is too large for a list of classes");
    char *text = fdl_arena_zeroed(arena, file->size + 1, 1);
    const char **names = fdl_arena_zeroed(arena, (size_t)column->class_count, sizeof *names);
    if (!text || !names)
        return fdl_fail_memory(error);
    fdl_blob list = {0};
    fdl_status status = find_names(file, key, text, &list, error);
    const fdl_extent *extents = (const fdl_extent *)list.data;
    const bool complete = (int64_t)(list.size / sizeof *extents) == column->class_count;
    for (int64_t i = 0; status == FDL_OK && i < column->class_count; i++) {
        if (!complete || extents[i].size < 0)
            status = fdl_fail(error, FDL_ERROR_DATA, "it does not name %" PRId64 " classes",
                              column->class_count);
        else if (!(names[i] =
                       fdl_arena_copy(arena, text + extents[i].offset, (size_t)extents[i].size)))
            status = fdl_fail_memory(error);
    }
    fdl_blob_free(&list);
    column->classes = names;
    return status;
}

fdl_status fdl_cifar_name_classes(const char *folder, fdl_column *column, fdl_arena *arena,
                                  fdl_error *error)
{
    static const struct {
        int64_t class_count;
        const char *file, *key;
    } lists[] = {
        {10, "batches.meta.txt", ""},       {10, "batches.meta", "label_names"},
        {20, "coarse_label_names.txt", ""}, {20, "meta", "coarse_label_names"},
        {100, "fine_label_names.txt", ""},  {100, "meta", "fine_label_names"},
    };
    for (size_t i = 0; i < FDL_LENGTH(lists); i++) {
        fdl_text path;
        fdl_text_set(&path, "%s/%s", folder, lists[i].file);
        if (lists[i].class_count != column->class_count || access(path.chars, F_OK) != 0)
            continue;
        fdl_file file;
        fdl_status status = fdl_file_open(&file, path.chars, error);
        if (status == FDL_OK) {
            status = read_names(&file, lists[i].key, column, arena, error);
            fdl_file_close(&file);
        }
        return status == FDL_OK ? FDL_OK : fdl_fail_within(error, status, "%s: ", path.chars);
    }
    return FDL_OK;
}
