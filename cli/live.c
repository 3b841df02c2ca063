#include "live.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    MAX_STAGES = 16,
};

#define SMOOTHING 0.3

/* A stage's totals at the last tick, and its rates, smoothed over about half a second. */
typedef struct stage_rates {
    double seconds, samples, busy, cpu;
    double samples_rate, busy_rate, cpu_rate;
} stage_rates;

static void append_bar(GString *text, double fraction, int width)
{
    g_string_append_c(text, '[');
    for (int i = 0; i < width; i++)
        g_string_append_c(text, i < fraction * width - 0.5 ? '#' : '.');
    g_string_append_c(text, ']');
}

/* The bar shows the progress towards the nearest limit: of seconds, steps or epochs. */
static void append_progress(GString *text, const job *self, const fdl_report *report)
{
    const double seconds = seconds_now() - self->start;
    const int64_t length = fdl_iterator_length(self->iterator);
    double done = seconds / self->max_seconds;
    if (self->max_steps != FDL_ENDLESS)
        done = fmax(done, (double)self->steps / (double)self->max_steps);
    if (self->epochs != FDL_ENDLESS && length > 0)
        done = fmax(done, ((double)self->epoch + (double)self->step_in_epoch / (double)length) /
                              (double)self->epochs);
    append_bar(text, done, 20);
    g_string_append_printf(text, " %3.0f%%  step %" PRId64 "  %.0f samples/s  %.0f MB buffered",
                           100 * done, self->steps, (double)self->samples / seconds,
                           (double)report->memory_used / 1e6);
    if (self->bad_samples > 0)
        g_string_append_printf(text, "  %" PRId64 " bad", self->bad_samples);
}

static void update_rate(double *rate, double *last, double total, double seconds)
{
    *rate += SMOOTHING * ((total - *last) / fmax(seconds, 1e-3) - *rate);
    *last = total;
}

static void append_stage(GString *text, const fdl_report *report, int index)
{
    static stage_rates all_rates[MAX_STAGES];
    stage_rates *rates = &all_rates[index];
    const fdl_stage_report *stage = report->stages[index];
    const double seconds = report->seconds - rates->seconds;
    rates->seconds = report->seconds;
    update_rate(&rates->samples_rate, &rates->samples, (double)stage->samples, seconds);
    update_rate(&rates->busy_rate, &rates->busy, stage->busy_seconds, seconds);
    update_rate(&rates->cpu_rate, &rates->cpu, stage->cpu_seconds, seconds);

    g_string_append_printf(text, "\n%5d %7d %4.0f%% %5.1f %10.0f  ", index, stage->workers,
                           fmin(100, 100 * rates->busy_rate / MAX(stage->workers, 1)),
                           rates->cpu_rate, rates->samples_rate);
    append_bar(text, (double)stage->filled / stage->connector, 8);
    g_string_append_printf(text, " %4d/%-4d", stage->filled, stage->connector);
    for (int n = 0; n < stage->operator_count; n++)
        g_string_append_printf(text, " %s", report->operators[stage->first_operator + n]->name);
}

void draw_live_view(const job *self, const fdl_report *report)
{
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    const int columns = size.ws_col ? size.ws_col : 80, rows = size.ws_row ? size.ws_row : 24;

    g_autoptr(GString) text = g_string_new(NULL);
    append_progress(text, self, report);
    g_string_append(text, "\nstage workers  busy cores  samples/s  connector            operators");
    for (int i = 0; i < MIN(report->stage_count, MIN(MAX_STAGES, rows - 4)); i++)
        append_stage(text, report, i);
    if (report->decision_count > 0)
        g_string_append_printf(text, "\n%s", report->decisions[report->decision_count - 1]->text);

    /* Cut lines to the terminal's width. After a wrapped line, the cursor would not move back up
     * far enough. */
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    g_string_assign(text, CLEAR_VIEW);
    for (char **line = lines; *line; line++)
        g_string_append_printf(text, "%s%.*s", line == lines ? "" : "\n", columns - 1, *line);
    fprintf(stderr, "%s\033[%uA\r", text->str, g_strv_length(lines) - 1);
}
