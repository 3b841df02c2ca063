#include "core/value.h"

#include <string.h>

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
        if (string.size > 0)
            memcpy(*payload, string.data, string.size);
        (*payload)[string.size] = '\0';
        *payload += string.size + 1;
    }
}

bool fdl_value_keep_in_buffer(fdl_value *kept, const fdl_value *value, fdl_pool *pool)
{
    char *buffer = value->buffer;
    if (buffer && buffer == kept->buffer) {
        kept->tensor = value->tensor;
        return true;
    }
    if (!fdl_buffer_retain(buffer)) {
        const size_t size = fdl_tensor_size(&value->tensor);
        buffer = fdl_buffer_new(pool, size + fdl_tensor_payload(&value->tensor));
        if (!buffer)
            return false;
        fdl_tensor_copy(&value->tensor, buffer, &(char *){buffer + size});
    }
    fdl_value_drop(kept);
    kept->tensor = value->tensor;
    kept->tensor.data = kept->buffer = buffer;
    return true;
}

bool fdl_value_keep(fdl_value *kept, const fdl_value *value, fdl_pool *pool)
{
    if (value->buffer || fdl_dtype_is_string(value->tensor.dtype) ||
        fdl_tensor_size(&value->tensor) > sizeof kept->small)
        return fdl_value_keep_in_buffer(kept, value, pool);
    fdl_tensor_copy(&value->tensor, &kept->small, NULL);
    fdl_value_drop(kept);
    kept->tensor = value->tensor;
    kept->tensor.data = &kept->small;
    return true;
}
