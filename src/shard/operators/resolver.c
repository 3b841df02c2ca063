#include "shard/operators/resolver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/error.h"

enum {
    CACHED_PASSES = 2,                  /* the end of one pass overlaps the start of the next */
    MAX_REPLACEMENT_DISTANCE = 1 << 24, /* in an endless input */
};

typedef struct fdl_task_list {
    const fdl_operator *op;
    int64_t pass;
    int references; /* under the shared lock */
    max_align_t tasks[];
} fdl_task_list;

struct fdl_task_lists {
    pthread_mutex_t lock;
    int operator_count;
    fdl_task_list *cached[][CACHED_PASSES]; /* by operator id and pass */
};

static void release_locked(fdl_task_list *list)
{
    if (!list || --list->references > 0)
        return;
    if (list->op->descriptor->post)
        list->op->descriptor->post(list->tasks);
    free(list);
}

fdl_task_lists *fdl_task_lists_new(int operator_count)
{
    fdl_task_lists *lists =
        calloc(1, sizeof *lists + (size_t)operator_count * sizeof lists->cached[0]);
    if (!lists)
        return NULL;
    pthread_mutex_init(&lists->lock, NULL);
    lists->operator_count = operator_count;
    return lists;
}

void fdl_task_lists_free(fdl_task_lists *lists)
{
    if (!lists)
        return;
    for (int id = 0; id < lists->operator_count; id++) {
        for (int i = 0; i < CACHED_PASSES; i++)
            release_locked(lists->cached[id][i]);
    }
    pthread_mutex_destroy(&lists->lock);
    free(lists);
}

fdl_resolver *fdl_resolver_new(fdl_task_lists *shared, int first_id, int end_id)
{
    const size_t count = (size_t)(end_id - first_id);
    fdl_resolver *resolver = calloc(
        1, sizeof *resolver + count * (2 * sizeof(void *) + sizeof(fdl_ticket) + sizeof(int)));
    if (!resolver)
        return NULL;
    resolver->shared = shared;
    resolver->first = first_id;
    resolver->count = (int)count;
    resolver->lists = (fdl_task_list **)(resolver + 1);
    resolver->caches = (void **)(resolver->lists + count);
    resolver->tickets = (fdl_ticket *)(resolver->caches + count);
    resolver->branches = (int *)(resolver->tickets + count);
    return resolver;
}

void fdl_resolver_free(fdl_resolver *resolver)
{
    if (!resolver)
        return;
    pthread_mutex_lock(&resolver->shared->lock);
    for (int id = 0; id < resolver->count; id++) {
        release_locked(resolver->lists[id]);
        free(resolver->caches[id]);
    }
    pthread_mutex_unlock(&resolver->shared->lock);
    free(resolver);
}

uint64_t fdl_pass_key(const fdl_operator *op, int64_t pass)
{
    fdl_random random = fdl_random_at(op->random_key, pass, 0, 0);
    return fdl_random_bits(&random);
}

static fdl_status make_list(const fdl_operator *op, int64_t number, fdl_task_list **list,
                            fdl_error *error)
{
    fdl_task_list *made = calloc(1, sizeof *made + op->descriptor->list_size);
    if (!made)
        return fdl_fail_memory(error);
    *made = (fdl_task_list){op, number, 1};
    fdl_pass pass = fdl_operator_input(op);
    pass.number = number;
    pass.key = fdl_pass_key(op, number);
    pass.run_key = fdl_pass_key(op, 0);
    fdl_error_set(error, "it failed with no message");
    const fdl_status status = op->descriptor->pre(op->state, &pass, made->tasks, error);
    if (status != FDL_OK) {
        release_locked(made);
        return status;
    }
    release_locked(*list);
    *list = made;
    return FDL_OK;
}

static fdl_status switch_list(fdl_resolver *resolver, const fdl_operator *op, int64_t pass,
                              fdl_error *error)
{
    fdl_task_list **cached = &resolver->shared->cached[op->id][pass % CACHED_PASSES];
    fdl_status status = FDL_OK;
    pthread_mutex_lock(&resolver->shared->lock);
    if (!*cached || (*cached)->pass != pass)
        status = make_list(op, pass, cached, error);
    if (status == FDL_OK) {
        (*cached)->references++;
        release_locked(resolver->lists[op->id - resolver->first]);
        resolver->lists[op->id - resolver->first] = *cached;
    }
    pthread_mutex_unlock(&resolver->shared->lock);
    return status;
}

