#include "engine/pass.h"

#include "core/base.h"

static size_t aligned(size_t size)
{
    return FDL_ROUND_UP(size, FDL_ALIGNMENT);
}

fdl_pass *fdl_pass_new(const fdl_plan *plan, int64_t number, fdl_pool *pool)
{
    fdl_pass *pass = NULL;
    size_t offset = aligned(sizeof *pass + (size_t)plan->operator_count * sizeof pass->lists[0]);
    size_t size = offset;
    for (int id = 0; id < plan->operator_count; id++) {
        if (plan->operators[id].selection)
            size += aligned(plan->operators[id].selection->size);
    }
    pass = fdl_buffer_new(pool, size);
    if (!pass)
        return NULL;

    *pass = (fdl_pass){number};
    for (int id = plan->operator_count; id-- > 0;) {
        const fdl_operator *op = &plan->operators[id];
        if (!op->selection)
            continue;
        void *tasks = (char *)pass + offset;
        op->selection->pre(op, number, tasks);
        pass->lists[pass->list_count].selection = op->selection;
        pass->lists[pass->list_count++].tasks = tasks;
        offset += aligned(op->selection->size);
    }
    return pass;
}

void fdl_pass_replace(const fdl_pass *pass, const fdl_plan *plan, fdl_ticket *ticket)
{
    const fdl_random_key key = {plan->seed, FDL_STREAM_REPLACEMENT};
    fdl_random random = fdl_random_at(key, ticket->pass, ticket->position);
    for (int i = 0; i < ticket->replacements; i++)
        fdl_random_bits(&random);
    const int64_t distance = 1 + fdl_random_below(&random, plan->positions - 1);
    ticket->record = fdl_pass_record(pass, (ticket->position + distance) % plan->positions);
    ticket->replacements++;
}
