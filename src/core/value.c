#include "core/value.h"

#include <string.h>

#include "core/base.h"
#include "core/copy.h"

size_t fdl_tensor_payload(const fdl_tensor *tensor)
{
    if (!fdl_dtype_is_string(tensor->dtype))
        return 0;
    const fdl_string *strings = tensor->data;
    size_t size = 0;
    for (int64_t i = fdl_tensor_count(tensor); i-- > 0;)
        size += strings[i].size + 1;
    return size;
}

void fdl_tensor_copy(const fdl_tensor *from, void *to, char **payload)
{
    const int64_t count = fdl_tensor_count(from);
    if (!fdl_dtype_is_string(from->dtype)) {
        if (count > 0)
            memcpy(to, from->data, fdl_tensor_size(from));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const fdl_string string = ((const fdl_string *)from->data)[i];
        ((fdl_string *)to)[i] = (fdl_string){*payload, string.size};
        fdl_copy_short(*payload, string.data, string.size);
        (*payload)[string.size] = '\0';
        *payload += string.size + 1;
    }
}

void fdl_tensor_copy_into(const fdl_tensor *from, void *to, const int64_t *shape)
{
    /* Trailing dimensions that agree are copied as one piece, with the one before them. */
    int outer = from->ndim - 1;
    size_t step = fdl_dtype_size(from->dtype);
    for (; outer > 0 && from->shape[outer] == shape[outer]; outer--)
        step *= (size_t)shape[outer];
    const size_t piece = step * (size_t)from->shape[outer], size = fdl_tensor_size(from);
    for (size_t done = 0; done < size; done += piece) {
        size_t offset = 0, stride = step * (size_t)shape[outer];
        for (size_t i = (size_t)outer, rest = done / piece; i-- > 0; stride *= (size_t)shape[i]) {
            offset += rest % (size_t)from->shape[i] * stride;
            rest /= (size_t)from->shape[i];
        }
        memcpy((char *)to + offset, (const char *)from->data + done, piece);
    }
}

void fdl_tensor_fill(const fdl_tensor *tensor, double number)
{
    const size_t size = fdl_tensor_size(tensor);
    char *data = tensor->data;
    size_t filled = size > 0 ? fdl_numbers_store(tensor->dtype, &number, data, 1) : 0;
    for (filled *= fdl_dtype_size(tensor->dtype); filled > 0 && filled < size; filled *= 2)
        memcpy(data + filled, data, FDL_MIN(filled, size - filled));
}

bool fdl_value_attach_sidecars(fdl_value *value, const fdl_string *sidecars, int count,
                               fdl_arena *scratch)
{
    if (count > 0) {
        fdl_string *strings = fdl_arena_alloc(scratch, (size_t)(1 + count) * sizeof *strings);
        if (!strings)
            return false;
        strings[0] = *(const fdl_string *)value->tensor.data;
        memcpy(strings + 1, sidecars, (size_t)count * sizeof *strings);
        value->tensor.data = strings;
        value->buffer = NULL;
    }
    value->tensor.shape[0] = count;
    return true;
}

bool fdl_value_keep_in_buffer(fdl_value *kept, const fdl_value *value, fdl_pool *pool)
{
    char *buffer = value->buffer;
    if (buffer && buffer == kept->buffer) {
        kept->tensor = value->tensor;
        return true;
    }
    if (!fdl_buffer_retain(buffer)) {
        const fdl_tensor whole = fdl_tensor_with_sidecars(&value->tensor);
        const size_t size = fdl_tensor_size(&whole);
        buffer = fdl_buffer_new(pool, size + fdl_tensor_payload(&whole));
        if (!buffer)
            return false;
        fdl_tensor_copy(&whole, buffer, &(char *){buffer + size});
    }
    fdl_value_drop(kept);
    kept->tensor = value->tensor;
    kept->tensor.data = value->tensor.device == FDL_HOST ? buffer : value->tensor.data;
    kept->buffer = buffer;
    return true;
}

/* Copies a value's data into `kept`'s own field. False if it does not fit. */
static inline bool keep_small(fdl_value *kept, const fdl_tensor *tensor)
{
    if (!fdl_dtype_is_string(tensor->dtype)) {
        const size_t size = fdl_tensor_size(tensor);
        if (size <= sizeof kept->small)
            fdl_copy_short(&kept->small, tensor->data, size);
        return size <= sizeof kept->small;
    }
    const fdl_string *string = tensor->data;
    if (tensor->ndim > 0 || fdl_tensor_sidecar_count(tensor) > 0 ||
        string->size >= sizeof kept->small.bytes)
        return false;
    fdl_copy_short(kept->small.bytes, string->data, string->size);
    kept->small.bytes[string->size] = '\0';
    kept->small.string = (fdl_string){kept->small.bytes, string->size};
    return true;
}

bool fdl_value_keep(fdl_value *kept, const fdl_value *value, fdl_pool *pool)
{
    if (value->buffer || !keep_small(kept, &value->tensor))
        return fdl_value_keep_in_buffer(kept, value, pool);
    fdl_value_drop(kept);
    kept->tensor = value->tensor;
    kept->tensor.data = &kept->small;
    return true;
}
