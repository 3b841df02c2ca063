#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "job.h"

enum {
    BAR_WIDTH = 30,
};

/* How a pipeline's steps become records. */
typedef struct packing {
    int batch_dimensions; /* that lead every column, and are no part of a record */
    int column_count;
    fdl_column *columns;
    fdl_tensor *values; /* of the record that is being added */
} packing;

/* Along one way from a source to the end, since the inputs of a join are batched alike. */
static int count_batch_dimensions(const fdl_report *report)
{
    const char *const batching[] = {"batch", "pad_batch", "bucket", NULL};
    int count = 0;
    for (int id = 0; id >= 0; id = report->operators[id]->parent)
        count += g_strv_contains(batching, report->operators[id]->name);
    return count;
}

static void drop_dimensions(int count, int *ndim, int64_t *shape)
{
    *ndim -= count;
    memmove(shape, shape + count, (size_t)*ndim * sizeof *shape);
}

/* All but `index`, which the dataset will have as a source. */
static int choose_columns(packing *self, const fdl_report *report)
{
    const fdl_operator_report *last = report->operators[report->operator_count - 1];
    self->batch_dimensions = count_batch_dimensions(report);
    self->columns = g_new0(fdl_column, last->column_count);
    self->values = g_new0(fdl_tensor, last->column_count);
    for (int i = 0; i < last->column_count; i++) {
        fdl_column column = *last->columns[i];
        if (column.ndim < self->batch_dimensions)
            return complain(EXIT_USAGE,
                            "column '%s' has no rows; pack the pipeline without batches",
                            column.name);
        drop_dimensions(self->batch_dimensions, &column.ndim, column.shape);
        if (strcmp(column.name, "index") != 0)
            self->columns[self->column_count++] = column;
    }
    return EXIT_SUCCESS;
}

static fdl_status add_step(packing *self, fdl_writer *writer, const fdl_batch *batch,
                           fdl_error *error)
{
    const int64_t rows = fdl_batch_size(batch);
    for (int i = 0; i < self->column_count; i++) {
        fdl_tensor *value = &self->values[i];
        *value = *fdl_batch_column(batch, self->columns[i].name);
        const int64_t elements = fdl_tensor_count(value);
        drop_dimensions(self->batch_dimensions, &value->ndim, value->shape);
        if (elements != rows * fdl_tensor_count(value))
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "column '%s' has no row for each sample; pack the pipeline without "
                            "batches",
                            self->columns[i].name);
    }
    for (int64_t row = 0; row < rows; row++) {
        FDL_TRY(fdl_writer_add(writer, self->values, error));
        for (fdl_tensor *value = self->values; value < self->values + self->column_count; value++)
            value->data =
                (char *)value->data + fdl_tensor_count(value) * fdl_dtype_size(value->dtype);
    }
    return FDL_OK;
}

static void draw_progress(const job *self, const fdl_report *report)
{
    const int64_t length = fdl_iterator_length(self->iterator);
    fputc('\r', stderr);
    if (length > 0) {
        const double done = (double)self->steps / (double)length;
        char bar[BAR_WIDTH + 1] = {0};
        for (int i = 0; i < BAR_WIDTH; i++)
            bar[i] = i < (int)(done * BAR_WIDTH) ? '#' : '.';
        fprintf(stderr, "[%s] %3.0f%%  ", bar, 100 * done);
    }
    fprintf(stderr, "%" PRId64 " records, %.0f a second\033[K", self->samples,
            (double)self->samples / (seconds_now() - self->start));
}

static void interrupt(int number)
{
    job_interrupted = 1;
}

/* A first signal lets the writer remove what it wrote; a second ends the process. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = interrupt,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* the write then fails, as on a full disk */
}

static int exit_status(fdl_status status, const fdl_error *error)
{
    if (status == FDL_OK)
        return EXIT_SUCCESS;
    return complain(status == FDL_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE, "%s", error->message);
}

