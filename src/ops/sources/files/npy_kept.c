#include "ops/sources/files/npy_kept.h"

#include "core/base.h"
#include "core/error.h"
#include "core/pages.h"
#include "ops/sources/files/npy_rows.h"

enum {
    BLOCK_SIZE = 256 << 10,
    MIN_FORTRAN_PART = 512,
    BYTES_FOR_PART = 1024,
    /* Loading wider rows costs more than one epoch saves, so it starts with the second epoch. */
    MAX_NARROW_ROW = 256,
};

fdl_status fdl_npy_kept_open(fdl_npy_kept *kept, const fdl_record_files *files, size_t limit,
                             fdl_error *error)
{
    const fdl_record_file *file = fdl_record_files_locate(files, 0, &(int64_t){0});
    const fdl_npy *header = fdl_npy_header_of(file);
    const int64_t row_size = file->index.stride, size = files->records * row_size;
    if ((size_t)size > limit)
        return FDL_OK;
    const bool waits = !header->fortran_order && row_size > MAX_NARROW_ROW;
    const int64_t min_rows = header->fortran_order ? MIN_FORTRAN_PART / header->element_size : 0;
    kept->files = files;
    kept->row_size = row_size;
    kept->block_rows = FDL_MAX(FDL_DIVIDE_UP(BLOCK_SIZE, row_size), min_rows);
    kept->bytes_for_part = waits ? 4 * row_size : BYTES_FOR_PART;
    kept->credit = waits ? -4 * size : 0;
    kept->memory = fdl_pages_alloc((size_t)size);
    return kept->memory ? FDL_OK : fdl_fail_memory(error);
}

void fdl_npy_kept_close(fdl_npy_kept *kept)
{
    if (kept->memory)
        fdl_pages_free(kept->memory, (size_t)(kept->files->records * kept->row_size));
}

/* The reads of single rows report any failure. */
static void load_block(fdl_npy_kept *self, int64_t first, int64_t count, fdl_arena *scratch)
{
    fdl_arena_reset(scratch);
    int64_t *records = fdl_arena_alloc(scratch, (size_t)count * sizeof *records);
    for (int64_t i = 0; records && i < count; i++)
        records[i] = first + i;
    fdl_read_context context = {self->files, .scratch = scratch};
    if (records &&
        fdl_npy_read_rows(&context, records, count, self->memory + first * self->row_size,
                          &(int64_t){0}, NULL) == FDL_OK)
        self->loaded += count;
    else
        self->failed = true;
}

void fdl_npy_kept_advance(fdl_npy_kept *kept, int64_t part_count)
{
    if (!kept->memory || kept->failed || kept->claimed == kept->files->records)
        return;
    const int64_t earned = part_count * kept->bytes_for_part;
    const int64_t credit = atomic_fetch_add(&kept->credit, earned) + earned;
    fdl_arena scratch = {0};
    for (int_fast64_t first = kept->claimed; !kept->failed;) {
        const int64_t end = FDL_MIN(first + kept->block_rows, kept->files->records);
        if (end == first || end * kept->row_size > credit)
            break;
        if (!atomic_compare_exchange_weak(&kept->claimed, &first, end))
            continue;
        load_block(kept, first, end - first, &scratch);
        first = kept->claimed;
    }
    fdl_arena_free(&scratch);
}

void fdl_npy_kept_check(fdl_npy_kept *kept, int64_t record)
{
    const fdl_record_file *file = fdl_record_files_locate(kept->files, record, &(int64_t){0});
    if (!fdl_record_file_is_copied(file) &&
        fdl_record_files_check(kept->files, file - kept->files->files) != FDL_OK)
        kept->failed = true;
}
