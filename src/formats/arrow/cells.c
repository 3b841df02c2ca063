#include "formats/arrow/cells.h"

#include "core/schema.h"
#include "formats/arrow/span.h"

enum {
    ROWS_PREFETCHED = 32,
};

/* How a slot leads to its bytes. */
typedef enum form {
    IRREGULAR,
    NUMBERS, /* one number, or a fixed-size list of numbers */
    BITS,
    FIXED_STRINGS,
    STRINGS,
    VIEWS,
    LISTS,
} form;

/* What is the same in all record batches. */
typedef struct layout {
    form form;
    size_t size; /* of one slot's numbers, fixed string or view, or of one item of a list */
    bool large;  /* offsets have 64 bits */
    bool has_dictionary;
    fdl_dtype index_dtype;
    size_t index_size;
} layout;

static layout layout_of(const fdl_arrow_column *column)
{
    static const form forms[FDL_ARROW_STRUCT + 1] = {
        [FDL_ARROW_NUMBERS] = NUMBERS,    [FDL_ARROW_BITS] = BITS,
        [FDL_ARROW_STRINGS] = STRINGS,    [FDL_ARROW_FIXED_STRINGS] = FIXED_STRINGS,
        [FDL_ARROW_STRING_VIEWS] = VIEWS, [FDL_ARROW_LIST] = LISTS,
        [FDL_ARROW_FIXED_LIST] = NUMBERS,
    };
    const bool has_dictionary = column->type->layout == FDL_ARROW_DICTIONARY;
    const fdl_arrow_type *type = has_dictionary ? column->type->children : column->type;
    layout found = {forms[type->layout], fdl_dtype_size(column->column.dtype),
                    type->large,         has_dictionary,
                    column->type->dtype, fdl_dtype_size(column->type->dtype)};
    if (type->layout == FDL_ARROW_FIXED_LIST)
        found.size *= (size_t)type->width;
    if (type->layout == FDL_ARROW_FIXED_STRINGS)
        found.size = (size_t)type->width;
    if (type->layout == FDL_ARROW_STRING_VIEWS)
        found.size = sizeof(string_view);
    if (column->list_count > 0 &&
        (type->children->layout != FDL_ARROW_NUMBERS || column->permuted ||
         (found.form == LISTS && column->lists[0].length != FDL_VARIES)))
        found.form = IRREGULAR;
    return found;
}

/* Points the cells at the items of lists. False if some item is null or missing. */
static bool find_items(const span *lists, fdl_arrow_cells *cells)
{
    const struct ArrowArray *items = lists->array->children[0];
    const char *numbers = items->buffers[1];
    int64_t needed = 0;
    if (!numbers || validity_of(items) ||
        (lists->type->layout == FDL_ARROW_FIXED_LIST &&
         (__builtin_mul_overflow(lists->first + lists->count, lists->type->width, &needed) ||
          needed > items->length)))
        return false;
    cells->data = numbers + (size_t)items->offset * fdl_dtype_size(lists->type->children->dtype);
    cells->limit = items->length;
    return true;
}

/* This reads no buffer that a table without null structs has, so a mapped table stays on its disk.
 */
fdl_arrow_cells fdl_arrow_cells_find(const fdl_arrow_column *column, const struct ArrowArray *batch,
                                     int64_t first_row)
{
    const layout found = layout_of(column);
    span slots = {NULL, batch, batch->offset, batch->length};
    if (found.form == IRREGULAR || locate(&slots, column->type->parent, NULL) != FDL_OK ||
        descend(&slots, column->type, slots.first, slots.count, NULL) != FDL_OK)
        return (fdl_arrow_cells){0};
    fdl_arrow_cells cells = {true, slots.first - first_row, validity_of(slots.array)};
    const struct ArrowArray *array = slots.array;
    if (found.has_dictionary) {
        cells.dictionary.indices = array->buffers[1];
        array = array->dictionary;
        cells.dictionary.first = array->offset;
        cells.dictionary.count = array->length;
        cells.dictionary.valid = validity_of(array);
    }
    cells.array = array;
    cells.limit = array->offset + array->length;
    if (found.form == STRINGS || found.form == LISTS)
        cells.offsets = array->buffers[1];
    if (column->list_count == 0)
        cells.is_readable = (cells.data = array->buffers[found.form == STRINGS ? 2 : 1]) != NULL;
    else
        cells.is_readable = find_items(&slots, &cells);
    return cells;
}

/* Moves from a row's slot to the slot of its dictionary's entry. */
static inline bool enter_dictionary(const fdl_arrow_cells *cells, fdl_dtype dtype, int64_t *slot)
{
    const int64_t index = integer_at(cells->dictionary.indices, dtype, *slot);
    if (index < 0 || index >= cells->dictionary.count)
        return false;
    *slot = cells->dictionary.first + index;
    return !cells->dictionary.valid || bit_at(cells->dictionary.valid, *slot);
}

