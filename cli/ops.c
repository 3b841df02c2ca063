/* The command `feedline ops`. It prints the operator reference from the descriptors. */
#include <stdio.h>
#include <string.h>

#include "cli.h"

static const char *const kinds[] = {[FDL_TRANSFORM] = "transform",
                                    [FDL_SOURCE] = "source",
                                    [FDL_SHARD_OPERATOR] = "shard operator",
                                    [FDL_TREE_OPERATOR] = "tree operator",
                                    [FDL_EXPANDER] = "sample expander"};

static char *describe_values(const fdl_param *param)
{
    static const char *const types[] = {
        [FDL_PARAM_BOOL] = "true or false",
        [FDL_PARAM_INT] = "integer",
        [FDL_PARAM_FLOAT] = "number",
        [FDL_PARAM_TEXT] = "text",
        [FDL_PARAM_COLUMN] = "column",
        [FDL_PARAM_POINTER] = "pointer",
        [FDL_PARAM_INPUTS] = "list of pipelines",
    };
    if (param->type == FDL_PARAM_CHOICE)
        return g_strjoinv(", ", (char **)param->choices);
    GString *text = g_string_new(param->names_optional  ? "list of, or mapping of name to, "
                                 : param->named         ? "mapping of name to "
                                 : param->max_count > 0 ? "list of "
                                                        : "");
    g_string_append(text, types[param->type]);
    if (param->type == FDL_PARAM_INPUTS)
        return g_string_free(text, false);
    if (param->max >= 0x1p30 || (param->max == 0 && param->min != 0))
        g_string_append_printf(text, " from %g", param->min);
    else if (param->max != 0)
        g_string_append_printf(text, " from %g to %.10g", param->min, param->max);
    return g_string_free(text, false);
}

static const char *describe_default(const fdl_param *param)
{
    return param->required ? "required" : param->fallback ? param->fallback : "";
}

static void print_params(const fdl_param *params)
{
    for (const fdl_param *param = params; param->name; param++) {
        g_autofree char *values = describe_values(param);
        const char *fallback = describe_default(param);
        printf("  %s: %s%s%s%s\n      %s\n", param->name, values, fallback[0] ? "; " : "",
               param->fallback ? "by default " : "", fallback, param->help);
    }
}

static void print_params_table(const fdl_param *params)
{
    puts("| Parameter | Values | Default | Meaning |\n|---|---|---|---|");
    for (const fdl_param *param = params; param->name; param++) {
        g_autofree char *values = describe_values(param);
        printf("| `%s` | %s | %s | %s |\n", param->name, values, describe_default(param),
               param->help);
    }
}

static void print_manual(void)
{
    puts("# Operators\n\n`feedline ops --markdown` writes this page. Every operator takes:\n");
    print_params_table(fdl_common_params());
    for (const fdl_descriptor *const *op = fdl_descriptors(); *op; op++) {
        printf("\n## %s\n\nA %s. %s\n\n", (*op)->name, kinds[(*op)->kind], (*op)->help);
        print_params_table((*op)->params);
    }
}

static json_t *params_json(const fdl_param *params)
{
    static const char *const types[] = {
        [FDL_PARAM_BOOL] = "bool",       [FDL_PARAM_INT] = "int",
        [FDL_PARAM_FLOAT] = "float",     [FDL_PARAM_TEXT] = "text",
        [FDL_PARAM_CHOICE] = "choice",   [FDL_PARAM_COLUMN] = "column",
        [FDL_PARAM_POINTER] = "pointer", [FDL_PARAM_INPUTS] = "inputs",
    };
    json_t *list = json_array();
    for (const fdl_param *param = params; param->name; param++) {
        json_t *choices = json_array();
        for (const char *const *choice = param->choices; choice && *choice; choice++)
            json_array_append_new(choices, json_string(*choice));
        json_array_append_new(list, json_pack("{ss ss ss ss? sb sb sb sb so}", "name", param->name,
                                              "help", param->help, "type", types[param->type],
                                              "default", param->fallback, "required",
                                              param->required, "list", param->max_count > 0,
                                              "named", param->named, "names_optional",
                                              param->names_optional, "choices", choices));
    }
    return list;
}

static void print_all_as_json(void)
{
    json_t *operators = json_array();
    for (const fdl_descriptor *const *op = fdl_descriptors(); *op; op++)
        json_array_append_new(operators, json_pack("{ss ss ss so}", "name", (*op)->name, "kind",
                                                   kinds[(*op)->kind], "help", (*op)->help,
                                                   "params", params_json((*op)->params)));
    print_json(
        json_pack("{so so}", "common", params_json(fdl_common_params()), "operators", operators));
    putchar('\n');
}

static void print_list(void)
{
    for (const fdl_descriptor *const *op = fdl_descriptors(); *op; op++) {
        const char *help = (*op)->help, *stop = strstr(help, ". ");
        const int length = stop ? (int)(stop - help) + 1 : (int)strlen(help);
        printf("%-20s %.*s\n", (*op)->name, length, help);
    }
}

static int print_one(const char *name)
{
    const fdl_descriptor *op = NULL;
    fdl_error error;
    if (fdl_descriptor_find(name, &op, &error) != FDL_OK)
        return print_error(EXIT_USAGE, "%s", error.message);
    printf("%s, a %s\n\n%s\n\n", op->name, kinds[op->kind], op->help);
    print_params(op->params);
    puts("\nLike every operator, it also takes:\n");
    print_params(fdl_common_params());
    return EXIT_SUCCESS;
}

int command_ops(int argc, char **argv)
{
    gboolean markdown = false, json = false;
    const GOptionEntry options[] = {
        {"markdown", 0, 0, G_OPTION_ARG_NONE, &markdown, "Print the whole reference as Markdown"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print it as JSON"},
        {0},
    };
    const int status = parse_options(&argc, &argv, "[NAME]", options, NULL);
    if (status != EXIT_SUCCESS)
        return status;
    if (argc + markdown + json > 2)
        return print_error(EXIT_USAGE, "ops takes one name, or --markdown, or --json, or nothing");
    if (argc == 2)
        return print_one(argv[1]);
    (markdown ? print_manual : json ? print_all_as_json : print_list)();
    return EXIT_SUCCESS;
}
