/* What all operators of one run share. */
#ifndef FDL_CORE_RUN_H
#define FDL_CORE_RUN_H

#include <feedline/device.h>
#include <feedline/duplicates.h>
#include <feedline/operator.h>

#include "core/cpu.h"
#include "core/log.h"

/* The device that a run's options name, and what the first operator to use one has opened. */
typedef struct fdl_device_choice {
    const char *name; /* may be NULL; only until the operators have started */
    void *queue;      /* the trainer's OpenCL queue, or NULL; only src/device/ uses it */
    bool keeps_batches;
    struct fdl_renderer *renderer;
    const char *chosen; /* its name; NULL for the host */
} fdl_device_choice;

struct fdl_names;

typedef enum fdl_on_error {
    FDL_ON_ERROR_UNSET = -1,
    FDL_ON_ERROR_FAIL,
    FDL_ON_ERROR_SKIP,
    FDL_ON_ERROR_REPLACE,
} fdl_on_error;

typedef struct fdl_run {
    uint64_t seed;
    int rank, world;
    int local_rank;      /* on this host; it chooses the GPU */
    size_t memory_share; /* this rank's part of the host's memory; see core/memory.h */
    fdl_isa isa;
    fdl_log_level log;
    fdl_device_choice *device_choice;
    fdl_operator *operators; /* by id; each comes after its inputs */
    int operator_count;
    fdl_on_error on_error;         /* of the first operator that gives one; the others follow it */
    struct fdl_resolver *resolver; /* for fdl_operator_peek() */
    /* For operators that open: see engine/run/content.h, and the threads that it may use. */
    fdl_status (*hash_records)(fdl_operator *source, fdl_content_hash **hashes, fdl_error *error);
    int opening_threads;
    /* Where a pipeline has many sources, they all download through one client; else this is NULL.
     */
    struct fdl_client **shared_client;
    /* For a source that reads through another: gives that one a state, with these as its `path`. */
    fdl_status (*bind_source)(fdl_operator *source, const struct fdl_names *paths,
                              fdl_error *error);
} fdl_run;

#endif
