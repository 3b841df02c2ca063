/* The command `feedline run`. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "live.h"
#include "summary.h"

static void digest_tensor(XXH3_state_t *digest, const fdl_tensor *tensor)
{
    const char *dtype = fdl_dtype_name(tensor->dtype);
    const size_t count = (size_t)fdl_tensor_count(tensor);
    XXH3_128bits_update(digest, dtype, strlen(dtype) + 1);
    XXH3_128bits_update(digest, &tensor->ndim, sizeof tensor->ndim);
    XXH3_128bits_update(digest, tensor->shape, (size_t)tensor->ndim * sizeof tensor->shape[0]);
    if (tensor->dtype != FDL_TEXT && tensor->dtype != FDL_BYTES) {
        XXH3_128bits_update(digest, tensor->data, count * fdl_dtype_size(tensor->dtype));
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const fdl_string *string = (const fdl_string *)tensor->data + i;
        XXH3_128bits_update(digest, &string->size, sizeof string->size);
        XXH3_128bits_update(digest, string->data, string->size);
    }
}

static void digest_batch(XXH3_state_t *digest, const fdl_batch *batch)
{
    for (int i = 0; i < fdl_batch_column_count(batch); i++) {
        const char *name = fdl_batch_column_name(batch, i);
        XXH3_128bits_update(digest, name, strlen(name) + 1);
        digest_tensor(digest, fdl_batch_column(batch, name));
    }
}

static char *digest_text(const XXH3_state_t *digest)
{
    const XXH128_hash_t hash = XXH3_128bits_digest(digest);
    return g_strdup_printf("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

static void consume(job *self, XXH3_state_t *digest, double step_ms, summary *result)
{
    for (fdl_batch *batch = NULL; (batch = job_next(self)); fdl_batch_release(batch)) {
        if (self->steps == 1)
            result->first_batch_seconds = self->open_seconds + seconds_now() - self->start;
        if (digest)
            digest_batch(digest, batch);
        if (step_ms > 0)
            nanosleep(&(struct timespec){(time_t)(step_ms / 1e3), (long)(fmod(step_ms, 1e3) * 1e6)},
                      NULL);
    }
    result->seconds = seconds_now() - self->start;
}

int command_run(int argc, char **argv)
{
    gboolean json = false, with_digest = false;
    double step_ms = 0;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the summary as one JSON object"},
        {"digest", 0, 0, G_OPTION_ARG_NONE, &with_digest, "Hash everything that is delivered"},
        {"step-ms", 0, 0, G_OPTION_ARG_DOUBLE, &step_ms, "Hold each batch T ms, like a trainer",
         "T"},
        {0},
    };
    job self;
    const int status = job_open(&self, argc, argv, options, &(job_reads){.batches = &with_digest});
    if (status != EXIT_SUCCESS)
        return status;
    if (!(step_ms >= 0 && step_ms < 1e9)) {
        self.status = print_error(EXIT_USAGE, "--step-ms cannot be %g", step_ms);
        return job_close(&self);
    }
    self.on_tick = isatty(STDERR_FILENO) ? draw_live_view : NULL;
    job_catch_signals();

    XXH3_state_t *digest = XXH3_createState();
    XXH3_128bits_reset(digest);
    summary result = {0};
    consume(&self, with_digest ? digest : NULL, step_ms, &result);
    g_autofree char *hash = with_digest ? digest_text(digest) : NULL;
    XXH3_freeState(digest);
    job_clear_view(&self);

    fdl_report *report = self.status == EXIT_SUCCESS ? job_report(&self) : NULL;
    result.report = report;
    result.digest = hash;
    if (report)
        (json ? print_summary_json : print_summary)(&result);
    fdl_report_free(report);
    return job_close(&self);
}
