/* The commands `feedline info` and `feedline verify`. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"

enum {
    MAX_LISTED_SHARDS = 10,
    MAX_EXTRA_THREADS = 15, /* more would only compete for the disk */
};

static int open_dataset(const char *path, fdl_dataset **dataset)
{
    fdl_error error;
    if (fdl_dataset_open(path, dataset, &error) != FDL_OK)
        return print_error(EXIT_FAILURE, "%s", error.message);
    return EXIT_SUCCESS;
}

static int fail_needs_one_dataset(void)
{
    return print_error(EXIT_USAGE, "name one dataset; see '%s --help'", g_get_prgname());
}

static void print_totals(const char *path, const fdl_dataset_info *info)
{
    g_autofree char *size = g_format_size_full((guint64)info->size, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *name = without_secrets(path);
    printf("%s: %" PRId64 " record%s in %" PRId64 " shard%s, %s\n", name, info->records,
           plural(info->records), info->shard_count, plural(info->shard_count), size);
}

int print_dataset_line(const char *path)
{
    fdl_dataset *dataset = NULL;
    const int status = open_dataset(path, &dataset);
    if (status == EXIT_SUCCESS)
        print_totals(path, fdl_dataset_describe(dataset));
    fdl_dataset_close(dataset);
    return status;
}

static void print_info(const char *path, const fdl_dataset_info *info)
{
    print_totals(path, info);
    printf("format version: %d\nseek index: %s\n", info->version, info->seek_index ? "yes" : "no");
    print_columns(info->columns, info->column_count);
    puts("\nshards:");
    for (int64_t i = 0; i < MIN(info->shard_count, MAX_LISTED_SHARDS); i++) {
        const fdl_shard_info *shard = info->shards[i];
        printf("  %s  %10" PRId64 " records  %12" PRId64 " bytes\n", shard->file, shard->records,
               shard->size);
    }
    if (info->shard_count > MAX_LISTED_SHARDS)
        printf("  and %" PRId64 " more, which --json lists\n",
               info->shard_count - MAX_LISTED_SHARDS);
}

static void print_info_json(const fdl_dataset_info *info)
{
    json_t *columns = columns_json(info->columns, info->column_count), *shards = json_array();
    for (int64_t i = 0; i < info->shard_count; i++) {
        const fdl_shard_info *shard = info->shards[i];
        json_array_append_new(shards, json_pack("{ss sI sI}", "file", shard->file, "records",
                                                (json_int_t)shard->records, "size",
                                                (json_int_t)shard->size));
    }
    print_json(json_pack("{si sb sI sI so so}", "version", info->version, "seek_index",
                         info->seek_index, "records", (json_int_t)info->records, "size",
                         (json_int_t)info->size, "columns", columns, "shards", shards));
    putchar('\n');
}

static void print_source(const char *path, const fdl_operator_report *source, bool json)
{
    if (json) {
        print_json(json_pack("{ss so so}", "source", source->name, "records",
                             length_json(source->length), "columns",
                             columns_json(source->columns, source->column_count)));
        putchar('\n');
        return;
    }
    g_autofree char *name = without_secrets(path);
    if (source->length < 0)
        printf("%s: a stream", name);
    else
        printf("%s: %" PRId64 " record%s", name, source->length, plural(source->length));
    printf("\nsource: %s\n", source->name);
    print_columns(source->columns, source->column_count);
}

/* Describes data that is not packed shards, by opening its source. */
static int describe_source(const char *path, char **parameters, bool json)
{
    fdl_error error;
    if (fdl_check_format(path, &error) != FDL_OK)
        return print_error(EXIT_FAILURE, "%s", error.message);
    if (!fdl_recognise(path))
        return print_error(EXIT_FAILURE, "%s: %s", path,
                           g_file_test(path, G_FILE_TEST_EXISTS)
                               ? "neither its name nor its first bytes are those of a known format"
                               : "there is no such file or folder");
    fdl_pipeline *pipeline = NULL;
    fdl_iterator *iterator = NULL;
    fdl_report *report = NULL;
    const fdl_options options = {.size = sizeof options, .world = 1};
    int status = pipeline_from_argument(path, parameters, &pipeline);
    if (status == EXIT_SUCCESS) {
        fdl_status opened = fdl_iterator_open(pipeline, &options, &iterator, &error);
        if (opened == FDL_OK)
            opened = fdl_iterator_report(iterator, &report, &error);
        if (opened == FDL_OK)
            print_source(path, report->operators[0], json);
        else
            status = print_library_error(opened, &error);
    }
    fdl_report_free(report);
    fdl_iterator_close(iterator);
    fdl_pipeline_free(pipeline);
    return status;
}

int command_info(int argc, char **argv)
{
    gboolean json = false;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print one JSON object, with nothing left out"},
        {0},
    };
    int status = parse_options(&argc, &argv, "DATASET [name=value ...]", options, NULL);
    if (status != EXIT_SUCCESS)
        return status;
    if (argc < 2)
        return fail_needs_one_dataset();
    if (argc > 2 && !strchr(argv[2], '='))
        return print_error(EXIT_USAGE, "name one dataset%s", quoting_advice(argv[2]));
    if (argc > 2 || !fdl_is_dataset(argv[1]))
        return describe_source(argv[1], argv + 2, json);
    fdl_dataset *dataset = NULL;
    status = open_dataset(argv[1], &dataset);
    if (status != EXIT_SUCCESS)
        return status;
    if (json)
        print_info_json(fdl_dataset_describe(dataset));
    else
        print_info(argv[1], fdl_dataset_describe(dataset));
    fdl_dataset_close(dataset);
    return EXIT_SUCCESS;
}

