/* The command `feedline pack`. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "job.h"

enum {
    BAR_WIDTH = 30,
};

typedef struct pack_state {
    const char *out;
    bool shows_progress, catches_signals, has_run;
    int64_t done, total, bad_samples;
} pack_state;

static void draw_progress(const pack_state *self, double seconds)
{
    fputc('\r', stderr);
    if (self->total > 0) {
        const double done = (double)self->done / (double)self->total;
        char bar[BAR_WIDTH + 1] = {0};
        for (int i = 0; i < BAR_WIDTH; i++)
            bar[i] = i < (int)(done * BAR_WIDTH) ? '#' : '.';
        fprintf(stderr, "[%s] %3.0f%%  ", bar, 100 * done);
    }
    fprintf(stderr, "%" PRId64 " records, %.0f a second\033[K", self->done,
            (double)self->done / seconds);
}

/* Signals are caught only from the first progress call on. Before that there are no files to clean
 * up, so a signal may simply end the process. */
static fdl_status on_progress(void *context, int64_t done, int64_t total, fdl_error *error)
{
    pack_state *self = context;
    if (!self->catches_signals) {
        job_catch_signals();
        signal(SIGXFSZ, SIG_IGN); /* the write then fails, as on a full disk */
        signal(SIGPIPE, SIG_IGN); /* the reader of standard error may have been interrupted too */
        self->catches_signals = true;
    }
    self->done = done;
    self->total = total;
    if (job_interrupted)
        return fdl_fail(error, FDL_CANCELLED, "interrupted; %s is as it was", self->out);
    return FDL_OK;
}

static void on_report(void *context, const fdl_report *report, bool last)
{
    pack_state *self = context;
    self->has_run = true;
    list_bad_samples(report, &self->bad_samples, self->shows_progress);
    if (self->shows_progress && last)
        fputs(CLEAR_VIEW, stderr);
    else if (self->shows_progress)
        draw_progress(self, report->seconds);
    if (last)
        print_counters(report);
}

static int pack(const fdl_pipeline *pipeline, const char *out, fdl_pack_options options)
{
    pack_state self = {out, .shows_progress = isatty(STDERR_FILENO)};
    options.progress = on_progress;
    options.report = on_report;
    options.context = &self;
    fdl_error error;
    const fdl_status status = fdl_pack(pipeline, out, &options, &error);
    if (status == FDL_OK)
        return print_dataset_line(out);
    return print_error(status == FDL_ERROR_USAGE && !self.has_run ? EXIT_USAGE : EXIT_FAILURE, "%s",
                       error.message);
}

/* Removes OUT from the arguments, and returns it. Variables may come before or after OUT, so OUT is
 * the first argument without a `=`, or else the last argument. */
static char *take_destination(int count, char **arguments)
{
    int at = 0;
    while (at < count - 1 && strchr(arguments[at], '='))
        at++;
    char *out = arguments[at];
    memmove(arguments + at, arguments + at + 1, (size_t)(count - at - 1) * sizeof *arguments);
    arguments[count - 1] = NULL;
    return out;
}

int command_pack(int argc, char **argv)
{
    g_autofree char *shard_size = NULL;
    g_autofree char *seed = NULL;
    g_autofree char *workers = NULL;
    gboolean force = false, no_seek_index = false;
    const GOptionEntry entries[] = {
        {"shard-size", 0, 0, G_OPTION_ARG_FILENAME, &shard_size, "Of each shard (256M)", "SIZE"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &force, "Replace the dataset at OUT"},
        {"no-seek-index", 0, 0, G_OPTION_ARG_NONE, &no_seek_index, "Give JPEGs no seek index"},
        {"seed", 0, 0, G_OPTION_ARG_FILENAME, &seed, "The seed of all random draws (0)", "S"},
        {"workers", 0, 0, G_OPTION_ARG_FILENAME, &workers, "Workers for each stage (all cores)",
         "N"},
        {0},
    };
    int status = parse_options(&argc, &argv, "SOURCE OUT [name=value ...]", entries, NULL);
    if (status != EXIT_SUCCESS)
        return status;
    if (argc < 3)
        return print_error(EXIT_USAGE, "pack what, and where? See '%s --help'", g_get_prgname());
    fdl_options run = {.size = sizeof run};
    if (!read_seed_and_workers(seed, workers, &run))
        return EXIT_USAGE;
    fdl_pack_options options = {
        .size = sizeof options, .run = &run, .replace = force, .no_seek_index = no_seek_index};
    fdl_error error;
    if (shard_size && fdl_parse_size(shard_size, &options.shard_size, &error) != FDL_OK)
        return print_error(EXIT_USAGE, "--shard-size: %s", error.message);

    const char *out = take_destination(argc - 2, argv + 2);
    fdl_pipeline *pipeline = NULL;
    status = pipeline_from_argument(argv[1], argv + 2, &pipeline);
    if (status == EXIT_SUCCESS)
        status = pack(pipeline, out, options);
    fdl_pipeline_free(pipeline);
    return status;
}
