#include "ops/sources/files/read_context.h"

#include <inttypes.h>
#include <string.h>

#include "core/clock.h"
#include "core/error.h"
#include "core/sample.h"

void fdl_read_report_time(fdl_read_context *context)
{
    if (context->timed && context->size_read > 0)
        fdl_prefetch_gate_after(context->gate, fdl_now() - context->nanoseconds,
                                context->size_read);
    context->nanoseconds = 0;
    context->size_read = 0;
}

char *fdl_read_find_ready(const fdl_read_context *context, fdl_extent extent)
{
    for (int i = 0; i < context->ready_count; i++) {
        const fdl_ready_part *part = &context->ready[i];
        const int64_t skipped = extent.offset - part->extent.offset;
        if (skipped >= 0 && skipped + extent.size <= part->extent.size)
            return part->bytes + skipped;
    }
    return NULL;
}

fdl_status fdl_read_into(fdl_read_context *context, fdl_extent extent, void *bytes,
                         fdl_error *error)
{
    const char *ready = fdl_read_find_ready(context, extent);
    if (ready) {
        memcpy(bytes, ready, (size_t)extent.size);
        return FDL_OK;
    }
    const atomic_bool *stopped = context->sample ? context->sample->stopped : NULL;
    const int64_t before = context->timed ? fdl_now() : 0;
    const fdl_status status =
        context->bypass_cache
            ? fdl_object_read(context->file->object, extent.offset, bytes, (size_t)extent.size,
                              error)
            : fdl_record_files_read(context->files, context->file, extent, bytes, stopped, error);
    context->nanoseconds += context->timed ? fdl_now() - before : 0;
    context->size_read += (size_t)extent.size;
    return context->errors_are_fatal && status == FDL_ERROR_DATA ? FDL_ERROR_SYSTEM : status;
}

fdl_status fdl_read_check_size(fdl_extent extent, fdl_error *error)
{
    if (extent.size > FDL_MAX_FOREIGN_RECORD_SIZE)
        return fdl_fail(error, FDL_ERROR_DATA, "it has %" PRId64 " bytes; the limit is 1 GiB",
                        extent.size);
    return FDL_OK;
}

fdl_status fdl_read_bytes(fdl_read_context *context, fdl_extent extent, char **bytes,
                          fdl_error *error)
{
    FDL_TRY(fdl_read_check_size(extent, error));
    *bytes = fdl_arena_alloc(context->scratch, (size_t)extent.size + 1);
    if (!*bytes)
        return fdl_fail_memory(error);
    (*bytes)[extent.size] = '\0';
    return fdl_read_into(context, extent, *bytes, error);
}

fdl_status fdl_read_string(fdl_read_context *context, fdl_extent extent, fdl_string *string,
                           fdl_error *error)
{
    char *bytes = NULL;
    FDL_TRY(fdl_read_bytes(context, extent, &bytes, error));
    *string = (fdl_string){bytes, (size_t)extent.size};
    return FDL_OK;
}

fdl_status fdl_read_set_value(fdl_read_context *context, int position, const void *elements,
                              size_t size, fdl_error *error)
{
    context->values[position].data =
        fdl_arena_copy(context->scratch, size > 0 ? elements : "", size);
    return context->values[position].data ? FDL_OK : fdl_fail_memory(error);
}
