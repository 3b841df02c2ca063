/* A job is a pipeline that a command opens from its arguments and runs until a limit on epochs,
 * steps or seconds is reached. */
#ifndef FEEDLINE_CLI_JOB_H
#define FEEDLINE_CLI_JOB_H

#include <signal.h>

#include "cli.h"

#define CLEAR_VIEW "\r\033[J" /* removes a progress bar from a terminal */

typedef struct job {
    fdl_iterator *iterator;
    int64_t epochs, max_steps; /* FDL_ENDLESS for no limit */
    double max_seconds;
    double open_seconds; /* how long opening the pipeline took */
    double start;        /* the time at which the first step began */
    int64_t steps, samples;
    int64_t epoch, step_in_epoch; /* of the latest step; `step_in_epoch` counts from 1 */
    int64_t bad_samples;          /* how many skipped or replaced samples have been printed */
    char *state_file;             /* where job_close() saves the state, or NULL */
    bool resumed, pipeline_failed;
    int status; /* the exit status */

    /* An optional callback, which is called several times a second while the job runs. */
    void (*on_tick)(const struct job *job, const fdl_report *report);
    double last_tick;
} job;

/* Setting this flag ends the job at once. */
extern volatile sig_atomic_t job_interrupted;

double seconds_now(void);

/* Both print on standard error. list_bad_samples() prints the bad samples after the first
 * `*listed`, and updates `*listed`. With `clear_view`, it first erases the progress bar.
 * print_counters() prints the operators' counters that are not zero. */
void list_bad_samples(const fdl_report *report, int64_t *listed, bool clear_view);
void print_counters(const fdl_report *report);

/* Says which parts of each batch a command reads. The fields point to the variables of the
 * command's options, and job_open() reads them after parsing. Either field may be NULL. */
typedef struct job_reads {
    const gboolean *batches; /* if `*batches` is false, batches may stay on a device */
    char **const *columns;   /* if `*columns` is not NULL, all other columns are dropped */
} job_reads;

/* Parses "PIPELINE [name=value ...]" with the shared options and `command_options`, and opens the
 * pipeline. If no limit is given, the job runs for one epoch. `reads` is NULL for a command that
 * reads everything. Returns an exit status. */
int job_open(job *self, int argc, char **argv, const GOptionEntry *command_options,
             const job_reads *reads);

/* Returns the next batch. Returns NULL at a limit, at the end of the data, or after printing an
 * error. While it waits, it prints new bad samples on standard error. */
fdl_batch *job_next(job *self);

/* On failure, prints the error and returns NULL. */
fdl_report *job_report(job *self);

/* Removes what `on_tick` has drawn. */
void job_clear_view(const job *self);

/* Makes SIGINT, SIGTERM and SIGHUP end the job cleanly. A second SIGINT ends the process. */
void job_catch_signals(void);

/* Saves the state if that was requested, prints the operators' counters on standard error, and
 * closes the pipeline. Returns the exit status. */
int job_close(job *self);

#endif
