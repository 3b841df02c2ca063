#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "job.h"
#include "npy.h"

/* With enough digits to give the same bits back. JSON has no numbers for the rest. */
static void print_float(double number, int digits)
{
    if (isfinite(number))
        printf("%.*g", digits, number);
    else
        fputs(isnan(number) ? "\"NaN\"" : number > 0 ? "\"Infinity\"" : "\"-Infinity\"", stdout);
}

static void print_element(const fdl_tensor *tensor, int64_t index)
{
    const fdl_string *strings = tensor->data;
    if (tensor->dtype == FDL_TEXT) {
        print_json(json_text(strings[index].data, strings[index].size));
    } else if (tensor->dtype == FDL_BYTES) {
        g_autofree char *text =
            g_base64_encode((const guchar *)strings[index].data, strings[index].size);
        printf("\"%s\"", text);
    } else if (tensor->dtype == FDL_INT64) {
        printf("%" PRId64, ((const int64_t *)tensor->data)[index]);
    } else if (tensor->dtype == FDL_UINT64) {
        printf("%" PRIu64, ((const uint64_t *)tensor->data)[index]);
    } else if (tensor->dtype == FDL_BOOL) {
        fputs(((const uint8_t *)tensor->data)[index] ? "true" : "false", stdout);
    } else {
        const bool wide = tensor->dtype == FDL_FLOAT64 || tensor->dtype == FDL_INT32 ||
                          tensor->dtype == FDL_UINT32;
        print_float(fdl_tensor_number(tensor, index), wide ? 17 : 9);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): at most FDL_MAX_DIMS deep */
static void print_nested(const fdl_tensor *tensor, int dimension, int64_t *index)
{
    if (dimension == tensor->ndim) {
        print_element(tensor, (*index)++);
        return;
    }
    putchar('[');
    for (int64_t i = 0; i < tensor->shape[dimension]; i++) {
        fputs(i > 0 ? ", " : "", stdout);
        print_nested(tensor, dimension + 1, index);
    }
    putchar(']');
}

static void print_line(const fdl_batch *batch, char **columns)
{
    putchar('{');
    for (char **name = columns; *name; name++) {
        fputs(name > columns ? ", " : "", stdout);
        print_json(json_name(*name));
        fputs(": ", stdout);
        print_nested(fdl_batch_column(batch, *name), 0, &(int64_t){0});
    }
    puts("}");
}

/* What the names of a column's files begin with. The caller frees it. */
static char *file_stem(const char *column)
{
    return g_strdelimit(g_strdup(column), "/", '_');
}

static int prepare_folder(const char *folder, char **columns)
{
    for (char **name = columns; *name; name++) {
        g_autofree char *stem = file_stem(*name);
        for (char **earlier = columns; earlier < name; earlier++) {
            g_autofree char *taken = file_stem(*earlier);
            if (strcmp(stem, taken) == 0)
                return print_error(
                    EXIT_USAGE,
                    "--npy: the columns '%s' and '%s' would share their files; rename one",
                    *earlier, *name);
        }
    }
    if (strstr(folder, "://"))
        return print_error(EXIT_USAGE, "--npy takes a folder on a disk, and not a URL");
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return print_error(EXIT_FAILURE, "cannot make the folder %s: %s", folder, strerror(errno));
    return EXIT_SUCCESS;
}

static char *file_path(const char *folder, const char *column, int64_t step)
{
    g_autofree char *stem = file_stem(column);
    return g_strdup_printf("%s/%s-%06" PRId64 ".npy", folder, stem, step);
}

/* A resumed run goes on after the files of the run before it. */
static int64_t count_files(const char *folder, const char *column)
{
    for (int64_t step = 0;; step++) {
        g_autofree char *path = file_path(folder, column, step);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return step;
    }
}

/* A file is never replaced: the steps of two runs, or of two ranks, would pass for those of one. */
static int write_files(const fdl_batch *batch, char **columns, const char *folder, int64_t step)
{
    for (char **name = columns; *name; name++) {
        g_autofree char *path = file_path(folder, *name, step);
        g_autoptr(GError) error = NULL;
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return print_error(
                EXIT_FAILURE,
                "--npy: %s is from another run; name another folder, remove that run's "
                "files, or go on from it with --resume",
                path);
        if (!write_npy(path, fdl_batch_column(batch, *name), &error))
            return print_error(EXIT_FAILURE, "%s", error->message);
    }
    return EXIT_SUCCESS;
}

/* The names that --columns lists, or NULL. GLib gives an option's callback no context. */
static char **wanted_columns;

static gboolean read_columns(const char *option, const char *value, void *unused, GError **error)
{
    g_strfreev(wanted_columns);
    wanted_columns = g_strsplit(value, ",", -1);
    for (char **name = wanted_columns; *name; name++) {
        g_strstrip(*name);
        for (char **earlier = wanted_columns; earlier < name; earlier++) {
            if (strcmp(*earlier, *name) != 0)
                continue;
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                        "--columns lists '%s' twice", *name);
            return false;
        }
    }
    return true;
}

/* NULL after printing an error. */
static char **all_columns(job *self)
{
    fdl_report *report = job_report(self);
    if (!report)
        return NULL;
    const fdl_operator_report *last = report->operators[report->operator_count - 1];
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (int i = 0; i < last->column_count; i++)
        g_strv_builder_add(names, last->columns[i]->name);
    fdl_report_free(report);
    return g_strv_builder_end(names);
}

int command_dump(int argc, char **argv)
{
    g_autofree char *folder = NULL;
    const GOptionEntry options[] = {
        {"columns", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, read_columns,
         "Only these columns", "A,B"},
        {"npy", 0, 0, G_OPTION_ARG_FILENAME, &folder, "Write DIR/COLUMN-000000.npy instead", "DIR"},
        {0},
    };
    job self;
    const int status =
        job_open(&self, argc, argv, options, &(job_reads){.columns = &wanted_columns});
    if (status != EXIT_SUCCESS)
        return status;
    g_auto(GStrv) columns = wanted_columns ? g_steal_pointer(&wanted_columns) : all_columns(&self);
    if (columns && folder)
        self.status = prepare_folder(folder, columns);
    const bool appends = columns && columns[0] && folder && self.resumed;
    const int64_t first = appends ? count_files(folder, columns[0]) : 0;

    fdl_batch *batch = NULL;
    while (columns && self.status == EXIT_SUCCESS && !ferror(stdout) && (batch = job_next(&self))) {
        if (folder)
            self.status = write_files(batch, columns, folder, first + self.steps - 1);
        else
            print_line(batch, columns);
        fdl_batch_release(batch);
    }
    return job_close(&self);
}
