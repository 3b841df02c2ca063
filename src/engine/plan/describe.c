/* The planner step that describes the operators. Each operator starts with its input's columns and
 * length, and its `open` then declares what it changes. Operators are described in the order of
 * their ids, because each operator needs the descriptions of its inputs. */
#include "core/expander_rules.h"
#include "engine/plan/passes/passes.h"
#include "engine/plan/selectors.h"
#include "ops/sources/path_hints.h"
#include "shard/operators/order.h"

/* Returns the lowest id for a column that the operator adds. A branch must not reuse the id of
 * another branch's column if one sample can hold both columns. If a join picks one input for each
 * sample, all of its inputs begin at the same id. So a sample does not grow with the number of
 * those inputs. */
static int first_new_column(const fdl_operator *op)
{
    int first = 0;
    for (int i = 0; i < op->input_count; i++)
        first = FDL_MAX(first, op->inputs[i]->schema.id_count);
    if (op->input_count > 0 || op->id == 0)
        return first;
    /* The operator before a source is the last operator of another input of a join. */
    const fdl_operator *join = op[-1].parent;
    return join->flags & FDL_PICKS_ONE_INPUT
               ? op->run->operators[join->node.first].node.first_new_column
               : op[-1].schema.id_count;
}

static fdl_status inherit_from_input(fdl_operator *op, fdl_error *error)
{
    op->length = FDL_VARIES;
    op->unit = 1;
    op->rereadable = true;
    op->planned.output = &op->schema;
    op->node.first_new_column = first_new_column(op);
    if (op->node.branch != op->id)
        op->schema = op->inputs[0]->schema;
    if (!fdl_schema_detach(&op->schema, op->node.first_new_column, &op->arena))
        return fdl_fail_memory(error);
    if (op->input_count == 0)
        return FDL_OK;

    const fdl_operator *input = op->inputs[0];
    op->lengths = input->lengths;
    op->length = input->length;
    op->unit = input->unit;
    op->batched = input->batched;
    op->partitioned = input->partitioned;
    op->rereadable = input->rereadable;
    op->last_selector = input->last_selector;
    return FDL_OK;
}

static int64_t unknown_length(const fdl_operator *op, int rank)
{
    return op->length == FDL_ENDLESS ? FDL_ENDLESS : FDL_VARIES;
}

/* Returns the id of the operator's sequence of random numbers. The id has three parts: whether the
 * operator orders samples or transforms them, its branch, and the number of earlier random
 * operators of the same sort in that branch. So within a branch, only adding an earlier random
 * operator of the same sort changes the operator's draws. */
static uint64_t random_sequence_id(const fdl_operator *op)
{
    const bool orders = op->identity && op->descriptor->kind != FDL_SOURCE;
    const uint64_t branch = (uint64_t)op->node.branches_so_far - 1;
    uint64_t ordinal = 0;
    for (const fdl_operator *other = &op->run->operators[op->node.branch]; other < op; other++)
        ordinal += other->flags & FDL_RANDOM &&
                   (other->identity && other->descriptor->kind != FDL_SOURCE) == orders;
    return (uint64_t)orders << 63 | branch << 32 | ordinal;
}

/* Derives the rest of the operator's description from what its `open` declared. */
static fdl_status finish_description(fdl_operator *op, fdl_error *error)
{
    if (op->flags & FDL_DROPS) {
        FDL_TRY(fdl_order_require_no_units(op, error));
        if (op->descriptor->kind != FDL_TRANSFORM)
            return fdl_fail(error, FDL_ERROR_USAGE, "only a transform may drop samples");
        op->last_selector = NULL;
        op->identity = "filter";
        FDL_TRY(fdl_operator_count_ranks(op, unknown_length, error));
    }
    if (op->as_expander) {
        FDL_TRY(fdl_order_require_no_units(op, error));
        FDL_TRY(fdl_expander_describe(op, error));
    }
    if (op->as_sequencer)
        op->last_selector = NULL;
    if (fdl_operator_holds_samples(op) && !op->inputs[0]->rereadable)
        return fdl_operator_refuse_stream(
            op,
            "what it holds must be read again on resuming, which batches and zipped "
            "streams cannot be; put it before them",
            error);
    op->random_key = (fdl_random_key){op->run->seed, random_sequence_id(op)};
    const bool selects =
        fdl_operator_selects(op) || (op->last_selector == op && op->input_count > 0);
    return selects ? fdl_finish_selector(op, error) : FDL_OK;
}

/* Whether the operator's source does its work. An absorbed operator keeps its place in saved states
 * and reports, but its `open` is never called. */
static bool is_absorbed(const fdl_operator *op)
{
    const fdl_source *source = op->run->operators[op->node.branch].as_source;
    return source && ((source->stream.absorbs_shuffle && source->stream.shuffle == op) ||
                      (source->stream.absorbs_partition && source->stream.partition == op));
}

static fdl_status describe_operator(fdl_plan *plan, fdl_operator *op, fdl_error *error)
{
    op->planned.absorbed = is_absorbed(op);
    if (op->planned.absorbed)
        fdl_plan_note(plan, "%s (%d) applies %s to whole files",
                      plan->run.operators[op->node.branch].name, op->node.branch, op->name);
    fdl_status status = inherit_from_input(op, error);
    if (status == FDL_OK && op->descriptor->kind == FDL_SHARD_OPERATOR && !op->planned.absorbed)
        status = fdl_link_shard_operator(plan, op, error);
    /* An error from binding already names the parameter's place in the file, so it is returned
     * without the operator's place. */
    if (status == FDL_OK)
        FDL_TRY(plan->options.bind_columns(plan->options.pipeline, op, &plan->hash, error));
    if (status == FDL_OK)
        status = fdl_operator_open(op, error);
    if (status == FDL_OK)
        status = finish_description(op, error);
    if (status == FDL_ERROR_DATA)
        fdl_explain_source_failure(op, error);
    return status == FDL_OK ? FDL_OK : fdl_operator_blame(op, status, error);
}

fdl_status fdl_describe_operators(fdl_plan *plan, fdl_error *error)
{
    for (int id = 0; id < plan->run.operator_count; id++)
        FDL_TRY(describe_operator(plan, &plan->run.operators[id], error));
    return FDL_OK;
}
