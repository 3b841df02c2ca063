#include "ops/image/exif_choice.h"

#include "core/error.h"
#include "core/sample.h"
#include "ops/image/annotation_names.h"
#include "ops/image/seek_index.h"

#define EXIF_CHOICES                                                                             \
    "give `exif: true` if the annotations were drawn on the upright photo, or `exif: false` if " \
    "they were drawn on the pixels as they are stored"

void fdl_exif_choice_open(fdl_exif_choice *choice, fdl_operator *op, int column)
{
    op->exif = choice;
    choice->column = column;
    choice->group = op->id;
    const fdl_operator *before = op->inputs[0];
    while (!before->exif && before->input_count == 1)
        before = before->inputs[0];
    if (before->exif && op->schema.fields[column].writer < before->id) {
        before->exif->next = choice;
        choice->group = before->exif->group;
    }
}

fdl_status fdl_exif_choice_compare(const fdl_exif_choice *choice, fdl_sample *sample,
                                   fdl_decoder *decoder, fdl_error *error)
{
    const fdl_exif_choice *pair[] = {choice, choice->next};
    const fdl_bytes files[] = {fdl_file_part(&sample->values[pair[0]->column].tensor, FDL_FILE),
                               fdl_file_part(&sample->values[pair[1]->column].tensor, FDL_FILE)};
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
                fdl_operator_column(sample->op, pair[i]->column)->name,
                fdl_operator_column(sample->op, pair[!i]->column)->name);
    }
    return FDL_OK;
}

/* Whether two decoders work on different images of one sample, which nothing compares. */
static bool is_uncompared_image(const fdl_operator *op, const fdl_operator *other)
{
    if (!other->exif || other->exif->group == op->exif->group ||
        other->exif->column == op->exif->column)
        return false;
    const fdl_operator *meeting = op;
    while (other->id < meeting->node.first || other->id > meeting->id)
        meeting = meeting->parent;
    return !meeting->batched && !(meeting->flags & FDL_PICKS_ONE_INPUT);
}

/* Copies, joins and the user's functions can take any decoded image to any annotation, so the whole
 * pipeline is searched. */
static const char *find_annotation(const fdl_operator *decoder)
{
    const fdl_run *run = decoder->run;
    for (const fdl_operator *op = run->operators; op < run->operators + run->operator_count; op++) {
        if (op->annotation)
            return op->annotation;
        if (is_uncompared_image(decoder, op))
            return fdl_operator_column(op, op->exif->column)->name;
        const char *name = fdl_delivered_annotation(op);
        if (name)
            return name;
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
        choice->annotation = find_annotation(op);
    const char *annotation = choice->annotation;
    if (!annotation[0])
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the photo has an EXIF orientation that turns it, and column '%s' does not "
                    "turn with it; " EXIF_CHOICES,
                    annotation);
}
