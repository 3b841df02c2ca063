#include "engine/stats/bad_samples.h"

#include <search.h>

enum {
    MAX_LISTED = 100000, /* a stream may bring new bad records without end */
};

static int compare(const void *left, const void *right)
{
    const fdl_bad_entry *a = left, *b = right;
    if (a->sample.index != b->sample.index)
        return a->sample.index < b->sample.index ? -1 : 1;
    return a->source != b->source ? a->source - b->source : a->sample.replaced - b->sample.replaced;
}

bool fdl_bad_samples_add(fdl_bad_samples *list, const fdl_fault *fault, const fdl_plan *plan)
{
    fdl_bad_sample sample = {fault->ticket.record,
                             .replaced = fault->action == FDL_ON_ERROR_REPLACE, .times = 1};
    list->replaced += sample.replaced;
    list->skipped += !sample.replaced;

    fdl_bad_entry **known =
        tfind(&(fdl_bad_entry){sample, fault->ticket.source}, &list->by_record, compare);
    if (known)
        (*known)->sample.times++;
    if (known || list->count == MAX_LISTED)
        return true;
    fdl_bad_entry *entry = fdl_arena_alloc(&list->arena, sizeof *entry);
    sample.name = fdl_arena_text(&list->arena, fdl_plan_record_name(plan, &fault->ticket));
    sample.message = fdl_arena_text(&list->arena, fault->message);
    if (!entry || !sample.name || !sample.message)
        return false;
    *entry = (fdl_bad_entry){sample, fault->ticket.source, list->newest};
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
