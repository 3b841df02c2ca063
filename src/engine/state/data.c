#include "engine/state/data.h"

#include <inttypes.h>
#include <string.h>
#include <unistr.h>
#include <xxhash.h>

#include "core/error.h"

void fdl_state_data_init(fdl_state_data *data)
{
    pthread_mutex_init(&data->lock, NULL);
}

void fdl_state_data_free(fdl_state_data *data)
{
    json_decref(data->keys);
    pthread_mutex_destroy(&data->lock);
}

static bool has_data_hash(const fdl_operator *op)
{
    return op->as_source && op->as_source->functions->hash_data;
}

static fdl_text hexadecimal(uint64_t hash)
{
    fdl_text text;
    fdl_text_set(&text, "%016" PRIx64, hash);
    return text;
}

static fdl_text hash_classes(const fdl_column *column, int64_t count)
{
    uint64_t hash = 0;
    for (int64_t i = 0; i < count; i++)
        hash = XXH3_64bits_withSeed(column->classes[i], strlen(column->classes[i]) + 1, hash);
    return hexadecimal(hash);
}

/* Such as "0:label". Transforms may be added or removed, so the key goes by the number of the last
 * source and not by the operator's id. */
static fdl_text classes_key(const fdl_operator *op, const fdl_column *column)
{
    const size_t size = strlen(column->name);
    fdl_text key;
    fdl_text_set(&key, "%d:", op->node.sources_so_far - 1);
    const bool fits_json = size < sizeof key / 2 && !u8_check((const uint8_t *)column->name, size);
    fdl_text_append(&key, "%s",
                    fits_json ? column->name : hexadecimal(XXH3_64bits(column->name, size)).chars);
    return key;
}

typedef fdl_status (*column_visitor)(const fdl_operator *op, const fdl_column *column,
                                     const char *key, json_t *classes, fdl_error *error);

/* Visits each column that an operator gives class names, from the last operator to the first. If
 * two columns have the same key, the later operator's has the names that the trainer sees. */
static fdl_status visit_label_columns(const fdl_plan *plan, column_visitor visit, json_t *classes,
                                      fdl_error *error)
{
    for (int id = plan->run.operator_count; id-- > 0;) {
        const fdl_operator *op = &plan->run.operators[id];
        for (int i = 0; i < op->schema.count; i++) {
            const fdl_field *field = fdl_schema_at(&op->schema, i);
            if (field->writer == id && field->column.classes)
                FDL_TRY(visit(op, &field->column, classes_key(op, &field->column).chars, classes,
                              error));
        }
    }
    return FDL_OK;
}

static fdl_status add_classes(const fdl_operator *op, const fdl_column *column, const char *key,
                              json_t *classes, fdl_error *error)
{
    if (json_object_get(classes, key))
        return FDL_OK;
    json_t *entry = json_pack("[Is]", (json_int_t)column->class_count,
                              hash_classes(column, column->class_count).chars);
    return json_object_set_new(classes, key, entry) == 0 ? FDL_OK : fdl_fail_memory(error);
}

/* Classes that were added at the end change no label's number, so they are accepted. */
static fdl_status check_classes(const fdl_operator *op, const fdl_column *column, const char *key,
                                json_t *unchecked, fdl_error *error)
{
    json_int_t count = 0;
    const char *hash = NULL;
    if (json_unpack(json_object_get(unchecked, key), "[Is]", &count, &hash) != 0)
        return FDL_OK;
    if (count > column->class_count || strcmp(hash, hash_classes(column, count).chars) != 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "the state is from other classes: the labels in column '%s' have other "
                        "names or numbers than when it was saved (%lld classes then, %" PRId64
                        " now); give `classes` in the order that they had",
                        column->name, count, column->class_count);
    json_object_del(unchecked, key);
    return FDL_OK;
}

static fdl_status add_data_hashes(const fdl_plan *plan, json_t *hashes, fdl_error *error)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        const fdl_operator *op = &plan->run.operators[id];
        if (op->input_count > 0)
            continue;
        uint64_t hash = 0;
        const fdl_status status =
            has_data_hash(op) ? op->as_source->functions->hash_data(op, &hash, error) : FDL_OK;
        if (status != FDL_OK)
            return fdl_operator_blame(op, status, error);
        if (json_array_append_new(hashes, has_data_hash(op) ? json_string(hexadecimal(hash).chars)
                                                            : json_null()) != 0)
            return fdl_fail_memory(error);
    }
    return FDL_OK;
}

static fdl_status make_keys_locked(fdl_state_data *data, const fdl_plan *plan, fdl_error *error)
{
    json_auto_t *hashes = json_array(), *classes = json_object();
    FDL_TRY(add_data_hashes(plan, hashes, error));
    FDL_TRY(visit_label_columns(plan, add_classes, classes, error));
    data->keys = json_pack("{sO sO}", "data_hashes", hashes, "classes", classes);
    return data->keys ? FDL_OK : fdl_fail_memory(error);
}

fdl_status fdl_state_data_save(fdl_state_data *data, const fdl_plan *plan, json_t *state,
                               fdl_error *error)
{
    pthread_mutex_lock(&data->lock);
    const fdl_status status = data->keys ? FDL_OK : make_keys_locked(data, plan, error);
    json_auto_t *keys = json_deep_copy(data->keys);
    pthread_mutex_unlock(&data->lock);
    FDL_TRY(status);
    return json_object_update(state, keys) == 0 ? FDL_OK : fdl_fail_memory(error);
}

static fdl_status check_hashes(const fdl_plan *plan, const json_t *saved, const json_t *present,
                               fdl_error *error)
{
    for (int id = 0; id < plan->run.operator_count; id++) {
        const fdl_operator *op = &plan->run.operators[id];
        const size_t source = (size_t)op->node.sources_so_far - 1;
        const json_t *hash = json_array_get(saved, source);
        if (has_data_hash(op) && json_is_string(hash) &&
            !json_equal(hash, json_array_get(present, source)))
            return fdl_fail(error, FDL_ERROR_USAGE,
                            "the state is from other data: the records of %s%s were edited or "
                            "reordered after it was saved",
                            op->place, op->name);
    }
    return FDL_OK;
}

fdl_status fdl_state_data_check(fdl_state_data *data, const fdl_plan *plan, const json_t *state,
                                fdl_error *error)
{
    const json_t *hashes = json_object_get(state, "data_hashes");
    if (!hashes)
        return FDL_OK;
    json_auto_t *present = json_object();
    json_auto_t *unchecked = json_deep_copy(json_object_get(state, "classes"));
    if (!unchecked)
        return fdl_fail_memory(error);
    FDL_TRY(visit_label_columns(plan, check_classes, unchecked, error));
    FDL_TRY(fdl_state_data_save(data, plan, present, error));
    return check_hashes(plan, hashes, json_object_get(present, "data_hashes"), error);
}
