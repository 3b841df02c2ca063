/* The view of a running pipeline on a terminal: a progress bar, and a line for each stage. */
#ifndef FEEDLINE_CLI_LIVE_H
#define FEEDLINE_CLI_LIVE_H

#include "job.h"

/* For a job's `on_tick`. It leaves the cursor where it began. */
void draw_live_view(const job *self, const fdl_report *report);

#endif
