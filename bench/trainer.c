/* A stand-in for a training loop, which notes when its batches come. bench/autotune runs it.
 *
 *     trainer YAML SECONDS STEP BURST MEMORY [WORKERS CONNECTOR]...
 *
 * It takes BURST batches at once, and then stays away for STEP seconds for each. With a pair of
 * settings for each stage the run is fixed; with none it is tuned, from 1 and 1. The pipeline may
 * use the operator `cost`. It prints "start" when its clock starts, then a line of seconds, samples
 * and seconds waited after each burst, and at last a JSON object. */
#include <feedline/feedline.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "spend.h"

static fdl_error error;
static double started_at;

static void require(fdl_status status)
{
    if (status == FDL_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}

static double elapsed(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec - started_at;
}

typedef struct cost {
    double wait, work, change_at, later_wait, later_work;
    int64_t tail, slots, size;
    int column;
    sem_t free_slots;
} cost;

static fdl_status open_cost(void *state, fdl_operator *op, fdl_error *why)
{
    cost *self = state;
    sem_init(&self->free_slots, 0, (unsigned)self->slots);
    const fdl_column payload = {"payload", FDL_UINT8, 1, {self->size}};
    return self->size > 0 ? fdl_operator_declare(op, &payload, &self->column, why) : FDL_OK;
}

static fdl_status run_cost(void *state, fdl_sample *sample, fdl_error *why)
{
    cost *self = state;
    const bool later = elapsed() >= self->change_at;
    const double factor =
        self->tail > 0 && fdl_sample_index(sample) % self->tail == 0 ? (double)self->tail : 1;
    if (self->slots > 0)
        sem_wait(&self->free_slots);
    spend(factor * (later ? self->later_wait : self->wait),
          factor * (later ? self->later_work : self->work));
    if (self->slots > 0)
        sem_post(&self->free_slots);
    void *payload = self->size > 0 ? fdl_sample_write(sample, self->column, NULL) : NULL;
    if (payload)
        memset(payload, 1, (size_t)self->size);
    return FDL_OK;
}

#define COST_PARAM(field, kind, help)                                 \
    {                                                                 \
        .name = #field, help, FDL_PARAM_##kind, offsetof(cost, field) \
    }

static const fdl_descriptor cost_operator = {
    .size = sizeof cost_operator,
    .name = "cost",
    .help = "Spends time on each sample, in a stage of its own.",
    .flags = FDL_WAITS,
    .params =
        (const fdl_param[]){
            COST_PARAM(wait, FLOAT, "Seconds to sleep."),
            COST_PARAM(work, FLOAT, "Seconds of CPU time to burn."),
            COST_PARAM(change_at, FLOAT, "The second from which the next two apply instead."),
            COST_PARAM(later_wait, FLOAT, "Seconds to sleep."),
            COST_PARAM(later_work, FLOAT, "Seconds of CPU time to burn."),
            COST_PARAM(tail, INT, "One sample in so many costs so many times as much."),
            COST_PARAM(slots, INT, "Only so many samples are served at once."),
            COST_PARAM(size, INT, "Bytes to add to the sample."),
            {0},
        },
    .state_size = sizeof(cost),
    .open = open_cost,
    .run = run_cost,
};

/* Requests leave the plan as the tuner has it, where `workers:` would split stages. */
static void fix_stages(fdl_iterator *iterator, char **settings, int count)
{
    fdl_report *report = NULL;
    require(fdl_iterator_report(iterator, &report, &error));
    if (count != 2 * report->stage_count)
        require(fdl_fail(&error, FDL_ERROR_USAGE, "there are %d stages", report->stage_count));
    for (int i = 0; i < count; i++) {
        const fdl_request request = {sizeof request, i % 2 ? FDL_SET_CONNECTOR : FDL_SET_WORKERS,
                                     (int)strtol(settings[i], NULL, 10)};
        require(fdl_iterator_add_request(iterator, report->stages[i / 2]->first_operator, &request,
                                         &error));
    }
    fdl_report_free(report);
}

static void train(fdl_iterator *iterator, double seconds, double step, int burst)
{
    puts("start");
    fflush(stdout);
    started_at = elapsed();
    int64_t samples = 0;
    for (double waited = 0, now = 0; now < seconds;) {
        const double asked_at = elapsed();
        for (int i = 0; i < burst; i++) {
            fdl_batch *batch = NULL;
            require(fdl_iterator_next(iterator, &batch, &error));
            samples += fdl_batch_size(batch);
            fdl_batch_release(batch);
        }
        now = elapsed();
        waited += now - asked_at;
        printf("mark %.6f %" PRId64 " %.6f\n", now, samples, waited);
        spend(step * burst, 0);
    }
}

static void print_summary(fdl_iterator *iterator)
{
    fdl_report *report = NULL;
    require(fdl_iterator_report(iterator, &report, &error));
    printf("{\"peak_bytes\": %zu, \"stages\": [", report->memory_peak);
    for (int i = 0; i < report->stage_count; i++) {
        const fdl_stage_report *stage = report->stages[i];
        printf("%s{\"workers\": %d, \"connector\": %d, \"chunk\": %" PRId64 "}", i ? ", " : "",
               stage->workers, stage->connector, stage->chunk);
    }
    printf("], \"decisions\": [");
    for (int i = 0; i < report->decision_count; i++) {
        const fdl_decision *decision = report->decisions[i];
        printf("%s{\"seconds\": %.3f, \"stage\": %d, \"workers\": %d}", i ? ", " : "",
               decision->seconds, decision->stage, decision->workers);
    }
    puts("]}");
    fdl_report_free(report);
}

int main(int argc, char **argv)
{
    enum {
        FIRST_SETTING = 6
    };
    if (argc < FIRST_SETTING) {
        fputs("usage: trainer YAML SECONDS STEP BURST MEMORY [WORKERS CONNECTOR]...\n", stderr);
        return 2;
    }
    const fdl_options options = {.size = sizeof options,
                                 .epochs = FDL_ENDLESS,
                                 .workers = 1,
                                 .connector = 1,
                                 .memory = strtoull(argv[5], NULL, 10),
                                 .autotune = argc == FIRST_SETTING};
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_register(pipeline, &cost_operator);
    fdl_pipeline_parse(pipeline, argv[1]);
    fdl_iterator *iterator = NULL;
    require(fdl_iterator_open(pipeline, &options, &iterator, &error));
    fdl_pipeline_free(pipeline);
    if (!options.autotune)
        fix_stages(iterator, argv + FIRST_SETTING, argc - FIRST_SETTING);
    train(iterator, strtod(argv[2], NULL), strtod(argv[3], NULL), (int)strtol(argv[4], NULL, 10));
    print_summary(iterator);
    fdl_iterator_close(iterator);
    return 0;
}