static int write_all(packing *self, job *source, const char *out, const fdl_writer_options *options,
                     fdl_writer **writer)
{
    g_autofree char *absolute = g_canonicalize_filename(out, NULL);
    g_autofree char *parent = g_path_get_dirname(absolute);
    if (g_mkdir_with_parents(parent, 0777) != 0)
        return complain(EXIT_FAILURE, "cannot make the folder %s: %s", parent, strerror(errno));

    catch_signals();
    source->on_tick = isatty(STDERR_FILENO) ? draw_progress : NULL;
    fdl_error error;
    fdl_status status =
        fdl_writer_open(out, self->columns, self->column_count, options, writer, &error);
    for (fdl_batch *batch = NULL; status == FDL_OK && (batch = job_next(source));) {
        status = add_step(self, *writer, batch, &error);
        fdl_batch_release(batch);
    }
    if (source->on_tick)
        fputs("\r\033[K", stderr);
    if (source->status != EXIT_SUCCESS)
        return source->status;
    if (job_interrupted)
        return complain(EXIT_FAILURE, "interrupted; %s is as it was", out);
    return exit_status(status == FDL_OK ? fdl_writer_commit(*writer, &error) : status, &error);
}

static int pack(job *source, const char *out, const fdl_writer_options *options)
{
    if (fdl_iterator_length(source->iterator) == FDL_ENDLESS)
        return complain(EXIT_USAGE, "the pipeline never ends; end it with take");
    packing self = {0};
    fdl_writer *writer = NULL;
    fdl_report *report = job_report(source);
    int status = report ? choose_columns(&self, report) : EXIT_FAILURE;
    fdl_report_free(report);
    if (status == EXIT_SUCCESS)
        status = write_all(&self, source, out, options, &writer);
    fdl_writer_close(writer);
    g_free(self.columns);
    g_free(self.values);
    return status;
}

/* Variables may stand before or after OUT, so it is the argument without a `=`, or else the last.
 * This takes it out of the list. */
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
    gboolean force = false;
    gint64 seed = 0;
    int workers = -1;
    const GOptionEntry entries[] = {
        {"shard-size", 0, 0, G_OPTION_ARG_FILENAME, &shard_size, "Of each shard (256M)", "SIZE"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &force, "Replace the dataset at OUT"},
        {"seed", 0, 0, G_OPTION_ARG_INT64, &seed, "The seed of all random draws (0)", "S"},
        {"workers", 0, 0, G_OPTION_ARG_INT, &workers, "Workers for each stage (all cores)", "N"},
        {0},
    };
    int status = parse_options(&argc, &argv, "SOURCE OUT [name=value ...]", entries, NULL);
    if (status != EXIT_SUCCESS)
        return status;
    if (argc < 3)
        return complain(EXIT_USAGE, "pack what, and where? See '%s --help'", g_get_prgname());
    if (workers < -1)
        return complain(EXIT_USAGE, "--workers cannot be %d", workers);
    fdl_writer_options writing = {.size = sizeof writing, .replace = force};
    fdl_error error;
    if (shard_size && fdl_parse_size(shard_size, &writing.shard_size, &error) != FDL_OK)
        return complain(EXIT_USAGE, "--shard-size: %s", error.message);

    const char *out = take_destination(argc - 2, argv + 2);
    const fdl_options reading = {.size = sizeof reading,
                                 .seed = (uint64_t)seed,
                                 .workers = workers == 0 ? FDL_INLINE : MAX(workers, 0),
                                 .world = 1};
    job source = {
        .epochs = 1, .max_steps = FDL_ENDLESS, .max_seconds = INFINITY, .start = seconds_now()};
    status = job_start(&source, pipeline_for(argv[1]), argv + 2, &reading);
    if (status != EXIT_SUCCESS)
        return status;
    source.status = pack(&source, out, &writing);
    status = job_close(&source);
    return status == EXIT_SUCCESS ? print_dataset_line(out) : status;
}
