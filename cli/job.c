#include "job.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TICK_SECONDS 0.1

volatile sig_atomic_t job_interrupted;

/* The options as the user typed them. A text is NULL if its option was not given. */
typedef struct raw_options {
    char *epochs, *steps, *seconds, *seed, *rank, *world, *workers, *connector, *memory;
    char *save_state, *resume, *trace, *device, *device_memory;
    gboolean no_fuse, new_weights, autotune;
} raw_options;

static void clear_raw_options(raw_options *raw)
{
    char *texts[] = {raw->epochs, raw->steps,   raw->seconds,   raw->seed,         raw->rank,
                     raw->world,  raw->workers, raw->connector, raw->memory,       raw->save_state,
                     raw->resume, raw->trace,   raw->device,    raw->device_memory};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(raw_options, clear_raw_options)

double seconds_now(void)
{
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}

/* Leaves `*size` as it is if `text` is NULL. Prints the error and returns false for a bad size. */
static bool read_size(const char *option, const char *text, size_t *size)
{
    fdl_error error;
    if (!text || fdl_parse_size(text, size, &error) == FDL_OK)
        return true;
    print_error(EXIT_USAGE, "--%s: %s", option, error.message);
    return false;
}

static int read_options(job *self, const raw_options *raw, fdl_options *options)
{
    guint64 epochs = 1, steps = 0, rank = 0, world = 0, connector = 0;
    if (!read_count("epochs", raw->epochs, 1, INT64_MAX, &epochs) ||
        !read_count("steps", raw->steps, 0, INT64_MAX, &steps) ||
        !read_count("rank", raw->rank, 0, INT_MAX, &rank) ||
        !read_count("world", raw->world, 1, INT_MAX, &world) ||
        !read_count("connector", raw->connector, 1, INT_MAX, &connector))
        return EXIT_USAGE;

    if (raw->rank ? !raw->world : world > 1)
        return print_error(EXIT_USAGE, "give --rank and --world together");
    if (raw->new_weights && !raw->resume)
        return print_error(EXIT_USAGE, "--new-weights goes with --resume");

    char *end = NULL;
    self->max_seconds = raw->seconds ? g_ascii_strtod(raw->seconds, &end) : INFINITY;
    if (end && (*end || !(self->max_seconds > 0)))
        return print_error(EXIT_USAGE, "--seconds takes a number above 0, not '%s'", raw->seconds);
    self->max_steps = raw->steps ? (int64_t)steps : FDL_ENDLESS;
    self->epochs = !raw->epochs && (raw->steps || raw->seconds) ? FDL_ENDLESS : (int64_t)epochs;

    *options = (fdl_options){
        .size = sizeof *options,
        .epochs = self->epochs,
        .connector = (int)connector,
        .rank = (int)rank,
        .world = (int)world,
        .no_fuse = raw->no_fuse,
        .resume_file = raw->resume,
        .new_weights = raw->new_weights,
        .autotune = raw->autotune,
        .trace_file = raw->trace,
        .device = raw->device,
    };
    if (!read_seed_and_workers(raw->seed, raw->workers, options))
        return EXIT_USAGE;
    return read_size("memory", raw->memory, &options->memory) &&
                   read_size("device-memory", raw->device_memory, &options->device_memory)
               ? EXIT_SUCCESS
               : EXIT_USAGE;
}

static int parse_arguments(int *argc, char ***argv, const GOptionEntry *command_options,
                           raw_options *raw)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME; /* GLib does not convert this kind's encoding */
    const GOptionEntry shared[] = {
        {"epochs", 0, 0, text, &raw->epochs, "Stop after N epochs (1 if no limit is given)", "N"},
        {"steps", 0, 0, text, &raw->steps, "Stop after N steps", "N"},
        {"seconds", 0, 0, text, &raw->seconds, "Stop after S seconds", "S"},
        {"seed", 0, 0, text, &raw->seed, "The seed of all random draws (0)", "S"},
        {"rank", 0, 0, text, &raw->rank, "This process's number (from the launcher, or 0)", "R"},
        {"world", 0, 0, text, &raw->world, "The number of ranks (from the launcher, or 1)", "W"},
        {"save-state", 0, 0, text, &raw->save_state, "Save where it stopped", "FILE"},
        {"resume", 0, 0, text, &raw->resume, "Go on from a saved state", "FILE"},
        {"new-weights", 0, 0, G_OPTION_ARG_NONE, &raw->new_weights,
         "Let a resumed mix have other weights"},
        {"workers", 0, 0, text, &raw->workers, "Workers for each stage; 0 starts no thread", "N"},
        {"connector", 0, 0, text, &raw->connector, "Chunks that may wait after each stage", "N"},
        {"memory", 0, 0, text, &raw->memory, "The memory budget, such as 512M or 2G", "SIZE"},
        {"autotune", 0, 0, G_OPTION_ARG_NONE, &raw->autotune,
         "Tune workers and connectors as it runs"},
        {"trace", 0, 0, text, &raw->trace, "Write a trace for Perfetto", "FILE"},
        {"device", 0, 0, text, &raw->device,
         "Where images are made: auto, host, cuda[:N] or opencl[:N]", "D"},
        {"device-memory", 0, 0, text, &raw->device_memory,
         "The budget for the device's work memory (1G)", "SIZE"},
        {"no-fuse", 0, 0, G_OPTION_ARG_NONE, &raw->no_fuse, "Give each operator its own stage"},
        {0},
    };
    return parse_options(argc, argv, "PIPELINE [name=value ...]", command_options, shared);
}

