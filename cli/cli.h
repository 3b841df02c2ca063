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

/* Parses the options, and leaves the other arguments in `argv` from index 1. Each table of entries
 * may be NULL. Returns an exit status. */
int parse_options(int *argc, char ***argv, const char *usage, const GOptionEntry *own,
                  const GOptionEntry *shared);

/* The source that reads this data, whose parameters the `name=value` arguments then set; or else
 * the pipeline in that file, whose variables they define. Returns an exit status. */
int pipeline_for(const char *source, char **arguments, fdl_pipeline **pipeline);

/* What to add to a complaint about an argument too many, which a shell's pattern may have made. */
const char *hint_at_quotes(const char *argument);

/* A JSON string. Bytes that are not UTF-8, as in some file names, become U+FFFD. */
json_t *json_text(const char *text, size_t size);
json_t *json_name(const char *text);

/* A column's name, type and classes: as a line of standard output, and as an object. */
void print_column(const fdl_column *column);
json_t *column_json(const fdl_column *column);

/* Prints a dataset's records, shards and size in one line. Returns an exit status. */
int print_dataset_line(const char *path);

/* Prints the value with no newline, and drops it. */
void print_json(json_t *value);

#endif
