/* Guesses which source can read a path. A file is recognised by its first bytes if its format has a
 * magic number, and otherwise by its name. */
#include <feedline/dataset.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/megatron.h"
#include "formats/mindrecord/mindrecord.h"
#include "formats/npy.h"
#include "formats/tar.h"
#include "formats/tfrecord/tfrecord.h"
#include "formats/unsupported.h"
#include "io/paths.h"
#include "io/remote/url.h"
#include "io/unpack.h"

#define ENDINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define HAS_MAGIC(head, offset, magic)               \
    ((head)->size >= (offset) + sizeof(magic) - 1 && \
     memcmp((head)->bytes + (offset), magic, sizeof(magic) - 1) == 0)

enum {
    MAX_PROBED_FILES = 4,
};

typedef struct file_head {
    char bytes[FDL_HEAD_SIZE];
    size_t size;
} file_head;

static const char *source_by_content(const file_head *head)
{
    if (fdl_tfrecord_format.starts(head->bytes, head->size))
        return "tfrecord";
    if (fdl_tar_format.starts(head->bytes, head->size))
        return "webdataset";
    if (HAS_MAGIC(head, 0, FDL_NPY_MAGIC))
        return "npy";
    if (HAS_MAGIC(head, 0, FDL_MEGATRON_MAGIC))
        return "tokens";
    if (HAS_MAGIC(head, 16, "\xde\xc0\xef\xbe"))
        return "lmdb";
    return fdl_mindrecord_format.starts(head->bytes, head->size) ? "mindrecord" : NULL;
}

/* If a folder has several kinds of file, the kind with the lowest `priority` value is taken to be
 * the data. */
typedef struct guess {
    const char *source;
    size_t priority;
} guess;

static guess source_by_name(const char *path)
{
    const struct {
        const char *source;
        const char *const *endings;
    } named[] = {
        {"image_folder", ENDINGS(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".ppm", ".pgm", ".bmp",
                                 ".tif", ".tiff")},
        {"webdataset", fdl_tar_format.endings},
        {"tfrecord", fdl_tfrecord_format.endings},
        {"mindrecord", fdl_mindrecord_format.endings},
        {"lmdb", ENDINGS(".mdb", ".lmdb")},
        {"cifar",
         ENDINGS("data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5",
                 "test_batch", "data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin",
                 "data_batch_4.bin", "data_batch_5.bin", "test_batch.bin")},
        {"npy", ENDINGS(".npy")},
        {"tokens", ENDINGS(".bin")},
        {"jsonl", ENDINGS(".jsonl", ".ndjson")},
        {"csv", ENDINGS(".csv", ".tsv")},
        {"text", ENDINGS(".txt")},
    };
    for (size_t i = 0; i < FDL_LENGTH(named); i++) {
        if (fdl_path_has_ending(path, named[i].endings))
            return (guess){named[i].source, i};
    }
    return (guess){NULL, FDL_LENGTH(named)};
}

static fdl_status copy_head(void *context, const char *bytes, size_t size, fdl_error *error)
{
    file_head *head = context;
    head->size = FDL_MIN(size, sizeof head->bytes);
    memcpy(head->bytes, bytes, head->size);
    return FDL_END;
}

/* JSON Lines files are often named *.json. A pipeline in JSON is a list, so it cannot start with a
 * brace. */
static bool is_json_lines(const char *path, const file_head *head)
{
    return (HAS_MAGIC(head, 0, "{") || HAS_MAGIC(head, 0, "\xef\xbb\xbf{")) &&
           fdl_path_has_ending(path, ENDINGS(".json"));
}

