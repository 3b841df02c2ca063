/* Command-line parsing that all commands share. */
#include <inttypes.h>

#include "cli.h"

int parse_options(int *argc, char ***argv, const char *usage, const GOptionEntry *command_options,
                  const GOptionEntry *shared_options)
{
    g_autoptr(GOptionContext) context = g_option_context_new(usage);
    g_autoptr(GError) error = NULL;
    if (command_options)
        g_option_context_add_main_entries(context, command_options, NULL);
    if (shared_options)
        g_option_context_add_main_entries(context, shared_options, NULL);
    if (g_option_context_parse(context, argc, argv, &error))
        return EXIT_SUCCESS;
    return print_error(EXIT_USAGE, "%s; see '%s --help'", error->message, g_get_prgname());
}

bool read_count(const char *option, const char *text, guint64 min, guint64 max, guint64 *number)
{
    if (!text || g_ascii_string_to_unsigned(text, 10, min, max, number, NULL))
        return true;
    print_error(EXIT_USAGE, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                option, min, max, text);
    return false;
}

bool read_seed_and_workers(const char *seed, const char *workers, fdl_options *options)
{
    guint64 number = 0, count = 0;
    if (!read_count("seed", seed, 0, UINT64_MAX, &number) ||
        !read_count("workers", workers, 0, INT_MAX, &count))
        return false;
    options->seed = number;
    options->workers = workers && count == 0 ? FDL_INLINE : (int)count;
    return true;
}

char *without_secrets(const char *path)
{
    fdl_error shown;
    fdl_fail(&shown, FDL_OK, "%s", path);
    fdl_hide_secrets(&shown);
    return g_strdup(shown.message);
}

const char *quoting_advice(const char *argument)
{
    return g_file_test(argument, G_FILE_TEST_EXISTS)
               ? "; for several files, put their pattern in quotes"
               : "";
}

static void print_defaults(const fdl_pipeline *pipeline)
{
    const char *name = NULL, *value = NULL;
    for (int i = 0; fdl_pipeline_default(pipeline, i, &name, &value); i++)
        print_error(0, "using the default %s=%s", name, value);
}

int assign(fdl_pipeline *pipeline, char **arguments, bool as_parameters)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; arguments && *arguments; arguments++) {
        g_auto(GStrv) parts = g_strsplit(*arguments, "=", 2);
        if (!parts[0] || !parts[0][0] || !parts[1])
            return print_error(EXIT_USAGE, "expected name=value, not '%s'%s", *arguments,
                               quoting_advice(*arguments));
        /* The shell expands data={a,b} to data=a data=b, and only the last value would take
         * effect. */
        if (!g_hash_table_add(names, g_strdup(parts[0])))
            return print_error(
                EXIT_USAGE,
                "'%s' is given twice; give it once, and put a pattern with braces in "
                "quotes",
                parts[0]);
        (as_parameters ? fdl_pipeline_set : fdl_pipeline_define)(pipeline, parts[0], parts[1]);
    }
    print_defaults(pipeline);
    return EXIT_SUCCESS;
}

int pipeline_from_argument(const char *source, char **arguments, fdl_pipeline **pipeline)
{
    fdl_error error;
    if (fdl_check_format(source, &error) != FDL_OK)
        return print_error(EXIT_FAILURE, "%s", error.message);
    const char *name = fdl_recognise(source);
    *pipeline = fdl_pipeline_new();
    if (name) {
        fdl_pipeline_add(*pipeline, name);
        fdl_pipeline_set(*pipeline, "path", source);
    } else {
        fdl_pipeline_load(*pipeline, source);
    }
    return assign(*pipeline, arguments, name != NULL);
}
