#include "api/identity.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "api/params.h"
#include "core/number.h"
#include "core/text.h"
#include "io/paths.h"
#include "io/remote/url.h"

enum {
    MAX_VALUE_LENGTH = 40,
};

/* A parameter's value as text. The hash is used in its place if the text is too long or not
 * ASCII. */
typedef struct value_text {
    fdl_text text;
    uint64_t hash;
} value_text;

static void add_text(value_text *out, const char *text)
{
    fdl_text_append(&out->text, "%s", text);
    out->hash = XXH3_64bits_withSeed(text, strlen(text), out->hash);
}

/* Removes the secrets from a URL. They must not reach a file, not even as a hash, and they may
 * differ in the next run. */
static void add_without_secrets(value_text *out, const char *text)
{
    add_text(out, fdl_path_is_url(text) ? fdl_url_shown(text).chars : text);
}

static void add_value(value_text *out, const fdl_operator *op, const fdl_param *param,
                      const void *value)
{
    fdl_text number;
    const fdl_column *column = NULL;
    switch (param->type) {
    case FDL_PARAM_BOOL:
        add_text(out, *(const bool *)value ? "true" : "false");
        break;
    case FDL_PARAM_INT:
    case FDL_PARAM_INPUTS:
        fdl_text_set(&number, "%" PRId64, *(const int64_t *)value);
        add_text(out, number.chars);
        break;
    case FDL_PARAM_FLOAT:
        add_text(out, fdl_format_float(*(const double *)value).text);
        break;
    case FDL_PARAM_TEXT:
        add_without_secrets(out, *(char *const *)value ? *(char *const *)value : "");
        break;
    case FDL_PARAM_CHOICE:
        add_text(out, param->choices[*(const int *)value]);
        break;
    case FDL_PARAM_COLUMN:
        column = fdl_operator_column(op, *(const int *)value);
        add_text(out, column ? column->name : "");
        break;
    case FDL_PARAM_POINTER:
        break;
    }
}

static bool is_short_ascii(const char *text)
{
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return !text[length] && length <= MAX_VALUE_LENGTH;
}

static void append_text_or_hash(fdl_text *identity, const value_text *out)
{
    if (is_short_ascii(out->text.chars))
        fdl_text_append(identity, "%s", out->text.chars);
    else
        fdl_text_append(identity, "#%016" PRIx64, out->hash);
}

static fdl_text format_identity(const fdl_operator *op)
{
    fdl_text identity = {""};
    value_text name = {0};
    add_text(&name, op->name);
    append_text_or_hash(&identity, &name);
    for (const fdl_param *param = op->descriptor->params; param && param->name; param++) {
        if (param->not_in_state)
            continue;
        const void *field = (const char *)op->state + param->offset;
        const fdl_list *list = field;
        value_text out = {0};
        if (param->max_count == 0)
            add_value(&out, op, param, field);
        /* Use a URL unsplit, because splitting at commas may have cut its secrets into pieces. */
        const bool is_url = param->max_count > 0 && list->unsplit && fdl_path_is_url(list->unsplit);
        if (is_url)
            add_without_secrets(&out, list->unsplit);
        for (int i = 0; param->max_count > 0 && !is_url && i < list->count; i++) {
            add_text(&out, i > 0 ? "," : "");
            add_text(&out, param->named ? list->names[i] : "");
            add_text(&out, param->named ? ":" : "");
            add_value(&out, op, param,
                      (const char *)list->ints + (size_t)i * fdl_param_size(param->type));
        }
        const char *text = out.text.chars;
        const char *default_text = param->fallback ? param->fallback : param->max_count ? "" : "0";
        if (!text[0] || strcmp(text, default_text) == 0)
            continue;
        fdl_text_append(&identity, " %s=", param->name);
        append_text_or_hash(&identity, &out);
    }
    return identity;
}

fdl_status fdl_identify_by_params(fdl_operator *op, fdl_error *error)
{
    return fdl_operator_identify(op, format_identity(op).chars, error);
}

uint64_t fdl_hash_params(const fdl_operator *op, uint64_t hash)
{
    const fdl_text text = format_identity(op);
    return XXH3_64bits_withSeed(text.chars, strlen(text.chars), hash);
}
