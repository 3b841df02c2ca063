#include "engine/run/held.h"

#include <stdlib.h>
#include <string.h>

#include "core/base.h"

enum {
    MAX_COPIED = 512, /* up to this size, a buffer's header and rounding are worth saving */
};

/* Where a value's data is. */
typedef enum storage {
    IN_VALUE, /* in its `small.number`, whose bytes are packed */
    COPIED,   /* among the packed bytes, aligned */
    REFERENCED,
} storage;

typedef struct writer {
    fdl_held *held; /* NULL to only measure */
    size_t size;    /* of all that was written, from the start of `held` */
    size_t buffer_count;
} writer;

static inline void put_bytes(writer *out, const void *bytes, size_t size)
{
    if (out->held)
        memcpy((char *)out->held + out->size, bytes, size);
    out->size += size;
}

static inline void take_bytes(const uint8_t **in, void *bytes, size_t size)
{
    memcpy(bytes, *in, size);
    *in += size;
}

/* Writes seven bits in each byte. The number is first raised by 1, so that -1 is short too. */
static inline void put_number(writer *out, int64_t number)
{
    uint64_t bits = (uint64_t)number + 1;
    for (; bits > 127; bits >>= 7)
        put_bytes(out, &(uint8_t){(uint8_t)(bits | 128)}, 1);
    put_bytes(out, &(uint8_t){(uint8_t)bits}, 1);
}

static inline int64_t take_number(const uint8_t **in)
{
    uint8_t byte = *(*in)++;
    uint64_t bits = byte & 127;
    for (int shift = 7; byte > 127; shift += 7) {
        byte = *(*in)++;
        bits |= (uint64_t)(byte & 127) << shift;
    }
    return (int64_t)(bits - 1);
}

/* A single string counts its sidecars in its first length. */
static int count_lengths(const fdl_tensor *tensor)
{
    return tensor->ndim == 0 ? tensor->dtype == FDL_BYTES : tensor->ndim;
}

static storage storage_of(const fdl_value *value, const fdl_field *field)
{
    if (value->tensor.data == &value->small)
        return fdl_tensor_size(&value->tensor) <= sizeof value->small.number ? IN_VALUE : COPIED;
    const bool copies = value->buffer && fdl_buffer_size(value->buffer) <= MAX_COPIED &&
                        !fdl_field_is_on_device(field);
    return copies ? COPIED : REFERENCED;
}

static void put_copy(writer *out, const fdl_tensor *tensor)
{
    const fdl_tensor complete = fdl_tensor_with_sidecars(tensor);
    const size_t elements = fdl_tensor_size(&complete),
                 size = elements + fdl_tensor_payload(&complete);
    put_number(out, (int64_t)size);
    out->size = FDL_ROUND_UP(out->size, sizeof(void *));
    if (out->held) {
        char *data = (char *)out->held + out->size;
        fdl_tensor_copy(&complete, data, &(char *){data + elements});
    }
    out->size += size;
}

static inline void put_value(writer *out, const fdl_value *value, const fdl_field *field)
{
    const fdl_tensor *tensor = &value->tensor;
    const storage where = storage_of(value, field);
    put_number(out, where | tensor->device << 2 | tensor->ndim << 3);
    put_number(out, tensor->dtype);
    for (int i = 0; i < count_lengths(tensor); i++)
        put_number(out, tensor->shape[i]);
    if (where == IN_VALUE) {
        put_bytes(out, &value->small, sizeof value->small.number);
    } else if (where == COPIED) {
        put_copy(out, tensor);
    } else {
        put_bytes(out, &tensor->data, sizeof tensor->data);
        if (out->held)
            out->held->pointers[out->buffer_count] = fdl_buffer_retain(value->buffer);
        out->buffer_count++;
    }
}

