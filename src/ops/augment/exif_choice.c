#include "ops/augment/exif_choice.h"

#include "core/error.h"
#include "core/words.h"

/* An `attention_mask` has one dimension, and a mask that is still a file or a path has none. */
static bool is_named_as_annotation(const fdl_column *column)
{
    static const char *const masks[] = {"mask", "masks", NULL};
    static const char *const shapes[] = {
        "box",       "boxes",    "bbox",      "bboxes",  "bndbox",   "xmin",         "keypoint",
        "keypoints", "landmark", "landmarks", "polygon", "polygons", "segmentation", NULL,
    };
    const bool may_be_picture = fdl_dtype_is_string(column->dtype) || column->ndim >= 2;
    return fdl_name_has_word(column->name, shapes) ||
           (may_be_picture && fdl_name_has_word(column->name, masks));
}

/* Whether the user gets the operator's samples: as they are, in batches, or in their own code. */
static bool reaches_user(const fdl_operator *op)
{
    return !op->batched && (!op->parent || op->parent->batched || op->parent->checked);
}

/* Copies, joins and the user's functions can take any decoded image to any annotation, so the whole
 * pipeline is searched. */
static const char *find_annotation(const fdl_run *run)
{
    for (const fdl_operator *op = run->operators; op < run->operators + run->operator_count; op++) {
        if (op->annotation)
            return op->annotation;
        for (int i = 0; reaches_user(op) && i < op->schema.count; i++) {
            const fdl_column *column = &fdl_schema_at(&op->schema, i)->column;
            if (is_named_as_annotation(column))
                return column->name;
        }
    }
    return "";
}

fdl_status fdl_exif_choice_check(fdl_exif_choice *choice, const fdl_operator *op,
                                 fdl_orientation orientation, fdl_error *error)
{
    const bool rotated = orientation.transpose || orientation.mirror || orientation.upend;
    if (!rotated || choice->given != FDL_EXIF_AUTO)
        return FDL_OK;
    if (op->annotation)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the mask has an EXIF orientation of its own; give `exif: true` to turn it "
                        "upright, or `exif: false` to keep it as it is stored");
    if (!choice->annotation)
        choice->annotation = find_annotation(op->run);
    const char *annotation = choice->annotation;
    if (!annotation[0])
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the photo has an EXIF orientation that turns it, and column '%s' does not "
                    "turn with it; give `exif: true` if the annotations were drawn on the upright "
                    "photo, or `exif: false` if they were drawn on the pixels as they are stored",
                    annotation);
}
