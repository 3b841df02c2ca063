#include "formats/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"

enum {
    MAX_HEADER = 4096, /* only a structured dtype needs more */
    MAX_ELEMENT = 1 << 24,
};

/* The header is a Python dict, with quotes of either kind. */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\" :") : "";
}

static fdl_status read_dtype(const char *text, fdl_npy *npy, fdl_error *error)
{
    static const struct {
        char kind;
        int size;
        fdl_dtype dtype;
    } known[] = {
        {'u', 1, FDL_UINT8},   {'u', 2, FDL_UINT16},  {'u', 4, FDL_UINT32},  {'u', 8, FDL_UINT64},
        {'i', 1, FDL_INT8},    {'i', 2, FDL_INT16},   {'i', 4, FDL_INT32},   {'i', 8, FDL_INT64},
        {'f', 2, FDL_FLOAT16}, {'f', 4, FDL_FLOAT32}, {'f', 8, FDL_FLOAT64}, {'b', 1, FDL_BOOL},
        {'S', 0, FDL_BYTES},   {'U', 0, FDL_TEXT},
    };
    const bool simple = text[0] && strchr("<>|=", text[0]) && text[1];
    const long size = simple ? strtol(text + 2, NULL, 10) : 0;
    for (size_t i = 0; size > 0 && size <= MAX_ELEMENT && i < FDL_LENGTH(known); i++) {
        if (text[1] != known[i].kind || (known[i].size > 0 && size != known[i].size))
            continue;
        npy->dtype = known[i].dtype;
        npy->element_size = npy->dtype == FDL_TEXT ? 4 * size : size;
        npy->big_endian = text[0] == '>';
        return FDL_OK;
    }
    if (text[0] == '[' || (simple && text[1] == 'O'))
        return fdl_fail(error, FDL_ERROR_DATA, "it holds %s; save one array of numbers or strings",
                        text[0] == '[' ? "a structured array" : "pickled Python objects");
    return fdl_fail(error, FDL_ERROR_DATA, "its dtype '%.*s' is not one that tensors have",
                    (int)strcspn(text, "'\""), text);
}

static fdl_status read_shape(const char *text, fdl_npy *npy, fdl_error *error)
{
    if (*text++ != '(')
        return fdl_fail(error, FDL_ERROR_DATA, "its header is damaged: it has no shape");
    for (char *end = NULL; *(text += strspn(text, "L, ")) != ')'; text = end) {
        const long long length = strtoll(text, &end, 10);
        if (end == text || length < 0)
            return fdl_fail(error, FDL_ERROR_DATA, "its header is damaged: it has no shape");
        if (npy->ndim > FDL_MAX_DIMS)
            return fdl_fail(error, FDL_ERROR_DATA, "it has more than %d dimensions, the limit",
                            FDL_MAX_DIMS + 1);
        npy->shape[npy->ndim++] = length;
    }
    return FDL_OK;
}

static fdl_status check_size(const fdl_npy *npy, int64_t file_size, fdl_error *error)
{
    int64_t size = npy->element_size;
    bool overflows = false;
    for (int i = npy->ndim - 1; i >= 0; i--)
        overflows |= __builtin_mul_overflow(size, npy->shape[i], &size);
    if (overflows || size > file_size - npy->offset)
        return fdl_fail(error, FDL_ERROR_DATA, "the file is cut off");
    if (size < file_size - npy->offset)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "%" PRId64 " bytes follow its array; save each array to a file of its own",
                        file_size - npy->offset - size);
    return FDL_OK;
}

fdl_status fdl_npy_read(const fdl_file *file, fdl_npy *npy, fdl_error *error)
{
    char header[MAX_HEADER + 1] = {0};
    FDL_TRY(fdl_read_at(file->descriptor, 0, header, FDL_MIN(file->size, MAX_HEADER), error));
    if (strncmp(header, FDL_NPY_MAGIC, sizeof FDL_NPY_MAGIC - 1) != 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not a .npy file");
    const size_t length_size = header[6] == 1 ? 2 : 4;
    uint32_t length = 0;
    memcpy(&length, header + 8, length_size);

    memset(npy, 0, sizeof *npy);
    npy->offset = (int64_t)(8 + length_size + length);
    header[FDL_MIN(npy->offset, MAX_HEADER)] = '\0';
    const char *text = header + 8 + length_size;
    if (npy->offset > (int64_t)file->size)
        return fdl_fail(error, FDL_ERROR_DATA, "the file is cut off");
    FDL_TRY(read_dtype(find_value(text, "descr"), npy, error));
    FDL_TRY(read_shape(find_value(text, "shape"), npy, error));
    npy->fortran_order = npy->ndim > 1 && find_value(text, "fortran_order")[0] == 'T';
    return check_size(npy, (int64_t)file->size, error);
}

void fdl_npy_swap(const fdl_npy *npy, char *elements, size_t size)
{
    const size_t unit = npy->dtype == FDL_TEXT ? 4 : (size_t)npy->element_size;
    for (size_t at = 0; npy->big_endian && npy->dtype != FDL_BYTES && at < size; at += unit) {
        for (char *low = elements + at, *high = low + unit - 1; low < high; low++, high--) {
            const char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}
