#include "ops/sources/files/npy_rows.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "ops/sources/files/parts.h"

/* Rows in Fortran's order are read a few of their elements at a time. */
enum {
    MIN_ELEMENTS = 16, /* enough to fill a cache line of each row */
    USUAL_PARTS = 1024,
};

/* Rows that follow each other in one file are a run. Its `offset` and `size` count rows. */
static int64_t find_runs(const fdl_record_files *files, const int64_t *records, int64_t count,
                         fdl_file_part *runs)
{
    int64_t run_count = 0;
    for (int64_t i = 0, end = 0; i < count; i = end) {
        int64_t number = 0;
        const fdl_record_file *file = fdl_record_files_locate(files, records[i], &number);
        const int64_t limit = FDL_MIN(count, i + file->index.count - number);
        for (end = i + 1; end < limit && records[end] == records[end - 1] + 1;)
            end++;
        runs[run_count++] = (fdl_file_part){file - files->files, number, end - i};
    }
    return run_count;
}

static fdl_status read_in_c_order(fdl_read_context *context, fdl_file_part *runs, int64_t run_count,
                                  char *to, fdl_error *error)
{
    for (fdl_file_part *run = runs; run < runs + run_count; run++) {
        const fdl_index *index = &context->files->files[run->file].index;
        run->offset = index->first.offset + run->offset * index->stride;
        run->size *= index->stride;
    }
    return fdl_read_parts(context, runs, run_count, to, error);
}

/* The place in Fortran's order of a row's element with this place in C's order. */
static int64_t reverse_axes(const fdl_npy *header, int64_t element)
{
    int64_t place = 0;
    for (int i = header->ndim - 1; i > 1; i--) {
        place = (place + element % header->shape[i]) * header->shape[i - 1];
        element /= header->shape[i];
    }
    return place + element;
}

/* Some elements of all rows: first one element of each row, then the next element. */
typedef struct strip {
    char *bytes;
    int64_t rows, elements;
} strip;

/* With a constant size, the compiler makes each copy one move. */
static inline void transpose_sized(strip from, size_t size, char *to, size_t row_size)
{
    for (int64_t first = 0; first < from.elements; first += MIN_ELEMENTS) {
        const int64_t end = FDL_MIN(first + MIN_ELEMENTS, from.elements);
        for (int64_t row = 0; row < from.rows; row++) {
            for (int64_t i = first; i < end; i++)
                memcpy(to + (size_t)row * row_size + (size_t)i * size,
                       from.bytes + (size_t)(i * from.rows + row) * size, size);
        }
    }
}

static void transpose(strip from, size_t size, char *to, size_t row_size)
{
    if (size == 1)
        transpose_sized(from, 1, to, row_size);
    else if (size == 2)
        transpose_sized(from, 2, to, row_size);
    else if (size == 4)
        transpose_sized(from, 4, to, row_size);
    else if (size == 8)
        transpose_sized(from, 8, to, row_size);
    else
        transpose_sized(from, size, to, row_size);
}

/* In Fortran's order, each element of a run's rows is a separate part of the file. */
static fdl_status read_in_fortran_order(fdl_read_context *context, const fdl_file_part *runs,
                                        int64_t run_count, int64_t rows, char *to, fdl_error *error)
{
    const fdl_record_file *files = context->files->files, *first_file = &files[runs->file];
    const fdl_npy *header = fdl_npy_header_of(first_file);
    const int64_t size = header->element_size, row_size = first_file->index.stride;
    const int64_t elements = row_size / size;
    const int64_t step = FDL_MIN(FDL_MAX(USUAL_PARTS / rows, MIN_ELEMENTS), elements);
    fdl_file_part *parts =
        fdl_arena_alloc(context->scratch, (size_t)(step * run_count) * sizeof *parts);
    strip read = {fdl_arena_alloc(context->scratch, (size_t)(step * rows * size)), rows};
    if (!parts || !read.bytes)
        return fdl_fail_memory(error);
    for (int64_t first = 0; first < elements; first += step) {
        read.elements = FDL_MIN(step, elements - first);
        fdl_file_part *part = parts;
        for (int64_t element = first; element < first + read.elements; element++) {
            const int64_t place = reverse_axes(header, element);
            for (const fdl_file_part *run = runs; run < runs + run_count; run++) {
                const fdl_index *index = &files[run->file].index;
                const int64_t offset = (place * index->count + run->offset) * size;
                *part++ =
                    (fdl_file_part){run->file, index->first.offset + offset, run->size * size};
            }
        }
        FDL_TRY(fdl_read_parts(context, parts, part - parts, read.bytes, error));
        transpose(read, (size_t)size, to + first * size, (size_t)row_size);
    }
    return FDL_OK;
}

fdl_status fdl_npy_read_rows(fdl_read_context *context, const int64_t *records, int64_t count,
                             char *to, fdl_error *error)
{
    fdl_file_part *runs = fdl_arena_alloc(context->scratch, (size_t)count * sizeof *runs);
    if (!runs)
        return fdl_fail_memory(error);
    const int64_t run_count = find_runs(context->files, records, count, runs);
    fdl_read_expect_runs(context, count, run_count);
    const fdl_record_file *file = &context->files->files[runs->file];
    const fdl_npy *header = fdl_npy_header_of(file);
    const int64_t row_size = file->index.stride;
    FDL_TRY(header->fortran_order
                ? read_in_fortran_order(context, runs, run_count, count, to, error)
                : read_in_c_order(context, runs, run_count, to, error));
    const size_t size = (size_t)(count * row_size);
    fdl_npy_swap(header, to, size);
    for (size_t i = 0; header->dtype == FDL_BOOL && i < size; i++)
        to[i] = (char)(to[i] != 0);
    return FDL_OK;
}

fdl_status fdl_npy_read_range(fdl_read_context *context, int64_t first, int64_t count, char *to,
                              fdl_error *error)
{
    int64_t *records = fdl_arena_alloc(context->scratch, (size_t)count * sizeof *records);
    if (!records)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < count; i++)
        records[i] = first + i;
    return fdl_npy_read_rows(context, records, count, to, error);
}