/* Checks the path before the run, so that a long run does not end with a state that cannot be
 * saved. */
static int check_writable(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return print_error(EXIT_USAGE, "--save-state: %s is a folder", path);
    if (access(folder, W_OK) != 0)
        return print_error(EXIT_FAILURE, "--save-state: %s: %s", folder, g_strerror(errno));
    return EXIT_SUCCESS;
}

/* Assigns the variables and opens the iterator. Frees the pipeline, also on failure. */
static int open_iterator(job *self, fdl_pipeline *pipeline, char **variables,
                         const fdl_options *options)
{
    int status = assign(pipeline, variables, false);
    if (status == EXIT_SUCCESS) {
        fdl_error error;
        const fdl_status opened = fdl_iterator_open(pipeline, options, &self->iterator, &error);
        if (opened != FDL_OK)
            status = print_library_error(opened, &error);
    }
    fdl_pipeline_free(pipeline);
    self->open_seconds = seconds_now() - self->start;
    self->start = self->last_tick = seconds_now();
    return status;
}

/* The device's name if it is "cuda" or "cuda:N", and else NULL. */
static const char *cuda_name(const char *device)
{
    const char *name = device ? device : g_getenv("FEEDLINE_DEVICE");
    return name && g_regex_match_simple("^cuda(:[0-9]+)?$", name, G_REGEX_CASELESS, 0) ? name
                                                                                       : NULL;
}

int job_open(job *self, int argc, char **argv, const GOptionEntry *command_options,
             const job_reads *reads)
{
    *self = (job){.start = seconds_now()};
    g_auto(raw_options) raw = {0};
    fdl_options options = {0};
    int status = parse_arguments(&argc, &argv, command_options, &raw);
    if (status == EXIT_SUCCESS)
        status = read_options(self, &raw, &options);
    if (status == EXIT_SUCCESS && raw.save_state)
        status = check_writable(raw.save_state);
    if (status != EXIT_SUCCESS)
        return status;
    if (argc < 2)
        return print_error(EXIT_USAGE, "which pipeline? See '%s --help'", g_get_prgname());

    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_load(pipeline, argv[1]);
    options.device_batches = reads && reads->batches && !*reads->batches;
    options.deliver_to = options.device_batches ? cuda_name(options.device) : NULL;
    options.columns = reads && reads->columns ? (const char *const *)*reads->columns : NULL;
    self->resumed = raw.resume != NULL;
    status = open_iterator(self, pipeline, argv + 2, &options);
    if (status != EXIT_SUCCESS && g_file_test(argv[1], G_FILE_TEST_EXISTS) &&
        fdl_recognise(argv[1]))
        print_error(status, "%s looks like data; a pipeline that reads it is `- %s: {path: %s}`",
                    argv[1], fdl_recognise(argv[1]), argv[1]);
    if (status == EXIT_SUCCESS && raw.save_state) {
        self->state_file = g_steal_pointer(&raw.save_state);
        job_catch_signals();
    }
    return status;
}

static void interrupt(int number)
{
    job_interrupted = 1;
}

