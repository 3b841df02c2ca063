/* The kernels for any CPU, with vectors of 16 bytes. */
#include "formats/json/kernels.h"

#define KERNEL static
#define KERNEL_INLINE FDL_ALWAYS_INLINE

KERNEL_INLINE uint64_t find_byte(const char *at, char byte)
{
    return fdl_bytes_find(at, byte);
}

KERNEL_INLINE uint64_t find_between(const char *at, char low, char high)
{
    uint64_t mask = 0;
    for (int i = 0; i < FDL_JSON_BLOCK; i += 16) {
        const fdl_bytes bytes = fdl_bytes_at(at + i);
        mask |= fdl_bytes_mask((bytes >= (int8_t)low) & (bytes <= (int8_t)high)) << i;
    }
    return mask;
}

#include "formats/json/integer_loops.h"
#include "formats/json/string_loops.h"

const fdl_json_kernels fdl_json_kernels_c = {check_string, unescape, minimise_escapes,
                                             check_integer_list, read_integer_list};
