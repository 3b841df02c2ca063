#include "ops/combine/zip.h"

#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"
#include "ops/combine/join.h"
#include "ops/sources/files/stream.h"
#include "shard/operators/order.h"

#define ADVICE "; shorten one with take, or make the shorter endless with repeat"

enum {
    MAX_INPUTS = 255,
};

typedef struct zip {
    int64_t inputs;
    bool by_position;
} zip;

int64_t fdl_source_first_record(const fdl_operator *source, int64_t file)
{
    if (!source->last_selector)
        return file * FDL_RECORDS_PER_FILE;
    return file > 0 ? source->as_selector->shard_ends[file - 1] : 0;
}

static int64_t number_in_file(const fdl_operator *source, int64_t record)
{
    const fdl_selector *files = source->as_selector;
    if (!source->last_selector)
        return record % FDL_RECORDS_PER_FILE;
    return record - fdl_source_first_record(
                        source, fdl_find_end(files->shard_ends, files->shard_count, record));
}

/* The records in a stream's files are counted only as they are read, so this is called for each
 * sample. */
static fdl_status check_files_end_together(const fdl_operator *op, const fdl_input_cursor *inputs,
                                           fdl_error *error)
{
    int64_t expected = 0;
    for (int i = 0, first = -1; i < op->input_count; i++) {
        const fdl_operator *source = op->inputs[i]->planned.paired_source;
        if (!source || !inputs[i].values)
            continue;
        const int64_t number = number_in_file(source, inputs[i].record);
        if (first < 0) {
            first = i;
            expected = number;
        } else if (number != expected) {
            const int longer = number > expected ? i : first;
            source = op->inputs[longer]->planned.paired_source;
            return fdl_fail(
                error, FDL_ERROR_USAGE,
                "%s of input %d has more records than its partner in input %d, " FDL_FILES_DIFFER,
                source->descriptor->record_name(source->state, inputs[longer].record), longer,
                longer == i ? first : i);
        }
    }
    return FDL_OK;
}

static fdl_status map_position(const fdl_operator *op, fdl_lookup *lookup, void *cache,
                               fdl_error *error)
{
    lookup->input = FDL_ALL_INPUTS;
    return FDL_OK;
}

static fdl_status decide(fdl_operator *op, const fdl_stream_state *stream,
                         fdl_stream_decision *decision, fdl_error *error)
{
    int ended = -1, unfinished = -1;
    for (int i = 0; i < op->input_count; i++) {
        const fdl_input_cursor *input = &stream->inputs[i];
        const bool endless = op->inputs[i]->length == FDL_ENDLESS;
        if (!endless && input->pass > stream->pass) {
            ended = i;
        } else if (input->next != FDL_ITEM_NEXT) {
            *decision =
                (fdl_stream_decision){input->next == FDL_END_NEXT ? FDL_IGNORE : FDL_WAIT, i};
            return FDL_OK;
        } else if (!endless) {
            unfinished = i;
        }
    }
    if (ended >= 0 && unfinished >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "input %d ended after %" PRId64 ", but input %d goes on" ADVICE, ended,
                        stream->position, unfinished);
    decision->action = ended >= 0 ? FDL_END_PASS : FDL_ZIP;
    return ended >= 0 ? FDL_OK : check_files_end_together(op, stream->inputs, error);
}

/* A known length wins over an unknown length, and both win over an endless input. */
static int64_t count_zip(const fdl_operator *op, int rank)
{
    int64_t length = FDL_ENDLESS;
    for (int i = 0; i < op->input_count; i++)
        length = FDL_MAX(length, op->inputs[i]->lengths[rank]);
    return length;
}

static fdl_status open_zip(void *state, fdl_operator *op, fdl_error *error)
{
    FDL_TRY(fdl_join_side_by_side(op, error));
    FDL_TRY(fdl_operator_count_ranks(op, count_zip, error));
    static const fdl_sequencer sequencer = {decide, .lockstep = true};
    fdl_join_set_order(op, map_position, &sequencer);
    op->rereadable = op->last_selector != NULL;
    for (int i = 0; i < op->input_count; i++) {
        const fdl_operator *input = op->inputs[i];
        for (int rank = 0; rank < op->run->world && input->length >= 0; rank++) {
            if (input->lengths[rank] != op->lengths[rank])
                return fdl_fail(error, FDL_ERROR_USAGE,
                                "input %d has %" PRId64
                                " in a pass, but another has %" PRId64 ADVICE,
                                i, input->lengths[rank], op->lengths[rank]);
        }
        if (input->unit > 1 && op->unit > 1 && input->unit != op->unit)
            return fdl_order_require_no_units(op, error);
        op->unit = FDL_MAX(op->unit, input->unit);
        if (input->length == FDL_ENDLESS)
            op->as_selector->variation = FDL_BY_PASS;
    }
    if (op->length > 0 && op->length % op->unit != 0)
        return fdl_order_require_no_units(op, error);
    op->as_join->pairs_must_match = !((const zip *)state)->by_position;
    return FDL_OK;
}

const fdl_descriptor fdl_zip_op = {
    .name = "zip",
    .help = "Makes each sample of one from every input, with all their columns. `index` is the "
            "first input's. The inputs are equally long, or endless. They must give their records "
            "in the same order, so shuffle and filter after this.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_PAIRS_INPUTS | FDL_READS_ONLY_ITS_COLUMNS,
    .params =
        (const fdl_param[]){
            {FDL_INPUTS_PARAM(MAX_INPUTS)},
            {FDL_PARAM(zip, by_position, BOOL), .fallback = "false", .not_in_state = true,
             .help = "Pairs whatever samples meet, without checking that they belong together: for "
                     "inputs that are unrelated, or are shifted on purpose."},
            {0},
        },
    .state_size = sizeof(zip),
    .open = open_zip,
    .run = fdl_join_run_all,
};
