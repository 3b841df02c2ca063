/* Shuffled reads on one thread: the source `shards` against a bare mdb_get loop that checksums the
 * same bytes with the same function. bench/shards.py runs it.
 *
 *     shard_reads make DATASET COUNT SIZE      write COUNT records of SIZE random bytes and a label
 *     shard_reads copy DATASET FILE            write its images to a plain LMDB file, one to a key
 *     shard_reads bare FILE ADVICE WARM COUNT  ADVICE is `normal` or `random`
 *     shard_reads ours DATASET KEEP WARM COUNT KEEP is the source's `keep_records`
 *
 * The last two print the seconds that COUNT reads take: after an untimed epoch if WARM is `warm`,
 * and else from before opening. */
#include <feedline/feedline.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "shard/format/checksum.h"

static fdl_error error;
static volatile uint64_t checksum;

static void require(fdl_status status)
{
    if (status == FDL_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}

static void require_lmdb(int code)
{
    if (code != MDB_SUCCESS)
        require(fdl_fail(&error, FDL_ERROR_SYSTEM, "%s", mdb_strerror(code)));
}

static void make(const char *path, int64_t count, int64_t size)
{
    const fdl_column columns[] = {{"image", FDL_UINT8, 1, {size}}, {"label", FDL_INT64}};
    uint64_t *words = calloc((size_t)size / sizeof *words + 1, sizeof *words);
    fdl_writer *writer = NULL;
    require(fdl_writer_open(path, columns, 2, NULL, &writer, &error));
    for (int64_t i = 0; i < count; i++) {
        for (size_t word = 0; word <= (size_t)size / sizeof *words; word++)
            words[word] = XXH3_64bits_withSeed(&i, sizeof i, word);
        const fdl_tensor values[] = {{words, FDL_UINT8, .ndim = 1, .shape = {size}},
                                     {&(int64_t){i % 10}, FDL_INT64}};
        require(fdl_writer_add(writer, values, &error));
    }
    require(fdl_writer_commit(writer, &error));
    fdl_writer_close(writer);
    free(words);
}

static MDB_val bytes_of(const fdl_tensor *image)
{
    const fdl_string *string = image->data;
    return image->dtype == FDL_BYTES ? (MDB_val){string->size, (void *)string->data}
                                     : (MDB_val){(size_t)fdl_tensor_count(image), image->data};
}

static fdl_pipeline *source_of(const char *dataset, const char *keep)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_add(pipeline, "shards");
    fdl_pipeline_set(pipeline, "path", dataset);
    fdl_pipeline_set(pipeline, "keep_records", keep);
    return pipeline;
}

static fdl_iterator *open_inline(fdl_pipeline *pipeline)
{
    const fdl_options options = {
        .size = sizeof options, .epochs = FDL_ENDLESS, .workers = FDL_INLINE, .world = 1};
    fdl_iterator *iterator = NULL;
    require(fdl_iterator_open(pipeline, &options, &iterator, &error));
    fdl_pipeline_free(pipeline);
    return iterator;
}

typedef struct database {
    MDB_env *lmdb;
    MDB_txn *transaction;
    MDB_dbi keys;
} database;

static database open_database(const char *path, unsigned flags)
{
    database self;
    require_lmdb(mdb_env_create(&self.lmdb));
    require_lmdb(mdb_env_set_mapsize(self.lmdb, (size_t)64 << 30));
    require_lmdb(mdb_env_open(self.lmdb, path, flags | MDB_NOSUBDIR | MDB_NOLOCK, 0666));
    require_lmdb(mdb_txn_begin(self.lmdb, NULL, flags & MDB_RDONLY, &self.transaction));
    require_lmdb(mdb_dbi_open(self.transaction, NULL, MDB_INTEGERKEY, &self.keys));
    return self;
}

static void copy(const char *dataset, const char *path)
{
    fdl_iterator *iterator = open_inline(source_of(dataset, "0"));
    const database plain = open_database(path, 0);
    for (size_t index = 0; index < (size_t)fdl_iterator_length(iterator); index++) {
        fdl_batch *sample = NULL;
        require(fdl_iterator_next(iterator, &sample, &error));
        MDB_val key = {sizeof index, &index}, value = bytes_of(fdl_batch_column(sample, "image"));
        require_lmdb(mdb_put(plain.transaction, plain.keys, &key, &value, MDB_APPEND));
        fdl_batch_release(sample);
    }
    require_lmdb(mdb_txn_commit(plain.transaction));
    mdb_env_close(plain.lmdb);
    fdl_iterator_close(iterator);
}

