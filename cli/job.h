/* A pipeline that was opened from a command line, and the limits on running it. */
#ifndef FEEDLINE_CLI_JOB_H
#define FEEDLINE_CLI_JOB_H

#include <signal.h>

#include "cli.h"

#define CLEAR_VIEW "\r\033[J" /* removes a progress bar from a terminal */

typedef struct job {
    fdl_iterator *iterator;
    int64_t epochs, max_steps; /* FDL_ENDLESS for no limit */
    double max_seconds;
    double open_seconds; /* that opening took */
    double start;        /* of the first step */
    int64_t steps, samples;
    int64_t epoch, step_in_epoch; /* of the last step, which counts from 1 */
    int64_t bad_samples;          /* that were skipped or replaced, and have been listed */
    char *state_file;             /* to save to when the job is closed, or NULL */
    bool resumed, pipeline_failed;
    int status; /* to exit with */

    /* If set, it is called several times a second while the job runs. */
    void (*on_tick)(const struct job *job, const fdl_report *report);
    double last_tick;
} job;

/* Set it to end the job at once. */
extern volatile sig_atomic_t job_interrupted;

double seconds_now(void);

/* These tell standard error of the bad samples past the `listed` ones, and of what operators
 * counted. */
void list_bad_samples(const fdl_report *report, int64_t *listed, bool over_view);
void print_counters(const fdl_report *report);

/* What a command reads of each batch. The fields point to the command's own options, and are looked
 * at once those are parsed. Either may be NULL. */
typedef struct job_reads {
    const gboolean *batches; /* if this is false, batches may stay on a device */
    char **const *columns;   /* if this is not NULL, the other columns are dropped */
} job_reads;

/* Parses "PIPELINE [name=value ...]" with the run's options and the command's own, and opens the
 * pipeline. With no limit given, it runs for one epoch. `reads` is NULL for a command that reads
 * everything. Returns an exit status. */
int job_open(job *self, int argc, char **argv, const GOptionEntry *own, const job_reads *reads);

/* The next batch, or NULL at a limit, at the end, or after complaining of an error. Bad samples are
 * listed on standard error meanwhile. */
fdl_batch *job_next(job *self);

/* Complains and returns NULL on failure. */
fdl_report *job_report(job *self);

/* Removes what `on_tick` has drawn. */
void job_clear_view(const job *self);

/* Makes SIGINT, SIGTERM and SIGHUP end the job in good order. A second SIGINT ends the process. */
void job_catch_signals(void);

/* Saves the state, tells standard error what operators counted, closes the pipeline, and returns
 * the exit status. */
int job_close(job *self);

#endif
