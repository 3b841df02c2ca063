#include "device/prepared.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/error.h"

typedef struct entry {
    uint64_t hash; /* of the options */
    const fdl_kernel *kernel;
    char *options;
    cl_program program;
    cl_kernel compiled;
    int64_t used_at; /* 0 if the entry is empty */
} entry;

struct fdl_prepared {
    fdl_program_target target;
    pthread_mutex_t lock; /* guards the rest */
    int64_t clock;
    fdl_prepared_counts counts;
    entry entries[FDL_MAX_PREPARED];
};

fdl_prepared *fdl_prepared_new(fdl_program_target target)
{
    fdl_prepared *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->target = target;
    pthread_mutex_init(&made->lock, NULL);
    return made;
}

/* Launches that are still queued hold their own references to the kernel. */
static void clear(entry *old)
{
    if (old->compiled)
        clReleaseKernel(old->compiled);
    if (old->program)
        clReleaseProgram(old->program);
    free(old->options);
    *old = (entry){0};
}

void fdl_prepared_free(fdl_prepared *prepared)
{
    if (!prepared)
        return;
    for (int i = 0; i < FDL_MAX_PREPARED; i++)
        clear(&prepared->entries[i]);
    pthread_mutex_destroy(&prepared->lock);
    free(prepared);
}

static fdl_status prepare_locked(fdl_prepared *prepared, entry *made, const entry *sibling,
                                 fdl_error *error)
{
    fdl_prepared_counts *counts = &prepared->counts;
    if (!made->options)
        return fdl_fail_memory(error);
    if (sibling) {
        clRetainProgram(made->program = sibling->program);
    } else {
        bool loaded = false;
        FDL_TRY(fdl_program_build(&prepared->target, made->kernel->source, made->options,
                                  &made->program, &loaded, error));
        ++*(loaded ? &counts->loaded : &counts->compiled);
    }
    cl_int code = CL_SUCCESS;
    made->compiled = clCreateKernel(made->program, made->kernel->name, &code);
    return fdl_cl_check(code, "find it in its program", error);
}

static fdl_status find_locked(fdl_prepared *prepared, const fdl_kernel *kernel, const char *options,
                              cl_kernel *compiled, fdl_error *error)
{
    const uint64_t hash = XXH3_64bits(options, strlen(options));
    entry *oldest = prepared->entries, *sibling = NULL;
    for (entry *held = prepared->entries; held < prepared->entries + FDL_MAX_PREPARED; held++) {
        oldest = held->used_at < oldest->used_at ? held : oldest;
        if (!held->used_at || held->hash != hash || held->kernel->source != kernel->source ||
            strcmp(held->options, options) != 0)
            continue;
        sibling = held;
        if (held->kernel == kernel) {
            held->used_at = ++prepared->clock;
            prepared->counts.hits++;
            *compiled = held->compiled;
            return FDL_OK;
        }
    }
    entry made = {hash, kernel, strdup(options), .used_at = ++prepared->clock};
    const fdl_status status = prepare_locked(prepared, &made, sibling, error);
    if (status != FDL_OK) {
        clear(&made);
        return status;
    }
    prepared->counts.held += oldest->used_at == 0;
    clear(oldest);
    *oldest = made;
    *compiled = made.compiled;
    return FDL_OK;
}

fdl_status fdl_prepared_acquire(fdl_prepared *prepared, const fdl_kernel *kernel,
                                const char *options, cl_kernel *compiled, fdl_error *error)
{
    pthread_mutex_lock(&prepared->lock);
    const fdl_status status = find_locked(prepared, kernel, options, compiled, error);
    if (status != FDL_OK)
        fdl_prepared_release(prepared);
    return status;
}

void fdl_prepared_release(fdl_prepared *prepared)
{
    pthread_mutex_unlock(&prepared->lock);
}

fdl_prepared_counts fdl_prepared_count(fdl_prepared *prepared)
{
    pthread_mutex_lock(&prepared->lock);
    const fdl_prepared_counts counts = prepared->counts;
    pthread_mutex_unlock(&prepared->lock);
    return counts;
}