static void take_value(const uint8_t **in, void *const **buffers, fdl_value *value)
{
    const int kind = (int)take_number(in);
    const storage where = kind & 3;
    fdl_tensor *tensor = &value->tensor;
    *tensor = (fdl_tensor){NULL, (fdl_dtype)take_number(in), kind >> 2 & 1, kind >> 3};
    for (int i = 0; i < count_lengths(tensor); i++)
        tensor->shape[i] = take_number(in);
    if (where == IN_VALUE) {
        take_bytes(in, &value->small, sizeof value->small.number);
        tensor->data = &value->small;
    } else if (where == COPIED) {
        const int64_t size = take_number(in);
        *in += -(uintptr_t)*in % sizeof(void *);
        tensor->data = (void *)*in;
        *in += size;
    } else {
        take_bytes(in, &tensor->data, sizeof tensor->data);
        value->buffer = *(*buffers)++;
    }
}

/* Writes the fields in the order in which fdl_held_view() reads them. A batch is never held, so the
 * fields that only batches have are left out. */
static inline void put_item(writer *out, const fdl_item *item, const fdl_schema *schema)
{
    put_number(out, item->outcome | item->final << 2 | item->ticket.padding << 3);
    put_number(out, item->ticket.pass);
    put_number(out, item->ticket.record);
    put_number(out, (int64_t)item->ticket.salt);
    put_number(out, item->ticket.source);
    put_number(out, item->origin.pass);
    put_number(out, item->origin.slot);
    put_number(out, item->origin.sampler);
    put_number(out, item->origin.replacements);
    put_number(out, item->origin.path);
    put_number(out, item->samples);
    put_number(out, item->combined);
    for (int i = 0; item->outcome == FDL_LIVE && i < item->value_count; i++)
        put_value(out, &item->values[i], fdl_schema_at(schema, i));
}

/* The item is written twice, first only to measure it. With all calls inlined, the measuring
 * compiles to little more than additions. */
__attribute__((flatten)) fdl_held *fdl_held_new(fdl_item *item, const fdl_schema *schema)
{
    writer measured = {0};
    put_item(&measured, item, schema);
    const bool has_faults = item->faults != NULL;
    const size_t start = sizeof(fdl_held) + (measured.buffer_count + has_faults) * sizeof(void *);
    fdl_held *held = malloc(start + measured.size);
    if (!held)
        return NULL;
    *held = (fdl_held){.buffer_count = measured.buffer_count, .has_faults = has_faults};
    put_item(&(writer){held, start}, item, schema);
    if (has_faults)
        held->pointers[held->buffer_count] = item->faults;
    item->faults = NULL;
    fdl_item_clear(item);
    return held;
}

void fdl_held_view(const fdl_held *held, fdl_item *item)
{
    const uint8_t *in = (const uint8_t *)(held->pointers + held->buffer_count + held->has_faults);
    fdl_item_init(item, item->value_count);
    const int64_t flags = take_number(&in);
    item->outcome = flags & 3;
    item->final = flags & 4;
    item->ticket.padding = flags & 8;
    item->ticket.pass = take_number(&in);
    item->ticket.record = take_number(&in);
    item->ticket.salt = (uint64_t)take_number(&in);
    item->ticket.source = (int)take_number(&in);
    item->origin.pass = take_number(&in);
    item->origin.slot = take_number(&in);
    item->origin.sampler = (int)take_number(&in);
    item->origin.replacements = (int)take_number(&in);
    item->origin.path = take_number(&in);
    item->samples = take_number(&in);
    item->combined = take_number(&in);
    void *const *buffers = held->pointers;
    for (int i = 0; item->outcome == FDL_LIVE && i < item->value_count; i++)
        take_value(&in, &buffers, &item->values[i]);
}

void fdl_held_unpack(fdl_held *held, fdl_item *item)
{
    fdl_held_view(held, item);
    if (held->has_faults) {
        item->faults = held->pointers[held->buffer_count];
        held->pointers[held->buffer_count] = NULL;
    }
}

void fdl_held_free(fdl_held *held)
{
    if (!held)
        return;
    for (size_t i = 0; i < held->buffer_count; i++)
        fdl_buffer_release(held->pointers[i]);
    if (held->has_faults)
        fdl_item_clear(&(fdl_item){.faults = held->pointers[held->buffer_count]});
    free(held);
}
