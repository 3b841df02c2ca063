/* Joins the manifests of several datasets, so that they can be read as one. */
#include "shard/format/manifest.h"

#include <inttypes.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "io/remote/url.h"

/* Error messages call `first` and `other` "the first" and "the second". */
static fdl_status join_classes(fdl_column *first, const fdl_column *other, fdl_error *error)
{
    if (!first->classes && !other->classes) {
        first->class_count = FDL_MAX(first->class_count, other->class_count);
        return FDL_OK;
    }
    if (!first->classes || !other->classes)
        return fdl_fail(error, FDL_ERROR_USAGE, "only the %s has class names for column '%s'",
                        first->classes ? "first" : "second", first->name);
    for (int64_t i = 0; i < FDL_MAX(first->class_count, other->class_count); i++) {
        const char *ours = i < first->class_count ? first->classes[i] : "(none)";
        const char *theirs = i < other->class_count ? other->classes[i] : "(none)";
        if (strcmp(ours, theirs) != 0)
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "class %" PRId64 " of column '%s' is '%s' in the first and '%s' in the "
                            "second; pack both with the same `classes`",
                            i, first->name, ours, theirs);
    }
    return FDL_OK;
}

static void append_columns(const fdl_layout *layout, fdl_error *error)
{
    for (int i = 0; i < layout->count; i++) {
        const fdl_column *column = &layout->columns[i].column;
        fdl_error_append(error, "%s%s: %s", i > 0 ? ", " : "", column->name,
                         fdl_column_type_text(column).text);
    }
}

static bool same_type(const fdl_column *a, const fdl_column *b)
{
    return strcmp(a->name, b->name) == 0 && a->dtype == b->dtype && a->ndim == b->ndim &&
           memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof a->shape[0]) == 0;
}

static fdl_status join_layouts(fdl_layout *first, const fdl_layout *other, fdl_error *error)
{
    bool same = first->count == other->count;
    for (int i = 0; same && i < first->count; i++)
        same = same_type(&first->columns[i].column, &other->columns[i].column);
    if (!same) {
        fdl_fail(error, FDL_ERROR_USAGE, "the first has the columns (");
        append_columns(first, error);
        fdl_error_append(error, "), and the second (");
        append_columns(other, error);
        fdl_error_append(error, ")");
        return FDL_ERROR_USAGE;
    }
    for (int i = 0; i < first->count; i++)
        FDL_TRY(join_classes(&first->columns[i].column, &other->columns[i].column, error));
    return FDL_OK;
}

fdl_status fdl_manifests_join(fdl_manifest *joined, const char *const *folders, int count,
                              fdl_client *client, fdl_arena *arena, fdl_error *error)
{
    fdl_manifest *each = fdl_arena_zeroed(arena, (size_t)count, sizeof *each);
    if (!each)
        return fdl_fail_memory(error);
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        FDL_TRY(fdl_manifest_read(&each[i], folders[i], client, arena, error));
        if (i > 0 && join_layouts(&each[0].layout, &each[i].layout, error) != FDL_OK)
            return fdl_fail_within(error, FDL_ERROR_USAGE, "%s and %s cannot be read as one: ",
                                   fdl_url_shown(folders[0]).chars,
                                   fdl_url_shown(folders[i]).chars);
        total += each[i].shard_count;
    }
    fdl_shard *next = fdl_arena_zeroed(arena, (size_t)total, sizeof *next);
    if (!next)
        return fdl_fail_memory(error);
    *joined = (fdl_manifest){each[0].layout, next, total};
    for (int i = 0; i < count; i++) {
        next = mempcpy(next, each[i].shards, (size_t)each[i].shard_count * sizeof *next);
        joined->indexed |= each[i].indexed;
    }
    return FDL_OK;
}
