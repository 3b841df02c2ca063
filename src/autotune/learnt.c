#include "autotune/learnt.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/error.h"
#include "core/operator.h"
#include "io/json.h"
#include "io/replace.h"

enum {
    VERSION = 1,
    LARGEST = 4 << 20,
    MOST_ENTRIES = 64,
};

static bool is_within(const json_t *stage, const char *key, int most)
{
    const json_int_t value = json_integer_value(json_object_get(stage, key));
    return value >= 1 && value <= most;
}

static bool is_sound(const json_t *entry)
{
    const json_t *stages = json_object_get(entry, "stages");
    bool sound = json_is_string(json_object_get(entry, "pipeline")) &&
                 json_is_string(json_object_get(entry, "machine")) && json_array_size(stages) > 0;
    for (size_t i = 0; i < json_array_size(stages); i++)
        sound &= is_within(json_array_get(stages, i), "workers", FDL_MAX_WORKERS) &&
                 is_within(json_array_get(stages, i), "connector", FDL_MAX_CONNECTOR);
    return sound;
}

static fdl_status read_entries(const char *path, json_t **entries, fdl_error *error)
{
    json_t *file = NULL;
    FDL_TRY(fdl_json_load(path, LARGEST, &file, error));
    const json_t *found = json_object_get(file, "entries");
    bool sound = json_integer_value(json_object_get(file, "feedline_tuning")) == VERSION &&
                 json_is_array(found);
    for (size_t i = 0; i < json_array_size(found); i++)
        sound &= is_sound(json_array_get(found, i));
    *entries = sound ? json_incref(json_object_get(file, "entries")) : NULL;
    json_decref(file);
    return sound ? FDL_OK
                 : fdl_fail(error, FDL_ERROR_DATA, "it is not a tuning file of this version");
}

/* The path may be a slip for a file that matters, so its content is never lost. */
static bool set_aside(const fdl_learnt *learnt, const char *why)
{
    fdl_error aside;
    for (int number = 1; number <= 1000; number++) {
        fdl_error_set(&aside, "%s.aside-%d", learnt->path, number);
        if (renameat2(AT_FDCWD, learnt->path, AT_FDCWD, aside.message, RENAME_NOREPLACE) == 0) {
            fdl_log(learnt->log, FDL_LOG_WARNING, "%s is set aside as %s: %s", learnt->path,
                    aside.message, why);
            return true;
        }
        if (errno != EEXIST)
            break;
    }
    fdl_log(learnt->log, FDL_LOG_WARNING, "%s is not used: %s", learnt->path, why);
    return false;
}

/* NULL if the path is not to be written either. */
static json_t *open_entries(const fdl_learnt *learnt)
{
    struct stat info;
    if (stat(learnt->path, &info) != 0 || (S_ISREG(info.st_mode) && info.st_size == 0))
        return json_array();
    json_t *entries = NULL;
    fdl_error error;
    const fdl_status status = read_entries(learnt->path, &entries, &error);
    if (status == FDL_OK)
        return entries;
    if (status == FDL_ERROR_DATA && S_ISREG(info.st_mode) && access(learnt->path, R_OK) == 0)
        return set_aside(learnt, error.message) ? json_array() : NULL;
    fdl_log(learnt->log, FDL_LOG_WARNING, "%s is not used: %s", learnt->path, error.message);
    return NULL;
}

static bool has_text(const json_t *entry, const char *key, const char *text)
{
    return strcmp(json_string_value(json_object_get(entry, key)), text) == 0;
}

/* The count of entries if there is none. */
static size_t find_own(const fdl_learnt *learnt, const json_t *entries)
{
    size_t i = 0;
    while (i < json_array_size(entries) &&
           !(has_text(json_array_get(entries, i), "pipeline", learnt->pipeline) &&
             has_text(json_array_get(entries, i), "machine", learnt->machine)))
        i++;
    return i;
}

bool fdl_learnt_load(const fdl_learnt *learnt, fdl_stage_settings *stages)
{
    json_t *entries = open_entries(learnt);
    const json_t *own =
        json_object_get(json_array_get(entries, find_own(learnt, entries)), "stages");
    const bool found = json_array_size(own) == (size_t)learnt->stage_count;
    for (int i = 0; found && i < learnt->stage_count; i++)
        json_unpack(json_array_get(own, (size_t)i), "{si si}", "workers", &stages[i].workers,
                    "connector", &stages[i].connector);
    if (!found && json_array_size(entries) > 0)
        fdl_log(learnt->log, FDL_LOG_INFO,
                "what %s holds is set aside: it is from another pipeline or machine", learnt->path);
    json_decref(entries);
    return found;
}

/* NULL when out of memory. */
static char *with_own_entry(const fdl_learnt *learnt, json_t *entries,
                            const fdl_stage_settings *stages)
{
    json_t *own = json_array();
    bool whole = true;
    for (int i = 0; i < learnt->stage_count; i++)
        whole &= json_array_append_new(own, json_pack("{si si}", "workers", stages[i].workers,
                                                      "connector", stages[i].connector)) == 0;
    json_array_remove(entries, find_own(learnt, entries));
    while (json_array_size(entries) >= MOST_ENTRIES)
        json_array_remove(entries, 0);
    whole &=
        json_array_append_new(entries, json_pack("{ss ss so}", "pipeline", learnt->pipeline,
                                                 "machine", learnt->machine, "stages", own)) == 0;
    json_t *file =
        whole ? json_pack("{si sO}", "feedline_tuning", VERSION, "entries", entries) : NULL;
    char *text = json_dumps(file, JSON_INDENT(1));
    json_decref(file);
    return text;
}

void fdl_learnt_save(const fdl_learnt *learnt, const fdl_stage_settings *stages)
{
    json_t *entries = open_entries(learnt);
    char *text = entries ? with_own_entry(learnt, entries, stages) : NULL;
    fdl_error error;
    if (text && fdl_file_replace(learnt->path, text, strlen(text), &error) != FDL_OK)
        fdl_log(learnt->log, FDL_LOG_WARNING, "%s: %s", learnt->path, error.message);
    free(text);
    json_decref(entries);
}
