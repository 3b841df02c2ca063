#include "api/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "api/launcher.h"
#include "api/sized.h"
#include "core/error.h"

enum {
    DEFAULT_MEMORY = 1 << 30,
};

/* NULL if it is unset or empty. */
static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static fdl_status choose_isa(fdl_isa *isa, fdl_error *error)
{
    const char *limit = environment("FEEDLINE_CPU");
    const fdl_isa best = *isa = fdl_cpu_isa();
    for (fdl_isa named = FDL_ISA_C; limit && fdl_isa_names[named]; named++) {
        *isa = FDL_MIN(named, best);
        if (strcasecmp(limit, fdl_isa_names[named]) == 0)
            return FDL_OK;
    }
    if (limit)
        return fdl_fail(error, FDL_ERROR_USAGE, "FEEDLINE_CPU is '%s', not c, avx2 or avx512",
                        limit);
    return FDL_OK;
}

static fdl_status choose_memory(size_t given, size_t *memory, fdl_error *error)
{
    const char *text = environment("FEEDLINE_MEMORY");
    *memory = given ? given : DEFAULT_MEMORY;
    if (!given && text && fdl_parse_size(text, memory, error) != FDL_OK)
        return fdl_fail_within(error, FDL_ERROR_USAGE, "FEEDLINE_MEMORY: ");
    return FDL_OK;
}

static fdl_status check_options(const fdl_options *options, fdl_error *error)
{
    if (options->epochs < 0 && options->epochs != FDL_ENDLESS)
        return fdl_fail(error, FDL_ERROR_USAGE, "epochs cannot be %" PRId64, options->epochs);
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
    if (options->resume_file && options->resume_state)
        return fdl_fail(error, FDL_ERROR_USAGE, "give either resume_file or resume_state");
    return FDL_OK;
}

fdl_status fdl_settings_resolve(const fdl_options *given, fdl_settings *settings, fdl_error *error)
{
    fdl_options options = {0};
    if (given)
        FDL_TRY(fdl_read_sized(&options, sizeof options, given, "fdl_options", error));
    FDL_TRY(check_options(&options, error));
    fdl_ranks ranks;
    const fdl_status launched = fdl_launcher_ranks(&ranks, error);
    if (options.world == 0)
        FDL_TRY(launched);
    const int workers = options.workers ? options.workers : fdl_cpu_share(ranks.on_this_host);
    *settings = (fdl_settings){
        .options = options,
        .run.seed = options.seed,
        .run.rank = options.world ? options.rank : ranks.rank,
        .run.world = options.world ? options.world : ranks.world,
        .tree.epochs = options.epochs ? options.epochs : 1,
        .tree.workers = FDL_MIN(workers, FDL_MAX_WORKERS),
        .tree.connector = options.connector,
    };
    FDL_TRY(choose_isa(&settings->run.isa, error));
    return choose_memory(options.memory, &settings->tree.memory, error);
}
