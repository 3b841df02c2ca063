/* The index's metadata starts with one offset for each sample. At that offset in the metadata lie
 * the sample's number of members, their extents, the sample's key and the members' field names. */
#include "formats/tar.h"

#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/arena.h"
#include "core/base.h"
#include "core/error.h"
#include "formats/records/file_hash.h"
#include "io/folder.h"
#include "io/libarchive.h"
#include "io/paths.h"

enum {
    BLOCK_SIZE = 512,
    READ_SIZE = 4096,
    CHECKSUM_OFFSET = 148,
    CHECKSUM_SIZE = 8,
};

typedef struct member {
    const char *key, *field;
    const char *link; /* the name of the member whose bytes a hard link shares */
    int64_t header;   /* the offset of the member's header */
    int64_t first;    /* the lowest `header` among the members of the same sample */
    fdl_extent extent;
} member;

typedef struct listing {
    fdl_arena names;
    fdl_blob members;
    uint64_t data_hash;
    fdl_error *error;
} listing;

static bool starts_tar(const char *head, size_t size)
{
    if (size < BLOCK_SIZE)
        return false;
    char stated[CHECKSUM_SIZE + 1] = {0};
    memcpy(stated, head + CHECKSUM_OFFSET, CHECKSUM_SIZE);
    long sum = 0;
    for (int i = 0; i < BLOCK_SIZE; i++) {
        const bool in_checksum = i >= CHECKSUM_OFFSET && i < CHECKSUM_OFFSET + CHECKSUM_SIZE;
        sum += in_checksum ? ' ' : (unsigned char)head[i];
    }
    return sum == strtol(stated, NULL, 8);
}

/* WebDataset stores files that are not samples under a first path component such as `__meta__`. */
static bool is_ignored(const char *name)
{
    const size_t first = strcspn(name, "/");
    if (first >= 4 && strncmp(name, "__", 2) == 0 && strncmp(name + first - 2, "__", 2) == 0)
        return true;
    for (size_t length = 0; *name; name += length + (name[length] == '/')) {
        char part[NAME_MAX + 1] = {0};
        length = strcspn(name, "/");
        memcpy(part, name, FDL_MIN(length, NAME_MAX));
        if (strcmp(part, ".") != 0 && strcmp(part, "..") != 0 && fdl_name_is_ignored(part))
            return true;
    }
    return false;
}

