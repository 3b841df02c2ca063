/* Printing a run's report, for people and for programs. */
#ifndef FEEDLINE_CLI_SUMMARY_H
#define FEEDLINE_CLI_SUMMARY_H

#include "cli.h"

typedef struct summary {
    const fdl_report *report;
    double seconds;             /* from the first step on */
    double first_batch_seconds; /* from before the pipeline was opened */
    const char *digest;         /* NULL unless asked for */
} summary;

void print_summary(const summary *run);
void print_summary_json(const summary *run);

/* Each stage's operators and settings. */
json_t *stages_json(const fdl_report *report);

#endif
