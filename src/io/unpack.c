#include "io/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "core/base.h"
#include "core/error.h"
#include "io/libarchive.h"

enum {
    BUFFER_SIZE = 256 << 10,
};

#define STARTS_WITH(head, size, magic) \
    ((size) >= sizeof(magic) - 1 && memcmp(head, magic, sizeof(magic) - 1) == 0)

fdl_packing fdl_packing_of(const char *head, size_t size, bool is_text)
{
    if (STARTS_WITH(head, size, "\x1f\x8b\x08"))
        return FDL_GZIP;
    if ((STARTS_WITH(head, size, "BZh") && size > 4 && STARTS_WITH(head + 4, size - 4, "1AY&SY")) ||
        STARTS_WITH(head, size, "\3757zXZ\0") || STARTS_WITH(head, size, "\x28\xb5\x2f\xfd"))
        return FDL_OTHER_COMPRESSOR;
    if (is_text && (STARTS_WITH(head, size, "\xff\xfe") || STARTS_WITH(head, size, "\xfe\xff")))
        return FDL_UTF16;
    return FDL_PLAIN;
}

typedef struct unpacker {
    const fdl_unpacking *job;
    int64_t written;
    fdl_error *error;
    char buffer[BUFFER_SIZE];
} unpacker;

static fdl_status write_buffer(unpacker *self, size_t size)
{
    const fdl_unpacking *job = self->job;
    if (job->stopped && *job->stopped)
        return fdl_fail(self->error, FDL_CANCELLED, "the run has stopped");
    if ((self->written += (int64_t)size) > job->limit)
        return fdl_fail(self->error, FDL_ERROR_USAGE,
                        "it unpacks to more than the disk cache's %" PRId64
                        " bytes; raise FEEDLINE_CACHE_SIZE, or unpack it yourself",
                        job->limit);
    return job->write(job->context, self->buffer, size, self->error);
}

static fdl_status fail_compression(unpacker *self, const char *cause)
{
    return fdl_fail(self->error, FDL_ERROR_DATA, "its compression is damaged or cut off: %s",
                    cause ? cause : "it ends early");
}

static fdl_status read_gzip(unpacker *self, gzFile stream)
{
    gzbuffer(stream, BUFFER_SIZE / 2);
    for (int size = 0; (size = gzread(stream, self->buffer, BUFFER_SIZE)) > 0;)
        FDL_TRY(write_buffer(self, (size_t)size));
    int code = Z_OK;
    const char *message = gzerror(stream, &code), *cause = strstr(message, ": ");
    if (code == Z_MEM_ERROR)
        return fdl_fail_memory(self->error);
    return code == Z_OK ? FDL_OK : fail_compression(self, cause ? cause + 2 : message);
}

/* gzip is unpacked with zlib, because libarchive does not verify gzip's checksum. */
static fdl_status unpack_gzip(unpacker *self)
{
    const int descriptor = fcntl(self->job->file->descriptor, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return fdl_fail_errno(self->error, "open the file");
    gzFile stream = gzdopen(descriptor, "rb");
    if (!stream) {
        close(descriptor);
        return fdl_fail_memory(self->error);
    }
    const fdl_status status = read_gzip(self, stream);
    gzclose(stream);
    return status;
}

#if FDL_WITH_ARCHIVE
static fdl_status read_archive(unpacker *self, struct archive *archive)
{
    struct archive_entry *entry = NULL;
    fdl_libarchive.archive_read_support_filter_bzip2(archive);
    fdl_libarchive.archive_read_support_filter_xz(archive);
    fdl_libarchive.archive_read_support_filter_zstd(archive);
    fdl_libarchive.archive_read_support_format_raw(archive);
    fdl_libarchive.archive_read_support_format_empty(archive);
    int result =
        fdl_libarchive.archive_read_open_fd(archive, self->job->file->descriptor, BUFFER_SIZE);
    if (result == ARCHIVE_OK)
        result = fdl_libarchive.archive_read_next_header(archive, &entry);
    if (result == ARCHIVE_EOF)
        return FDL_OK;
    la_ssize_t size = result;
    while (result == ARCHIVE_OK &&
           (size = fdl_libarchive.archive_read_data(archive, self->buffer, BUFFER_SIZE)) > 0)
        FDL_TRY(write_buffer(self, (size_t)size));
    return size == 0 ? FDL_OK
                     : fail_compression(self, fdl_libarchive.archive_error_string(archive));
}

static fdl_status unpack_other(unpacker *self)
{
    FDL_TRY(FDL_LOAD(fdl_libarchive, "unpacking bzip2, xz or zstd", self->error));
    struct archive *archive = fdl_libarchive.archive_read_new();
    if (!archive)
        return fdl_fail_memory(self->error);
    const fdl_status status = read_archive(self, archive);
    fdl_libarchive.archive_read_free(archive);
    return status;
}
#else
static fdl_status unpack_other(unpacker *self)
{
    return fdl_fail_disabled("archive", "unpacking bzip2, xz or zstd", self->error);
}
#endif

static fdl_status convert(unpacker *self, iconv_t converter)
{
    const fdl_file *file = self->job->file;
    char units[BUFFER_SIZE / 16];
    for (size_t offset = 0; offset < file->size;) {
        const size_t size = FDL_MIN(file->size - offset, sizeof units);
        FDL_TRY(fdl_read_at(file->descriptor, (int64_t)offset, units, size, self->error));
        char *from = units, *to = self->buffer;
        size_t left = size, free_space = BUFFER_SIZE;
        const bool failed = iconv(converter, &from, &left, &to, &free_space) == (size_t)-1;
        offset += size - left;
        if (failed && (errno != EINVAL || left == size))
            return fdl_fail(self->error, FDL_ERROR_DATA,
                            "it starts as UTF-16, but is not at byte %zu", offset);
        FDL_TRY(write_buffer(self, BUFFER_SIZE - free_space));
    }
    return FDL_OK;
}

static fdl_status unpack_utf16(unpacker *self)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return fdl_fail_errno(self->error, "convert it from UTF-16");
    const fdl_status status = convert(self, converter);
    iconv_close(converter);
    return status;
}

fdl_status fdl_unpack(const fdl_unpacking *job, fdl_error *error)
{
    if (lseek(job->file->descriptor, 0, SEEK_SET) != 0)
        return fdl_fail_errno(error, "read the file");
    unpacker *self = malloc(sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    self->job = job;
    self->written = 0;
    self->error = error;
    const fdl_status status = job->packing == FDL_GZIP    ? unpack_gzip(self)
                              : job->packing == FDL_UTF16 ? unpack_utf16(self)
                                                          : unpack_other(self);
    free(self);
    return status;
}