/* Leaves `key` NULL for a name with no field. */
static fdl_status split_name(listing *self, const char *name, member *into)
{
    const char *dot = strchr(fdl_path_name(name), '.');
    if (!dot || is_ignored(name))
        return FDL_OK;
    char *key = fdl_arena_text(&self->names, name);
    if (!key)
        return fdl_fail_memory(self->error);
    char *field = key + (dot - name) + 1;
    field[-1] = '\0';
    for (char *at = field; *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    into->key = key;
    into->field = field;
    return FDL_OK;
}

#if FDL_WITH_ARCHIVE
static fdl_status add_member(listing *self, struct archive_entry *entry, member found)
{
    const char *name = fdl_libarchive.archive_entry_pathname(entry),
               *link = fdl_libarchive.archive_entry_hardlink(entry);
    const mode_t type = fdl_libarchive.archive_entry_filetype(entry);
    if (!name || (!link && type != AE_IFREG && type != AE_IFLNK))
        return FDL_OK;
    FDL_TRY(split_name(self, name, &found));
    if (!found.key)
        return FDL_OK;
    if (type == AE_IFLNK || fdl_libarchive.archive_entry_sparse_count(entry) > 0)
        return fdl_fail(self->error, FDL_ERROR_DATA, "the member %s is %s", name,
                        type == AE_IFLNK ? "a symbolic link; make the tar with --dereference"
                                         : "stored with holes; make the tar without --sparse");
    if (link && !(found.link = fdl_arena_text(&self->names, link)))
        return fdl_fail_memory(self->error);
    return fdl_blob_append(&self->members, &found, sizeof found, self->error);
}

/* A small member is read through libarchive, which has already buffered most of it along with its
 * header. */
static fdl_status hash_member(listing *self, struct archive *archive, const fdl_file *file,
                              fdl_extent extent)
{
    if (extent.size > FDL_MAX_SMALL_RECORD)
        return fdl_hash_pieces_of_record(file, extent, &self->data_hash, self->error);
    char bytes[FDL_MAX_SMALL_RECORD];
    const la_ssize_t size = fdl_libarchive.archive_read_data(archive, bytes, (size_t)extent.size);
    /* If the archive is cut off or damaged here, the next header reports that. */
    self->data_hash = XXH3_64bits_withSeed(bytes, (size_t)FDL_MAX(size, 0), self->data_hash);
    return FDL_OK;
}

static fdl_status read_headers(listing *self, struct archive *archive, const fdl_file *file)
{
    fdl_libarchive.archive_read_support_format_tar(archive);
    fdl_libarchive.archive_read_set_options(archive, "tar:read_concatenated_archives");
    int result = fdl_libarchive.archive_read_open_fd(archive, file->descriptor, READ_SIZE);
    int64_t end = 0;
    for (struct archive_entry *entry = NULL; result == ARCHIVE_OK || result == ARCHIVE_WARN;) {
        result = fdl_libarchive.archive_read_next_header(archive, &entry);
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            break;
        const fdl_extent extent = {fdl_libarchive.archive_filter_bytes(archive, 0),
                                   fdl_libarchive.archive_entry_size(entry)};
        FDL_TRY(add_member(self, entry, (member){.header = end, .extent = extent}));
        if (extent.size < 0 || extent.size > (int64_t)file->size - extent.offset)
            return fdl_fail(self->error, FDL_ERROR_DATA, "the tar is cut off in the member %s",
                            fdl_libarchive.archive_entry_pathname(entry));
        FDL_TRY(hash_member(self, archive, file, extent));
        end = extent.offset + FDL_ROUND_UP(extent.size, BLOCK_SIZE);
    }
    if (result != ARCHIVE_EOF && end == 0)
        return fdl_fail(self->error, FDL_ERROR_DATA, "it is not a tar file");
    if (end + BLOCK_SIZE > (int64_t)file->size)
        return fdl_fail(self->error, FDL_ERROR_DATA, "the tar is cut off: it has no end marker");
    if (result != ARCHIVE_EOF)
        return fdl_fail(self->error, FDL_ERROR_DATA,
                        "the tar is damaged after byte %" PRId64 ": %s", end,
                        fdl_libarchive.archive_error_string(archive));
    return FDL_OK;
}

/* libarchive runs in the C locale, because in any other it would convert the members' names. */
static fdl_status list_members(listing *self, const fdl_file *file)
{
    FDL_TRY(FDL_LOAD(fdl_libarchive, "reading a tar file", self->error));
    if (lseek(file->descriptor, 0, SEEK_SET) != 0)
        return fdl_fail_errno(self->error, "read the file");
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale)
        return fdl_fail_memory(self->error);
    const locale_t before = uselocale(c_locale);
    struct archive *archive = fdl_libarchive.archive_read_new();
    const fdl_status status =
        archive ? read_headers(self, archive, file) : fdl_fail_memory(self->error);
    fdl_libarchive.archive_read_free(archive);
    uselocale(before);
    freelocale(c_locale);
    return status;
}
#else
static fdl_status list_members(listing *self, const fdl_file *file)
{
    return fdl_fail_disabled("archive", "reading a tar file", self->error);
}
#endif

static int compare_names(const void *a, const void *b)
{
    const member *x = a, *y = b;
    const int order = strcmp(x->key, y->key);
    return order != 0 ? order : strcmp(x->field, y->field);
}

static int compare_positions(const void *a, const void *b)
{
    const member *x = a, *y = b;
    if (x->first != y->first)
        return x->first < y->first ? -1 : 1;
    return (x->header > y->header) - (x->header < y->header);
}

static fdl_status follow_link(listing *self, member *link, const member *by_name, size_t count)
{
    member wanted = {0};
    FDL_TRY(split_name(self, link->link, &wanted));
    const member *target =
        wanted.key ? bsearch(&wanted, by_name, count, sizeof wanted, compare_names) : NULL;
    if (!target || target->link)
        return fdl_fail(self->error, FDL_ERROR_DATA,
                        "the member %s.%s is a hard link to %s, which is no sample's; make the tar "
                        "with --hard-dereference",
                        link->key, link->field, link->link);
    link->extent = target->extent;
    return FDL_OK;
}

