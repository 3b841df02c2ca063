#include <string.h>

#include "core/base.h"
#include "core/sample.h"
#include "ops/sequences/columns.h"

enum {
    KEEP_START,
    KEEP_END,
};

typedef struct truncation {
    fdl_list columns;
    int64_t length;
    int keep;
} truncation;

static fdl_status run_truncate(void *state, fdl_sample *sample, fdl_error *error)
{
    const truncation *self = state;
    bool cut = false;
    for (int i = 0; i < self->columns.count; i++) {
        const int column = self->columns.columns[i];
        fdl_tensor kept = sample->values[column].tensor;
        const int64_t excess = kept.shape[0] - self->length;
        if (excess <= 0)
            continue;
        cut = true;
        kept.shape[0] = self->length;
        void *to = fdl_sample_write(sample, column, kept.shape);
        if (!to)
            return sample->failure;
        const size_t skipped = self->keep == KEEP_END ? (size_t)excess * fdl_token_size(&kept) : 0;
        memcpy(to, (const char *)kept.data + skipped, fdl_tensor_size(&kept));
    }
    if (cut)
        sample->op->counters[0].value++;
    return FDL_OK;
}

static fdl_status open_truncate(void *state, fdl_operator *op, fdl_error *error)
{
    const truncation *self = state;
    FDL_TRY(fdl_sequence_columns_check(op, &self->columns, error));
    op->counters[0].name = "samples that were cut short";
    for (int i = 0; i < self->columns.count; i++) {
        fdl_column column = *fdl_operator_column(op, self->columns.columns[i]);
        if (column.shape[0] != FDL_VARIES)
            column.shape[0] = FDL_MIN(column.shape[0], self->length);
        FDL_TRY(fdl_operator_declare(op, &column, NULL, error));
    }
    return FDL_OK;
}

const fdl_descriptor fdl_truncate_op = {
    .name = "truncate",
    .help =
        "Cuts sequences that are too long, along their first dimension. The report counts them.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(truncation, columns, COLUMN), .required = true,
             .max_count = FDL_MOST_SEQUENCE_COLUMNS, .help = "The columns to cut."},
            {FDL_PARAM(truncation, length, INT), .required = true, .min = 1, .max = 0x1p62,
             .help = "The greatest length."},
            {FDL_PARAM(truncation, keep, CHOICE), .fallback = "start",
             .choices = (const char *const[]){"start", "end", NULL}, .help = "The part to keep."},
            {0},
        },
    .state_size = sizeof(truncation),
    .open = open_truncate,
    .run = run_truncate,
};
