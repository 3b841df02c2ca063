/* Taking batches in a benchmark, which exits at the first error. */
#ifndef FDL_BENCH_TAKE_H
#define FDL_BENCH_TAKE_H

#include <feedline/feedline.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static fdl_error error;

static inline void require(fdl_status status)
{
    if (status == FDL_OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    exit(EXIT_FAILURE);
}

static inline double cpu_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

/* Returns the number of samples. */
static inline int64_t take(fdl_iterator *iterator, long steps)
{
    int64_t samples = 0;
    while (steps-- > 0) {
        fdl_batch *batch = NULL;
        require(fdl_iterator_next(iterator, &batch, &error));
        samples += fdl_batch_size(batch);
        fdl_batch_release(batch);
    }
    return samples;
}

static inline fdl_iterator *open_endless(const char *yaml, fdl_options options)
{
    options.size = sizeof options;
    options.epochs = FDL_ENDLESS;
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_parse(pipeline, yaml);
    fdl_iterator *iterator = NULL;
    require(fdl_iterator_open(pipeline, &options, &iterator, &error));
    fdl_pipeline_free(pipeline);
    return iterator;
}

#endif
