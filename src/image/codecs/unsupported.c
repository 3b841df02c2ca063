#include "image/codecs/unsupported.h"

#include <ctype.h>

#include "core/base.h"

#define SIGNATURE(offset, literal, name)           \
    {                                              \
        offset, literal, sizeof(literal) - 1, name \
    }

static const struct signature {
    size_t offset;
    const char *text;
    size_t size;
    const char *name;
} signatures[] = {
    SIGNATURE(0, "P7\n", "a PAM image"),
    SIGNATURE(0, "PF\n", "a floating-point PFM image"),
    SIGNATURE(0, "Pf\n", "a floating-point PFM image"),
    SIGNATURE(4, "ftypavif", "an AVIF image"),
    SIGNATURE(4, "ftypheic", "a HEIC image"),
    SIGNATURE(4, "jP  ", "a JPEG 2000 image"),
    SIGNATURE(4, "JXL ", "a JPEG XL image"),
    SIGNATURE(0, "\xff\x0a", "a JPEG XL image"),
    SIGNATURE(128, "DICM", "a DICOM file"),
    SIGNATURE(0, "%PDF", "a PDF document"),
    SIGNATURE(0, "PK\3\4", "a ZIP archive"),
    SIGNATURE(0, "\x1f\x8b", "gzip data"),
    SIGNATURE(0, "\0\5\x16\7", "macOS metadata"),
    SIGNATURE(0, "version https://git-lfs", "a Git LFS pointer"),
};

static bool is_markup(fdl_bytes file)
{
    size_t offset = FDL_BYTES_HAVE(file, 0, "\xef\xbb\xbf") ? 3 : 0;
    while (offset < file.size && isspace(file.data[offset]))
        offset++;
    return FDL_BYTES_HAVE(file, offset, "<");
}

const char *fdl_unsupported_format_name(fdl_bytes file)
{
    if (file.size == 0)
        return "an empty file";
    for (size_t i = 0; i < FDL_LENGTH(signatures); i++)
        if (fdl_bytes_match(file, signatures[i].offset, signatures[i].text, signatures[i].size))
            return signatures[i].name;
    return is_markup(file) ? "HTML or XML text" : NULL;
}
