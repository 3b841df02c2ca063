/* Tells each decoder of photos which column would not turn with a photo that EXIF turns upright. A
 * rotated photo is then an error until the user chooses (ops/image/exif_choice.h). */
#include "engine/plan/passes/passes.h"
#include "ops/image/annotation_names.h"
#include "ops/image/describe.h"
#include "ops/image/exif_choice.h"

static const fdl_exif_choice *exif_of(const fdl_operator *op)
{
    return op->as_image ? op->as_image->exif : NULL;
}

/* If this decoder's file is in the sample when the decoder before it runs, then that one can
 * compare the two orientations. */
static void link_to_previous(const fdl_operator *op)
{
    const fdl_operator *before = op->inputs[0];
    const int file_writer = before->schema.fields[op->as_image->column].writer;
    while (!exif_of(before) && before->input_count == 1)
        before = before->inputs[0];
    const bool links = exif_of(before) && file_writer < before->id;
    op->as_image->planned.decoder_group = links ? before->as_image->planned.decoder_group : op->id;
    if (links)
        before->as_image->planned.next_decoder = op;
}

/* The first operator from `first` up to `end` that decodes another image, whose orientation nothing
 * compares with this decoder's. Returns `end` if there is none. */
static int find_uncompared(const fdl_operator *decoder, int first, int end)
{
    for (; first < end; first++) {
        const fdl_operator *other = &decoder->run->operators[first];
        if (exif_of(other) &&
            other->as_image->planned.decoder_group != decoder->as_image->planned.decoder_group &&
            other->as_image->column != decoder->as_image->column)
            return first;
    }
    return end;
}

/* The first operator below `end` that decodes such an image of the same sample; or `end`. Two
 * images are in one sample unless their branches meet in a batch, or in a join that picks one
 * input. */
static int find_second_image(const fdl_operator *decoder, int end)
{
    int searched_first = decoder->id, searched_end = decoder->id;
    for (const fdl_operator *meeting = decoder; meeting && !meeting->batched;
         meeting = meeting->parent) {
        const int ranges[2][2] = {{meeting->node.first, searched_first},
                                  {searched_end, meeting->id + 1}};
        for (int i = 0; i < 2 && !(meeting->flags & FDL_PICKS_ONE_INPUT); i++) {
            const int limit = FDL_MIN(ranges[i][1], end);
            const int found = find_uncompared(decoder, ranges[i][0], limit);
            end = found < limit ? found : end;
        }
        searched_first = meeting->node.first;
        searched_end = meeting->id + 1;
    }
    return end;
}

/* Copies, joins and the user's functions can bring any decoded image together with any annotation,
 * so the whole pipeline is searched. `*id` becomes the operator that has the annotation. */
static const char *find_annotation(const fdl_run *run, int *id)
{
    for (*id = 0; *id < run->operator_count; ++*id) {
        const fdl_operator *op = &run->operators[*id];
        const char *name = op->as_image && op->as_image->annotation_name
                               ? op->as_image->annotation_name
                               : fdl_delivered_annotation(op);
        if (name)
            return name;
    }
    return NULL;
}

fdl_status fdl_check_exif(fdl_plan *plan, fdl_error *error)
{
    const fdl_run *run = &plan->run;
    const fdl_operator *end = run->operators + run->operator_count;
    bool decodes = false;
    for (const fdl_operator *op = run->operators; op < end; op++) {
        if (exif_of(op))
            link_to_previous(op);
        decodes |= exif_of(op) != NULL;
    }
    int annotated = 0;
    const char *annotation = decodes ? find_annotation(run, &annotated) : NULL;
    for (const fdl_operator *op = run->operators; op < end; op++) {
        if (!exif_of(op) || exif_of(op)->given != FDL_EXIF_AUTO)
            continue;
        const int search_end = FDL_MIN(annotated + 1, run->operator_count);
        const int second = find_second_image(op, search_end);
        const fdl_operator *other = &run->operators[second];
        const char *unturned = op->as_image->planned.unturned_column =
            second < search_end ? fdl_operator_column(other, other->as_image->column)->name
                                : annotation;
        if (unturned)
            fdl_plan_note(
                plan,
                "a rotated photo is an error in %s (%d), since column '%s' would not turn with it",
                op->name, op->id, unturned);
    }
    return FDL_OK;
}
