#include "api/open_classes.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/base.h"
#include "core/error.h"
#include "core/name_index.h"
#include "core/text.h"
#include "core/words.h"
#include "io/paths.h"
#include "io/remote/url.h"

/* The class numbers that one source's labels get. It lies in the arena of `op`. */
typedef struct numbering {
    struct numbering *next;
    const fdl_operator *op; /* the one that numbers them: the source, or encode_label */
    const fdl_column *column;
    uint64_t classes_hash;

    const char *path; /* as the user gave it; NULL for data in memory */
    /* Hashes of the absolute path: all of it, its folder, and its words other than splits. */
    uint64_t place, folder, dataset;
    uint64_t title;   /* a hash of the last name in the path, without its numbers */
    bool names_split; /* that name has a word such as `train` */
} numbering;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static numbering *open_numberings; /* guarded by `lock` */

/* The parent's pipelines are not open in a child. */
static void forget_parent(void)
{
    pthread_mutex_init(&lock, NULL);
    open_numberings = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
}

static uint64_t hash_text(const char *text, uint64_t hash)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

/* The last name is not resolved: `train` and `val` may be links to two disks, or patterns. */
static fdl_text make_absolute(const char *path)
{
    fdl_text folder, result;
    fdl_text_set(&result, "%s", path);
    for (char *end = strchr(result.chars, '\0'); end > result.chars + 1 && end[-1] == '/';)
        *--end = '\0';
    const char *name = fdl_path_name(result.chars);
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        name = strchr(name, '\0');
    fdl_text_set(&folder, "%.*s%s", (int)(name - result.chars), result.chars, *name ? "." : "");
    char real[PATH_MAX];
    if (!realpath(folder.chars, real))
        return result;
    fdl_text_set(&folder, "%s%s%s", real, *name ? "/" : "", name);
    return folder;
}

/* Tables in memory count as lying in one folder if they have the same columns. */
static fdl_status locate(numbering *own, const fdl_operator *source, fdl_arena *arena,
                         fdl_error *error)
{
    const char *given = fdl_operator_path(source);
    if (!given) {
        own->place = own->dataset = (uintptr_t)source;
        for (int i = 0; i < source->schema.count; i++)
            own->folder = hash_text(fdl_schema_at(&source->schema, i)->column.name, own->folder);
        return FDL_OK;
    }
    own->path = fdl_arena_text(arena, fdl_path_is_url(given) ? fdl_url_shown(given).chars : given);
    if (!own->path)
        return fdl_fail_memory(error);
    const fdl_text path = make_absolute(own->path);
    own->place = hash_text(path.chars, 0);
    own->folder = XXH3_64bits(path.chars, (size_t)(fdl_path_name(path.chars) - path.chars));
    own->dataset = fdl_name_hash_without(path.chars, fdl_word_names_split);
    const char *name = fdl_path_name(path.chars);
    own->title = fdl_name_hash_without(name, fdl_word_is_number);
    own->names_split = fdl_name_names_split(name);
    return FDL_OK;
}

/* False if the column is dropped or numbered anew before the user can see it. */
static bool reaches_user(const fdl_operator *op, int id)
{
    for (; op->parent && !fdl_operator_is_users(op->parent); op = op->parent) {
        const fdl_operator *next = op->parent;
        if (next->as_join)
            id = fdl_schema_find(&next->schema, fdl_operator_column(op, id)->name);
        if (!fdl_operator_column(next, id) || (next->class_origin != FDL_CLASSES_FROM_INPUT &&
                                               next->schema.fields[id].writer == next->id))
            return false;
    }
    return true;
}

typedef struct comparison {
    int64_t shared, fewest;           /* named classes: in both, and in the shorter list */
    int64_t only_own;                 /* named classes that the other list lacks */
    int64_t own_number, other_number; /* of the first that differs; -1 if none does */
} comparison;

static fdl_status compare_classes(const fdl_column *own, const fdl_column *other,
                                  comparison *result, fdl_error *error)
{
    void *memory = malloc(fdl_name_index_size(other->class_count));
    if (!memory)
        return fdl_fail_memory(error);
    fdl_name_index numbers = fdl_name_index_at(memory, other->class_count);
    int64_t own_named = 0, other_named = 0; /* `labels: number` leaves gaps without names */
    for (int64_t i = 0; i < other->class_count; i++)
        other_named += other->classes[i][0] && fdl_name_index_add(&numbers, other->classes[i], i);
    *result = (comparison){.own_number = -1, .other_number = -1};
    for (int64_t i = 0; i < own->class_count; i++) {
        const int64_t number = fdl_name_index_find(&numbers, own->classes[i]);
        own_named += own->classes[i][0] != '\0';
        result->shared += number >= 0;
        if (number >= 0 && number != i && result->own_number < 0) {
            result->own_number = i;
            result->other_number = number;
        }
    }
    result->fewest = FDL_MIN(own_named, other_named);
    result->only_own = own_named - result->shared;
    free(memory);
    return FDL_OK;
}