/* Shared by the verifying threads, each of which repeatedly takes the next shard. */
typedef struct verification {
    fdl_dataset *dataset;
    atomic_int_fast64_t next;
    char **problems; /* each shard's error message, or NULL if the shard is intact */
} verification;

static void *verify_shards(void *context)
{
    verification *self = context;
    const int64_t count = fdl_dataset_describe(self->dataset)->shard_count;
    fdl_error error;
    for (int64_t shard = 0; (shard = self->next++) < count;) {
        if (fdl_dataset_verify(self->dataset, shard, &error) != FDL_OK)
            self->problems[shard] = g_strdup(error.message);
    }
    return NULL;
}

static void verify_on_all_cores(verification *self)
{
    pthread_t threads[MAX_EXTRA_THREADS];
    guint count = 0;
    while (count < MIN(g_get_num_processors() - 1, MAX_EXTRA_THREADS) &&
           pthread_create(&threads[count], NULL, verify_shards, self) == 0)
        count++;
    verify_shards(self);
    while (count > 0)
        pthread_join(threads[--count], NULL);
}

int command_verify(int argc, char **argv)
{
    verification self = {0};
    int status = parse_options(&argc, &argv, "DATASET", NULL, NULL);
    if (status == EXIT_SUCCESS)
        status = argc == 2 ? open_dataset(argv[1], &self.dataset) : fail_needs_one_dataset();
    if (status != EXIT_SUCCESS)
        return status;
    const fdl_dataset_info *info = fdl_dataset_describe(self.dataset);
    self.problems = g_new0(char *, info->shard_count);
    verify_on_all_cores(&self);

    int64_t failed = 0;
    for (int64_t i = 0; i < info->shard_count; i++) {
        if (self.problems[i])
            print_error(EXIT_FAILURE, "%s", self.problems[i]);
        failed += self.problems[i] != NULL;
        g_free(self.problems[i]);
    }
    if (failed > 0) {
        print_error(EXIT_FAILURE, "%" PRId64 " of %" PRId64 " shards failed", failed,
                    info->shard_count);
    } else {
        print_totals(argv[1], info);
        puts("ok: every checksum matches");
    }
    g_free(self.problems);
    fdl_dataset_close(self.dataset);
    return failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
