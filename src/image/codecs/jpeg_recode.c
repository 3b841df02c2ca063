#include "image/codecs/jpeg_recode.h"

#include "core/error.h"
#include "image/jpeg/header.h"

typedef struct recoding {
    j_decompress_ptr original;
    jvirt_barray_ptr *blocks;
    const fdl_decoding *image;
} recoding;

/* The standard tables have no code for a larger value, and libjpeg-turbo does not check that. A DC
 * value is coded as a difference, which has one more bit. */
static bool fits_standard_tables(const JCOEF *block)
{
    const int largest = (1 << FDL_MAX_AC_BITS) - 1;
    uint16_t too_large = 0;
    for (int i = 0; i < DCTSIZE2; i++)
        too_large += (uint16_t)(block[i] + largest) > 2 * largest;
    return too_large == (block[0] == -largest - 1);
}

static bool can_copy_component(j_decompress_ptr info, jvirt_barray_ptr blocks, int number)
{
    const jpeg_component_info *component = &info->comp_info[number];
    JBLOCKARRAY rows = info->mem->access_virt_barray((j_common_ptr)info, blocks, 0,
                                                     component->height_in_blocks, FALSE);
    bool fits = true;
    for (JDIMENSION y = 0; fits && y < component->height_in_blocks; y++) {
        for (JDIMENSION x = 0; x < component->width_in_blocks; x++)
            fits &= fits_standard_tables(rows[y][x]);
    }
    return fits;
}

/* libjpeg refuses a file that changed a quantisation table after its use. It marks the copy as
 * greyscale or YCbCr, whichever it took the original for. */
static void write_copy(j_compress_ptr info, void *context)
{
    const recoding *self = context;
    info->mem = self->original->mem; /* only the manager that made the blocks can read them */
    jpeg_copy_critical_parameters(self->original, info);
    jpeg_write_coefficients(info, self->blocks);
    const fdl_bytes exif = self->image->exif;
    if (exif.size > 0)
        jpeg_write_marker(info, JPEG_APP0 + 1, exif.data, (unsigned)exif.size);
    jpeg_finish_compress(info);
}

fdl_status fdl_jpeg_recode(j_decompress_ptr original, jvirt_barray_ptr *blocks,
                           const fdl_decoding *image, fdl_bytes *copy, fdl_error *error)
{
    bool can_copy = fdl_jpeg_has_all_bits(original);
    for (int i = 0; can_copy && i < original->num_components; i++)
        can_copy = can_copy_component(original, blocks[i], i);
    if (!can_copy)
        return fdl_fail(error, FDL_ERROR_DATA, "no baseline JPEG has the same pixels");
    const size_t expected_size = image->file.size + image->file.size / 4;
    return fdl_jpeg_write(write_copy, &(recoding){original, blocks, image}, expected_size,
                          image->scratch, copy, error);
}
