#include "engine/run/item.h"

#include <stdlib.h>
#include <string.h>

#include "core/base.h"

void fdl_item_clear(fdl_item *item)
{
    fdl_item_drop_values(item);
    fdl_progress_drop(&item->after);
    if (item->row_tickets)
        fdl_buffer_release(item->row_tickets);
    item->row_tickets = NULL;
    while (item->faults) {
        fdl_fault *next = item->faults->next;
        free(item->faults);
        item->faults = next;
    }
}

static void append_faults(fdl_item *item, fdl_fault *faults)
{
    fdl_fault **end = &item->faults;
    while (*end)
        end = &(*end)->next;
    *end = faults;
}

void fdl_item_inherit(fdl_item *item, fdl_item *input, bool first)
{
    if (first) {
        item->ticket = input->ticket;
        item->origin = input->origin;
        item->samples = input->samples;
        item->combined = input->combined;
        item->row_tickets = input->row_tickets;
        input->row_tickets = NULL;
    }
    item->outcome = FDL_MAX(item->outcome, input->outcome);
    item->final |= input->final;
    append_faults(item, input->faults);
    input->faults = NULL;
}

void fdl_item_move(fdl_item *to, fdl_item *item)
{
    *to = *item;
    for (int i = 0; i < item->value_count; i++)
        fdl_value_move(&to->values[i], &item->values[i]);
    item->after.snapshot = NULL;
    item->faults = NULL;
    item->row_tickets = NULL;
}

void fdl_item_add_fault(fdl_item *item, const fdl_ticket *ticket, fdl_status status,
                        fdl_on_error action, const char *message)
{
    const size_t size = strlen(message) + 1;
    fdl_fault *fault = malloc(sizeof *fault + size);
    if (!fault || action == FDL_ON_ERROR_FAIL)
        item->outcome = FDL_FAILED;
    else if (action == FDL_ON_ERROR_SKIP)
        item->outcome = FDL_EMPTY_SLOT;
    if (!fault)
        return;

    *fault = (fdl_fault){NULL, status, action, *ticket};
    memcpy(fault->message, message, size);
    append_faults(item, fault);
}
