#include "support/sources.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/operator.h"
#include "support/records.h"

typedef struct pictures {
    int64_t count;
    bool varied, stream;
    int image, label, name;
} pictures;

static fdl_status open_pictures(void *state, fdl_operator *op, fdl_error *error)
{
    pictures *self = state;
    const int64_t side = self->varied ? FDL_VARIES : 24;
    if (!self->stream)
        fdl_operator_set_count(op, self->count);
    FDL_TRY(fdl_operator_declare(op, &(fdl_column){"image", FDL_UINT8, 3, {side, side, 3}},
                                 &self->image, error));
    FDL_TRY(fdl_operator_declare(op, &(fdl_column){"label", FDL_INT64, .class_count = 5},
                                 &self->label, error));
    return fdl_operator_declare(op, &(fdl_column){"name", FDL_TEXT}, &self->name, error);
}

static fdl_status run_pictures(void *state, fdl_sample *sample, fdl_error *error)
{
    const pictures *self = state;
    const int64_t index = fdl_sample_index(sample);
    if (index == self->count)
        return FDL_END;
    const int64_t shape[] = {24 + self->varied * index % 17, 24 + self->varied * index * 7 % 23, 3};
    char name[32];
    const size_t length = (size_t)sprintf(name, "picture %" PRId64, index);
    uint8_t *pixels = fdl_sample_write(sample, self->image, shape);
    int64_t *label = fdl_sample_write(sample, self->label, NULL);
    char *text = fdl_sample_write_string(sample, self->name, length);
    if (!pixels || !label || !text)
        return FDL_ERROR_SYSTEM;
    for (int64_t i = 0; i < shape[0] * shape[1] * 3; i++)
        pixels[i] = (uint8_t)((uint64_t)(i + 1) * (uint64_t)(i + index) * 2654435761U >> 16);
    *label = index % 5;
    memcpy(text, name, length + 1);
    return FDL_OK;
}

static fdl_status run_stall(void *state, fdl_sample *sample, fdl_error *error)
{
    const uint64_t noise = (uint64_t)fdl_now() * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    if (noise % 16 == 0)
        usleep((useconds_t)(noise / 16 % 400));
    return FDL_OK;
}

typedef struct reject {
    int64_t every;
} reject;

static fdl_status run_reject(void *state, fdl_sample *sample, fdl_error *error)
{
    if (fdl_sample_index(sample) % ((const reject *)state)->every == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "rejected");
    return FDL_OK;
}

static const fdl_descriptor descriptors[] = {
    {
        .name = "pictures",
        .kind = FDL_SOURCE,
        .params = (const fdl_param[]){{FDL_PARAM(pictures, count, INT), .required = true},
                                      {FDL_PARAM(pictures, varied, BOOL)},
                                      {FDL_PARAM(pictures, stream, BOOL)},
                                      {0}},
        .state_size = sizeof(pictures),
        .open = open_pictures,
        .run = run_pictures,
    },
    {.name = "stall", .run = run_stall},
    {
        .name = "reject",
        .params = (const fdl_param[]){{FDL_PARAM(reject, every, INT), .required = true}, {0}},
        .state_size = sizeof(reject),
        .run = run_reject,
    },
};

fdl_pipeline *test_pipeline(const char *format, ...)
{
    char yaml[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(yaml, sizeof yaml, format, arguments);
    va_end(arguments);
    fdl_pipeline *pipeline = pipeline_of("%s", yaml);
    for (size_t i = 0; i < sizeof descriptors / sizeof descriptors[0]; i++)
        fdl_pipeline_register(pipeline, &descriptors[i]);
    fdl_pipeline_register(pipeline, &records_op);
    fdl_pipeline_register(pipeline, &draw_op);
    fdl_pipeline_register(pipeline, &thin_op);
    return pipeline;
}