static inline fdl_status check_limit(const fdl_lookup *lookup, fdl_error *error)
{
    if (lookup->pass > FDL_MAX_LENGTH || lookup->position > FDL_MAX_LENGTH)
        return fdl_fail(error, FDL_ERROR_USAGE, "it would go beyond 2^62 samples or passes");
    return FDL_OK;
}

/* Copies of one record in a pass must get different random draws. */
static inline void salt_copies(const fdl_operator *selector, fdl_lookup *lookup)
{
    if (selector->flags & FDL_REPEATS) {
        const uint64_t rank = selector->partitioned ? (uint64_t)selector->run->rank : 0;
        lookup->salt = fdl_hash(fdl_hash(lookup->salt, rank), (uint64_t)lookup->position);
    }
}

static inline fdl_status find_tasks(fdl_resolver *resolver, const fdl_operator *selector,
                                    int64_t pass, const void **tasks, fdl_error *error)
{
    fdl_task_list *const *list = &resolver->lists[selector->id - resolver->first];
    if (selector->descriptor->pre && (!*list || (*list)->pass != pass))
        FDL_TRY(switch_list(resolver, selector, pass, error));
    *tasks = *list ? (*list)->tasks : NULL;
    return FDL_OK;
}

static inline fdl_status step(fdl_resolver *resolver, const fdl_operator *selector,
                              fdl_lookup *lookup, fdl_error *error)
{
    salt_copies(selector, lookup);
    resolver->failed = selector;
    if (selector->as_selector->map) {
        selector->as_selector->map(selector, lookup);
        return check_limit(lookup, error);
    }

    const void *tasks = NULL;
    FDL_TRY(find_tasks(resolver, selector, lookup->pass, &tasks, error));
    lookup->position = selector->descriptor->execute(selector->state, tasks, lookup->position);
    const int64_t count = selector->as_selector->previous->length;
    if (lookup->position < 0 || lookup->position >= count)
        return fdl_fail(error, FDL_ERROR_USAGE, "it chose position %" PRId64 " of %" PRId64,
                        lookup->position, count);
    return FDL_OK;
}

fdl_status fdl_resolver_step(fdl_resolver *resolver, const fdl_operator *selector,
                             fdl_lookup *lookup, fdl_error *error)
{
    return step(resolver, selector, lookup, error);
}

/* A replacement for a bad record is drawn from the order before `partition`, so it is the same on
 * any number of ranks. */
static inline void replace_if_due(const fdl_operator *selector, fdl_lookup *lookup)
{
    if (lookup->replacements == 0 || selector->partitioned)
        return;
    const fdl_random_key key = {selector->run->seed, FDL_STREAM_REPLACEMENT};
    fdl_random random =
        fdl_random_at(key, lookup->pass, lookup->position, (uint64_t)lookup->replacements);
    const int64_t length = selector->length;
    lookup->salt = fdl_hash(lookup->salt, (uint64_t)lookup->position);
    lookup->position +=
        1 +
        fdl_random_below(&random, length == FDL_ENDLESS ? MAX_REPLACEMENT_DISTANCE : length - 1);
    lookup->position %= length == FDL_ENDLESS ? FDL_MAX_LENGTH : length;
    lookup->replacements = 0;
}

static inline void set_ticket(fdl_resolver *resolver, const fdl_operator *branch, fdl_ticket ticket)
{
    *fdl_resolver_ticket(resolver, branch->id) = ticket;
    resolver->branches[resolver->branch_count++] = branch->id;
}

