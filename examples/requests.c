/* Changing a running pipeline by hand: a hook adds workers at each epoch's end, and a request of
 * this program's own keeps the connector twice as long as there are workers. */
#include <feedline/feedline.h>
#include <stdio.h>

enum {
    DELAY = 1, /* the operator's id: its place in the pipeline */
};

static fdl_status fit_connector(const fdl_request *request, fdl_stage_settings *settings,
                                fdl_error *error)
{
    settings->connector = request->value * settings->workers;
    printf("%d workers, and a connector of %d\n", settings->workers, settings->connector);
    return FDL_OK;
}

static fdl_status widen(void *iterator, const fdl_moment *moment, fdl_error *error)
{
    const fdl_request more = {.size = sizeof more, .kind = FDL_ADD_WORKERS, .value = 4};
    const fdl_request fit = {
        .size = sizeof fit, .kind = FDL_OWN_REQUEST, .value = 2, .apply = fit_connector};
    FDL_TRY(fdl_iterator_add_request(iterator, moment->operator_id, &more, error));
    return fdl_iterator_add_request(iterator, moment->operator_id, &fit, error);
}

int main(void)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_parse(pipeline, "[range: {count: 64}, delay: {wait_us: 5000}, batch: {size: 16}]");

    fdl_iterator *iterator;
    fdl_batch *batch;
    fdl_error error;
    const fdl_options options = {.size = sizeof options, .epochs = 3, .workers = 1};
    fdl_status status = fdl_iterator_open(pipeline, &options, &iterator, &error);
    const fdl_hooks hooks = {.size = sizeof hooks, .context = iterator, .epoch_end = widen};
    if (status == FDL_OK)
        status = fdl_iterator_add_hooks(iterator, DELAY, &hooks, &error);
    while (status == FDL_OK && (status = fdl_iterator_next(iterator, &batch, &error)) == FDL_OK)
        fdl_batch_release(batch);
    if (status != FDL_END)
        fprintf(stderr, "%s\n", error.message);
    fdl_iterator_close(iterator);
    fdl_pipeline_free(pipeline);
    return status != FDL_END;
}
