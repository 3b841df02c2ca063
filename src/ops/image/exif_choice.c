#include "ops/image/exif_choice.h"

#include "core/error.h"
#include "core/sample.h"
#include "ops/image/describe.h"
#include "ops/image/seek_index.h"

#define EXIF_CHOICES                                                                             \
    "give `exif: true` if the annotations were drawn on the upright photo, or `exif: false` if " \
    "they were drawn on the pixels as they are stored"

fdl_status fdl_exif_choice_compare(fdl_sample *sample, fdl_decoder *decoder, fdl_error *error)
{
    const fdl_operator *next = sample->op->as_image->planned.next_decoder;
    if (!next)
        return FDL_OK;
    const fdl_exif_choice *pair[] = {sample->op->as_image->exif, next->as_image->exif};
    const int columns[] = {sample->op->as_image->column, next->as_image->column};
    const fdl_bytes files[] = {fdl_file_part(&sample->values[columns[0]].tensor, FDL_FILE),
                               fdl_file_part(&sample->values[columns[1]].tensor, FDL_FILE)};
    if (files[0].data == files[1].data ||
        (pair[0]->given != FDL_EXIF_AUTO && pair[1]->given != FDL_EXIF_AUTO))
        return FDL_OK;
    const int numbers[] = {fdl_decode_orientation(decoder, files[0], &sample->scratch),
                           fdl_decode_orientation(decoder, files[1], &sample->scratch)};
    if (numbers[0] == numbers[1] || numbers[0] == 0 || numbers[1] == 0)
        return FDL_OK; /* a damaged file is a bad sample when it is decoded */
    for (int i = 0; i < 2; i++) {
        if (numbers[i] != 1 && pair[i]->given == FDL_EXIF_AUTO)
            return fdl_fail(
                error, FDL_ERROR_USAGE,
                "the photo in '%s' has an EXIF orientation that turns it, and column "
                "'%s' does not turn with it; where that photo is decoded, " EXIF_CHOICES,
                fdl_operator_column(sample->op, columns[i])->name,
                fdl_operator_column(sample->op, columns[!i])->name);
    }
    return FDL_OK;
}

fdl_status fdl_exif_choice_check(const fdl_exif_choice *choice, const char *unturned_column,
                                 fdl_orientation orientation, fdl_error *error)
{
    const bool rotated = orientation.transpose || orientation.mirror || orientation.upend;
    if (!rotated || choice->given != FDL_EXIF_AUTO)
        return FDL_OK;
    if (choice->of_masks)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the mask has an EXIF orientation of its own; give `exif: true` to turn it "
                        "upright, or `exif: false` to keep it as it is stored");
    if (!unturned_column)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the photo has an EXIF orientation that turns it, and column '%s' does not "
                    "turn with it; " EXIF_CHOICES,
                    unturned_column);
}
