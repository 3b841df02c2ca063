#include "engine/run/content.h"

#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/thread.h"
#include "engine/run/worker.h"
#include "shard/format/record.h"

enum {
    RECORDS_PER_CLAIM = 16,
};

typedef struct hash_job {
    fdl_operator *source;
    fdl_plan plan; /* of the source alone */
    fdl_stage_plan stage;
    fdl_layout layout; /* of its columns but the last, which is `index` */
    fdl_pool *pool;
    bool skips_bad_records;
    fdl_content_hash *hashes;
    atomic_int_fast64_t next;
    atomic_bool stopped;

    pthread_mutex_t lock; /* guards the rest */
    int64_t failed;       /* the first record that failed */
    fdl_status status;
    fdl_error error;
} hash_job;

static fdl_status hash_values(const hash_job *self, fdl_sample *sample, uint8_t hash[16],
                              fdl_error *error)
{
    fdl_tensor *values =
        fdl_arena_alloc(&sample->scratch, (size_t)self->layout.count * sizeof *values);
    if (!values)
        return fdl_fail_memory(error);
    for (int i = 0; i < self->layout.count; i++)
        values[i] = sample->values[self->source->schema.ids[i]].tensor;
    size_t sizes[FDL_PART_COUNT];
    char *parts[FDL_PART_COUNT];
    FDL_TRY(fdl_record_measure(&self->layout, values, sizes, error));
    for (int part = 0; part < FDL_PART_COUNT; part++) {
        if (!(parts[part] = fdl_arena_alloc(&sample->scratch, sizes[part])))
            return fdl_fail_memory(error);
    }
    fdl_record_encode(&self->layout, values, parts, hash);
    return FDL_OK;
}

static fdl_status hash_record(hash_job *self, fdl_worker *worker, int64_t record)
{
    fdl_operator *source = self->source;
    uint8_t *hash = self->hashes[record].bytes;
    fdl_status status = FDL_OK;
    if (source->as_source->functions->stored_hash) {
        status = source->as_source->functions->stored_hash(
            source->state, record, &worker->sample.scratch, hash, &worker->error);
    } else {
        status = fdl_worker_read(worker, source, record);
        if (status == FDL_OK)
            status = hash_values(self, &worker->sample, hash, &worker->error);
    }
    fdl_arena_reset(&worker->sample.scratch);
    if (status != FDL_ERROR_DATA || !self->skips_bad_records)
        return status;
    memcpy(hash, (int64_t[]){source->id, record}, sizeof(fdl_content_hash));
    return FDL_OK;
}

/* Threads finish the earlier records that they have claimed, so the error that remains is always
 * that of the first bad record. */
static void fail(hash_job *self, int64_t record, fdl_status status, const fdl_error *error)
{
    pthread_mutex_lock(&self->lock);
    if (self->status == FDL_OK || record < self->failed) {
        self->failed = record;
        self->status = status;
        self->error = *error;
    }
    self->next = self->source->length;
    pthread_mutex_unlock(&self->lock);
}

static void *hash_claims(void *argument)
{
    hash_job *self = argument;
    const int64_t count = self->source->length;
    fdl_worker *worker = fdl_worker_new(&self->plan, &self->stage, self->pool, &self->stopped);
    if (!worker)
        fail(self, 0, FDL_ERROR_SYSTEM, &(fdl_error){"out of memory"});
    for (int64_t first = 0;
         worker && (first = atomic_fetch_add(&self->next, RECORDS_PER_CLAIM)) < count;) {
        for (int64_t record = first; record < FDL_MIN(first + RECORDS_PER_CLAIM, count); record++) {
            const fdl_status status = hash_record(self, worker, record);
            if (status != FDL_OK)
                fail(self, record, status, &worker->error);
        }
    }
    fdl_worker_free(worker);
    return NULL;
}

static fdl_status describe_content(hash_job *self, fdl_error *error)
{
    const fdl_schema *schema = &self->source->schema;
    fdl_column *columns =
        fdl_arena_zeroed(&self->plan.arena, (size_t)schema->count, sizeof *columns);
    if (!columns)
        return fdl_fail_memory(error);
    for (int i = 0; i < schema->count; i++)
        columns[i] = fdl_schema_at(schema, i)->column;
    if (schema->count > 1)
        FDL_TRY(
            fdl_layout_make(&self->layout, columns, schema->count - 1, &self->plan.arena, error));
    for (int i = 0; i < self->layout.count; i++) {
        if (self->layout.columns[i].content)
            return FDL_OK;
    }
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the records of %s have no content besides labels and paths; name a key",
                    self->source->name);
}

/* The calling thread hashes too. Threads that cannot be started are not an error. */
static fdl_status hash_on_all_cores(hash_job *self, fdl_error *error)
{
    const int wanted = self->source->flags & FDL_SERIAL ? 1 : self->source->run->opening_threads;
    fdl_threads_run(hash_claims, self, wanted);
    if (self->status == FDL_OK)
        return FDL_OK;
    const fdl_ticket ticket = {.record = self->failed, .source = self->source->id};
    return fdl_fail(error, self->status < FDL_ERROR_USAGE ? FDL_ERROR_USAGE : self->status,
                    "%s: %s", fdl_plan_describe(&self->plan, &ticket).chars, self->error.message);
}

fdl_status fdl_content_hash_records(fdl_operator *source, fdl_content_hash **hashes,
                                    fdl_error *error)
{
    const fdl_run *run = source->run;
    hash_job self = {
        .source = source,
        .plan = {.run = *run, .task_lists = run->resolver->shared},
        .stage = {.first_operator = source->id,
                  .end_operator = source->id + 1,
                  .rows = source->schema},
        .pool = fdl_pool_new(0),
        .hashes = *hashes = calloc((size_t)source->length, sizeof **hashes),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    for (int id = 0; id < run->operator_count; id++)
        self.skips_bad_records |= run->operators[id].common.on_error > FDL_ON_ERROR_FAIL;
    fdl_status status =
        self.pool && self.hashes ? describe_content(&self, error) : fdl_fail_memory(error);
    if (status == FDL_OK)
        status = hash_on_all_cores(&self, error);
    fdl_pool_close(self.pool);
    fdl_arena_free(&self.plan.arena);
    return status;
}
