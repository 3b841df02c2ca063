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
    MAX_VALUE = 40,
};

/* A parameter's value in words, and its hash for when that is too long or not ASCII. */
typedef struct wording {
    fdl_text text;
    uint64_t hash;
} wording;

static void say(wording *words, const char *text)
{
    fdl_text_append(&words->text, "%s", text);
    words->hash = XXH3_64bits_withSeed(text, strlen(text), words->hash);
}

/* A URL's secrets must not reach a file even as a hash, and may be others in the next run. */
static void say_text(wording *words, const char *text)
{
    say(words, fdl_path_is_url(text) ? fdl_url_shown(text).chars : text);
}

static void say_value(wording *words, const fdl_operator *op, const fdl_param *param,
                      const void *value)
{
    fdl_text number;
    const fdl_column *column = NULL;
    switch (param->type) {
    case FDL_PARAM_BOOL:
        say(words, *(const bool *)value ? "true" : "false");
        break;
    case FDL_PARAM_INT:
    case FDL_PARAM_INPUTS:
        fdl_text_set(&number, "%" PRId64, *(const int64_t *)value);
        say(words, number.chars);
        break;
    case FDL_PARAM_FLOAT:
        say(words, fdl_format_float(*(const double *)value).text);
        break;
    case FDL_PARAM_TEXT:
        say_text(words, *(char *const *)value ? *(char *const *)value : "");
        break;
    case FDL_PARAM_CHOICE:
        say(words, param->choices[*(const int *)value]);
        break;
    case FDL_PARAM_COLUMN:
        column = fdl_operator_column(op, *(const int *)value);
        say(words, column ? column->name : "");
        break;
    case FDL_PARAM_POINTER:
        break;
    }
}

static bool is_plain(const char *text)
{
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return !text[length] && length <= MAX_VALUE;
}

static void append(fdl_text *identity, const wording *words)
{
    if (is_plain(words->text.chars))
        fdl_text_append(identity, "%s", words->text.chars);
    else
        fdl_text_append(identity, "#%016" PRIx64, words->hash);
}

static fdl_text describe(const fdl_operator *op)
{
    fdl_text identity = {""};
    wording name = {0};
    say(&name, op->name);
    append(&identity, &name);
    for (const fdl_param *param = op->descriptor->params; param && param->name; param++) {
        if (param->not_in_state)
            continue;
        const void *field = (const char *)op->state + param->offset;
        const fdl_list *list = field;
        wording words = {0};
        if (param->max_count == 0)
            say_value(&words, op, param, field);
        /* Commas may have cut a URL's secrets into pieces. */
        const bool is_url = param->max_count > 0 && list->unsplit && fdl_path_is_url(list->unsplit);
        if (is_url)
            say_text(&words, list->unsplit);
        for (int i = 0; param->max_count > 0 && !is_url && i < list->count; i++) {
            say(&words, i > 0 ? "," : "");
            say(&words, param->named ? list->names[i] : "");
            say(&words, param->named ? ":" : "");
            say_value(&words, op, param,
                      (const char *)list->ints + (size_t)i * fdl_param_size(param->type));
        }
        const char *text = words.text.chars;
        const char *unset = param->fallback ? param->fallback : param->max_count ? "" : "0";
        if (!text[0] || strcmp(text, unset) == 0)
            continue;
        fdl_text_append(&identity, " %s=", param->name);
        append(&identity, &words);
    }
    return identity;
}

fdl_status fdl_identify_by_params(fdl_operator *op, fdl_error *error)
{
    return fdl_operator_identify(op, describe(op).chars, error);
}

uint64_t fdl_hash_params(const fdl_operator *op, uint64_t hash)
{
    const fdl_text text = describe(op);
    return XXH3_64bits_withSeed(text.chars, strlen(text.chars), hash);
}