static fdl_status step_through_join(fdl_resolver *resolver, const fdl_operator *join,
                                    fdl_lookup *lookup, fdl_error *error)
{
    void **cache = &resolver->caches[join->id - resolver->first];
    resolver->failed = join;
    if (!*cache && join->as_join->cache_size > 0 &&
        !(*cache = calloc(1, join->as_join->cache_size)))
        return fdl_fail_memory(error);
    FDL_TRY(join->as_join->map(join, lookup, *cache, error));
    return check_limit(lookup, error);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static fdl_status look_up(fdl_resolver *resolver, const fdl_operator *op, fdl_lookup *lookup,
                          fdl_error *error)
{
    for (op = op->last_selector; op->as_selector->previous; op = op->as_selector->previous) {
        replace_if_due(op, lookup);
        FDL_TRY(step(resolver, op, lookup, error));
    }
    replace_if_due(op, lookup);
    if (op->input_count == 0) {
        set_ticket(
            resolver, op,
            (fdl_ticket){lookup->pass, lookup->position, lookup->salt, op->id, lookup->padding});
        return FDL_OK;
    }

    const fdl_lookup at_join = *lookup;
    FDL_TRY(step_through_join(resolver, op, lookup, error));
    const bool all = lookup->input == FDL_ALL_INPUTS;
    const int first = all ? 0 : lookup->input, end = all ? op->input_count : first + 1;
    for (int i = first; i < end; i++) {
        *lookup = all ? at_join : *lookup;
        /* An endless input goes on from one of the join's passes to the next. */
        if (all && op->inputs[i]->length == FDL_ENDLESS && op->length != FDL_ENDLESS) {
            lookup->position = fdl_multiply_add(lookup->pass, op->length, lookup->position);
            lookup->pass = 0;
            FDL_TRY(check_limit(lookup, error));
        }
        FDL_TRY(look_up(resolver, op->inputs[i], lookup, error));
    }
    set_ticket(resolver, op, *fdl_resolver_ticket(resolver, op->inputs[first]->node.branch));
    return FDL_OK;
}

fdl_status fdl_resolve_position(fdl_resolver *resolver, const fdl_operator *op, fdl_lookup *lookup,
                                fdl_error *error)
{
    /* Of thousands of branches, only those that the last position went through need clearing. */
    if (op->node.first < op->node.branch) {
        for (int id = op->node.first; resolver->resolved != op && id < op->node.branch; id++)
            fdl_resolver_ticket(resolver, id)->source = -1;
        for (int i = 0; i < resolver->branch_count; i++) {
            if (resolver->branches[i] != op->node.branch)
                fdl_resolver_ticket(resolver, resolver->branches[i])->source = -1;
        }
    }
    resolver->resolved = op;
    resolver->branch_count = 0;
    return look_up(resolver, op, lookup, error);
}

/* Takes positions that are all in one pass through a selector that has `execute_many`. */
static bool step_together(fdl_resolver *resolver, const fdl_operator *selector, int64_t pass,
                          int64_t *positions, int64_t count)
{
    const void *tasks = NULL;
    fdl_error ignored;
    if (find_tasks(resolver, selector, pass, &tasks, &ignored) != FDL_OK)
        return false;
    selector->as_selector->execute_many(selector, tasks, positions, count);
    return true;
}

/* The tickets hold the rest of each position's lookup. */
static bool step_many(fdl_resolver *resolver, const fdl_operator *selector, int64_t *positions,
                      int64_t count, fdl_ticket *tickets, bool *one_pass)
{
    if (selector->as_selector->execute_many && *one_pass)
        return step_together(resolver, selector, tickets->pass, positions, count);
    fdl_error ignored;
    for (int64_t i = 0; i < count; i++) {
        fdl_ticket *ticket = &tickets[i];
        fdl_lookup lookup = {ticket->pass, positions[i], ticket->salt, ticket->padding};
        if (step(resolver, selector, &lookup, &ignored) != FDL_OK)
            return false;
        positions[i] = lookup.position;
        *ticket = (fdl_ticket){lookup.pass, 0, lookup.salt, ticket->source, lookup.padding};
        *one_pass &= lookup.pass == tickets->pass;
    }
    return true;
}

bool fdl_resolve_positions(fdl_resolver *resolver, const fdl_operator *op, int64_t pass,
                           int64_t *positions, int64_t count, fdl_ticket *tickets)
{
    if (op->node.first < op->node.branch)
        return false;
    const int source = op->node.branch;
    /* Usually this loop takes all the selectors, so that each ticket is written only once. */
    for (op = op->last_selector; op->as_selector->previous && op->as_selector->execute_many;
         op = op->as_selector->previous) {
        if (!step_together(resolver, op, pass, positions, count))
            return false;
    }
    for (int64_t i = 0; i < count; i++)
        tickets[i] = (fdl_ticket){pass, positions[i], .source = source};
    if (!op->as_selector->previous)
        return true;
    for (bool one_pass = true; op->as_selector->previous; op = op->as_selector->previous) {
        if (!step_many(resolver, op, positions, count, tickets, &one_pass))
            return false;
    }
    for (int64_t i = 0; i < count; i++)
        tickets[i].record = positions[i];
    return true;
}
