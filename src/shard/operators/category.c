#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "core/suggest.h"
#include "shard/operators/order.h"
#include "shard/operators/peek.h"
#include "shard/operators/permutation.h"

typedef struct category {
    int column;
    fdl_list values;
    int64_t per_class, classes_per_batch;
    bool balance;

    int64_t *positions; /* the chosen ones; grouped by class if it draws, else in order */
    int64_t position_count;
    int64_t *starts; /* of each class in `positions`, and the end of the last */
    int64_t class_count;
} category;

static bool draws(const category *self)
{
    return self->per_class > 0 || self->balance;
}

static int64_t count_category(const void *state, int64_t input_count)
{
    const category *self = state;
    if (self->per_class == 0)
        return self->position_count;
    return FDL_ROUND_UP(self->class_count, FDL_MAX(self->classes_per_batch, 1)) * self->per_class;
}

static fdl_status pre(const void *state, const fdl_pass *pass, void *list, fdl_error *error)
{
    *(uint64_t *)list = pass->key;
    return FDL_OK;
}

/* A class gives all its records, in a random order, before it repeats any. */
static int64_t draw(const category *self, uint64_t key, int64_t class, int64_t turn)
{
    const int64_t size = self->starts[class + 1] - self->starts[class];
    key = fdl_hash(fdl_hash(key, (uint64_t) class), (uint64_t)(turn / size));
    return self->positions[self->starts[class] + fdl_permute(key, size, turn % size)];
}

static int64_t execute(const void *state, const void *list, int64_t position)
{
    const category *self = state;
    const uint64_t key = *(const uint64_t *)list;
    const int64_t classes = self->class_count, together = self->classes_per_batch;
    if (!draws(self))
        return self->positions[position];
    if (together > 0) {
        /* The last batch is filled up with classes of the first batch, which make new draws. */
        const int64_t row = position % (together * self->per_class);
        const int64_t place = position / (together * self->per_class) * together + row % together;
        return draw(self, key + (uint64_t)(place / classes),
                    fdl_permute(~key, classes, place % classes), row / together);
    }
    if (!self->balance) {
        /* If every round had the classes in the same order, a strided partition would give each
         * rank only some of the classes. */
        const int64_t round = position / classes;
        return draw(self, key,
                    fdl_permute(fdl_hash(~key, (uint64_t)round), classes, position % classes),
                    round);
    }
    position = fdl_permute(~key, self->position_count, position);
    const int64_t first = fdl_bits_below(key, classes); /* so that any class may get one extra */
    return draw(self, key, (first + position) % classes, position / classes);
}

static bool parse_key(fdl_dtype dtype, const char *text, int64_t *key)
{
    if (dtype == FDL_UINT64)
        return fdl_parse_unsigned(text, (uint64_t *)key);
    *key = strcasecmp(text, "true") == 0;
    return (dtype == FDL_BOOL && (*key || strcasecmp(text, "false") == 0)) ||
           fdl_parse_int(text, key);
}

/* A label is given by its class's name or by its number. The name is tried first. */
static fdl_status key_of(const fdl_column *column, const fdl_name_index *classes, const char *text,
                         int64_t *key, fdl_error *error)
{
    *key = fdl_text_key(text, strlen(text));
    if (fdl_dtype_is_string(column->dtype))
        return FDL_OK;
    *key = fdl_name_index_find(classes, text);
    if (*key >= 0 || parse_key(column->dtype, text, key))
        return FDL_OK;
    fdl_suggestion suggestion = {text};
    for (int64_t i = 0; column->classes && i < column->class_count; i++)
        fdl_suggestion_offer(&suggestion, column->classes[i]);
    fdl_error_set(error, "values: '%s' is neither a class nor a whole number of %s", text,
                  fdl_dtype_name(column->dtype));
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}

static void keep_class(category *self, const fdl_keyed *members, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        self->positions[self->position_count++] = members[i].position;
    self->starts[++self->class_count] = self->position_count;
}

