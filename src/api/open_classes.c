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

/* The class numbers that one source's labels get. Allocated in the arena of `op`. */
typedef struct numbering {
    struct numbering *next;
    const fdl_operator *op; /* the operator that assigns the numbers: the source, or encode_label */
    const fdl_column *column;
    uint64_t classes_hash;

    const char *path; /* as the user gave it; NULL for data in memory */
    /* Hashes of the absolute path, of its parent folder, and of the path without split names. */
    uint64_t path_hash, folder_hash, dataset_hash;
    uint64_t name_hash; /* of the path's last component, without its numbers */
    bool is_split;      /* the last component has a word such as `train` */
} numbering;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static numbering *open_numberings; /* guarded by `lock` */

/* The parent's pipelines are not open in a child. */
static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    open_numberings = NULL;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static uint64_t hash_text(const char *text, uint64_t hash)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

/* Resolves all but the path's last component. `train` and `val` may be links to different disks, or
 * patterns. */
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

/* Fills in the path and its hashes. Tables in memory count as being in the same folder if they have
 * the same column names. */
static fdl_status hash_location(numbering *self, const fdl_operator *source, fdl_arena *arena,
                                fdl_error *error)
{
    const char *given = fdl_operator_path(source);
    if (!given) {
        self->path_hash = self->dataset_hash = (uintptr_t)source;
        for (int i = 0; i < source->schema.count; i++)
            self->folder_hash =
                hash_text(fdl_schema_at(&source->schema, i)->column.name, self->folder_hash);
        return FDL_OK;
    }
    self->path = fdl_arena_text(arena, fdl_path_is_url(given) ? fdl_url_shown(given).chars : given);
    if (!self->path)
        return fdl_fail_memory(error);
    const fdl_text path = make_absolute(self->path);
    self->path_hash = hash_text(path.chars, 0);
    self->folder_hash = XXH3_64bits(path.chars, (size_t)(fdl_path_name(path.chars) - path.chars));
    self->dataset_hash = fdl_name_hash_without(path.chars, fdl_word_is_split_name);
    const char *name = fdl_path_name(path.chars);
    self->name_hash = fdl_name_hash_without(name, fdl_word_is_number);
    self->is_split = fdl_name_has_split_word(name);
    return FDL_OK;
}

/* Returns false if a later operator drops or renumbers the column before user code can see it. */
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
    /* How many named classes are in both lists, and in the shorter list. */
    int64_t shared, shorter_count;
    int64_t only_in_self; /* how many named classes only this list has */
    /* The two numbers of the first class on which the lists disagree; -1 if they agree. */
    int64_t self_number, other_number;
} comparison;

static fdl_status compare_classes(const fdl_column *self, const fdl_column *other,
                                  comparison *result, fdl_error *error)
{
    void *memory = malloc(fdl_name_index_size(other->class_count));
    if (!memory)
        return fdl_fail_memory(error);
    fdl_name_index numbers = fdl_name_index_in_memory(memory, other->class_count);
    int64_t self_named = 0, other_named = 0; /* `labels: number` leaves gaps without names */
    for (int64_t i = 0; i < other->class_count; i++)
        other_named += other->classes[i][0] && fdl_name_index_add(&numbers, other->classes[i], i);
    *result = (comparison){.self_number = -1, .other_number = -1};
    for (int64_t i = 0; i < self->class_count; i++) {
        const int64_t number = fdl_name_index_find(&numbers, self->classes[i]);
        self_named += self->classes[i][0] != '\0';
        result->shared += number >= 0;
        if (number >= 0 && number != i && result->self_number < 0) {
            result->self_number = i;
            result->other_number = number;
        }
    }
    result->shorter_count = FDL_MIN(self_named, other_named);
    result->only_in_self = self_named - result->shared;
    free(memory);
    return FDL_OK;
}

/* Whether two sources in the same folder have enough classes in common to be siblings. Unrelated
 * datasets such as cifar10 and stl10 can have most classes in common. So sources whose names
 * suggest no relation must share nearly all classes. */
static bool share_enough(const numbering *self, const numbering *other, const comparison *found)
{
    if (self->name_hash == other->name_hash || self->is_split || other->is_split)
        return 2 * found->shared > found->shorter_count;
    return 10 * found->shared >= 9 * found->shorter_count;
}

/* Whether passing this source's path as `classes` would reproduce its classes. */
static bool is_folder_of_classes(const numbering *source)
{
    return source->op->input_count == 0 && source->op->class_origin == FDL_CLASSES_INFERRED &&
           source->path;
}

/* Appends advice to the message. Each fix that it offers changes only the pipeline that failed. */
static void append_advice(const numbering *self, const numbering *other, const comparison *found,
                          fdl_error *error)
{
    const bool is_stored = self->op->class_origin == FDL_CLASSES_STORED;
    fdl_error_append(error, is_stored
                                ? "pack both with the same `classes`, or add encode_label with "
                                : "give both the same `classes`: give this one ");
    if (found->only_in_self == 0 && is_folder_of_classes(self) && is_folder_of_classes(other) &&
        (self->op->as_source->table_folder || !other->op->as_source->table_folder))
        fdl_error_append(error, "`classes: %s`", other->path);
    else
        fdl_error_append(error, "a list of the other's class names in their order%s",
                         found->only_in_self > 0 ? ", followed by those that only this one has"
                                                 : "");
    if (self->dataset_hash == other->dataset_hash)
        return;
    fdl_error_append(error, ". If the two datasets are unrelated, give ");
    if (is_folder_of_classes(self))
        fdl_error_append(error, "`classes: %s`", self->path);
    else
        fdl_error_append(error, "a list of this one's own class names");
}

static fdl_status check_pair(const numbering *self, const numbering *other, fdl_error *error)
{
    const bool are_splits = self->dataset_hash == other->dataset_hash;
    if (self->classes_hash == other->classes_hash || self->path_hash == other->path_hash ||
        (!are_splits && self->folder_hash != other->folder_hash) ||
        strcmp(self->column->name, other->column->name) != 0)
        return FDL_OK;
    comparison found;
    FDL_TRY(compare_classes(self->column, other->column, &found, error));
    if (found.self_number < 0 || (!are_splits && !share_enough(self, other, &found)))
        return FDL_OK;
    fdl_error_set(error,
                  "the class '%s' is number %" PRId64 " in %s, but number %" PRId64
                  " in %s, which is open too; ",
                  self->column->classes[found.self_number], found.self_number,
                  self->path ? self->path : "this table", found.other_number,
                  other->path ? other->path : "another table");
    append_advice(self, other, &found, error);
    return fdl_operator_blame(self->op, FDL_ERROR_USAGE, error);
}

static fdl_status add_locked(numbering *self, fdl_error *error)
{
    if (self->op->class_origin != FDL_CLASSES_GIVEN) {
        for (const numbering *other = open_numberings; other; other = other->next)
            FDL_TRY(check_pair(self, other, error));
    }
    self->next = open_numberings;
    open_numberings = self;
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
        numbering *self = fdl_arena_copy(&op->arena, &common, sizeof common);
        if (!self)
            return fdl_fail_memory(error);
        FDL_TRY(hash_location(self, source, &op->arena, error));
        pthread_mutex_lock(&lock);
        const fdl_status status = add_locked(self, error);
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
