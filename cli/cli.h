/* The `feedline` command. It uses the library's public interface and nothing more. */
#ifndef FEEDLINE_CLI_H
#define FEEDLINE_CLI_H

#include <feedline/feedline.h>
#include <glib.h>
#include <jansson.h>

enum {
    EXIT_USAGE = 2,
};

/* Each takes the arguments from its own name on, and returns the exit status. */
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
int complain(int status, const char *format, ...) FDL_PRINTF(2, 3);

/* The same for a call of the library that failed. A wrong pipeline or option gives EXIT_USAGE. */
int complain_of(fdl_status status, const fdl_error *error);

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* Parses the options, and leaves the other arguments in `argv` from index 1. Each table of entries
 * may be NULL. Returns an exit status. */
int parse_options(int *argc, char ***argv, const char *usage, const GOptionEntry *own,
                  const GOptionEntry *shared);

/* These take the text of options, or NULL for one that was not given, and give false after
 * complaining. The first then leaves `number` as it is. */
bool read_count(const char *option, const char *text, guint64 least, guint64 most, guint64 *number);
bool read_seed_and_workers(const char *seed, const char *workers, fdl_options *options);

/* Defines each `name=value` as a variable, or sets it as a parameter of the last operator. Then
 * tells standard error which defaults are left. Returns an exit status. */
int assign(fdl_pipeline *pipeline, char **arguments, bool as_parameters);

/* The source that reads this data, whose parameters the `name=value` arguments then set; or else
 * the pipeline in that file, whose variables they define. Returns an exit status. */
int pipeline_for(const char *source, char **arguments, fdl_pipeline **pipeline);

/* What to add to a complaint about an argument too many, which a shell's pattern may have made. */
const char *hint_at_quotes(const char *argument);

/* A path, or a URL without its user, password and query. The caller frees it. */
char *without_secrets(const char *path);

/* A JSON string. Bytes that are not UTF-8, as in some file names, become U+FFFD. */
json_t *json_text(const char *text, size_t size);
json_t *json_name(const char *text);

/* A number, "endless", or null if it is not known. */
json_t *length_json(int64_t length);

/* Each column's name, type and classes: as lines of standard output, and as a list. */
void print_columns(const fdl_column *const *columns, int count);
json_t *columns_json(const fdl_column *const *columns, int count);

/* Prints a dataset's records, shards and size in one line. Returns an exit status. */
int print_dataset_line(const char *path);

/* Prints the value with no newline, and drops it. */
void print_json(json_t *value);

#endif
