#include "engine/bad_samples.h"

#include <search.h>

static int compare(const void *left, const void *right)
{
    const fdl_bad_sample *a = left, *b = right;
    if (a->index != b->index)
        return a->index < b->index ? -1 : 1;
    return a->replaced - b->replaced;
}

bool fdl_bad_samples_add(fdl_bad_samples *list, const fdl_fault *fault, const fdl_plan *plan)
{
    fdl_bad_sample sample = {fault->record, fdl_plan_record_name(plan, fault->record),
                             .replaced = fault->action == FDL_ON_ERROR_REPLACE, .times = 1};
    list->replaced += sample.replaced;
    list->skipped += !sample.replaced;

    fdl_bad_sample **known = tfind(&sample, &list->by_record, compare);
    if (known) {
        (*known)->times++;
        return true;
    }
    fdl_bad_entry *entry = fdl_arena_alloc(&list->arena, sizeof *entry);
    sample.message = fdl_arena_text(&list->arena, fault->message);
    if (!entry || !sample.message)
        return false;
    *entry = (fdl_bad_entry){sample, list->newest};
    if (!tsearch(entry, &list->by_record, compare))
        return false;
    list->newest = entry;
    list->count++;
    return true;
}

static void leave_to_arena(void *entry)
{
}

void fdl_bad_samples_free(fdl_bad_samples *list)
{
    tdestroy(list->by_record, leave_to_arena);
    fdl_arena_free(&list->arena);
}
