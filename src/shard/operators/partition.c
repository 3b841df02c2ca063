#include "core/base.h"
#include "core/sample.h"
#include "shard/operators/order.h"

enum {
    STRIDED,
    BLOCK,
};

enum {
    EXACT,
    DROP,
    WRAP,
    PAD,
};

typedef struct partition {
    int layout, remainder;
    int valid;
} partition;

/* It assigns whole units, which are single samples unless `category` has made batches. */
static int64_t share(const fdl_operator *op, int64_t left, int rank)
{
    const partition *self = op->state;
    const int64_t units = left / op->unit, world = op->run->world, over = units % world;
    const bool one_more =
        self->remainder == EXACT ? rank < over : self->remainder != DROP && over > 0;
    return (units / world + one_more) * op->unit;
}

static int64_t count_share(const fdl_operator *op, int rank)
{
    const int64_t length = op->inputs[0]->lengths[rank];
    return length < 0 ? length : share(op, length, rank);
}

static void map_position(const fdl_operator *op, fdl_lookup *lookup)
{
    const partition *self = op->state;
    const int64_t rank = op->run->rank, world = op->run->world, unit = op->unit;
    const int64_t count = op->as_selector->previous->length;
    const fdl_repartition *resumed = &op->as_selector->repartition;
    if (self->layout == STRIDED) {
        const int64_t done = lookup->pass == resumed->pass ? resumed->done : 0;
        const int64_t units = unit == 1 ? lookup->position : lookup->position / unit;
        lookup->position = fdl_multiply_add(units, world * unit,
                                            done + rank * unit + (lookup->position - units * unit));
    } else if (self->remainder == EXACT) {
        lookup->position +=
            (count / unit / world * rank + FDL_MIN(rank, count / unit % world)) * unit;
    } else {
        lookup->position += op->length * rank;
    }
    if (count != FDL_ENDLESS && lookup->position >= count) {
        lookup->salt = fdl_hash(lookup->salt, (uint64_t)lookup->position);
        lookup->position %= count;
        lookup->padding = true;
    }
}

static fdl_status decide(fdl_operator *op, const fdl_stream_state *stream,
                         fdl_stream_decision *decision, fdl_error *error)
{
    const fdl_input_cursor *input = stream->inputs;
    const bool own = input->taken % op->run->world == op->run->rank;
    decision->action = input->pass > stream->pass ? FDL_END_PASS : own ? FDL_FORWARD : FDL_IGNORE;
    return FDL_OK;
}

static fdl_status write_valid(void *state, fdl_sample *sample, fdl_error *error)
{
    uint8_t *valid = fdl_sample_write(sample, ((const partition *)state)->valid, NULL);
    if (valid)
        *valid = !sample->ticket.padding;
    return FDL_OK;
}

static int64_t count_stream(const fdl_operator *op, int rank)
{
    const int64_t length = op->inputs[0]->lengths[rank];
    return length < 0 ? length : FDL_DIVIDE_UP(length - rank, op->run->world);
}

static bool needs_count(const partition *self)
{
    return self->layout != STRIDED || self->remainder != EXACT;
}

static fdl_status open_partition(void *state, fdl_operator *op, fdl_error *error)
{
    partition *self = state;
    if (op->partitioned)
        return fdl_fail(error, FDL_ERROR_USAGE, "its input is partitioned already");
    if (op->batched)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it assigns samples to ranks, so put it before batch");
    op->partitioned = true;
    if ((!op->last_selector || op->length == FDL_ENDLESS) && needs_count(self))
        return fdl_operator_refuse_stream(
            op, "it takes no layout or remainder for a stream or an endless input", error);
    if (!op->last_selector) {
        static const fdl_sequencer sequencer = {decide};
        op->as_sequencer = &sequencer;
        op->flags |= FDL_STATE_BY_RANK;
        return fdl_operator_count_ranks(op, count_stream, error);
    }

    fdl_order_make_selector(op);
    op->as_selector->map = map_position;
    op->as_selector->repartition.share = self->layout == STRIDED ? share : NULL;
    op->as_selector->keeps_order = self->remainder == EXACT || self->remainder == DROP;
    if (self->remainder == PAD) {
        if (fdl_schema_find(&op->schema, "valid") >= 0)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "it adds a column 'valid'; rename the one there is");
        FDL_TRY(fdl_operator_declare(op, &(fdl_column){"valid", FDL_UINT8}, &self->valid, error));
    }
    return fdl_operator_count_ranks(op, count_share, error);
}

static unsigned partition_flags(const void *state)
{
    const partition *self = state;
    return (self->remainder == PAD ? 0 : FDL_SKIPS_RUN) |
           (needs_count(self) ? FDL_NEEDS_RANDOM_ACCESS : FDL_PARTITIONS_IN_TURN);
}

const fdl_descriptor fdl_partition_op = {
    .name = "partition",
    .help = "Takes this rank's share. All ranks then take the same number of steps.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(partition, layout, CHOICE), .fallback = "strided",
             .choices = (const char *const[]){"strided", "block", NULL},
             .help = "Records go to the ranks in turn, or each rank gets one range of them."},
            {FDL_PARAM(partition, remainder, CHOICE), .fallback = "exact",
             .choices = (const char *const[]){"exact", "drop", "wrap", "pad", NULL},
             .help = "If the ranks do not divide the count: each sample comes once and the last "
                     "batches differ in size; the rest is dropped; the first records come again; "
                     "or they come again with 0 in a new column `valid`."},
            {0},
        },
    .state_size = sizeof(partition),
    .flags_for = partition_flags,
    .open = open_partition,
    .run = write_valid,
};
