#include "support/operators.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/operator.h"
#include "support/sources.h"

static fdl_status open_draw(void *column, fdl_operator *op, fdl_error *error)
{
    return fdl_operator_declare(op, &(fdl_column){"draw", FDL_FLOAT64}, column, error);
}

static fdl_status run_draw(void *column, fdl_sample *sample, fdl_error *error)
{
    double *draw = fdl_sample_write(sample, *(const int *)column, NULL);
    if (draw)
        *draw = fdl_sample_random(sample);
    return FDL_OK;
}

static fdl_status run_stall(void *state, fdl_sample *sample, fdl_error *error)
{
    const uint64_t noise = (uint64_t)fdl_now() * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    if (noise % 16 == 0)
        usleep((useconds_t)(noise / 16 % 400));
    return FDL_OK;
}

typedef struct multiples {
    int64_t every;
} multiples;

static const fdl_param multiples_params[] = {{FDL_PARAM(multiples, every, INT), .required = true},
                                             {0}};

static bool is_multiple(const multiples *self, const fdl_sample *sample)
{
    return fdl_sample_index(sample) % self->every == 0;
}

static fdl_status run_thin(void *state, fdl_sample *sample, fdl_error *error)
{
    if (is_multiple(state, sample))
        fdl_sample_drop(sample);
    return FDL_OK;
}

static fdl_status run_reject(void *state, fdl_sample *sample, fdl_error *error)
{
    return is_multiple(state, sample) ? fdl_fail(error, FDL_ERROR_DATA, "rejected") : FDL_OK;
}

static const fdl_descriptor transforms[] = {
    {.name = "draw",
     .flags = FDL_RANDOM,
     .state_size = sizeof(int),
     .open = open_draw,
     .run = run_draw},
    {.name = "stall", .run = run_stall},
    {.name = "thin",
     .flags = FDL_DROPS,
     .params = multiples_params,
     .state_size = sizeof(multiples),
     .run = run_thin},
    {.name = "reject",
     .params = multiples_params,
     .state_size = sizeof(multiples),
     .run = run_reject},
};

fdl_pipeline *test_pipeline(const char *format, ...)
{
    char yaml[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(yaml, sizeof yaml, format, arguments);
    va_end(arguments);
    fdl_pipeline *pipeline = pipeline_of("%s", yaml);
    fdl_pipeline_register(pipeline, &records_op);
    fdl_pipeline_register(pipeline, &pictures_op);
    for (size_t i = 0; i < FDL_LENGTH(transforms); i++)
        fdl_pipeline_register(pipeline, &transforms[i]);
    return pipeline;
}
