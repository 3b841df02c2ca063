/* Prints a run's report, as text or as JSON. */
#ifndef FEEDLINE_CLI_SUMMARY_H
#define FEEDLINE_CLI_SUMMARY_H

#include "cli.h"

typedef struct summary {
    const fdl_report *report;
    double seconds;             /* since the first batch was requested */
    double first_batch_seconds; /* includes the time to open the pipeline */
    const char *digest;         /* NULL unless asked for */
} summary;

void print_summary(const summary *run);
void print_summary_json(const summary *run);

/* Each stage's operators and settings. */
json_t *stages_json(const fdl_report *report);

#endif
