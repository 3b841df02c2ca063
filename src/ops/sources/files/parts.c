#include "ops/sources/files/parts.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"

enum {
    MAX_GAP = 512, /* parts that are at most this far apart are read as one */
};

/* Nothing is gathered while the source prefetches from the disk, because the prefetch gate then
 * needs the times of single reads. */
fdl_status fdl_read_parts(fdl_read_context *context, const fdl_file_part *parts, int64_t count,
                          char *to, fdl_error *error)
{
    const bool gathers = !context->bypass_cache && !(context->gate && *context->gate->distance > 0);
    const int64_t gathered =
        gathers ? fdl_record_files_gather(context->files, parts, count, to) : 0;
    context->timed = context->gate != NULL;
    for (int64_t i = 0; gathered < count && i < count; to += parts[i++].size) {
        if (i < gathered)
            continue;
        context->file = &context->files->files[parts[i].file];
        FDL_TRY(fdl_read_into(context, (fdl_extent){parts[i].offset, parts[i].size}, to, error));
        if (i % FDL_MAX_READY_PARTS == FDL_MAX_READY_PARTS - 1)
            fdl_read_report_time(context);
    }
    fdl_read_report_time(context);
    return FDL_OK;
}

/* Like fdl_read_parts(), but leaves a spare byte after each part. That is simply the file's next
 * byte, unless the part ends its file. */
static fdl_status read_with_spare_bytes(fdl_read_context *context, fdl_file_part *parts,
                                        int64_t count, char *to, fdl_error *error)
{
    int64_t first = 0, size = 0;
    for (int64_t i = 0; i < count; i++) {
        const bool ends_file =
            parts[i].offset + parts[i].size >= context->files->files[parts[i].file].size;
        size += parts[i].size + 1;
        parts[i].size += !ends_file;
        if (!ends_file && i + 1 < count)
            continue;
        to[size - 1] = '\0';
        FDL_TRY(fdl_read_parts(context, parts + first, i + 1 - first, to, error));
        to += size;
        first = i + 1;
        size = 0;
    }
    return FDL_OK;
}

fdl_status fdl_read_near_parts(fdl_read_context *context, fdl_file_part *parts, int64_t count,
                               char **bytes, fdl_error *error)
{
    int64_t *places = fdl_arena_alloc(context->scratch, (size_t)count * sizeof *places);
    if (!places)
        return fdl_fail_memory(error);
    int64_t joined = 0, size = 0;
    fdl_file_part last = {.file = -1};
    for (int64_t i = 0; i < count; i++) {
        const fdl_file_part part = parts[i];
        const int64_t gap = part.offset - (last.offset + last.size);
        /* Parts that overlap, as windows of tokens do, are joined. A repeated record is not. */
        const bool goes_further = gap >= 0 || (part.offset > last.offset && gap + part.size > 0);
        if (part.file == last.file && goes_further && gap <= MAX_GAP) {
            last.size += gap + part.size;
            size += gap;
        } else {
            last = part;
            size += joined++ > 0;
        }
        parts[joined - 1] = last;
        places[i] = size;
        size += part.size;
    }
    char *all = fdl_arena_alloc(context->scratch, (size_t)size + FDL_RECORD_PADDING);
    if (!all)
        return fdl_fail_memory(error);
    memset(all + size, 0, FDL_RECORD_PADDING);
    for (int64_t i = 0; i < count; i++)
        bytes[i] = all + places[i];
    fdl_read_expect_runs(context, count, joined);
    return read_with_spare_bytes(context, parts, joined, all, error);
}

fdl_status fdl_read_record_range(fdl_read_context *context, int64_t first, int64_t count,
                                 char ***bytes, fdl_error *error)
{
    fdl_file_part *parts = fdl_arena_alloc(context->scratch, (size_t)count * sizeof *parts);
    *bytes = fdl_arena_alloc(context->scratch, (size_t)count * sizeof **bytes);
    if (!parts || !*bytes)
        return fdl_fail_memory(error);
    for (int64_t i = 0, number = 0; i < count; i++) {
        const fdl_record_file *file = fdl_record_files_locate(context->files, first + i, &number);
        const fdl_extent extent = fdl_index_at(&file->index, number);
        parts[i] = (fdl_file_part){file - context->files->files, extent.offset, extent.size};
    }
    return fdl_read_near_parts(context, parts, count, *bytes, error);
}
