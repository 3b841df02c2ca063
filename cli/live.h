/* The live view of a running pipeline on a terminal: a progress bar, and a line for each stage. */
#ifndef FEEDLINE_CLI_LIVE_H
#define FEEDLINE_CLI_LIVE_H

#include "job.h"

/* A job's `on_tick` callback. It returns the cursor to where the view begins. */
void draw_live_view(const job *self, const fdl_report *report);

#endif