/* For two sources in one folder. Unrelated datasets with names of their own, such as cifar10 and
 * stl10, can have most classes in common, so those must share nearly all. */
static bool share_enough(const numbering *own, const numbering *other, const comparison *found)
{
    if (own->title == other->title || own->names_split || other->names_split)
        return 2 * found->shared > found->fewest;
    return 10 * found->shared >= 9 * found->fewest;
}

/* Whether a source's classes are what `classes` finds when it is given that source's path. */
static bool is_folder_of_classes(const numbering *source)
{
    return source->op->input_count == 0 && source->op->class_origin == FDL_CLASSES_INFERRED &&
           source->path;
}

/* Each piece of advice settles the refusal with a change to the refused pipeline alone. */
static void advise(const numbering *own, const numbering *other, const comparison *found,
                   fdl_error *error)
{
    const bool is_stored = own->op->class_origin == FDL_CLASSES_STORED;
    fdl_error_append(error, is_stored
                                ? "pack both with the same `classes`, or add encode_label with "
                                : "give both the same `classes`: give this one ");
    if (found->only_own == 0 && is_folder_of_classes(own) && is_folder_of_classes(other) &&
        (own->op->as_source->table_folder || !other->op->as_source->table_folder))
        fdl_error_append(error, "`classes: %s`", other->path);
    else
        fdl_error_append(error, "a list of the other's class names in their order%s",
                         found->only_own > 0 ? ", followed by those that only this one has" : "");
    if (own->dataset == other->dataset)
        return;
    fdl_error_append(error, ". If the two datasets are unrelated, give ");
    if (is_folder_of_classes(own))
        fdl_error_append(error, "`classes: %s`", own->path);
    else
        fdl_error_append(error, "a list of this one's own class names");
}

static fdl_status check_pair(const numbering *own, const numbering *other, fdl_error *error)
{
    const bool are_splits = own->dataset == other->dataset;
    if (own->classes_hash == other->classes_hash || own->place == other->place ||
        (!are_splits && own->folder != other->folder) ||
        strcmp(own->column->name, other->column->name) != 0)
        return FDL_OK;
    comparison found;
    FDL_TRY(compare_classes(own->column, other->column, &found, error));
    if (found.own_number < 0 || (!are_splits && !share_enough(own, other, &found)))
        return FDL_OK;
    fdl_error_set(error,
                  "the class '%s' is number %" PRId64 " in %s, but number %" PRId64
                  " in %s, which is open too; ",
                  own->column->classes[found.own_number], found.own_number,
                  own->path ? own->path : "this table", found.other_number,
                  other->path ? other->path : "another table");
    advise(own, other, &found, error);
    return fdl_operator_blame(own->op, FDL_ERROR_USAGE, error);
}

static fdl_status add_locked(numbering *own, fdl_error *error)
{
    if (own->op->class_origin != FDL_CLASSES_GIVEN) {
        for (const numbering *other = open_numberings; other; other = other->next)
            FDL_TRY(check_pair(own, other, error));
    }
    own->next = open_numberings;
    open_numberings = own;
    return FDL_OK;
}

/* Adds a numbering for each source that feeds `op`. */
static fdl_status add_column(fdl_operator *op, const fdl_column *column, fdl_error *error)
{
    numbering common = {.op = op, .column = column};
    for (int64_t i = 0; i < column->class_count; i++)
        common.classes_hash = hash_text(column->classes[i], common.classes_hash);
    for (const fdl_operator *source = &op->run->operators[op->node.first]; source <= op; source++) {
        if (source->input_count > 0)
            continue;
        numbering *own = fdl_arena_copy(&op->arena, &common, sizeof common);
        if (!own)
            return fdl_fail_memory(error);
        FDL_TRY(locate(own, source, &op->arena, error));
        pthread_mutex_lock(&lock);
        const fdl_status status = add_locked(own, error);
        pthread_mutex_unlock(&lock);
        FDL_TRY(status);
    }
    return FDL_OK;
}

fdl_status fdl_open_classes_add(const fdl_run *run, fdl_error *error)
{
    for (fdl_operator *op = run->operators; op < run->operators + run->operator_count; op++) {
        for (int i = 0; op->class_origin != FDL_CLASSES_FROM_INPUT && i < op->schema.count; i++) {
            const fdl_field *field = fdl_schema_at(&op->schema, i);
            if (field->writer == op->id && field->column.classes &&
                reaches_user(op, op->schema.ids[i]))
                FDL_TRY(add_column(op, &field->column, error));
        }
    }
    return FDL_OK;
}

void fdl_open_classes_remove(const fdl_run *run)
{
    pthread_mutex_lock(&lock);
    for (numbering **link = &open_numberings; *link;) {
        if ((*link)->op->run == run)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&lock);
}
