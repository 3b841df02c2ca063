#include <limits.h>
#include <string.h>

#include "core/columns.h"
#include "core/error.h"
#include "ops/columns/labels.h"

typedef struct encode_label {
    int column;
    fdl_list classes;
    const char *separator;
    bool multi_hot, exact;

    fdl_column input;
    bool multiple;
    fdl_class_list list;
} encode_label;

static fdl_status write_multi_hot(const encode_label *self, fdl_label_iterator labels,
                                  fdl_sample *sample, fdl_error *error)
{
    float *row = fdl_sample_write(sample, self->column, NULL);
    if (!row)
        return sample->failure;
    memset(row, 0, (size_t)self->list.count * sizeof *row);
    for (fdl_string name; fdl_label_next(&labels, &name);) {
        int64_t number = 0;
        FDL_TRY(fdl_class_list_require(&self->list, name, &number, error));
        row[number] = 1;
    }
    return FDL_OK;
}

static fdl_status encode_next(const encode_label *self, fdl_label_iterator *labels, int64_t *number,
                              fdl_error *error)
{
    fdl_string name;
    if (!fdl_label_next(labels, &name))
        return fdl_fail(error, FDL_ERROR_DATA, "it has no label in column '%s'", self->input.name);
    return fdl_class_list_require(&self->list, name, number, error);
}

static fdl_status run_encode_label(void *state, fdl_sample *sample, fdl_error *error)
{
    const encode_label *self = state;
    fdl_label_iterator labels = {sample->values[self->column].tensor, &self->input,
                                 self->separator};
    if (self->multiple && self->multi_hot)
        return write_multi_hot(self, labels, sample, error);

    fdl_string name;
    int64_t count = !self->multiple;
    for (fdl_label_iterator counter = labels; self->multiple && fdl_label_next(&counter, &name);)
        count++;
    int64_t *numbers = fdl_sample_write(sample, self->column, &count);
    if (!numbers)
        return sample->failure;
    for (int64_t i = 0; i < count; i++)
        FDL_TRY(encode_next(self, &labels, &numbers[i], error));
    return FDL_OK;
}

/* For one label in each row. */
static fdl_status run_encode_label_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    const encode_label *self = state;
    const fdl_values values = fdl_columns_read(chunk, self->column);
    int64_t *numbers = values.data ? fdl_columns_write(chunk, self->column, NULL) : NULL;
    if (!numbers)
        return chunk->sample->failure;
    const int64_t *offsets = values.string_offsets;
    const size_t size = fdl_dtype_size(self->input.dtype);
    fdl_string text = {0};
    fdl_label_iterator labels = {{&text, self->input.dtype}, &self->input};
    for (int64_t row = 0; row < chunk->count; row++) {
        if (offsets)
            text = (fdl_string){(const char *)values.data + offsets[row],
                                (size_t)(offsets[row + 1] - offsets[row])};
        else
            labels.tensor.data = (char *)values.data + (size_t)row * size;
        labels.next_index = 0;
        const fdl_status status = encode_next(self, &labels, &numbers[row], error);
        if (status == FDL_ERROR_DATA)
            fdl_columns_fail(chunk, row, "%s", error->message);
        else if (status != FDL_OK)
            return status;
    }
    return FDL_OK;
}

/* Fails for numeric labels with a fraction. They were probably meant as text, in which 1.1 and 1.10
 * are different classes. */
static fdl_status check_no_fractions(const encode_label *self, fdl_error *error)
{
    if (fdl_dtype_is_string(self->input.dtype) || self->input.classes)
        return FDL_OK;
    for (int64_t i = 0; i < self->list.count; i++) {
        const char *name = self->list.names[i];
        if (strchr(name, '.'))
            return fdl_fail(error, FDL_ERROR_DATA,
                            "the label %s is a number, so %s0 would be the same class; give the "
                            "source `types: {%s: text}`, or this `exact: true` if that is right",
                            name, name, self->input.name);
    }
    return FDL_OK;
}

static fdl_status find_classes(encode_label *self, fdl_operator *op, fdl_error *error)
{
    if (self->classes.count > 0) {
        FDL_TRY(fdl_class_list_load(&self->list, &self->classes, &op->arena, error));
        return self->input.classes
                   ? FDL_OK
                   : fdl_class_list_add_aliases(&self->list, self->input.dtype, error);
    }
    FDL_TRY(fdl_class_list_collect(&self->list, op, self->column, self->separator, error));
    if (self->exact)
        return FDL_OK;
    FDL_TRY(check_no_fractions(self, error));
    return fdl_class_list_check_distinct(&self->list, error);
}

static fdl_status open_encode_label(void *state, fdl_operator *op, fdl_error *error)
{
    encode_label *self = state;
    self->input = *fdl_operator_column(op, self->column);
    if (op->batched)
        return fdl_fail(error, FDL_ERROR_USAGE, "it works on samples; put it before batch");
    if (self->input.ndim > 1)
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is %s, not a label or a list of them",
                        self->input.name, fdl_column_type_text(&self->input).text);
    if (self->input.classes && !fdl_dtype_is_integer(self->input.dtype))
        return fdl_fail(error, FDL_ERROR_USAGE, "column '%s' is encoded already", self->input.name);
    if (self->separator && strcmp(self->separator, "space") == 0)
        self->separator = " ";
    self->multiple = self->separator || self->input.ndim > 0;
    if (self->multiple)
        op->chunks.run = NULL;

    FDL_TRY(find_classes(self, op, error));
    op->class_origin = self->classes.count > 0 ? FDL_CLASSES_GIVEN : FDL_CLASSES_INFERRED;

    const bool is_multi_hot = self->multiple && self->multi_hot;
    const fdl_column column = {self->input.name, is_multi_hot ? FDL_FLOAT32 : FDL_INT64,
                               self->multiple,   {is_multi_hot ? self->list.count : FDL_VARIES},
                               self->list.names, self->list.count};
    return fdl_operator_declare(op, &column, NULL, error);
}

static void close_encode_label(void *state)
{
    fdl_class_list_free(&((encode_label *)state)->list);
}

const fdl_descriptor fdl_encode_label_op = {
    .name = "encode_label",
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .help = "Turns names or sparse ids into class numbers from 0, and gives the column its "
            "classes. A label that is empty, or not among them, makes a bad sample.",
    .params =
        (const fdl_param[]){
            {FDL_PARAM(encode_label, classes, TEXT), .max_count = INT_MAX,
             .help = "The classes in order: a list, a file with one on each line, or a folder of "
                     "class folders. By default, all that the source's column has, sorted."},
            {FDL_PARAM(encode_label, column, COLUMN), .fallback = "label",
             .help = "The column of labels, or of lists of them."},
            {FDL_PARAM(encode_label, separator, TEXT),
             .help = "What divides several labels in one text, such as `|` or `space`."},
            {FDL_PARAM(encode_label, multi_hot, BOOL), .fallback = "true",
             .help = "Whether several labels become a float32 row with a one for each, and not a "
                     "list of their numbers."},
            {FDL_PARAM(encode_label, exact, BOOL), .fallback = "false",
             .help = "Whether labels such as `cat` and `Cat` are two classes, and not a slip to "
                     "refuse. With `classes`, they always are."},
            {0},
        },
    .state_size = sizeof(encode_label),
    .open = open_encode_label,
    .run = run_encode_label,
    .run_chunk = run_encode_label_chunk,
    .close = close_encode_label,
};
