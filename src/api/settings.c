#include "api/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/sized.h"
#include "core/error.h"
#include "core/launcher.h"
#include "core/memory.h"
#include "core/text.h"
#include "device/devices.h"

enum {
    USUAL_RANKS_PER_HOST = 8, /* one for each GPU of a large server */
};

/* NULL if it is unset or empty. */
static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

/* Leaves `choice` as it is if the variable is not set. */
static fdl_status choose(const char *variable, const char *const *names, int *choice,
                         fdl_error *error)
{
    const char *value = environment(variable);
    fdl_text valid = {""};
    for (int i = 0; value && names[i]; i++) {
        fdl_text_append(&valid, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
        if (strcasecmp(value, names[i]) == 0) {
            *choice = i;
            return FDL_OK;
        }
    }
    return value ? fdl_fail(error, FDL_ERROR_USAGE, "%s is '%s', not %s", variable, value,
                            valid.chars)
                 : FDL_OK;
}

static fdl_status read_switches(fdl_settings *settings, fdl_error *error)
{
    static const char *const switches[] = {"0", "1", "false", "true", "off", "on", NULL};
    int isa = FDL_ISA_AVX512, log = (int)fdl_log_wanted(), autotune = 0;
    FDL_TRY(choose("FEEDLINE_CPU", fdl_isa_names, &isa, error));
    FDL_TRY(choose("FEEDLINE_LOG", fdl_log_level_names, &log, error));
    FDL_TRY(choose("FEEDLINE_AUTOTUNE", switches, &autotune, error));
    settings->run.isa = FDL_MIN((fdl_isa)isa, fdl_cpu_isa());
    settings->run.log = (fdl_log_level)log;
    fdl_options *options = &settings->options;
    options->autotune |= autotune % 2;
    if (!options->autotune_file)
        options->autotune_file = environment("FEEDLINE_AUTOTUNE_FILE");
    if (!options->trace_file)
        options->trace_file = environment("FEEDLINE_TRACE");
    return FDL_OK;
}

/* The default budget is for any host. On a large one with many workers, their scratch memory may
 * also take the rest of the budget's fraction of the rank's memory. */
static fdl_status choose_memory(fdl_settings *settings, fdl_error *error)
{
    const char *text = environment("FEEDLINE_MEMORY");
    fdl_tree_settings *tree = &settings->tree;
    tree->memory = settings->options.memory;
    if (tree->memory == 0 && text && fdl_parse_size(text, &tree->memory, error) != FDL_OK)
        return fdl_fail_within(error, FDL_ERROR_USAGE, "FEEDLINE_MEMORY: ");
    if (tree->memory == 0) {
        const size_t fraction = settings->run.memory_share / FDL_MEMORY_FOR_BUDGET;
        tree->memory = fdl_memory_default_budget(settings->run.memory_share);
        tree->free_scratch = fraction - FDL_MIN(fraction, tree->memory);
    }
    return FDL_OK;
}

static fdl_status check_options(const fdl_options *options, fdl_error *error)
{
    if (options->epochs < 0 && options->epochs != FDL_ENDLESS)
        return fdl_fail(error, FDL_ERROR_USAGE, "epochs cannot be %" PRId64, options->epochs);
    if (options->first_epoch < 0 || options->first_epoch > INT32_MAX)
        return fdl_fail(error, FDL_ERROR_USAGE, "there is no epoch %" PRId64, options->first_epoch);
    if (options->workers < FDL_INLINE || options->workers > FDL_MAX_WORKERS)
        return fdl_fail(error, FDL_ERROR_USAGE, "workers cannot be %d; the most is %d",
                        options->workers, FDL_MAX_WORKERS);
    if (options->connector < 0 || options->connector > FDL_MAX_CONNECTOR)
        return fdl_fail(error, FDL_ERROR_USAGE, "connector cannot be %d; the most is %d",
                        options->connector, FDL_MAX_CONNECTOR);
    if (options->world < 0 || options->world > FDL_MAX_WORLD || options->rank < 0 ||
        options->rank >= FDL_MAX(options->world, 1))
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "rank %d needs a world that is larger, and at most %d, but that is %d",
                        options->rank, FDL_MAX_WORLD, options->world);
    if (options->local_world < 0 || options->local_world > FDL_MAX_WORLD ||
        options->local_rank < 0 ||
        options->local_rank >= (options->local_world ? options->local_world : FDL_MAX_WORLD))
        return fdl_fail(error, FDL_ERROR_USAGE, "there is no local_rank %d in a local_world of %d",
                        options->local_rank, options->local_world);
    if (options->resume_file && options->resume_state)
        return fdl_fail(error, FDL_ERROR_USAGE, "give either resume_file or resume_state");
    return FDL_OK;
}