/* A closing terminal, `timeout` and job schedulers may each send their signal twice. So a repeated
 * SIGTERM or SIGHUP does not end the process, and only a second SIGINT does. Under `nohup`, SIGHUP
 * stays ignored. */
void job_catch_signals(void)
{
    const struct sigaction once = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    const struct sigaction always = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    struct sigaction hangup;
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &always, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &always, NULL);
}

void job_clear_view(const job *self)
{
    if (self->on_tick)
        fputs(CLEAR_VIEW, stderr);
}

void list_bad_samples(const fdl_report *report, int64_t *listed, bool clear_view)
{
    for (; *listed < report->bad_sample_count; ++*listed) {
        const fdl_bad_sample *bad = report->bad_samples[*listed];
        if (clear_view)
            fputs(CLEAR_VIEW, stderr);
        print_error(0, "%s: %s", bad->replaced ? "replaced" : "skipped", bad->message);
    }
}

static void tick(job *self)
{
    fdl_report *report = job_report(self);
    if (report)
        list_bad_samples(report, &self->bad_samples, self->on_tick != NULL);
    if (report && self->on_tick)
        self->on_tick(self, report);
    fdl_report_free(report);
}

/* It lags seconds_now() by a few milliseconds, and costs far less than the quickest steps. */
static double coarse_seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

fdl_batch *job_next(job *self)
{
    fdl_batch *batch = NULL;
    fdl_error error;
    fdl_status status = FDL_TIMEOUT;
    while (status == FDL_TIMEOUT) {
        const double now = coarse_seconds_now(), left = self->start + self->max_seconds - now;
        if (self->steps == self->max_steps || left <= 0 || job_interrupted)
            return NULL;
        if (now >= self->last_tick + TICK_SECONDS) {
            tick(self);
            self->last_tick = now;
        }
        status = fdl_iterator_next_within(self->iterator, fmin(left, TICK_SECONDS), &batch, &error);
    }
    if (batch && (status = fdl_batch_wait(batch, &error)) != FDL_OK)
        fdl_batch_release(g_steal_pointer(&batch));
    if (batch) {
        self->steps++;
        self->samples += fdl_batch_size(batch);
        self->epoch = fdl_batch_epoch(batch);
        self->step_in_epoch = fdl_batch_step(batch) + 1;
    } else if (status == FDL_END && self->steps == 0 && self->resumed) {
        print_error(0,
                    "the state is past the last epoch; --epochs counts from the start of training");
    } else if (status != FDL_END) {
        job_clear_view(self);
        self->pipeline_failed = true;
        self->status = print_error(EXIT_FAILURE, "%s", error.message);
    }
    return batch;
}

fdl_report *job_report(job *self)
{
    fdl_report *report = NULL;
    fdl_error error;
    if (fdl_iterator_report(self->iterator, &report, &error) != FDL_OK)
        self->status = print_error(EXIT_FAILURE, "%s", error.message);
    return report;
}

void print_counters(const fdl_report *report)
{
    for (int id = 0; id < report->operator_count; id++) {
        const fdl_operator_report *op = report->operators[id];
        for (int i = 0; i < op->counter_count; i++) {
            if (op->counters[i].value > 0)
                print_error(0, "%s: %s: %" PRId64, op->name, op->counters[i].name,
                            op->counters[i].value);
        }
    }
}

/* A saved state implies that all earlier steps were delivered. So it is saved only if all their
 * output was written. */
static void save_state(job *self)
{
    fdl_error error;
    const bool can_save = self->status == EXIT_SUCCESS || self->pipeline_failed;
    if (!can_save || fflush(stdout) != 0 || ferror(stdout))
        print_error(0, "no state was saved");
    else if (fdl_iterator_save(self->iterator, NULL, self->state_file, &error) != FDL_OK)
        self->status = print_error(EXIT_FAILURE, "%s", error.message);
    g_free(self->state_file);
}

int job_close(job *self)
{
    if (self->state_file)
        save_state(self);
    fdl_report *report = job_report(self);
    if (report) {
        list_bad_samples(report, &self->bad_samples, self->on_tick != NULL);
        print_counters(report);
    }
    fdl_report_free(report);
    fdl_iterator_close(self->iterator);
    if (job_interrupted && self->status == EXIT_SUCCESS)
        return print_error(EXIT_FAILURE, "interrupted");
    return self->status;
}
