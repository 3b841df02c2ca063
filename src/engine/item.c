#include "engine/item.h"

#include <stdlib.h>
#include <string.h>

void fdl_item_clear(fdl_item *item)
{
    fdl_item_drop_values(item);
    while (item->faults) {
        fdl_fault *next = item->faults->next;
        free(item->faults);
        item->faults = next;
    }
}

void fdl_item_add_fault(fdl_item *item, fdl_status status, fdl_on_error action, const char *message)
{
    const size_t size = strlen(message) + 1;
    fdl_fault *fault = malloc(sizeof *fault + size);
    if (!fault || action == FDL_ON_ERROR_FAIL)
        item->fate = FDL_FAILED;
    else if (action == FDL_ON_ERROR_SKIP)
        item->fate = FDL_HOLE;
    if (!fault)
        return;

    *fault = (fdl_fault){NULL, status, action, item->ticket.record};
    memcpy(fault->message, message, size);
    fdl_fault **end = &item->faults;
    while (*end)
        end = &(*end)->next;
    *end = fault;
}
