#include <inttypes.h>

#include "job.h"
#include "sheet.h"

enum {
    MAX_PICTURES = 256,
    UNBATCHED_PICTURES = 16,
};

/* Returns the class of row `row` in a batch of `rows` rows, or -1 if there is none. The labels may
 * be numbers or one-hot vectors. */
static int64_t class_of(const fdl_tensor *labels, int64_t row, int64_t rows)
{
    if (!labels || labels->dtype == FDL_TEXT || labels->dtype == FDL_BYTES)
        return -1;
    const int64_t width = fdl_tensor_count(labels) / rows;
    if (width == 1)
        return (int64_t)fdl_tensor_number(labels, row);
    int64_t best = 0;
    for (int64_t i = 1; i < width; i++) {
        if (fdl_tensor_number(labels, row * width + i) >
            fdl_tensor_number(labels, row * width + best))
            best = i;
    }
    return best;
}

static char *caption_of(const job *self, const fdl_batch *batch, int64_t row, int64_t rows)
{
    GString *caption = g_string_new(NULL);
    const fdl_column *column = fdl_iterator_column(self->iterator, "label");
    const int64_t label = class_of(fdl_batch_column(batch, "label"), row, rows);
    if (label >= 0 && column->classes && label < column->class_count)
        g_string_append_printf(caption, "%s  ", column->classes[label]);
    else if (label >= 0)
        g_string_append_printf(caption, "%" PRId64 "  ", label);
    const int64_t index = class_of(fdl_batch_column(batch, "index"), row, rows);
    if (index >= 0)
        g_string_append_printf(caption, "#%" PRId64, index);
    return g_string_free(caption, false);
}

/* The last dimension is taken for the channels if it has at most 4 elements, or no more than the
 * first dimension has. */
static picture picture_of(const fdl_tensor *tensor, bool batched, int64_t row)
{
    const int64_t *plane = tensor->shape + batched;
    if (tensor->ndim - batched == 2)
        return (picture){tensor, row * plane[0] * plane[1], plane[1], plane[0], 1, 1, plane[1], 1};
    const int64_t *shape = tensor->shape + tensor->ndim - 3;
    const int64_t first = row * shape[0] * shape[1] * shape[2];
    if (shape[2] <= 4 || shape[2] <= shape[0])
        return (picture){tensor, first, shape[1], shape[0], shape[2], shape[2], shape[1] * shape[2],
                         1};
    return (picture){tensor, first, shape[2], shape[1], shape[0], 1, shape[2], shape[1] * shape[2]};
}

static int draw(job *self, const char *column, bool batched, const char *path)
{
    fdl_error error;
    const fdl_status loaded = load_drawing_library(&error);
    if (loaded != FDL_OK)
        return print_library_error(loaded, &error);
    g_autoptr(GPtrArray) batches =
        g_ptr_array_new_with_free_func((GDestroyNotify)fdl_batch_release);
    picture pictures[MAX_PICTURES];
    int count = 0;
    for (fdl_batch *batch = NULL;
         count < (batched ? 1 : UNBATCHED_PICTURES) && (batch = job_next(self));) {
        g_ptr_array_add(batches, batch);
        const fdl_tensor *images = fdl_batch_column(batch, column);
        const int64_t rows = batched ? images->shape[0] : 1;
        for (int64_t row = 0; row < MIN(rows, MAX_PICTURES); row++) {
            pictures[count] = picture_of(images, batched, row);
            pictures[count++].caption = caption_of(self, batch, row, rows);
        }
    }
    const char *problem = NULL;
    if (self->status == EXIT_SUCCESS)
        problem = count > 0 ? write_sheet(path, pictures, count) : "there is no sample to draw";
    for (int i = 0; i < count; i++)
        g_free(pictures[i].caption);
    return problem ? print_error(EXIT_FAILURE, "cannot write %s: %s", path, problem) : self->status;
}

int command_show(int argc, char **argv)
{
    g_autofree char *path = NULL;
    g_autofree char *chosen = NULL;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "The PNG file to write", "FILE"},
        {"column", 0, 0, G_OPTION_ARG_FILENAME, &chosen, "The column of images (image)", "NAME"},
        {0},
    };
    job self;
    const int status = job_open(&self, argc, argv, options, NULL);
    if (status != EXIT_SUCCESS)
        return status;
    const char *name = chosen ? chosen : "image";
    const fdl_column *column = fdl_iterator_column(self.iterator, name);
    const fdl_column *index = fdl_iterator_column(self.iterator, "index");
    const bool batched = column && (column->ndim == 4 || (index && index->ndim == 1));
    if (!path)
        self.status = print_error(EXIT_USAGE, "show needs -o FILE, the PNG file to write");
    else if (!column)
        self.status = print_error(EXIT_USAGE, "there is no column '%s' to show", name);
    else if (column->dtype == FDL_BYTES)
        self.status = print_error(EXIT_USAGE, "column '%s' holds bytes; add decode_image", name);
    else if (column->dtype == FDL_TEXT || column->ndim - batched < 2 || column->ndim > 4)
        self.status = print_error(EXIT_USAGE, "column '%s' does not hold images", name);
    else
        self.status = draw(&self, name, batched, path);
    return job_close(&self);
}
