/* Shuffled windows of uint16 tokens: the source `tokens` against bare loops on one thread that copy
 * the same windows, in the same order, into the same two int32 arrays. bench/formats.py runs it.
 *
 *     token_windows FILE LENGTH
 *
 * It prints windows a second for an epoch each: Feedline with its default workers and with none,
 * the same with `map`, a loop over a mapping, and a loop of pread. Each maps the file anew. */
#include <fcntl.h>
#include <feedline/feedline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/blob.h"
#include "core/clock.h"

#define BATCH_SIZE 32

static void require(bool holds, const char *message)
{
    if (holds)
        return;
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

static double rate_since(int64_t start, const fdl_blob *order)
{
    const size_t count = order->size / sizeof(int64_t);
    return (double)count * FDL_SECOND / (double)(fdl_now() - start);
}

static double run_feedline(const char *path, const char *length, bool map, int workers,
                           fdl_blob *order)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_add(pipeline, "tokens");
    fdl_pipeline_set(pipeline, "path", path);
    fdl_pipeline_set(pipeline, "dtype", "uint16");
    fdl_pipeline_set(pipeline, "length", length);
    fdl_pipeline_set(pipeline, "map", map ? "true" : "false");
    fdl_pipeline_add(pipeline, "shuffle");
    fdl_pipeline_add(pipeline, "batch");
    fdl_pipeline_set_int(pipeline, "size", BATCH_SIZE);

    fdl_iterator *iterator = NULL;
    fdl_batch *batch = NULL;
    fdl_error error;
    const fdl_options options = {.size = sizeof options, .epochs = 1, .workers = workers};
    fdl_status status = fdl_iterator_open(pipeline, &options, &iterator, &error);
    order->size = 0;
    const int64_t start = fdl_now();
    while (status == FDL_OK && (status = fdl_iterator_next(iterator, &batch, &error)) == FDL_OK) {
        const fdl_tensor *index = fdl_batch_column(batch, "index");
        status =
            fdl_blob_append(order, index->data, (size_t)index->shape[0] * sizeof(int64_t), &error);
        fdl_batch_release(batch);
    }
    const double rate = rate_since(start, order);
    require(status == FDL_END, error.message);
    fdl_iterator_close(iterator);
    fdl_pipeline_free(pipeline);
    return rate;
}

/* With no mapping, it reads each window. */
static double run_bare(int file, const uint16_t *mapping, size_t length, const fdl_blob *order)
{
    uint16_t *buffer = calloc(length + 1, sizeof *buffer);
    int32_t *batch = calloc(length * BATCH_SIZE * 2, sizeof *batch);
    require(buffer && batch, "out of memory");
    const int64_t start = fdl_now();
    for (size_t i = 0; i < order->size / sizeof(int64_t); i++) {
        const size_t first = (size_t)((const int64_t *)order->data)[i] * length;
        const uint16_t *window = mapping ? mapping + first : buffer;
        if (!mapping)
            require(pread(file, buffer, 2 * (length + 1), (off_t)(2 * first)) > 0, "cannot read");
        int32_t *inputs = batch + i % BATCH_SIZE * length, *targets = inputs + BATCH_SIZE * length;
        for (size_t at = 0; at < length; at++) {
            inputs[at] = window[at];
            targets[at] = window[at + 1];
        }
        __asm__ volatile("" : : "r"(batch) : "memory");
    }
    const double rate = rate_since(start, order);
    free(buffer);
    free(batch);
    return rate;
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: token_windows FILE LENGTH");
    const size_t length = strtoul(argv[2], NULL, 10);
    fdl_blob order = {0};
    for (int map = 0; map < 2; map++) {
        printf("%f ", run_feedline(argv[1], argv[2], map, 0, &order));
        printf("%f ", run_feedline(argv[1], argv[2], map, FDL_INLINE, &order));
    }

    const int file = open(argv[1], O_RDONLY | O_NOATIME);
    const uint16_t *mapping =
        mmap(NULL, (size_t)lseek(file, 0, SEEK_END), PROT_READ, MAP_SHARED, file, 0);
    require(mapping != MAP_FAILED, "cannot map the file");
    printf("%f ", run_bare(file, mapping, length, &order));
    printf("%f\n", run_bare(file, NULL, length, &order));
    fdl_blob_free(&order);
    return 0;
}
