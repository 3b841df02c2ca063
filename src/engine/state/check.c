/* Checks that a saved state is undamaged, and that it belongs to this pipeline, data and seed. */
#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/text.h"
#include "engine/state/state.h"

fdl_status fdl_state_fail_damaged(fdl_error *error)
{
    fdl_error_set(error, "the state is damaged");
    return FDL_ERROR_DATA;
}

static fdl_status check_integrity(json_t *state, fdl_error *error)
{
    const json_int_t version = json_integer_value(json_object_get(state, "feedline_state"));
    if (version < 1)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not a saved state");
    if (version > FDL_STATE_VERSION)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the state has version %lld, which only a newer Feedline reads", version);
    json_t *saved_checksum = json_incref(json_object_get(state, "checksum"));
    json_object_del(state, "checksum");
    json_t *actual = fdl_state_checksum(state);
    const fdl_status status = !actual                              ? fdl_fail_memory(error)
                              : json_equal(saved_checksum, actual) ? FDL_OK
                                                                   : fdl_state_fail_damaged(error);
    json_decref(saved_checksum);
    json_decref(actual);
    return status;
}

static const char *text_at(const json_t *array, size_t index)
{
    const char *text = json_string_value(json_array_get(array, index));
    return text ? text : "nothing more";
}

/* Whether this line of the state's `order` describes a source. */
static bool is_source(const fdl_plan *plan, size_t line)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        if (plan->run.operators[id].identity && line-- == 0)
            return plan->run.operators[id].input_count == 0;
    }
    return false;
}

static fdl_status check_order(const fdl_plan *plan, const json_t *saved, fdl_error *error)
{
    json_t *order = fdl_state_order(plan);
    if (!order)
        return fdl_fail_memory(error);
    size_t i = 0;
    while (i < json_array_size(order) &&
           json_equal(json_array_get(order, i), json_array_get(saved, i)))
        i++;
    fdl_status status = FDL_OK;
    if (!json_equal(order, saved)) {
        const bool data = is_source(plan, i);
        status = fdl_fail(error, FDL_ERROR_USAGE,
                          "the state is from %s: it has '%s' where this has '%s'",
                          data ? "other data" : "a pipeline with another order", text_at(saved, i),
                          text_at(order, i));
    }
    json_decref(order);
    return status;
}

static fdl_status check_ranks(const fdl_plan *plan, const json_t *state, bool *reshaped,
                              fdl_error *error)
{
    json_t *sizes = fdl_state_batch_sizes(plan);
    if (!sizes)
        return fdl_fail_memory(error);
    const bool resized = !json_equal(sizes, json_object_get(state, "batch_sizes"));
    json_decref(sizes);
    const json_int_t world = json_integer_value(json_object_get(state, "world"));
    const json_t *rank = json_object_get(state, "rank");
    *reshaped = resized || world != plan->run.world;

    if (*reshaped && !fdl_state_is_elastic(plan)) {
        if (resized)
            fdl_error_set(error, "the state is from another batch size");
        else
            fdl_error_set(error, "the state is from a world of %lld, not %d", world,
                          plan->run.world);
        fdl_error_append(error, "; that can change only with a strided partition, and nothing but "
                                "one-to-one operators between it and batch");
        return FDL_ERROR_USAGE;
    }
    if (json_is_integer(rank) && json_integer_value(rank) != plan->run.rank)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the state is rank %lld's, not rank %d's; with this pipeline, each rank "
                        "saves its own",
                        json_integer_value(rank), plan->run.rank);
    return FDL_OK;
}

fdl_status fdl_state_check(const fdl_plan *plan, json_t *state, bool *reshaped, fdl_error *error)
{
    FDL_TRY(check_integrity(state, error));
    FDL_TRY(check_order(plan, json_object_get(state, "order"), error));
    fdl_text seed;
    fdl_text_set(&seed, "%" PRIu64, plan->run.seed);
    const char *saved = json_string_value(json_object_get(state, "seed"));
    if (!saved || strcmp(saved, seed.chars) != 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "the state is from the seed %s, not %s",
                        saved ? saved : "?", seed.chars);
    return check_ranks(plan, state, reshaped, error);
}
