#include "formats/tfrecord/example.h"

#include <example.pb-c.h>
#include <string.h>

#include "core/error.h"
#include "formats/protobuf.h"

static fdl_status convert_strings(const FdlTf__Strings *from, fdl_arena *arena,
                                  fdl_feature *feature, fdl_error *error)
{
    fdl_string *strings = fdl_arena_zeroed(arena, from->n_items, sizeof *strings);
    if (!strings)
        return fdl_fail_memory(error);
    for (size_t i = 0; i < from->n_items; i++) {
        const ProtobufCBinaryData *item = &from->items[i];
        strings[i] = (fdl_string){item->len > 0 ? (const char *)item->data : "", item->len};
    }
    *feature = (fdl_feature){feature->name, FDL_BYTES, (int64_t)from->n_items, strings};
    return FDL_OK;
}

static fdl_status convert_entry(const FdlTf__Entry *entry, fdl_arena *arena, fdl_feature *feature,
                                fdl_error *error)
{
    const FdlTf__Values *values = entry->values;
    *feature = (fdl_feature){entry->name, FDL_BYTES};
    switch (values ? values->kind_case : FDL_TF__VALUES__KIND__NOT_SET) {
    case FDL_TF__VALUES__KIND_STRINGS:
        return convert_strings(values->strings, arena, feature, error);
    case FDL_TF__VALUES__KIND_FLOATS:
        *feature = (fdl_feature){entry->name, FDL_FLOAT32, (int64_t)values->floats->n_items,
                                 values->floats->items};
        break;
    case FDL_TF__VALUES__KIND_INTS:
        *feature = (fdl_feature){entry->name, FDL_INT64, (int64_t)values->ints->n_items,
                                 values->ints->items};
        break;
    default:
        break;
    }
    return FDL_OK;
}

fdl_status fdl_example_parse(fdl_string bytes, fdl_arena *arena, fdl_example *example,
                             fdl_error *error)
{
    void *message = NULL;
    FDL_TRY(fdl_protobuf_parse(&fdl_tf__example__descriptor, "a tf.train.Example", bytes, arena,
                               &message, error));
    const FdlTf__Example *parsed = message;
    if (parsed->n_sequences > 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it is a SequenceExample, not a tf.train.Example");
    if (parsed->base.n_unknown_fields > 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not a tf.train.Example");
    const size_t count = parsed->entries ? parsed->entries->n_items : 0;
    *example = (fdl_example){fdl_arena_zeroed(arena, count, sizeof(fdl_feature)), (int64_t)count};
    if (!example->features)
        return fdl_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        FDL_TRY(convert_entry(parsed->entries->items[i], arena, &example->features[i], error));
    return FDL_OK;
}

const fdl_feature *fdl_example_find(const fdl_example *example, const char *name)
{
    for (int64_t i = example->count - 1; i >= 0; i--) {
        if (strcmp(example->features[i].name, name) == 0)
            return &example->features[i];
    }
    return NULL;
}