static fdl_status find_keys(const category *self, fdl_operator *op, const fdl_keyed *sorted,
                            int64_t *keys, fdl_error *error)
{
    const fdl_column *column = fdl_operator_column(op, self->column);
    const int64_t count = fdl_operator_input(op).count;
    const int64_t named = column->classes && self->values.count > 0 ? column->class_count : 0;
    fdl_name_index classes;
    if (!fdl_name_index_init(&classes, named, &op->arena))
        return fdl_fail_memory(error);
    for (int64_t label = 0; label < named; label++)
        fdl_name_index_add(&classes, column->classes[label], label);
    for (int i = 0; i < self->values.count; i++) {
        FDL_TRY(key_of(column, &classes, self->values.texts[i], &keys[i], error));
        if (!fdl_keyed_find(sorted, count, keys[i]))
            return fdl_fail(error, FDL_ERROR_USAGE, "values: no record has '%s' in column '%s'",
                            self->values.texts[i], column->name);
    }
    return fdl_positions_sort(keys, self->values.count) ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status keep_classes(category *self, fdl_operator *op, const fdl_keyed *sorted,
                               fdl_error *error)
{
    const int64_t count = fdl_operator_input(op).count;
    int64_t *keys = fdl_arena_zeroed(&op->arena, (size_t)self->values.count, sizeof *keys);
    self->positions = fdl_arena_alloc(&op->arena, (size_t)count * sizeof(int64_t));
    self->starts = fdl_arena_alloc(&op->arena, (size_t)(count + 1) * sizeof(int64_t));
    if (!keys || !self->positions || !self->starts)
        return fdl_fail_memory(error);
    FDL_TRY(find_keys(self, op, sorted, keys, error));

    self->starts[0] = 0;
    for (int64_t first = 0, end = 0, wanted = 0; first < count; first = end) {
        end = fdl_keyed_end(sorted, count, first);
        while (wanted + 1 < self->values.count && keys[wanted] < sorted[first].key)
            wanted++;
        if (self->values.count > 0 && keys[wanted] != sorted[first].key)
            continue;
        keep_class(self, sorted + first, end - first);
        if (end - first < self->per_class)
            op->flags |= FDL_REPEATS;
    }
    return FDL_OK;
}

static fdl_status check_params(const category *self, fdl_error *error)
{
    if (self->values.count == 0 && !draws(self))
        return fdl_fail(error, FDL_ERROR_USAGE, "it needs values, per_class or balance");
    if (self->per_class > 0 && self->balance)
        return fdl_fail(error, FDL_ERROR_USAGE, "give either per_class or balance, not both");
    if (self->classes_per_batch > 0 && self->per_class == 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "classes_per_batch needs per_class");
    return FDL_OK;
}

static fdl_status open_category(void *state, fdl_operator *op, fdl_error *error)
{
    category *self = state;
    FDL_TRY(check_params(self, error));
    FDL_TRY(fdl_order_require_no_units(op, error));

    fdl_keyed *sorted = NULL;
    fdl_status status = fdl_peek_sorted(op, self->column, &sorted, error);
    if (status == FDL_OK)
        status = keep_classes(self, op, sorted, error);
    free(sorted);
    FDL_TRY(status);

    if (!draws(self)) {
        if (!fdl_positions_sort(self->positions, self->position_count))
            return fdl_fail_memory(error);
        op->as_selector->keeps_order = true;
        return FDL_OK;
    }
    const int64_t together = FDL_MAX(self->classes_per_batch, 1);
    if (together > self->class_count)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "classes_per_batch is %" PRId64 ", but there are only %" PRId64 " classes",
                        together, self->class_count);
    op->flags |= FDL_RANDOM;
    if (self->balance || self->class_count % together != 0)
        op->flags |= FDL_REPEATS;
    op->unit = FDL_MAX(self->classes_per_batch * self->per_class, 1);
    return FDL_OK;
}

static unsigned category_flags(const void *state)
{
    return draws(state) ? FDL_REPLACES_SHUFFLES : FDL_GOES_BEFORE_SHUFFLES;
}

const fdl_descriptor fdl_category_op = {
    .name = "category",
    .help = "Chooses records by their class in a stored column.",
    .kind = FDL_SHARD_OPERATOR,
    .params =
        (const fdl_param[]){
            {FDL_PARAM(category, column, COLUMN), .fallback = "label",
             .help = "The column of classes: whole numbers or text."},
            {FDL_PARAM(category, values, TEXT), .max_count = INT_MAX,
             .help = "Only these classes, by name or else by number."},
            {FDL_PARAM(category, per_class, INT), .min = 1, .max = 0x1p30,
             .help = "This many of each class, drawn anew each epoch and interleaved. A class that "
                     "has fewer repeats."},
            {FDL_PARAM(category, classes_per_batch, INT), .min = 1, .max = 0x1p30,
             .help = "Makes batches of this many classes with `per_class` records each, which "
                     "`partition` keeps whole. The batch size must be their product."},
            {FDL_PARAM(category, balance, BOOL), .fallback = "false",
             .help =
                 "Draws as many records as there are, in random order, equally from each class."},
            {0},
        },
    .state_size = sizeof(category),
    .flags_for = category_flags,
    .open = open_category,
    .list_size = sizeof(uint64_t),
    .count = count_category,
    .pre = pre,
    .execute = execute,
};