static void get_records(const database *plain, size_t *order, size_t records, size_t count)
{
    for (size_t done = 0, position = 0; done < count; done++) {
        MDB_val key = {sizeof *order, &order[position]}, value;
        require_lmdb(mdb_get(plain->transaction, plain->keys, &key, &value));
        checksum = XXH3_64bits(value.mv_data, value.mv_size);
        position = position + 1 < records ? position + 1 : 0;
    }
}

/* It has LMDB's quickest keys, and its shuffle is not timed. */
static int64_t time_bare(const char *path, bool random_advice, bool warm, size_t count)
{
    const int64_t before_opening = fdl_now();
    const database plain = open_database(path, MDB_RDONLY | (random_advice ? MDB_NORDAHEAD : 0));
    const int64_t opening = fdl_now() - before_opening;
    MDB_stat tree;
    require_lmdb(mdb_stat(plain.transaction, plain.keys, &tree));
    size_t *order = calloc(tree.ms_entries, sizeof *order);
    for (size_t i = 0; i < tree.ms_entries; i++) {
        const size_t other = (size_t)lrand48() % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    if (warm)
        get_records(&plain, order, tree.ms_entries, tree.ms_entries);
    const int64_t start = fdl_now();
    get_records(&plain, order, tree.ms_entries, count);
    const int64_t time = fdl_now() - start;
    free(order);
    return warm ? time : opening + time;
}

static fdl_status checksum_image(void *state, fdl_sample *sample, fdl_error *unused)
{
    const fdl_tensor image = fdl_sample_read(sample, *(int *)state);
    const MDB_val bytes = bytes_of(&image);
    checksum = XXH3_64bits(bytes.mv_data, bytes.mv_size);
    return FDL_OK;
}

static fdl_status do_nothing(void *state, fdl_sample *sample, fdl_error *unused)
{
    return FDL_OK;
}

static void take_samples(fdl_iterator *iterator, int64_t count)
{
    while (count > 0) {
        fdl_batch *batch = NULL;
        require(fdl_iterator_next(iterator, &batch, &error));
        count -= fdl_batch_size(batch);
        fdl_batch_release(batch);
    }
}

/* An operator takes the image, or else the source would not read it. Kept records are not checked
 * again, so that operator then does that work. */
static int64_t time_ours(const char *dataset, const char *keep, bool warm, int64_t count)
{
    int64_t start = fdl_now();
    fdl_pipeline *pipeline = source_of(dataset, keep);
    const fdl_descriptor take_image = {
        .size = sizeof take_image,
        .name = "take_image",
        .params =
            (const fdl_param[]){{"column", .type = FDL_PARAM_COLUMN, .fallback = "image"}, {0}},
        .state_size = sizeof(int),
        .run = warm && strcmp(keep, "0") != 0 ? checksum_image : do_nothing,
    };
    fdl_pipeline_register(pipeline, &take_image);
    fdl_pipeline_add(pipeline, "shuffle");
    fdl_pipeline_add(pipeline, "take_image");
    fdl_pipeline_parse(pipeline, "[select: {columns: label}, batch: {size: 200}]");
    fdl_iterator *iterator = open_inline(pipeline);
    if (warm) {
        take_samples(iterator, 200 * fdl_iterator_length(iterator));
        start = fdl_now();
    }
    take_samples(iterator, count);
    const int64_t time = fdl_now() - start;
    fdl_iterator_close(iterator);
    return time;
}

int main(int argc, char **argv)
{
    if (argc == 5 && strcmp(argv[1], "make") == 0) {
        make(argv[2], atoll(argv[3]), atoll(argv[4]));
    } else if (argc == 4 && strcmp(argv[1], "copy") == 0) {
        copy(argv[2], argv[3]);
    } else if (argc == 6) {
        const bool warm = strcmp(argv[4], "warm") == 0;
        const int64_t count = atoll(argv[5]);
        const int64_t time =
            strcmp(argv[1], "bare") == 0
                ? time_bare(argv[2], strcmp(argv[3], "random") == 0, warm, (size_t)count)
                : time_ours(argv[2], argv[3], warm, count);
        printf("%.6f\n", (double)time / FDL_SECOND);
    } else {
        fprintf(stderr, "usage: see the top of bench/shard_reads.c\n");
        return 2;
    }
    return 0;
}
