#include "api/settings.h"

#include <inttypes.h>
#include <strings.h>

#include "api/sized.h"
#include "core/environment.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/ranks.h"
#include "core/text.h"
#include "device/names.h"

/* Sets `*choice` to the index of the environment variable's value in `names`. Leaves `*choice`
 * unchanged if the variable is not set. */
static fdl_status read_choice_variable(const char *variable, const char *const *names, int *choice,
                                       fdl_error *error)
{
    const char *value = fdl_getenv(variable, NULL);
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

static fdl_status read_environment(fdl_settings *settings, fdl_error *error)
{
    static const char *const switches[] = {"0", "1", "false", "true", "off", "on", NULL};
    int isa = FDL_ISA_AVX512, log = (int)fdl_log_threshold(), autotune = 0;
    FDL_TRY(read_choice_variable("FEEDLINE_CPU", fdl_isa_names, &isa, error));
    FDL_TRY(read_choice_variable("FEEDLINE_LOG", fdl_log_level_names, &log, error));
    FDL_TRY(read_choice_variable("FEEDLINE_AUTOTUNE", switches, &autotune, error));
    settings->run.isa = FDL_MIN((fdl_isa)isa, fdl_cpu_isa());
    settings->run.log = (fdl_log_level)log;
    fdl_options *options = &settings->options;
    options->autotune |= autotune % 2;
    if (!options->autotune_file)
        options->autotune_file = fdl_getenv("FEEDLINE_AUTOTUNE_FILE", NULL);
    if (!options->trace_file)
        options->trace_file = fdl_getenv("FEEDLINE_TRACE", NULL);
    return FDL_OK;
}

/* The default budget is capped at 1 GiB, but a large host has many workers, and each needs scratch
 * memory. So with the default budget, scratch memory gets an allowance that does not count against
 * the budget. The allowance is an eighth of the rank's memory, minus the budget. */
static fdl_status choose_memory(fdl_settings *settings, fdl_error *error)
{
    const char *text = fdl_getenv("FEEDLINE_MEMORY", NULL);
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
    if (options->deliver_to && fdl_device_read_name(options->deliver_to).kind != FDL_NAMES_CUDA)
        return fdl_fail(error, FDL_ERROR_USAGE, "deliver_to is '%s', not cuda or cuda:N",
                        options->deliver_to);
    if (options->deliver_to && options->queue)
        return fdl_fail(error, FDL_ERROR_USAGE, "give either queue or deliver_to");
    return FDL_OK;
}

fdl_status fdl_settings_resolve(const fdl_options *given, fdl_settings *settings, fdl_error *error)
{
    fdl_options options = {0};
    if (given)
        FDL_TRY(fdl_read_sized(&options, sizeof options, given, "fdl_options", error));
    if (options.size && options.size < offsetof(fdl_options, deliver_to))
        options.local_world = 0; /* in an older, smaller struct, these bytes are padding */
    FDL_TRY(check_options(&options, error));
    FDL_TRY(fdl_device_check_name(options.device, error));
    fdl_ranks ranks;
    FDL_TRY(fdl_ranks_choose(&options, &ranks, error));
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
        .tree.default_workers = options.workers == 0,
        .tree.cores = cores,
        .tree.connector = options.connector,
    };
    FDL_TRY(read_environment(settings, error));
    return choose_memory(settings, error);
}
