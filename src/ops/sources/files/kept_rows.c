#include "ops/sources/files/kept_rows.h"

#include <string.h>
#include <sys/resource.h>

#include "core/base.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/pages.h"

enum {
    BLOCK_SIZE = 256 << 10,
    MIN_LOADED_PART = 512,
    BYTES_FOR_PART = 1024,
    /* Loading wider rows costs more than one epoch saves, so it starts with the second epoch. */
    MAX_NARROW_ROW = 256,
    CHECKED_EVERY = 256,
};

static bool keeps_records(const fdl_operator *op)
{
    const fdl_param *param = op->descriptor->params;
    while (param && param->name && strcmp(param->name, "keep_records") != 0)
        param++;
    return param && param->name;
}

/* The rows take their address space at once, so `ulimit -v` counts as the rank's memory too. */
static size_t default_limit(const fdl_operator *op, fdl_row_layout layout)
{
    size_t sources = 1;
    for (int id = 0; id < op->run->operator_count; id++)
        sources += id != op->id && keeps_records(&op->run->operators[id]);
    struct rlimit address_space = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &address_space);
    const size_t most =
        FDL_MIN(address_space.rlim_cur, op->run->memory_share) / FDL_MEMORY_FOR_RECORDS / sources;
    return layout.part_size > 0 ? most : FDL_MIN(most, FDL_USUAL_KEPT_SIZE);
}

fdl_status fdl_kept_rows_open(fdl_kept_rows *kept, const fdl_record_files *files,
                              fdl_row_layout layout, const fdl_operator *op, fdl_error *error)
{
    size_t limit = default_limit(op, layout);
    FDL_TRY(fdl_memory_parse_size("keep_records", kept->limit, &limit, error));
    const int64_t row_size = layout.row_size, size = files->records * row_size;
    if (size == 0 || (size_t)size > limit || files->client || files->exceed_cache)
        return FDL_OK;
    const int64_t part_size = layout.part_size > 0 ? layout.part_size : row_size;
    const bool waits = layout.part_size == 0 && row_size > MAX_NARROW_ROW;
    kept->source = op->state;
    kept->files = files;
    kept->layout = layout;
    kept->block_rows = FDL_MAX(FDL_DIVIDE_UP(BLOCK_SIZE, row_size), MIN_LOADED_PART / part_size);
    kept->bytes_for_read = waits ? 4 * row_size : row_size / part_size * BYTES_FOR_PART;
    kept->credit = waits ? -4 * size : 0;
    kept->memory = fdl_pages_alloc((size_t)size);
    return kept->memory ? FDL_OK : fdl_fail_memory(error);
}

void fdl_kept_rows_close(fdl_kept_rows *kept)
{
    if (kept->memory)
        fdl_pages_free(kept->memory, (size_t)(kept->files->records * kept->layout.row_size));
}

static void load_due_blocks(fdl_kept_rows *self, int64_t reads)
{
    const int64_t earned = reads * self->bytes_for_read;
    const int64_t credit = atomic_fetch_add(&self->credit, earned) + earned;
    fdl_arena scratch = {0};
    for (int_fast64_t first = self->claimed; !self->failed;) {
        const int64_t end = FDL_MIN(first + self->block_rows, self->files->records);
        if (end == first || end * self->layout.row_size > credit)
            break;
        if (!atomic_compare_exchange_weak(&self->claimed, &first, end))
            continue;
        fdl_arena_reset(&scratch);
        fdl_read_context context = {self->files, .scratch = &scratch};
        if (self->layout.load(self->source, &context, first, end - first, self->memory) == FDL_OK)
            self->loaded += end - first;
        else
            self->failed = true;
        first = self->claimed;
    }
    fdl_arena_free(&scratch);
}

bool fdl_rows_have_changed(const fdl_record_files *files, const int64_t *records, int64_t count)
{
    int64_t number = 0;
    const fdl_record_file *file = fdl_record_files_locate(files, records[0], &number);
    return number % CHECKED_EVERY < count && !fdl_record_file_is_copied(file) &&
           fdl_record_files_check(files, file - files->files) != FDL_OK;
}

const char *fdl_kept_rows_get(fdl_kept_rows *kept, const int64_t *records, int64_t count)
{
    if (fdl_kept_rows_are_loaded(kept)) {
        if (!fdl_rows_have_changed(kept->files, records, count))
            return kept->memory;
        kept->failed = true;
    }
    if (!kept->memory || kept->failed || kept->claimed == kept->files->records)
        return NULL;
    /* Single records are counted many at a time, since all workers share the count. */
    int64_t reads = count > 1 ? 1 : records[0] % CHECKED_EVERY == 0 ? CHECKED_EVERY : 0;
    for (int64_t i = 1; i < count; i++)
        reads += records[i] != records[i - 1] + 1;
    if (reads > 0)
        load_due_blocks(kept, reads);
    return NULL;
}
