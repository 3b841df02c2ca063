#include "ops/adapter.h"

#include <string.h>

#include "core/error.h"

static size_t count_params(const fdl_param *params)
{
    size_t count = 0;
    while (params && params[count].name)
        count++;
    return count;
}

static fdl_status check_param_names(const fdl_descriptor *given, const fdl_descriptor *adapter,
                                    fdl_error *error)
{
    for (const fdl_param *added = adapter->params; added->name; added++) {
        for (const fdl_param *param = given->params; param && param->name; param++) {
            if (strcmp(param->name, added->name) == 0)
                return fdl_fail(error, FDL_ERROR_USAGE,
                                "%s: every %s has a parameter '%s'; give yours another name",
                                given->name, adapter->name, added->name);
        }
    }
    return FDL_OK;
}

/* A value without a name goes to the first parameter. That is `inputs` in a join, and otherwise the
 * user's first. */
static void merge_params(const fdl_adapted *self, const fdl_param *added, fdl_param *params)
{
    const size_t given_count = count_params(self->given.params), added_count = count_params(added);
    const bool added_first = added->type == FDL_PARAM_INPUTS;
    for (size_t i = 0; i < given_count; i++)
        params[i + (added_first ? added_count : 0)] = self->given.params[i];
    for (size_t i = 0; i < added_count; i++) {
        fdl_param *param = &params[i + (added_first ? 0 : given_count)];
        *param = added[i];
        param->offset += self->state_offset;
    }
}

static fdl_status combine(fdl_adapted *self, const fdl_descriptor *adapter, fdl_arena *arena,
                          fdl_error *error)
{
    const fdl_descriptor *given = &self->given;
    FDL_TRY(check_param_names(given, adapter, error));
    fdl_param *params = fdl_arena_zeroed(
        arena, count_params(given->params) + count_params(adapter->params) + 1, sizeof *params);
    if (!params || given->state_size > SIZE_MAX / 2)
        return fdl_fail_memory(error);
    self->state_offset = FDL_ROUND_UP(given->state_size, sizeof(max_align_t));
    merge_params(self, adapter->params, params);
    self->combined = (fdl_descriptor){
        .name = given->name,
        .kind = given->kind,
        .flags = adapter->flags | (given->flags & FDL_PUBLIC_FLAGS),
        .params = params,
        .state_size = self->state_offset + adapter->state_size,
        .flags_for = given->flags_for,
        .open = adapter->open,
        .start = adapter->start ? adapter->start : given->start,
        .run = adapter->run,
        .close = given->close,
    };
    return FDL_OK;
}

fdl_status fdl_adapt(const fdl_descriptor *given, fdl_arena *arena, const fdl_descriptor **adapted,
                     fdl_error *error)
{
    fdl_adapted *self = fdl_arena_copy(arena, &(fdl_adapted){*given, *given}, sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    *adapted = &self->combined;
    if (given->kind == FDL_JOIN)
        return combine(self, &fdl_join_adapter, arena, error);
    if (given->kind == FDL_BATCHER)
        return combine(self, &fdl_batcher_adapter, arena, error);
    self->combined.flags = (given->flags & FDL_PUBLIC_FLAGS) | FDL_USERS_CODE;
    return FDL_OK;
}

fdl_status fdl_adapter_open_given(fdl_operator *op, fdl_error *error)
{
    if (fdl_adapter_given(op)->open)
        FDL_TRY(fdl_adapter_given(op)->open(op->state, op, error));
    return fdl_operator_require_no_new_columns(op, error);
}
