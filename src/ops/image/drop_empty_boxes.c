#include <inttypes.h>
#include <string.h>

#include "ops/image/annotations.h"
#include "ops/image/describe.h"

typedef struct drop_boxes {
    int boxes;
    fdl_list labels;
    double min_size;
} drop_boxes;

static fdl_status declare_shorter(fdl_operator *op, int id, fdl_error *error)
{
    fdl_column column = *fdl_operator_column(op, id);
    if (column.ndim == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, and has no row for each box",
                        column.name, fdl_column_type_text(&column).text);
    column.shape[0] = FDL_VARIES;
    return fdl_operator_declare(op, &column, NULL, error);
}

static fdl_status open_drop(void *state, fdl_operator *op, fdl_error *error)
{
    const drop_boxes *self = state;
    if (op->batched)
        return fdl_fail(error, FDL_ERROR_USAGE, "it works on single samples; put it before batch");
    FDL_TRY(fdl_boxes_require(fdl_operator_column(op, self->boxes), error));
    const fdl_image_operator part = {self->boxes,
                                     .annotation_name = fdl_operator_column(op, self->boxes)->name};
    FDL_TRY(fdl_image_describe(op, &part, error));
    for (int i = 0; i < self->labels.count; i++) {
        if (self->labels.columns[i] != self->boxes &&
            op->schema.fields[self->labels.columns[i]].writer == op->id)
            return fdl_fail(error, FDL_ERROR_USAGE, "labels lists '%s' twice",
                            fdl_operator_column(op, self->labels.columns[i])->name);
        FDL_TRY(declare_shorter(op, self->labels.columns[i], error));
    }
    return declare_shorter(op, self->boxes, error);
}

/* Which of a sample's boxes stay. */
typedef struct box_selection {
    bool *stays;
    int64_t count, staying;
} box_selection;

/* The kept rows are lent and not written, so that strings need no copy. Their bytes stay valid for
 * as long as the sample does. */
static fdl_status keep_rows(fdl_sample *sample, int column, const box_selection *boxes)
{
    if (boxes->staying == boxes->count)
        return FDL_OK;
    fdl_tensor rows = sample->values[column].tensor;
    const size_t size = fdl_tensor_size(&rows) / (size_t)boxes->count;
    char *kept = fdl_sample_scratch(sample, size * (size_t)boxes->staying);
    if (!kept)
        return sample->failure;
    for (size_t from = 0, to = 0; from < (size_t)boxes->count; from++) {
        if (boxes->stays[from])
            memcpy(kept + to++ * size, (const char *)rows.data + from * size, size);
    }
    rows.shape[0] = rows.shape[0] / boxes->count * boxes->staying;
    fdl_sample_lend(sample, column, kept, rows.shape);
    return sample->failure;
}

static bool is_large_enough(const drop_boxes *self, const fdl_tensor *boxes, int64_t near)
{
    const double side = fdl_tensor_number(boxes, near + 2) - fdl_tensor_number(boxes, near);
    return side > 0 && side >= self->min_size;
}

static fdl_status run_drop(void *state, fdl_sample *sample, fdl_error *error)
{
    const drop_boxes *self = state;
    const fdl_tensor *corners = &sample->values[self->boxes].tensor;
    box_selection boxes = {0};
    FDL_TRY(fdl_boxes_count(sample, self->boxes, &boxes.count, error));
    if (!(boxes.stays = fdl_sample_scratch(sample, (size_t)boxes.count * sizeof(bool))))
        return sample->failure;
    for (int64_t i = 0; i < boxes.count; i++) {
        boxes.stays[i] =
            is_large_enough(self, corners, 4 * i) && is_large_enough(self, corners, 4 * i + 1);
        boxes.staying += boxes.stays[i];
    }
    for (int i = 0; i < self->labels.count; i++) {
        const int column = self->labels.columns[i];
        const int64_t rows = sample->values[column].tensor.shape[0];
        if (column == self->boxes)
            continue;
        if (rows != boxes.count)
            return fdl_fail(error, FDL_ERROR_DATA,
                            "there are %" PRId64 " boxes, but column '%s' has %" PRId64 " rows",
                            boxes.count, fdl_operator_column(sample->op, column)->name, rows);
        FDL_TRY(keep_rows(sample, column, &boxes));
    }
    return keep_rows(sample, self->boxes, &boxes);
}

const fdl_descriptor fdl_drop_empty_boxes_op = {
    .name = "drop_empty_boxes",
    .help = "Removes the boxes that have left the picture or are too small, with their labels.",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(drop_boxes, labels, COLUMN), .required = true,
             .max_count = FDL_MAX_ANNOTATIONS,
             .help = "Every column that has a row for each box. If there is no other, name the "
                     "boxes."},
            {FDL_PARAM(drop_boxes, boxes, COLUMN), .fallback = "boxes",
             .help = "The column of boxes, as [left, top, right, bottom] in pixels."},
            {FDL_PARAM(drop_boxes, min_size, FLOAT), .fallback = "1", .min = 0, .max = 0x1p24,
             .help = "The least width and height of a box that stays."},
            {0},
        },
    .state_size = sizeof(drop_boxes),
    .open = open_drop,
    .run = run_drop,
};