/* For when the launcher does not say how many of its processes share the host. Too high a guess
 * only costs workers, while too low a one can exhaust the host's memory. */
static int guess_local_world(int world)
{
    const char *first_host = environment("MASTER_ADDR");
    const bool one_host =
        first_host && (strcmp(first_host, "localhost") == 0 || strncmp(first_host, "127.", 4) == 0);
    return one_host ? world : FDL_MIN(world, USUAL_RANKS_PER_HOST);
}

/* Completes what the launcher says about this host, for a process that is `rank` of `world`. Hosts
 * are taken to have neighbouring ranks. */
static void complete_local_ranks(fdl_ranks *launched, int rank, int world)
{
    if (launched->local_world == 0 && launched->world > 0 && fdl_launcher_process() == 0)
        launched->local_world = 1;
    if (launched->local_world == 0) {
        launched->local_world = guess_local_world(FDL_MAX(world, launched->world));
    } else if (launched->world > 0 && world > launched->world) {
        /* Each of the launcher's processes has started several ranks, as mp.spawn does. */
        const int64_t started = FDL_DIVIDE_UP(world, launched->world);
        launched->local_world = (int)FDL_MIN(launched->local_world * started, world);
        launched->local_rank = rank % launched->local_world;
    }
    launched->local_world = FDL_MAX(launched->local_world, launched->local_rank + 1);
    if (launched->local_rank < 0)
        launched->local_rank = launched->world > world ? FDL_MAX(launched->rank, 0) : rank;
}

/* The options' rank and world only divide the data. The host is shared with all of the launcher's
 * processes, also when the options' world is smaller. */
static fdl_status choose_ranks(const fdl_options *options, fdl_ranks *ranks, fdl_error *error)
{
    *ranks = (fdl_ranks){sizeof *ranks};
    const fdl_status status = fdl_launcher_ranks(ranks, error);
    if (options->world == 0)
        FDL_TRY(status);
    const int rank = options->world ? options->rank : ranks->rank,
              world = options->world ? options->world : FDL_MAX(ranks->world, 1);
    complete_local_ranks(ranks, rank, world);
    ranks->rank = rank;
    ranks->world = world;
    if (options->local_world || options->local_rank)
        ranks->local_rank = options->local_rank;
    ranks->local_world = options->local_world
                             ? options->local_world
                             : FDL_MAX(ranks->local_world, options->local_rank + 1);
    return FDL_OK;
}

fdl_status fdl_settings_resolve(const fdl_options *given, fdl_settings *settings, fdl_error *error)
{
    fdl_options options = {0};
    if (given)
        FDL_TRY(fdl_read_sized(&options, sizeof options, given, "fdl_options", error));
    if (options.size && options.size < sizeof options)
        options.local_world = 0; /* the caller's struct has padding there */
    FDL_TRY(check_options(&options, error));
    FDL_TRY(fdl_device_check_name(options.device, error));
    fdl_ranks ranks;
    FDL_TRY(choose_ranks(&options, &ranks, error));
    const int cores = fdl_cpu_share(ranks.local_world),
              workers = options.workers ? options.workers : cores;
    *settings = (fdl_settings){
        .options = options,
        .run.seed = options.seed,
        .run.rank = ranks.rank,
        .run.world = ranks.world,
        .run.local_rank = ranks.local_rank,
        .run.memory_share = fdl_memory_share(ranks.local_world),
        .run.opening_threads = FDL_CLAMP(workers, 1, FDL_MAX_WORKERS),
        .tree.epochs = options.epochs ? options.epochs : 1,
        .tree.first_epoch = options.first_epoch,
        .tree.epoch_ends = options.epoch_ends,
        .tree.workers = FDL_MIN(workers, FDL_MAX_WORKERS),
        .tree.cores = cores,
        .tree.connector = options.connector,
    };
    FDL_TRY(read_switches(settings, error));
    return choose_memory(settings, error);
}
