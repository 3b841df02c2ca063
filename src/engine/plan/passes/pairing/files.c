#include "engine/plan/passes/pairing/files.h"

#include <inttypes.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/text.h"
#include "engine/plan/passes/pairing/names.h"
#include "ops/combine/zip.h"

enum {
    /* Names that are stored in records have to be read, which delays the first batch. */
    MAX_STORED_NAMES = 1024,
};

int64_t fdl_source_file_count(const fdl_operator *source)
{
    const fdl_selector *selector = source->as_selector;
    if (!source->descriptor->record_name || selector->cut_by_size)
        return 0;
    return source->last_selector ? selector->shard_count : selector->streamed_files;
}

static const char *record_name(const void *source, int64_t record)
{
    const fdl_operator *op = source;
    const char *name = op->descriptor->record_name(op->state, record);
    return name ? name : "";
}

static const char *file_name(const void *source, int64_t file)
{
    return record_name(source, fdl_source_first_record(source, file));
}

/* A record that cannot be read gets an empty name. Its error is reported when the run reads it. */
static const char *stored_path(const void *source, int64_t record)
{
    const fdl_operator *op = source;
    fdl_string path = {0};
    fdl_error ignored;
    const int column = fdl_schema_find(&op->schema, "path");
    return op->descriptor->peek(op->state, record, column, &path, &ignored) == FDL_OK ? path.data
                                                                                      : "";
}

static bool has_file_for_each_record(const fdl_operator *source)
{
    const int64_t files = fdl_source_file_count(source);
    if (!source->last_selector || files != 1)
        return source->last_selector && files == source->length;
    fdl_text first;
    fdl_text_set(&first, "%s", record_name(source, 0));
    return strcmp(first.chars, record_name(source, source->length - 1)) != 0;
}

/* The list is empty unless each record is a file, or says which file it came from. */
static fdl_name_list names_of_records(const fdl_operator *source)
{
    if (has_file_for_each_record(source))
        return (fdl_name_list){source, source->length, record_name};
    const fdl_column *path = fdl_operator_column(source, fdl_schema_find(&source->schema, "path"));
    const bool stored = path && path->dtype == FDL_TEXT && path->ndim == 0 &&
                        source->last_selector && source->descriptor->peek &&
                        !(source->flags & FDL_WAITS);
    return (fdl_name_list){source, stored ? FDL_MIN(source->length, MAX_STORED_NAMES) : 0,
                           stored_path};
}

static fdl_status check_names(const fdl_pairing *sources, const fdl_name_list lists[2],
                              fdl_error *error)
{
    fdl_misplaced_name found;
    if (!fdl_names_find_misplaced(lists, &found))
        return fdl_fail_memory(error);
    if (found.position < 0)
        return FDL_OK;
    fdl_error_set(error, "'%s' of input %d ", lists[0].at(lists[0].context, found.position),
                  sources->inputs[0]);
    fdl_error_append(error, "would meet '%s' of input %d, ",
                     lists[1].at(lists[1].context, found.position), sources->inputs[1]);
    fdl_error_append(error,
                     "though its name matches '%s'; give both inputs the same names, and none that "
                     "the other lacks, or list the pairs in one table" FDL_OR_BY_POSITION,
                     lists[1].at(lists[1].context, found.partner));
    return FDL_ERROR_USAGE;
}

/* Only the records that both sources have are compared, since `take` may cut the longer short. */
static fdl_status check_counts(const fdl_pairing *sources, fdl_error *error)
{
    const fdl_operator *a = sources->ops[0], *b = sources->ops[1];
    const int64_t common = FDL_MIN(a->length, b->length);
    for (int64_t file = 0, start = 0; start < common; start = a->as_selector->shard_ends[file++]) {
        const int64_t ends[] = {a->as_selector->shard_ends[file], b->as_selector->shard_ends[file]};
        if (FDL_MIN(ends[0], common) == FDL_MIN(ends[1], common))
            continue;
        fdl_error_set(error, "%s of input %d has %" PRId64 " records, ", file_name(a, file),
                      sources->inputs[0], ends[0] - start);
        fdl_error_append(error, "but %s of input %d has %" PRId64 ", " FDL_FILES_DIFFER,
                         file_name(b, file), sources->inputs[1], ends[1] - start);
        return FDL_ERROR_USAGE;
    }
    return FDL_OK;
}

static bool has_several_files_of_records(const fdl_operator *source)
{
    return fdl_source_file_count(source) > 1 && !has_file_for_each_record(source);
}

fdl_status fdl_pairing_check_files(const fdl_pairing *sources, fdl_error *error)
{
    const fdl_operator *a = sources->ops[0], *b = sources->ops[1];
    if (a->run->world > 1 && a->partitioned != b->partitioned)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "partition gives each rank whole files of input %d, but single records of "
                        "input %d; put partition after zip" FDL_OR_BY_POSITION,
                        sources->inputs[b->partitioned], sources->inputs[a->partitioned]);
    if (has_several_files_of_records(a) && has_several_files_of_records(b)) {
        const fdl_name_list files[] = {{a, fdl_source_file_count(a), file_name},
                                       {b, fdl_source_file_count(b), file_name}};
        FDL_TRY(check_names(sources, files, error));
        if (a->last_selector && b->last_selector)
            FDL_TRY(check_counts(sources, error));
    }
    return check_names(sources, (fdl_name_list[]){names_of_records(a), names_of_records(b)}, error);
}
