/* The linker sends the calls here that would hold a fuzzer back: checksums, and the wait for a new
 * file's times to settle. */
#include <stdint.h>

#define RETURN_ZERO(name)         \
    uint64_t __wrap_##name(void); \
    uint64_t __wrap_##name(void)  \
    {                             \
        return 0;                 \
    }

RETURN_ZERO(XXH3_64bits)
RETURN_ZERO(XXH3_64bits_dispatch)
RETURN_ZERO(XXH3_64bits_withSeed)
RETURN_ZERO(XXH3_64bits_withSeed_dispatch)
RETURN_ZERO(crc32_iscsi)
RETURN_ZERO(nanosleep)
