/* A whole training loop: build/examples/loop [PIPELINE [DATA]] */
#include <feedline/feedline.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_load(pipeline, argc > 1 ? argv[1] : "examples/pipelines/photos.yaml");
    if (argc > 2)
        fdl_pipeline_define(pipeline, "data", argv[2]);

    fdl_iterator *iterator;
    fdl_batch *batch;
    fdl_error error;
    const fdl_options options = {.size = sizeof options, .epochs = 2};
    fdl_status status = fdl_iterator_open(pipeline, &options, &iterator, &error);
    while (status == FDL_OK && (status = fdl_iterator_next(iterator, &batch, &error)) == FDL_OK) {
        const fdl_tensor *images = fdl_batch_column(batch, "image"); /* train on images->data */
        printf("epoch %ld: %ld images\n", fdl_batch_epoch(batch), images->shape[0]);
        fdl_batch_release(batch);
    }
    if (status != FDL_END)
        fprintf(stderr, "%s\n", error.message);
    fdl_iterator_close(iterator);
    fdl_pipeline_free(pipeline);
    return status != FDL_END;
}
