#include "image/codecs/tiff_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"

enum {
    MAX_ALLOCATION = 1 << 30, /* as the largest file */
};

static tmsize_t read_bytes(thandle_t handle, void *to, tmsize_t wanted)
{
    fdl_tiff_file *file = handle;
    const size_t start = FDL_MIN(file->position, file->bytes.size);
    const size_t size = FDL_MIN((size_t)wanted, file->bytes.size - start);
    file->cut_off |= size < (size_t)wanted;
    memcpy(to, file->bytes.data + start, size);
    file->position += size;
    return (tmsize_t)size;
}

static tmsize_t write_nothing(thandle_t handle, void *from, tmsize_t size)
{
    return -1;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    fdl_tiff_file *file = handle;
    const uint64_t origin = whence == SEEK_CUR ? file->position : file->bytes.size;
    return file->position = whence == SEEK_SET ? offset : origin + offset;
}

static int close_nothing(thandle_t handle)
{
    return 0;
}

static toff_t size_of(thandle_t handle)
{
    return ((const fdl_tiff_file *)handle)->bytes.size;
}

/* Returns 1, which keeps libtiff from passing the message on to its handlers that print. */
__attribute__((format(printf, 4, 0))) static int
on_error(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments)
{
    fdl_tiff_file *file = handle;
    if (!file->message[0])
        vsnprintf(file->message, sizeof file->message, format, arguments);
    file->message[strcspn(file->message, "\n")] = '\0';
    return 1;
}

/* The fax and JPEG decoders only warn of pixels that they could not read. */
__attribute__((format(printf, 4, 0))) static int
on_warning(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments)
{
    const bool pixels_lost = module && (strstr(module, "Fax") || strstr(module, "JPEGLib") ||
                                        strstr(format, "Improper JPEG strip"));
    return pixels_lost ? on_error(tiff, handle, module, format, arguments) : 1;
}

fdl_status fdl_tiff_check(const fdl_tiff_file *file, bool succeeded, fdl_error *error)
{
    if (file->cut_off)
        return fdl_fail(error, FDL_ERROR_DATA, "the TIFF is cut off");
    if (succeeded && !file->message[0])
        return FDL_OK;
    if (errno == ENOMEM) /* libtiff has no codes for its failures */
        return fdl_fail_memory(error);
    return fdl_fail(error, FDL_ERROR_DATA, "cannot decode the TIFF: %s",
                    file->message[0] ? file->message : "it is damaged");
}

fdl_status fdl_tiff_open(fdl_tiff_file *file, fdl_bytes bytes, fdl_error *error)
{
    *file = (fdl_tiff_file){.bytes = bytes};
    FDL_TRY(FDL_LOAD(fdl_libtiff, "decoding a TIFF", error));
    TIFFOpenOptions *options = fdl_libtiff.TIFFOpenOptionsAlloc();
    if (!options)
        return fdl_fail_memory(error);
    fdl_libtiff.TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, file);
    fdl_libtiff.TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, file);
    fdl_libtiff.TIFFOpenOptionsSetMaxSingleMemAlloc(options, MAX_ALLOCATION);
    errno = 0;
    /* The mode "m" turns off memory mapping, so that a read past the end is noticed. The mode "c"
     * keeps libtiff from splitting the file's strips. */
    file->tiff = fdl_libtiff.TIFFClientOpenExt("TIFF", "rmc", file, read_bytes, write_nothing, seek,
                                               close_nothing, size_of, NULL, NULL, options);
    fdl_libtiff.TIFFOpenOptionsFree(options);
    if (file->tiff && errno != ENOMEM)
        file->message[0] = '\0'; /* the error concerned a tag that is not needed */
    const fdl_status status = fdl_tiff_check(file, file->tiff, error);
    if (status != FDL_OK && file->tiff)
        fdl_libtiff.TIFFClose(file->tiff);
    return status;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag)
{
    uint32_t value = 0;
    fdl_libtiff.TIFFGetField(tiff, tag, &value);
    return value;
}

/* ImageJ gives a large stack only one directory, and counts the pages in its description. */
static bool is_imagej_stack(TIFF *tiff)
{
    static const char prefix[] = "ImageJ=", key[] = "\nimages=";
    const char *description = NULL;
    if (!fdl_libtiff.TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description) ||
        strncmp(description, prefix, strlen(prefix)) != 0)
        return false;
    const char *count = strstr(description, key);
    return count && strtol(count + strlen(key), NULL, 10) > 1;
}

fdl_status fdl_tiff_find_more_pages(fdl_tiff_file *file, bool *found, fdl_error *error)
{
    TIFF *tiff = file->tiff;
    const uint32_t half_width = long_field(tiff, TIFFTAG_IMAGEWIDTH) / 2 + 1,
                   half_height = long_field(tiff, TIFFTAG_IMAGELENGTH) / 2 + 1;
    *found = is_imagej_stack(tiff);
    errno = 0;
    while (!*found && !fdl_libtiff.TIFFLastDirectory(tiff) && fdl_libtiff.TIFFReadDirectory(tiff)) {
        const uint32_t kind = long_field(tiff, TIFFTAG_SUBFILETYPE);
        /* Some writers do not mark their thumbnails and levels. */
        const bool smaller = long_field(tiff, TIFFTAG_IMAGEWIDTH) <= half_width &&
                             long_field(tiff, TIFFTAG_IMAGELENGTH) <= half_height;
        *found =
            !(kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) && (kind & FILETYPE_PAGE || !smaller);
    }
    return errno == ENOMEM ? fdl_fail_memory(error) : FDL_OK;
}
