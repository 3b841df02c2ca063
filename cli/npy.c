#include "npy.h"

#include <inttypes.h>

static void append_header(GString *file, const char *type, const fdl_tensor *tensor)
{
    g_string_append_len(file, "\x93NUMPY\1\0\0\0", 10);
    g_string_append_printf(file, "{'descr': '%s', 'fortran_order': False, 'shape': (", type);
    for (int i = 0; i < tensor->ndim; i++)
        g_string_append_printf(file, "%" PRId64 ",", tensor->shape[i]);
    g_string_append(file, ")}");
    while (file->len % 64 != 63)
        g_string_append_c(file, ' ');
    g_string_append_c(file, '\n');
    file->str[8] = (char)((file->len - 10) & 0xff);
    file->str[9] = (char)((file->len - 10) >> 8);
}

static void append_numbers(GString *file, const fdl_tensor *tensor)
{
    static const char *const types[] = {
        [FDL_UINT8] = "|u1",   [FDL_INT8] = "|i1",    [FDL_UINT16] = "<u2",  [FDL_INT16] = "<i2",
        [FDL_INT32] = "<i4",   [FDL_INT64] = "<i8",   [FDL_FLOAT16] = "<f2", [FDL_BFLOAT16] = "<f4",
        [FDL_FLOAT32] = "<f4", [FDL_FLOAT64] = "<f8", [FDL_UINT32] = "<u4",  [FDL_UINT64] = "<u8",
        [FDL_BOOL] = "|b1",
    };
    append_header(file, types[tensor->dtype], tensor);
    const int64_t count = fdl_tensor_count(tensor);
    if (tensor->dtype != FDL_BFLOAT16) {
        g_string_append_len(file, tensor->data, count * (gssize)fdl_dtype_size(tensor->dtype));
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const float number = (float)fdl_tensor_number(tensor, i);
        g_string_append_len(file, (const char *)&number, sizeof number);
    }
}

/* NumPy stores text as 32-bit characters, with one width for all elements. The longest string's
 * size in bytes is always wide enough. */
static void append_texts(GString *file, const fdl_tensor *tensor)
{
    const fdl_string *strings = tensor->data;
    const int64_t count = fdl_tensor_count(tensor);
    size_t width = 1;
    for (int64_t i = 0; i < count; i++)
        width = MAX(width, strings[i].size);
    g_autofree char *type = g_strdup_printf("<U%zu", width);
    append_header(file, type, tensor);
    for (int64_t i = 0; i < count; i++) {
        g_autofree char *valid = g_utf8_make_valid(strings[i].data, (gssize)strings[i].size);
        const char *next = valid;
        for (size_t n = 0; n < width; n++) {
            const gunichar character = g_utf8_get_char(next);
            g_string_append_len(file, (const char *)&character, sizeof character);
            next = character ? g_utf8_next_char(next) : next;
        }
    }
}

bool write_npy(const char *path, const fdl_tensor *tensor, GError **error)
{
    g_autoptr(GString) file = g_string_new(NULL);
    if (tensor->dtype == FDL_TEXT) {
        append_texts(file, tensor);
    } else if (tensor->dtype != FDL_BYTES) {
        append_numbers(file, tensor);
    } else if (tensor->ndim == 0) {
        const fdl_string *bytes = tensor->data;
        append_numbers(
            file,
            &(fdl_tensor){(void *)bytes->data, FDL_UINT8, FDL_HOST, 1, {(int64_t)bytes->size}});
    } else {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
                    "%s: NumPy cannot hold a batch of byte strings; decode them, or leave them "
                    "out with --columns",
                    path);
        return false;
    }
    return g_file_set_contents_full(
        path, file->str, (gssize)file->len,
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, error);
}