/* Sorts the members so that each sample's members are adjacent, and the samples are in the order of
 * their first members in the file. */
static fdl_status group(listing *self, member *members, size_t count)
{
    qsort(members, count, sizeof *members, compare_names);
    for (size_t start = 0, end = 0; start < count; start = end) {
        int64_t first = members[start].header;
        for (end = start + 1; end < count && strcmp(members[end].key, members[start].key) == 0;
             end++) {
            const member *a = &members[end - 1], *b = &members[end];
            if (strcmp(a->field, b->field) == 0)
                return fdl_fail(
                    self->error, FDL_ERROR_DATA,
                    "the member %s.%s is there twice, at bytes %" PRId64 " and %" PRId64, a->key,
                    a->field, FDL_MIN(a->header, b->header), FDL_MAX(a->header, b->header));
            first = FDL_MIN(first, b->header);
        }
        for (size_t i = start; i < end; i++)
            members[i].first = first;
    }
    for (size_t i = 0; i < count; i++) {
        if (members[i].link)
            FDL_TRY(follow_link(self, &members[i], members, count));
    }
    qsort(members, count, sizeof *members, compare_positions);
    return FDL_OK;
}

static fdl_status index_sample(fdl_index *index, const member *members, int64_t count,
                               fdl_error *error)
{
    fdl_blob *metadata = &index->metadata;
    ((int64_t *)metadata->data)[index->count] = (int64_t)metadata->size;
    FDL_TRY(fdl_blob_append(metadata, &count, sizeof count, error));
    int64_t start = INT64_MAX, end = 0;
    for (int64_t i = 0; i < count; i++) {
        const fdl_extent extent = members[i].extent;
        start = FDL_MIN(start, extent.offset);
        end = FDL_MAX(end, extent.offset + extent.size);
        FDL_TRY(fdl_blob_append(metadata, &extent, sizeof extent, error));
    }
    FDL_TRY(fdl_blob_append(metadata, members->key, strlen(members->key) + 1, error));
    for (int64_t i = 0; i < count; i++)
        FDL_TRY(fdl_blob_append(metadata, members[i].field, strlen(members[i].field) + 1, error));
    FDL_TRY(fdl_blob_append(metadata, &(int64_t){0}, -metadata->size % sizeof(int64_t), error));
    return fdl_index_add(index, (fdl_extent){start, end - start}, error);
}

static fdl_status index_samples(fdl_index *index, const member *members, size_t count,
                                fdl_error *error)
{
    size_t samples = 0;
    for (size_t i = 0; i < count; i++)
        samples += members[i].header == members[i].first;
    if (!fdl_blob_extend(&index->metadata, samples * sizeof(int64_t)))
        return fdl_fail_memory(error);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && members[end].first == members[start].first)
            end++;
        FDL_TRY(index_sample(index, members + start, (int64_t)(end - start), error));
    }
    return FDL_OK;
}

static fdl_status scan_tar(const void *context, const fdl_file *file, fdl_index *index,
                           fdl_error *error)
{
    listing self = {.error = error};
    fdl_status status = list_members(&self, file);
    member *members = (member *)self.members.data;
    const size_t count = self.members.size / sizeof *members;
    if (status == FDL_OK && count > 0)
        status = group(&self, members, count);
    if (status == FDL_OK)
        status = index_samples(index, members, count, error);
    index->data_hash = self.data_hash;
    fdl_blob_free(&self.members);
    fdl_arena_free(&self.names);
    return status;
}

const fdl_format fdl_tar_format = {
    .index_name = "tar 1",
    .endings = (const char *const[]){".tar", ".tgz", NULL},
    .starts = starts_tar,
    .scan = scan_tar,
};

fdl_tar_sample fdl_tar_sample_at(const fdl_index *index, int64_t number)
{
    const char *metadata = index->metadata.data;
    const int64_t *count = (const int64_t *)(metadata + ((const int64_t *)metadata)[number]);
    const fdl_extent *members = (const fdl_extent *)(count + 1);
    const char *key = (const char *)(members + *count);
    return (fdl_tar_sample){key, *count, members, key + strlen(key) + 1};
}
