/* Which ranks a run takes to share its host. tests/cli/test_launchers.py checks the data. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/settings.h"
#include "core/base.h"
#include "core/launcher.h"
#include "core/memory.h"
#include "support/suite.h"

#define TORCHRUN "RANK=13 WORLD_SIZE=16 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4"
#define SRUN "SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=11 SLURM_LOCALID=1 SLURM_NODEID=2 "

static const struct {
    const char *variables;
    fdl_options options;
    int local_rank, local_world;
} hosts[] = {
    {"", {0}, 0, 1},
    {TORCHRUN, {0}, 1, 4},
    {TORCHRUN, {.world = 1}, 1, 4},
    {TORCHRUN, {.rank = 6, .world = 8}, 1, 4},
    {TORCHRUN, {.local_world = 2}, 0, 2},
    {TORCHRUN, {.local_rank = 3}, 3, 4},
    {"RANK=5 WORLD_SIZE=6 LOCAL_RANK=2 LOCAL_SIZE=3", {0}, 2, 3}, /* DeepSpeed */
    {"PMI_RANK=5 PMI_SIZE=6 MPI_LOCALRANKID=2 MPI_LOCALNRANKS=3", {0}, 2, 3},
    {"PALS_RANKID=13 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=12", {.rank = 13, .world = 24}, 1, 12},
    {SRUN "SLURM_STEP_TASKS_PER_NODE=4(x2),3", {0}, 1, 3},
    {SRUN "SLURM_STEP_TASKS_PER_NODE=3,4(x2)", {0}, 1, 4},
    {SRUN "SLURM_STEP_TASKS_PER_NODE=4(x2),3 RANK=9 WORLD_SIZE=11", {0}, 1, 3},
    {SRUN "SLURM_STEP_TASKS_PER_NODE=4(x2),3 PMIX_RANK=9", {0}, 1, 3},
    /* mp.spawn: alone, with all ranks on this host, and inside one task for each of two nodes */
    {"", {.rank = 2, .world = 4}, 2, 4},
    {"", {.rank = 2, .world = 64}, 2, 8},
    {"MASTER_ADDR=127.0.0.1", {.rank = 2, .world = 16}, 2, 16},
    {"SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0 SLURM_STEP_TASKS_PER_NODE=1(x2)",
     {.rank = 6, .world = 8},
     2,
     4},
    /* Lightning's ddp before it has a process group, and its ddp_spawn */
    {"WORLD_SIZE=4 LOCAL_RANK=1", {.world = 1}, 1, 4},
    {"LOCAL_RANK=1", {.rank = 3, .world = 4}, 1, 4},
};

START_TEST(the_host_is_shared_among_the_ranks_on_it)
{
    clearenv();
    static char variables[256];
    snprintf(variables, sizeof variables, "%s", hosts[_i].variables);
    for (char *entry = strtok(variables, " "); entry; entry = strtok(NULL, " "))
        putenv(entry);
    fdl_options options = hosts[_i].options;
    options.size = sizeof options;
    fdl_settings settings;
    ck_assert_int_eq(fdl_settings_resolve(&options, &settings, NULL), FDL_OK);
    ck_assert_int_eq(settings.run.local_rank, hosts[_i].local_rank);
    ck_assert_uint_eq(settings.run.memory_share, fdl_memory_share(1) / hosts[_i].local_world);
    ck_assert_int_eq(settings.tree.cores, fdl_cpu_share(hosts[_i].local_world));
}
END_TEST

START_TEST(a_local_rank_counts_without_a_rank)
{
    clearenv();
    fdl_ranks ranks = {sizeof ranks};
    ck_assert_int_eq(fdl_launcher_ranks(&ranks, NULL), FDL_OK);
    ck_assert(ranks.world == 0 && ranks.local_rank == -1 && ranks.local_world == 0);
    setenv("WORLD_SIZE", "4", 1);
    setenv("LOCAL_RANK", "3", 1);
    ck_assert_int_eq(fdl_launcher_ranks(&ranks, NULL), FDL_ERROR_USAGE);
    ck_assert(ranks.rank == -1 && ranks.world == 4 && ranks.local_rank == 3);
}
END_TEST

START_TEST(a_local_rank_outside_the_local_world_is_refused)
{
    const fdl_options options = {sizeof options, .local_world = 2, .local_rank = 2};
    ck_assert_int_eq(fdl_settings_resolve(&options, &(fdl_settings){0}, NULL), FDL_ERROR_USAGE);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_host_is_shared_among_the_ranks_on_it, 0, FDL_LENGTH(hosts));
    tcase_add_test(tests, a_local_rank_counts_without_a_rank);
    tcase_add_test(tests, a_local_rank_outside_the_local_world_is_refused);
}