static inline __attribute__((always_inline)) bool
read_slot(const fdl_arrow_cells *cells, layout how, int64_t slot, void *all, int64_t row)
{
    fdl_string *strings = all;
    if (how.form == NUMBERS) {
        memcpy((char *)all + (size_t)row * how.size, cells->data + (size_t)slot * how.size,
               how.size);
    } else if (how.form == BITS) {
        ((uint8_t *)all)[row] = bit_at((const uint8_t *)cells->data, slot);
    } else if (how.form == FIXED_STRINGS) {
        strings[row] = (fdl_string){cells->data + (size_t)slot * how.size, how.size};
    } else if (how.form == VIEWS) {
        return read_view(cells->array, slot, &strings[row], NULL, NULL) == FDL_OK;
    } else {
        const fdl_dtype dtype = how.large ? FDL_INT64 : FDL_INT32;
        const int64_t start = integer_at(cells->offsets, dtype, slot),
                      end = integer_at(cells->offsets, dtype, slot + 1),
                      limit = how.form == LISTS ? cells->limit
                                                : integer_at(cells->offsets, dtype, cells->limit);
        if (start < 0 || end < start || end > limit)
            return false;
        const size_t size = how.form == LISTS ? how.size : 1;
        strings[row] =
            (fdl_string){cells->data + (size_t)start * size, (size_t)(end - start) * size};
    }
    return true;
}

static inline __attribute__((always_inline)) bool read_row(const fdl_arrow_cells *cells, layout how,
                                                           int64_t number, void *all, int64_t row)
{
    int64_t slot = number + cells->shift;
    return cells->is_readable && (!cells->valid || bit_at(cells->valid, slot)) &&
           (!how.has_dictionary || enter_dictionary(cells, how.index_dtype, &slot)) &&
           read_slot(cells, how, slot, all, row);
}

/* Starts to load what a row's slot leads to first. */
static inline __attribute__((always_inline)) void prefetch(const fdl_arrow_cells *cells, layout how,
                                                           int64_t number)
{
    const size_t slot = (size_t)(number + cells->shift);
    if (!cells->is_readable)
        return;
    if (how.has_dictionary)
        __builtin_prefetch(cells->dictionary.indices + slot * how.index_size);
    else if (how.form == STRINGS || how.form == LISTS)
        __builtin_prefetch(cells->offsets + slot * (how.large ? 8 : 4));
    else if (how.form != BITS)
        __builtin_prefetch(cells->data + slot * how.size);
}

/* Each caller makes a part of `how` constant, so that the compiler gives it a lean loop. */
static inline __attribute__((always_inline)) int64_t read_rows(const fdl_arrow_cells *by_batch,
                                                               layout how, fdl_arrow_rows rows,
                                                               void *restrict to, int64_t *left)
{
    int64_t left_count = 0;
    if (rows.are_adjacent) {
        const fdl_arrow_cells cells = by_batch[rows.batches[0]];
        for (int64_t row = 0, first = rows.numbers[0]; row < rows.count; row++) {
            if (!read_row(&cells, how, first + row, to, row))
                left[left_count++] = row;
        }
        return left_count;
    }
    for (int64_t row = 0; row < rows.count; row++) {
        const int64_t later = row + ROWS_PREFETCHED;
        if (later < rows.count)
            prefetch(&by_batch[rows.batches[later]], how, rows.numbers[later]);
        if (!read_row(&by_batch[rows.batches[row]], how, rows.numbers[row], to, row))
            left[left_count++] = row;
    }
    return left_count;
}

int64_t fdl_arrow_cells_read(const fdl_arrow_column *column, const fdl_arrow_cells *cells,
                             const fdl_arrow_rows *rows, void *to, int64_t *left)
{
    const layout how = layout_of(column);
    const fdl_arrow_cells *first = &cells[rows->batches[0]];
    const bool are_numbers = how.form == NUMBERS && !how.has_dictionary;
    if (are_numbers && rows->are_adjacent && first->is_readable && !first->valid) {
        memcpy(to, first->data + (size_t)(rows->numbers[0] + first->shift) * how.size,
               (size_t)rows->count * how.size);
        return 0;
    }
    if (are_numbers && how.size == sizeof(int32_t))
        return read_rows(cells, (layout){NUMBERS, sizeof(int32_t)}, *rows, to, left);
    if (are_numbers && how.size == sizeof(int64_t))
        return read_rows(cells, (layout){NUMBERS, sizeof(int64_t)}, *rows, to, left);
    if (how.form == STRINGS && !how.has_dictionary && !how.large)
        return read_rows(cells, (layout){STRINGS}, *rows, to, left);
    if (how.form == STRINGS && how.has_dictionary && how.index_dtype == FDL_INT32 && !how.large)
        return read_rows(cells, (layout){STRINGS, 0, false, true, FDL_INT32, sizeof(int32_t)},
                         *rows, to, left);
    if (how.form == VIEWS && !how.has_dictionary)
        return read_rows(cells, (layout){VIEWS, sizeof(string_view)}, *rows, to, left);
    return read_rows(cells, how, *rows, to, left);
}
