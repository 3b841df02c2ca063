/* Reads Slurm's environment variables for a task that srun has started. */
#ifndef FDL_CORE_SRUN_H
#define FDL_CORE_SRUN_H

#define FDL_SRUN_RANK "SLURM_PROCID"
/* SLURM_NTASKS is unsuitable, because it is also set in a batch script, which is a single
 * process. */
#define FDL_SRUN_WORLD "SLURM_STEP_NUM_TASKS"
#define FDL_SRUN_LOCAL_RANK "SLURM_LOCALID"
#define FDL_SRUN_LOCAL_WORLD "SLURM_STEP_TASKS_PER_NODE"

/* Whether the other tasks of this process's step really run. A step's variables can also be
 * inherited by a process that runs alone. */
typedef enum fdl_srun_task {
    FDL_SRUN_ONE_OF_THE_TASKS,
    FDL_SRUN_ALONE,
    FDL_SRUN_MAY_BE_ALONE,
} fdl_srun_task;

fdl_srun_task fdl_srun_classify_task(void);

/* Returns 0 if Slurm does not say. */
int fdl_srun_tasks_on_this_node(void);

#endif
