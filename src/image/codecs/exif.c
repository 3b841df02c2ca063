/* EXIF is laid out as a TIFF file: a header, which points to a directory of tagged entries. */
#include "image/codecs/exif.h"

enum {
    UPRIGHT = 1,
    ENTRY_SIZE = 12,
    TAG_ORIENTATION = 0x0112,
    TYPE_SHORT = 3,
    TYPE_LONG = 4,
};

/* Reads a number in the header's byte order. Returns 0 past the end of the data. */
static uint32_t number_at(fdl_bytes tiff, size_t offset, size_t size)
{
    if (offset + size > tiff.size)
        return 0;
    const bool big_endian = tiff.data[0] == 'M';
    uint32_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | tiff.data[offset + (big_endian ? i : size - 1 - i)];
    return number;
}

static int orientation_in(fdl_bytes tiff, size_t entry)
{
    const uint32_t type = number_at(tiff, entry + 2, 2), count = number_at(tiff, entry + 4, 4);
    if ((type != TYPE_SHORT && type != TYPE_LONG) || count != 1)
        return UPRIGHT;
    const uint32_t value = number_at(tiff, entry + 8, type == TYPE_SHORT ? 2 : 4);
    return value >= 1 && value <= 8 ? (int)value : UPRIGHT;
}

int fdl_exif_orientation(fdl_bytes exif)
{
    fdl_bytes tiff = exif;
    if (FDL_BYTES_HAVE(exif, 0, FDL_EXIF_PREFIX)) {
        tiff.data += sizeof FDL_EXIF_PREFIX - 1;
        tiff.size -= sizeof FDL_EXIF_PREFIX - 1;
    }
    if (!FDL_BYTES_HAVE(tiff, 0, "II*\0") && !FDL_BYTES_HAVE(tiff, 0, "MM\0*"))
        return UPRIGHT;

    const size_t directory = number_at(tiff, 4, 4), entries = number_at(tiff, directory, 2);
    for (size_t i = 0; i < entries; i++) {
        const size_t entry = directory + 2 + i * ENTRY_SIZE;
        if (number_at(tiff, entry, 2) == TAG_ORIENTATION)
            return orientation_in(tiff, entry);
    }
    return UPRIGHT;
}
