/* A pipeline that was opened from a command line, and the limits on running it. */
#ifndef FEEDLINE_CLI_JOB_H
#define FEEDLINE_CLI_JOB_H

#include <signal.h>

#include "cli.h"

typedef struct job {
    fdl_iterator *iterator;
    int64_t epochs, max_steps; /* FDL_ENDLESS for no limit */
    double max_seconds;
    double open_seconds; /* that opening took */
    double start;        /* of the first step */
    int64_t steps, samples;
    int status; /* to exit with */

    /* If set, it is called several times a second while the job runs. */
    void (*on_tick)(const struct job *job);
    double last_tick;
} job;

/* Set it to end the job at once. */
extern volatile sig_atomic_t job_interrupted;

double seconds_now(void);

/* Parses "PIPELINE [name=value ...]" with the run's options and the command's own, and opens the
 * pipeline. With no limit given, it runs for one epoch. Returns an exit status. */
int job_open(job *self, int argc, char **argv, const GOptionEntry *own);

/* The same for a job whose limits are set, and a pipeline, which it frees. */
int job_start(job *self, fdl_pipeline *pipeline, char **variables, const fdl_options *options);

/* The next batch, or NULL at a limit, at the end, or after complaining of an error. */
fdl_batch *job_next(job *self);

/* Complains and returns NULL on failure. */
fdl_report *job_report(job *self);

/* Tells standard error of bad samples and of what operators counted, closes the pipeline, and
 * returns the exit status. */
int job_close(job *self);

#endif
