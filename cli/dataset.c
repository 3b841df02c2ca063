/* The commands that look into a dataset of shards. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "cli.h"

enum {
    LISTED_SHARDS = 10,
    MAX_HELPERS = 15, /* threads; more would only crowd the disk */
};

static int open_dataset(const char *path, fdl_dataset **dataset)
{
    fdl_error error;
    if (fdl_dataset_open(path, dataset, &error) != FDL_OK)
        return complain(EXIT_FAILURE, "%s", error.message);
    return EXIT_SUCCESS;
}

static int open_argument(int *argc, char ***argv, const GOptionEntry *options,
                         fdl_dataset **dataset)
{
    const int status = parse_options(argc, argv, "DATASET", options, NULL);
    if (status != EXIT_SUCCESS)
        return status;
    if (*argc != 2)
        return complain(EXIT_USAGE, "name one dataset; see '%s --help'", g_get_prgname());
    return open_dataset((*argv)[1], dataset);
}

static void print_totals(const char *path, const fdl_dataset_info *info)
{
    g_autofree char *size = g_format_size_full((guint64)info->size, G_FORMAT_SIZE_IEC_UNITS);
    printf("%s: %" PRId64 " record%s in %" PRId64 " shard%s, %s\n", path, info->records,
           info->records == 1 ? "" : "s", info->shard_count, info->shard_count == 1 ? "" : "s",
           size);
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
    printf("format version: %d\n\ncolumns:\n", info->version);
    for (int i = 0; i < info->column_count; i++)
        print_column(info->columns[i]);
    puts("\nshards:");
    for (int64_t i = 0; i < MIN(info->shard_count, LISTED_SHARDS); i++) {
        const fdl_shard_info *shard = info->shards[i];
        printf("  %s  %10" PRId64 " records  %12" PRId64 " bytes\n", shard->file, shard->records,
               shard->size);
    }
    if (info->shard_count > LISTED_SHARDS)
        printf("  and %" PRId64 " more, which --json lists\n", info->shard_count - LISTED_SHARDS);
}

static void print_info_json(const fdl_dataset_info *info)
{
    json_t *columns = json_array(), *shards = json_array();
    for (int i = 0; i < info->column_count; i++)
        json_array_append_new(columns, column_json(info->columns[i]));
    for (int64_t i = 0; i < info->shard_count; i++) {
        const fdl_shard_info *shard = info->shards[i];
        json_array_append_new(shards, json_pack("{ss sI sI}", "file", shard->file, "records",
                                                (json_int_t)shard->records, "size",
                                                (json_int_t)shard->size));
    }
    print_json(json_pack("{si sI sI so so}", "version", info->version, "records",
                         (json_int_t)info->records, "size", (json_int_t)info->size, "columns",
                         columns, "shards", shards));
    putchar('\n');
}

int command_info(int argc, char **argv)
{
    gboolean json = false;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print one JSON object, with nothing left out"},
        {0},
    };
    fdl_dataset *dataset = NULL;
    const int status = open_argument(&argc, &argv, options, &dataset);
    if (status != EXIT_SUCCESS)
        return status;
    if (json)
        print_info_json(fdl_dataset_describe(dataset));
    else
        print_info(argv[1], fdl_dataset_describe(dataset));
    fdl_dataset_close(dataset);
    return EXIT_SUCCESS;
}

/* Threads take the shards one by one. */
typedef struct verifying {
    fdl_dataset *dataset;
    atomic_int_fast64_t next;
    char **problems; /* by shard; NULL for a sound one */
} verifying;

static void *verify_shards(void *context)
{
    verifying *self = context;
    const int64_t count = fdl_dataset_describe(self->dataset)->shard_count;
    fdl_error error;
    for (int64_t shard = 0; (shard = self->next++) < count;) {
        if (fdl_dataset_verify(self->dataset, shard, &error) != FDL_OK)
            self->problems[shard] = g_strdup(error.message);
    }
    return NULL;
}

static void verify_on_all_cores(verifying *self)
{
    pthread_t helpers[MAX_HELPERS];
    guint count = 0;
    while (count < MIN(g_get_num_processors() - 1, MAX_HELPERS) &&
           pthread_create(&helpers[count], NULL, verify_shards, self) == 0)
        count++;
    verify_shards(self);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
}

int command_verify(int argc, char **argv)
{
    verifying self = {0};
    const int status = open_argument(&argc, &argv, NULL, &self.dataset);
    if (status != EXIT_SUCCESS)
        return status;
    const fdl_dataset_info *info = fdl_dataset_describe(self.dataset);
    self.problems = g_new0(char *, info->shard_count);
    verify_on_all_cores(&self);

    int64_t failed = 0;
    for (int64_t i = 0; i < info->shard_count; i++) {
        if (self.problems[i])
            complain(EXIT_FAILURE, "%s", self.problems[i]);
        failed += self.problems[i] != NULL;
        g_free(self.problems[i]);
    }
    if (failed > 0) {
        complain(EXIT_FAILURE, "%" PRId64 " of %" PRId64 " shards failed", failed,
                 info->shard_count);
    } else {
        print_totals(argv[1], info);
        puts("ok: every checksum matches");
    }
    g_free(self.problems);
    fdl_dataset_close(self.dataset);
    return failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
