#include "support/sources.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/operator.h"

typedef struct records {
    fdl_list shards;
    int64_t first, count;
    bool stream;
    int id, label, weight, patient, words;
    char peeked[32];
} records;

static fdl_status open_records(void *state, fdl_operator *op, fdl_error *error)
{
    static const char *const classes[CLASS_COUNT] = {"ant", "bee", "cat", "dog"};
    records *self = state;
    for (int i = 0; i < self->shards.count; i++)
        self->count += self->shards.ints[i];
    if (!self->stream)
        FDL_TRY(fdl_operator_set_shards(op, self->shards.ints, self->shards.count, error));
    fdl_operator_fingerprint(op, &self->first, sizeof self->first);
    const fdl_column label = {"label", FDL_INT64, .classes = classes, .class_count = CLASS_COUNT};
    FDL_TRY(fdl_operator_declare(op, &(fdl_column){"id", FDL_INT64}, &self->id, error));
    FDL_TRY(fdl_operator_declare(op, &label, &self->label, error));
    FDL_TRY(fdl_operator_declare(op, &(fdl_column){"weight", FDL_FLOAT64}, &self->weight, error));
    FDL_TRY(fdl_operator_declare(op, &(fdl_column){"patient", FDL_TEXT}, &self->patient, error));
    return fdl_operator_declare(op, &(fdl_column){"words", FDL_INT32, 1, {FDL_VARIES}},
                                &self->words, error);
}

static size_t name_patient(int64_t id, char name[32])
{
    return (size_t)sprintf(name, "patient %" PRId64, id / PATIENT_SIZE);
}

static fdl_status peek_records(void *state, int64_t index, int column, void *value,
                               fdl_error *error)
{
    records *self = state;
    const int64_t id = self->first + index;
    if (column == self->weight)
        *(double *)value = weight_of(id);
    else if (column == self->patient)
        *(fdl_string *)value = (fdl_string){self->peeked, name_patient(id, self->peeked)};
    else
        *(int64_t *)value = column == self->label ? label_of(id) : id;
    return FDL_OK;
}

static fdl_status run_records(void *state, fdl_sample *sample, fdl_error *error)
{
    const records *self = state;
    const int64_t index = fdl_sample_index(sample), id = self->first + index;
    if (index == self->count)
        return FDL_END;
    char name[32];
    const size_t length = name_patient(id, name);
    char *patient = fdl_sample_write_string(sample, self->patient, length);
    int32_t *words = fdl_sample_write(sample, self->words, (int64_t[]){word_count_of(id)});
    int64_t *own = fdl_sample_write(sample, self->id, NULL);
    int64_t *label = fdl_sample_write(sample, self->label, NULL);
    double *weight = fdl_sample_write(sample, self->weight, NULL);
    if (!patient || !words || !own || !label || !weight)
        return FDL_ERROR_SYSTEM;
    memcpy(patient, name, length + 1);
    for (int64_t i = 0; i < word_count_of(id); i++)
        words[i] = (int32_t)id + 1;
    *own = id;
    *label = label_of(id);
    *weight = weight_of(id);
    return FDL_OK;
}

const fdl_descriptor records_op = {
    .name = "records",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){{FDL_PARAM(records, shards, INT), .required = true, .max_count = 64},
                            {FDL_PARAM(records, first, INT)},
                            {FDL_PARAM(records, stream, BOOL)},
                            {0}},
    .state_size = sizeof(records),
    .open = open_records,
    .run = run_records,
    .peek = peek_records,
};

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

const fdl_descriptor pictures_op = {
    .name = "pictures",
    .kind = FDL_SOURCE,
    .params = (const fdl_param[]){{FDL_PARAM(pictures, count, INT), .required = true},
                                  {FDL_PARAM(pictures, varied, BOOL)},
                                  {FDL_PARAM(pictures, stream, BOOL)},
                                  {0}},
    .state_size = sizeof(pictures),
    .open = open_pictures,
    .run = run_pictures,
};