static const char *source_for_file(const char *path)
{
    fdl_file file;
    if (fdl_file_open(&file, path, NULL) != FDL_OK)
        return source_by_name(path).source;
    file_head head = {.size = FDL_MIN(file.size, sizeof head.bytes)};
    if (fdl_file_read(&file, head.bytes, head.size, NULL) != FDL_OK)
        head.size = 0;
    const fdl_packing packing = fdl_packing_of(head.bytes, head.size, false);
    /* Decompressing bzip2, xz or zstd loads libarchive. Avoid that if the name identifies the
     * format. */
    const bool name_suffices = packing == FDL_OTHER_COMPRESSOR && source_by_name(path).source &&
                               !fdl_path_has_ending(path, ENDINGS(".bin", ".txt"));
    if (!source_by_content(&head) && packing != FDL_PLAIN && !name_suffices)
        fdl_unpack(&(fdl_unpacking){&file, packing, INT64_MAX, NULL, copy_head, &head}, NULL);
    fdl_file_close(&file);
    if (source_by_content(&head))
        return source_by_content(&head);
    return is_json_lines(path, &head) ? "jsonl" : source_by_name(path).source;
}

static bool folder_contains(const char *folder, const char *name)
{
    fdl_text path;
    fdl_text_set(&path, "%s/%s", folder, name);
    return stat(path.chars, &(struct stat){0}) == 0;
}

static bool update_best_guess(void *context, const char *name)
{
    guess *best = context;
    const guess candidate = source_by_name(name);
    if (candidate.source && candidate.priority < best->priority)
        *best = candidate;
    return false;
}

static bool accept_any(void *context, const char *name)
{
    return true;
}

/* Looks inside a few files, for names without a known ending, such as train-00000-of-01024. The
 * last files are used because a README sorts before them. */
static const char *source_for_last_files(const char *path)
{
    fdl_names files = {0};
    fdl_folder_files(path, false, accept_any, NULL, &files, NULL);
    const char *source = NULL;
    for (int64_t i = files.count - 1; !source && i >= FDL_MAX(files.count - MAX_PROBED_FILES, 0);
         i--)
        source = source_for_file(fdl_names_at(&files, i));
    fdl_names_free(&files);
    return source;
}

static const char *source_for_folder(const char *path)
{
    if (fdl_is_dataset(path))
        return "shards";
    if (folder_contains(path, "data.mdb"))
        return "lmdb";
    if (folder_contains(path, "fine_label_names.txt") ||
        (folder_contains(path, "train") && folder_contains(path, "meta") &&
         !folder_contains(path, "train/.")))
        return "cifar";
    fdl_names folders = {0}, none = {0};
    guess best = {NULL, SIZE_MAX};
    fdl_folder_subfolders(path, NULL, NULL, &folders, NULL);
    if (folders.count == 0)
        fdl_folder_files(path, false, update_best_guess, &best, &none, NULL);
    if (folders.count == 0 && !best.source)
        best.source = source_for_last_files(path);
    fdl_names_free(&folders);
    return best.source ? best.source : "image_folder";
}

static const char *source_for_path(const char *path)
{
    if (fdl_path_is_url(path))
        return source_by_name(path).source ? source_by_name(path).source : "shards";
    if (fdl_megatron_is_prefix(path))
        return "tokens";
    return fdl_path_is_folder(path) ? source_for_folder(path) : source_for_file(path);
}

/* Returns the first file that a pattern matches, or the path itself if there is none. The result
 * may point into `paths`. */
static const char *first_path(const char *path, fdl_names *paths)
{
    const bool expanded =
        fdl_paths_expand(&(fdl_list){.unsplit = path}, NULL, paths, NULL) == FDL_OK;
    return expanded ? fdl_names_at(paths, 0) : path;
}

const char *fdl_recognise(const char *path)
{
    fdl_names paths = {0};
    const char *source = source_for_path(first_path(path, &paths));
    fdl_names_free(&paths);
    return source;
}

fdl_status fdl_check_format(const char *path, fdl_error *error)
{
    fdl_names paths = {0};
    const char *first = fdl_path_is_url(path) ? path : first_path(path, &paths);
    const fdl_status status = fdl_refuse_unsupported_file(first, error);
    if (status != FDL_OK)
        fdl_fail_within(error, status, "%s: ", fdl_url_shown(first).chars);
    fdl_names_free(&paths);
    return status;
}
