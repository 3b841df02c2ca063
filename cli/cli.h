/* What the files of the `feedline` command share. The command uses only the library's public
 * API. */
#ifndef FEEDLINE_CLI_H
#define FEEDLINE_CLI_H

#include <feedline/feedline.h>
#include <glib.h>
#include <jansson.h>

enum {
    EXIT_USAGE = 2,
};

/* The commands. In each, `argv[0]` is the command's name. Each returns the exit status. */
int command_run(int argc, char **argv);
int command_dump(int argc, char **argv);
int command_show(int argc, char **argv);
int command_plan(int argc, char **argv);
int command_pack(int argc, char **argv);
int command_info(int argc, char **argv);
int command_verify(int argc, char **argv);
int command_dedup(int argc, char **argv);
int command_devices(int argc, char **argv);
int command_ops(int argc, char **argv);

/* Prints "feedline: " and the message on standard error, and returns `status`. */
int print_error(int status, const char *format, ...) FDL_PRINTF(2, 3);

/* Prints the error of a failed library call. Returns EXIT_USAGE for a usage error, such as a wrong
 * pipeline or option, and EXIT_FAILURE otherwise. */
int print_library_error(fdl_status status, const fdl_error *error);

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* Parses the options, and leaves the other arguments in `argv` from index 1 on. Either array of
 * options may be NULL. Returns an exit status. */
int parse_options(int *argc, char ***argv, const char *usage, const GOptionEntry *command_options,
                  const GOptionEntry *shared_options);

/* Parse the values of options. A text is NULL if its option was not given, and read_count() then
 * leaves `*number` unchanged. For an invalid value, they print an error and return false. */
bool read_count(const char *option, const char *text, guint64 min, guint64 max, guint64 *number);
bool read_seed_and_workers(const char *seed, const char *workers, fdl_options *options);

/* Applies each `name=value` argument: as a parameter of the last operator if `as_parameters` is
 * true, and otherwise as a variable. Then lists on standard error the defaults that remain in
 * effect. Returns an exit status. */
int assign(fdl_pipeline *pipeline, char **arguments, bool as_parameters);

/* Builds a pipeline from a command's SOURCE argument. If `source` is data, the pipeline is the
 * source operator that reads it, and the `name=value` arguments are its parameters. Otherwise
 * `source` is a pipeline file, and the arguments are its variables. Returns an exit status. */
int pipeline_from_argument(const char *source, char **arguments, fdl_pipeline **pipeline);

/* Advice to append to an error about an extra argument. If the argument is an existing file, the
 * shell has probably expanded an unquoted pattern. Otherwise the advice is empty. */
const char *quoting_advice(const char *argument);

/* A copy of the path. A URL loses its user, password and query. The caller frees the copy. */
char *without_secrets(const char *path);

/* Make a JSON string. Bytes that are not UTF-8, as in some file names, become U+FFFD. */
json_t *json_text(const char *text, size_t size);
json_t *json_name(const char *text);

/* A length as JSON: a number, "endless", or null if the length is unknown. */
json_t *length_json(int64_t length);

/* Each column's name, type and classes: printed on standard output, or as a JSON list. */
void print_columns(const fdl_column *const *columns, int count);
json_t *columns_json(const fdl_column *const *columns, int count);

/* Prints a dataset's records, shards and size in one line. Returns an exit status. */
int print_dataset_line(const char *path);

/* Prints the value without a newline, and releases it. */
void print_json(json_t *value);

#endif
