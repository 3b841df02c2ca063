/* A pipeline built in C, on the program's own arrays and with its own transform. */
#include <feedline/feedline.h>
#include <stdio.h>

/* It runs on several threads at once, and gives the same noise whichever one it runs on. */
static fdl_status add_noise(void *context, fdl_sample *sample, fdl_error *error)
{
    const int column = fdl_sample_column(sample, "point");
    const float *from = fdl_sample_read(sample, column).data;
    float *to = fdl_sample_write(sample, column, NULL);
    if (!to)
        return FDL_ERROR_USAGE; /* the sample knows why, and the run reports that */
    for (int i = 0; i < 2; i++)
        to[i] = from[i] + *(const float *)context * (float)(fdl_sample_random(sample) - 0.5);
    return FDL_OK;
}

int main(void)
{
    static const float points[][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    static const int64_t labels[] = {0, 1, 1, 0};
    const fdl_array arrays[] = {
        {{.name = "point", .dtype = FDL_FLOAT32, .ndim = 1, .shape = {2}}, points},
        {{.name = "label", .dtype = FDL_INT64}, labels},
    };
    float strength = 0.1F;
    const fdl_callback noise = {
        .size = sizeof noise, .run = add_noise, .context = &strength, .flags = FDL_RANDOM};

    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_add_arrays(pipeline, 4, arrays, 2);
    fdl_pipeline_add(pipeline, "shuffle");
    fdl_pipeline_add_map(pipeline, &noise);
    fdl_pipeline_add(pipeline, "batch");
    fdl_pipeline_set_int(pipeline, "size", 2);

    fdl_iterator *iterator;
    fdl_batch *batch;
    fdl_error error;
    fdl_status status = fdl_iterator_open(pipeline, NULL, &iterator, &error);
    while (status == FDL_OK && (status = fdl_iterator_next(iterator, &batch, &error)) == FDL_OK) {
        const float(*point)[2] = fdl_batch_column(batch, "point")->data;
        const int64_t *label = fdl_batch_column(batch, "label")->data;
        for (int64_t row = 0; row < fdl_batch_size(batch); row++)
            printf("%6.3f %6.3f -> %ld\n", point[row][0], point[row][1], label[row]);
        fdl_batch_release(batch);
    }
    if (status != FDL_END)
        fprintf(stderr, "%s\n", error.message);
    fdl_iterator_close(iterator);
    fdl_pipeline_free(pipeline);
    return status != FDL_END;
}
