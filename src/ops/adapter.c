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

/* The adapter's parameters come first, because a join's first parameter must be `inputs`. */
static void merge_params(const fdl_adapted *self, const fdl_param *added, fdl_param *params)
{
    for (; added->name; added++, params++) {
        *params = *added;
        params->offset += self->state_offset;
    }
    for (const fdl_param *given = self->given.params; given && given->name; given++)
        *params++ = *given;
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
