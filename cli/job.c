#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define TICK_SECONDS 0.1

volatile sig_atomic_t job_interrupted;

/* The options as typed, and NULL where they were not. */
typedef struct typed_options {
    char *epochs, *steps, *seconds, *seed, *workers, *connector, *memory;
    gboolean no_fuse;
} typed_options;

static void clear_typed(typed_options *typed)
{
    char *texts[] = {typed->epochs,  typed->steps,     typed->seconds, typed->seed,
                     typed->workers, typed->connector, typed->memory};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

double seconds_now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

/* Leaves `number` as it is if the option was not given. */
static bool read_count(const char *option, const char *text, guint64 least, guint64 most,
                       guint64 *number)
{
    if (!text || g_ascii_string_to_unsigned(text, 10, least, most, number, NULL))
        return true;
    complain(EXIT_USAGE, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
             option, least, most, text);
    return false;
}

static int read_options(job *self, const typed_options *typed, fdl_options *options)
{
    guint64 epochs = 1, steps = 0, seed = 0, workers = 0, connector = 0;
    if (!read_count("epochs", typed->epochs, 1, INT64_MAX, &epochs) ||
        !read_count("steps", typed->steps, 0, INT64_MAX, &steps) ||
        !read_count("seed", typed->seed, 0, UINT64_MAX, &seed) ||
        !read_count("workers", typed->workers, 0, INT_MAX, &workers) ||
        !read_count("connector", typed->connector, 1, INT_MAX, &connector))
        return EXIT_USAGE;

    char *end = NULL;
    self->max_seconds = typed->seconds ? g_ascii_strtod(typed->seconds, &end) : INFINITY;
    if (end && (*end || !(self->max_seconds > 0)))
        return complain(EXIT_USAGE, "--seconds takes a number above 0, not '%s'", typed->seconds);
    self->max_steps = typed->steps ? (int64_t)steps : FDL_ENDLESS;
    self->epochs =
        !typed->epochs && (typed->steps || typed->seconds) ? FDL_ENDLESS : (int64_t)epochs;

    *options = (fdl_options){
        .size = sizeof *options,
        .seed = seed,
        .epochs = self->epochs,
        .workers = typed->workers && workers == 0 ? FDL_INLINE : (int)workers,
        .connector = (int)connector,
        .no_fuse = typed->no_fuse,
    };
    fdl_error error;
    if (typed->memory && fdl_parse_size(typed->memory, &options->memory, &error) != FDL_OK)
        return complain(EXIT_USAGE, "--memory: %s", error.message);
    return EXIT_SUCCESS;
}

static int parse_arguments(job *self, int *argc, char ***argv, const GOptionEntry *own,
                           fdl_options *options)
{
    typed_options typed = {0};
    const GOptionArg text = G_OPTION_ARG_FILENAME; /* the kind that is not converted */
    const GOptionEntry shared[] = {
        {"epochs", 0, 0, text, &typed.epochs, "Stop after N epochs (1 if no limit is given)", "N"},
        {"steps", 0, 0, text, &typed.steps, "Stop after N steps", "N"},
        {"seconds", 0, 0, text, &typed.seconds, "Stop after S seconds", "S"},
        {"seed", 0, 0, text, &typed.seed, "The seed of all random draws (0)", "S"},
        {"workers", 0, 0, text, &typed.workers, "Workers for each stage; 0 starts no thread", "N"},
        {"connector", 0, 0, text, &typed.connector, "Chunks that may wait after each stage", "N"},
        {"memory", 0, 0, text, &typed.memory, "What all connectors may hold (1G)", "SIZE"},
        {"no-fuse", 0, 0, G_OPTION_ARG_NONE, &typed.no_fuse, "Give each operator its own stage"},
        {0},
    };
    int status = parse_options(argc, argv, "PIPELINE [name=value ...]", own, shared);
    if (status == EXIT_SUCCESS)
        status = read_options(self, &typed, options);
    clear_typed(&typed);
    return status;
}

static int define_variables(fdl_pipeline *pipeline, char **arguments)
{
    for (; *arguments; arguments++) {
        g_auto(GStrv) parts = g_strsplit(*arguments, "=", 2);
        if (!parts[0] || !parts[0][0] || !parts[1])
            return complain(EXIT_USAGE, "expected name=value, not '%s'", *arguments);
        fdl_pipeline_define(pipeline, parts[0], parts[1]);
    }
    return EXIT_SUCCESS;
}

int job_open(job *self, int argc, char **argv, const GOptionEntry *own)
{
    *self = (job){.start = seconds_now()};
    fdl_options options;
    const int status = parse_arguments(self, &argc, &argv, own, &options);
    if (status != EXIT_SUCCESS)
        return status;
    if (argc < 2)
        return complain(EXIT_USAGE, "which pipeline? See '%s --help'", g_get_prgname());

    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_load(pipeline, argv[1]);
    return job_start(self, pipeline, argv + 2, &options);
}

int job_start(job *self, fdl_pipeline *pipeline, char **variables, const fdl_options *options)
{
    int status = define_variables(pipeline, variables);
    if (status == EXIT_SUCCESS) {
        fdl_error error;
        const fdl_status opened = fdl_iterator_open(pipeline, options, &self->iterator, &error);
        if (opened != FDL_OK)
            status = complain(opened == FDL_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE, "%s",
                              error.message);
    }
    fdl_pipeline_free(pipeline);
    self->open_seconds = seconds_now() - self->start;
    self->start = self->last_tick = seconds_now();
    return status;
}

fdl_batch *job_next(job *self)
{
    fdl_batch *batch = NULL;
    fdl_error error;
    fdl_status status = FDL_TIMEOUT;
    while (status == FDL_TIMEOUT) {
        const double now = seconds_now(), left = self->start + self->max_seconds - now;
        if (self->steps == self->max_steps || left <= 0 || job_interrupted)
            return NULL;
        if (self->on_tick && now >= self->last_tick + TICK_SECONDS) {
            self->on_tick(self);
            self->last_tick = now;
        }
        status = fdl_iterator_next_within(self->iterator, fmin(left, TICK_SECONDS), &batch, &error);
    }
    if (batch) {
        self->steps++;
        self->samples += fdl_batch_size(batch);
    } else if (status != FDL_END) {
        if (self->on_tick)
            fputs("\r\033[K", stderr);
        self->status = complain(EXIT_FAILURE, "%s", error.message);
    }
    return batch;
}

fdl_report *job_report(job *self)
{
    fdl_report *report = NULL;
    fdl_error error;
    if (fdl_iterator_report(self->iterator, &report, &error) != FDL_OK)
        self->status = complain(EXIT_FAILURE, "%s", error.message);
    return report;
}

static void print_notes(const fdl_report *report)
{
    for (int64_t i = 0; i < report->bad_sample_count; i++) {
        const fdl_bad_sample *bad = report->bad_samples[i];
        complain(0, "%s: %s", bad->replaced ? "replaced" : "skipped", bad->message);
    }
    for (int id = 0; id < report->operator_count; id++) {
        const fdl_operator_report *op = report->operators[id];
        for (int i = 0; i < op->counter_count; i++) {
            if (op->counters[i].value > 0)
                complain(0, "%s: %s: %" PRId64, op->name, op->counters[i].name,
                         op->counters[i].value);
        }
    }
}

int job_close(job *self)
{
    fdl_report *report = job_report(self);
    if (report)
        print_notes(report);
    fdl_report_free(report);
    fdl_iterator_close(self->iterator);
    return self->status;
}
