#include "autotune/tuning_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base.h"
#include "core/error.h"
#include "core/operator.h"
#include "core/text.h"
#include "io/file.h"
#include "io/json.h"
#include "io/replace.h"

enum {
    VERSION = 1,
    MAX_FILE_SIZE = 4 << 20,
    MAX_ENTRIES = 64,
};

static bool is_within(const json_t *stage, const char *key, int max)
{
    const json_int_t value = json_integer_value(json_object_get(stage, key));
    return value >= 1 && value <= max;
}

static bool is_valid_entry(const json_t *entry)
{
    const json_t *stages = json_object_get(entry, "stages");
    bool valid = json_is_string(json_object_get(entry, "pipeline")) &&
                 json_is_string(json_object_get(entry, "machine")) && json_array_size(stages) > 0;
    for (size_t i = 0; i < json_array_size(stages); i++)
        valid &= is_within(json_array_get(stages, i), "workers", FDL_MAX_WORKERS) &&
                 is_within(json_array_get(stages, i), "connector", FDL_MAX_CONNECTOR);
    return valid;
}

/* The path may name an important file by mistake. Such a file must be left alone. */
static bool looks_like_tuning_file(const char *path)
{
    static const char key[] = "\"feedline_tuning\"";
    char text[1 << 16];
    fdl_file file;
    if (fdl_file_open(&file, path, NULL) != FDL_OK)
        return false;
    const size_t size = FDL_MIN(file.size, sizeof text);
    const bool found = size == 0 || (fdl_file_read(&file, text, size, NULL) == FDL_OK &&
                                     memmem(text, size, key, strlen(key)));
    fdl_file_close(&file);
    return found;
}

/* FDL_ERROR_DATA if the file is damaged. */
static fdl_status read_entries(const char *path, json_t **entries, fdl_error *error)
{
    if (!looks_like_tuning_file(path))
        return fdl_fail(error, FDL_ERROR_USAGE, "it is not a tuning file, or cannot be read");
    json_auto_t *file = NULL;
    FDL_TRY(fdl_json_load(path, MAX_FILE_SIZE, &file, error));
    const json_int_t version = json_integer_value(json_object_get(file, "feedline_tuning"));
    if (version > VERSION)
        return fdl_fail(error, FDL_ERROR_USAGE, "it is from a newer Feedline");
    json_t *found = json_object_get(file, "entries");
    bool valid = version == VERSION && json_is_array(found);
    for (size_t i = 0; i < json_array_size(found); i++)
        valid &= is_valid_entry(json_array_get(found, i));
    *entries = valid ? json_incref(found) : NULL;
    return valid ? FDL_OK : fdl_fail(error, FDL_ERROR_DATA, "it is damaged");
}

/* Returns an empty array for a missing or damaged file. NULL if the file must not be
 * overwritten. */
static json_t *open_entries(const fdl_tuning_file *self)
{
    struct stat info;
    if (stat(self->path, &info) != 0 || (S_ISREG(info.st_mode) && info.st_size == 0))
        return json_array();
    json_t *entries = NULL;
    fdl_error error;
    const fdl_status status = read_entries(self->path, &entries, &error);
    if (status == FDL_OK)
        return entries;
    char aside[PATH_MAX + 8];
    snprintf(aside, sizeof aside, "%.*s.aside", PATH_MAX, self->path);
    const bool moved = status == FDL_ERROR_DATA && rename(self->path, aside) == 0;
    fdl_log(self->log, FDL_LOG_WARNING, "%s is set aside%s: %s", self->path,
            moved ? ", with .aside added to its name" : ", and left as it is", error.message);
    return moved ? json_array() : NULL;
}

static bool has_text(const json_t *entry, const char *key, const char *text)
{
    return strcmp(json_string_value(json_object_get(entry, key)), text) == 0;
}

static fdl_text pipeline_name(const fdl_tuning_file *self, int stage_count)
{
    fdl_text name;
    fdl_text_set(&name, "%016" PRIx64 " in %d stages", self->hash, stage_count);
    return name;
}

/* Returns the count of entries if none is for this pipeline and machine. */
static size_t find_entry(const fdl_tuning_file *self, const json_t *entries, int stage_count)
{
    const fdl_text pipeline = pipeline_name(self, stage_count);
    size_t i = 0;
    while (i < json_array_size(entries) &&
           !(has_text(json_array_get(entries, i), "pipeline", pipeline.chars) &&
             has_text(json_array_get(entries, i), "machine", self->machine)))
        i++;
    return i;
}

/* Returns `count`, or 0 if there is no such entry. */
static int read_stages(const fdl_tuning_file *self, const json_t *entries, int count,
                       fdl_stage_settings *stages)
{
    const json_t *saved =
        json_object_get(json_array_get(entries, find_entry(self, entries, count)), "stages");
    if (json_array_size(saved) != (size_t)count)
        return 0;
    for (int i = 0; i < count; i++)
        json_unpack(json_array_get(saved, (size_t)i), "{si si}", "workers", &stages[i].workers,
                    "connector", &stages[i].connector);
    return count;
}

int fdl_tuning_file_load(const fdl_tuning_file *self, int other_count, fdl_stage_settings *stages)
{
    json_t *entries = open_entries(self);
    int count = read_stages(self, entries, self->stage_count, stages);
    if (count == 0)
        count = read_stages(self, entries, other_count, stages);
    if (count == 0 && json_array_size(entries) > 0)
        fdl_log(self->log, FDL_LOG_INFO,
                "what %s holds is set aside: it is from another pipeline or machine", self->path);
    json_decref(entries);
    return count;
}

/* NULL when out of memory. */
static char *text_with_new_entry(const fdl_tuning_file *self, json_t *entries,
                                 const fdl_stage_settings *stages)
{
    json_t *saved = json_array();
    bool complete = true;
    for (int i = 0; i < self->stage_count; i++)
        complete &= json_array_append_new(saved, json_pack("{si si}", "workers", stages[i].workers,
                                                           "connector", stages[i].connector)) == 0;
    json_array_remove(entries, find_entry(self, entries, self->stage_count));
    while (json_array_size(entries) >= MAX_ENTRIES)
        json_array_remove(entries, 0);
    complete &=
        json_array_append_new(entries, json_pack("{ss ss so}", "pipeline",
                                                 pipeline_name(self, self->stage_count).chars,
                                                 "machine", self->machine, "stages", saved)) == 0;
    json_t *file =
        complete ? json_pack("{si sO}", "feedline_tuning", VERSION, "entries", entries) : NULL;
    char *text = fdl_json_dump(file, JSON_INDENT(1));
    json_decref(file);
    return text;
}

void fdl_tuning_file_save(const fdl_tuning_file *self, const fdl_stage_settings *stages)
{
    /* The file itself gets replaced, so the lock is taken on its folder. */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", self->path);
    const int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(folder, LOCK_EX);
    json_t *entries = open_entries(self);
    char *text = entries ? text_with_new_entry(self, entries, stages) : NULL;
    fdl_error error;
    if (text && fdl_file_replace(self->path, text, strlen(text), &error) != FDL_OK)
        fdl_log(self->log, FDL_LOG_WARNING, "%s: %s", self->path, error.message);
    free(text);
    json_decref(entries);
    flock(folder, LOCK_UN); /* closing is not enough if a forked child has it open */
    if (folder >= 0)
        close(folder);
}
