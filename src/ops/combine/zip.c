#include <inttypes.h>

#include "core/base.h"
#include "core/error.h"
#include "ops/combine/join.h"
#include "ops/combine/pairing/files.h"
#include "shard/operators/order.h"

#define ADVICE "; shorten one with take, or make the shorter endless with repeat"

enum {
    MAX_INPUTS = 255,
};

typedef struct zip {
    int64_t inputs;
    bool by_position;
    /* By input: a source whose files must end where the others' do, or NULL. A stream's files are
     * counted only as they are read, so this is checked for each sample. */
    const fdl_operator **file_sources;
} zip;

static fdl_status check_files_end_together(const fdl_operator *op, const fdl_input_cursor *inputs,
                                           fdl_error *error)
{
    const fdl_operator **sources = ((const zip *)op->state)->file_sources;
    int64_t expected = 0;
    for (int i = 0, first = -1; i < op->input_count; i++) {
        if (!sources[i] || !inputs[i].values)
            continue;
        const int64_t number = fdl_source_number_in_file(sources[i], inputs[i].record);
        if (first < 0) {
            first = i;
            expected = number;
        } else if (number != expected) {
            const int longer = number > expected ? i : first;
            return fdl_fail(
                error, FDL_ERROR_USAGE,
                "%s of input %d has more records than its partner in input %d, " FDL_FILES_DIFFER,
                sources[longer]->descriptor->record_name(sources[longer]->state,
                                                         inputs[longer].record),
                longer, longer == i ? first : i);
        }
    }
    return FDL_OK;
}

static void route_zip(const fdl_operator *op, fdl_route *route)
{
    route->input = FDL_ALL_INPUTS;
}

static fdl_status next_move(fdl_operator *op, const fdl_flow *flow, fdl_move *move,
                            fdl_error *error)
{
    int ended = -1, going = -1;
    for (int i = 0; i < op->input_count; i++) {
        const fdl_input_cursor *input = &flow->inputs[i];
        const bool endless = op->inputs[i]->length == FDL_ENDLESS;
        if (!endless && input->pass > flow->pass) {
            ended = i;
        } else if (input->next != FDL_ITEM_NEXT) {
            *move = (fdl_move){input->next == FDL_END_NEXT ? FDL_IGNORE : FDL_WAIT, i};
            return FDL_OK;
        } else if (!endless) {
            going = i;
        }
    }
    if (ended >= 0 && going >= 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "input %d ended after %" PRId64 ", but input %d goes on" ADVICE, ended,
                        flow->position, going);
    move->action = ended >= 0 ? FDL_END_PASS : FDL_ZIP;
    return ended >= 0 ? FDL_OK : check_files_end_together(op, flow->inputs, error);
}

/* A known length says most, and an endless one least. */
static int64_t count_zip(const fdl_operator *op, int rank)
{
    int64_t length = FDL_ENDLESS;
    for (int i = 0; i < op->input_count; i++)
        length = FDL_MAX(length, op->inputs[i]->lengths[rank]);
    return length;
}

static fdl_status check_pair(zip *self, const fdl_operator *op, int first, int second,
                             fdl_error *error)
{
    fdl_pairing pairing = {{op->inputs[first], op->inputs[second]}, {first, second}};
    FDL_TRY(fdl_pairing_check(&pairing, error));
    const fdl_operator *a = pairing.ops[0], *b = pairing.ops[1];
    if (a && !op->batched && !(a->head && b->head) && fdl_source_file_count(a) > 1 &&
        fdl_source_file_count(b) > 1) {
        self->file_sources[first] = a;
        self->file_sources[second] = b;
    }
    return FDL_OK;
}

static fdl_status check_pairing(zip *self, fdl_operator *op, fdl_error *error)
{
    self->file_sources =
        fdl_arena_zeroed(&op->arena, (size_t)op->input_count, sizeof(fdl_operator *));
    if (!self->file_sources)
        return fdl_fail_memory(error);
    if (self->by_position || op->input_count == 1)
        return FDL_OK;
    for (int i = 0; i < op->input_count; i++) {
        for (int earlier = 0; earlier < i; earlier++)
            FDL_TRY(check_pair(self, op, earlier, i, error));
        FDL_TRY(fdl_pairing_check_on_error(op, i, error));
    }
    return FDL_OK;
}

static fdl_status open_zip(void *state, fdl_operator *op, fdl_error *error)
{
    FDL_TRY(fdl_join_side_by_side(op, error));
    FDL_TRY(fdl_operator_count_ranks(op, count_zip, error));
    static const fdl_sequencer sequencer = {next_move, .lockstep = true};
    fdl_join_choose(op, route_zip, &sequencer);
    op->rereadable = op->head != NULL;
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
    return check_pairing(state, op, error);
}

const fdl_descriptor fdl_zip_op = {
    .name = "zip",
    .help = "Makes each sample of one from every input, with all their columns. `index` is the "
            "first input's. The inputs are equally long, or endless. They must give their records "
            "in the same order, so shuffle and filter after this.",
    .kind = FDL_TREE_OPERATOR,
    .flags = FDL_PAIRS_INPUTS,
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
