#include "autotune/history.h"

#include <string.h>

#include "autotune/model.h"
#include "core/base.h"

#define CHANGE 1.3    /* a cost that moves by a smaller factor does not count as changed */
#define CERTAINTY 4.0 /* standard errors */

enum {
    RECENT_TICKS = 3,
    RECENT_SPANS = 4,
};

static int slot_of(int64_t tick)
{
    return (int)(tick % (FDL_HISTORY_TICKS + 1));
}

bool fdl_history_init(fdl_history *history, int stage_count, fdl_arena *arena)
{
    history->series_count = stage_count + 1;
    fdl_activity *all = fdl_arena_zeroed(
        arena, FDL_LENGTH(history->ring) * (size_t)history->series_count, sizeof *all);
    for (size_t i = 0; all && i < FDL_LENGTH(history->ring); i++)
        history->ring[i].series = all + i * (size_t)history->series_count;
    return all != NULL;
}

bool fdl_history_add(fdl_history *history, const fdl_observation *seen)
{
    struct fdl_tick *tick = &history->ring[slot_of(history->ticks)];
    tick->seconds += seen->seconds;
    tick->waited += seen->waited;
    double spans = 0;
    for (int i = 0; i < history->series_count; i++) {
        fdl_activity_add(&tick->series[i],
                         i < seen->stage_count ? &seen->stages[i].activity : &seen->trainer);
        spans += tick->series[i].spans;
    }
    if (spans == 0)
        return false;
    tick = &history->ring[slot_of(++history->ticks)];
    tick->seconds = tick->waited = 0;
    memset(tick->series, 0, (size_t)history->series_count * sizeof *tick->series);
    return true;
}

static int64_t oldest_from(const fdl_history *history, int64_t first)
{
    return FDL_MAX(FDL_MAX(first, 0), history->ticks - FDL_HISTORY_TICKS);
}

fdl_interval fdl_history_between(const fdl_history *history, int series, int64_t first, int64_t end)
{
    fdl_interval sum = {0};
    for (int64_t number = oldest_from(history, first); number < end; number++) {
        const struct fdl_tick *tick = &history->ring[slot_of(number)];
        sum.seconds += tick->seconds;
        sum.waited += tick->waited;
        fdl_activity_add(&sum.activity, &tick->series[series]);
    }
    return sum;
}

/* The spans' squared deviations from their mean cost, each weighted by its samples. */
static double deviation(const fdl_activity *activity)
{
    return fmax(
        activity->squares - fdl_activity_cost(activity) * (activity->cpu + activity->blocked), 0);
}

bool fdl_activity_costs_more(const fdl_activity *one, const fdl_activity *other, double factor)
{
    if (one->spans < 2 || other->spans < 2)
        return false;
    const double own = deviation(one) / (one->spans - 1),
                 others = deviation(other) / (other->spans - 1);
    /* The activity with fewer spans may merely have missed the rare slow ones. */
    const double variance = one->spans < other->spans
                                ? own / one->samples + fmax(own, others) / one->samples
                                : others / other->samples + fmax(own, others) / other->samples;
    const double difference = fdl_activity_cost(one) - fdl_activity_cost(other);
    return fdl_activity_cost(one) > factor * fdl_activity_cost(other) &&
           difference > CERTAINTY * sqrt(variance / 2);
}

int64_t fdl_history_find_change(const fdl_history *history, int series, int64_t first)
{
    for (int64_t middle = history->ticks - RECENT_TICKS; middle > oldest_from(history, first);
         middle--) {
        const fdl_activity recent = fdl_history_since(history, series, middle).activity;
        if (recent.spans < RECENT_SPANS)
            continue;
        const fdl_activity earlier = fdl_history_between(history, series, first, middle).activity;
        const bool changed = fdl_activity_costs_more(&recent, &earlier, CHANGE) ||
                             fdl_activity_costs_more(&earlier, &recent, CHANGE);
        return changed ? middle + 1 : -1; /* tick `middle` may have had both costs */
    }
    return -1;
}
