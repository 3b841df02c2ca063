/* A loop for each pair of dtypes would be too much code. So a block of numbers is first widened to
 * float32, float64 or int64, and then narrowed. Either step is left out where it would only copy.
 * The loops have no branches, so that the compiler can use vectors. */
#include "core/convert.h"

#include <math.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/base.h"
#include "core/number_types.h"
#include "core/prefetch.h"
#include "core/tensor.h"
#include "core/versions.h"

enum {
    BLOCK = 256,
    PREFETCH_DISTANCE = 8 << 10, /* in bytes; the hardware's own prefetcher stays too close */
};

/* `count` numbers, which are converted from or to `dtype`. */
typedef struct block {
    fdl_dtype dtype;
    const void *from;
    void *to;
    size_t count;
} block;

#define EACH(from_type, to_type, ...)                  \
    {                                                  \
        const from_type *restrict from = numbers.from; \
        __typeof__(to_type) *restrict to = numbers.to; \
        for (size_t i = 0; i < numbers.count; i++) {   \
            const from_type number = from[i];          \
            __VA_ARGS__;                               \
        }                                              \
    }

/* A signalling NaN becomes quiet, as it does on its way through a double. */
FDL_VERSIONED float quieten(float number)
{
    const uint32_t bits = fdl_float_bits(number);
    return fdl_float_from_bits(bits | ((bits & 0x7fffffff) > 0x7f800000 ? 0x400000 : 0));
}

#define WIDEN(name, type, wide, value)          \
    case name:                                  \
        EACH(type, wide, to[i] = (wide)(value)) \
        break;
/* On its way to a float, a large integer is rounded to a double first. */
#define WIDEN_LARGE(name, type)                              \
    case name:                                               \
        if (wide == FDL_FLOAT32)                             \
            EACH(type, float, to[i] = (float)(double)number) \
        else                                                 \
            EACH(type, double, to[i] = (double)number)       \
        break;
#define TO_INT64(name, type, ...) WIDEN(name, type, int64_t, number)

FDL_VERSIONED void widen(block numbers, fdl_dtype wide)
{
    if (wide == FDL_INT64) {
        switch (numbers.dtype) {
            INTEGER_TYPES(TO_INT64)
        default:
            EACH(uint8_t, int64_t, to[i] = number != 0)
        }
        return;
    }
    switch (numbers.dtype) {
        WIDEN(FDL_BOOL, uint8_t, float, (int)(number != 0))
        WIDEN(FDL_UINT8, uint8_t, float, number)
        WIDEN(FDL_INT8, int8_t, float, number)
        WIDEN(FDL_UINT16, uint16_t, float, number)
        WIDEN(FDL_INT16, int16_t, float, number)
        WIDEN(FDL_FLOAT16, uint16_t, float, quieten(fdl_from_float16(number)))
        WIDEN(FDL_BFLOAT16, uint16_t, float, quieten(fdl_from_bfloat16(number)))
        WIDEN_LARGE(FDL_UINT32, uint32_t)
        WIDEN_LARGE(FDL_INT32, int32_t)
        WIDEN_LARGE(FDL_UINT64, uint64_t)
        WIDEN_LARGE(FDL_INT64, int64_t)
    default:
        break;
    }
}

/* Converting a number that is out of range is undefined, so these two replace it with 0. */
FDL_VERSIONED float float_or_zero(float number, bool keep)
{
    return fdl_float_from_bits(fdl_choose_bits(keep, fdl_float_bits(number), 0));
}

FDL_VERSIONED double double_or_zero(double number, bool keep)
{
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    bits &= -(uint64_t)keep;
    memcpy(&number, &bits, sizeof number);
    return number;
}

/* A float may be too coarse for `below`, which then rounds up to the least number that fits. */
#define REAL_TO_INTEGER(real, name, type, below, above)                                         \
    case name:                                                                                  \
        EACH(real, type,                                                                        \
             const bool fits =                                                                  \
                 ((real)(below) > (below) ? number >= (real)(below) : number > (real)(below)) & \
                 (number < (real)(above));                                                      \
             misfits |= !fits; to[i] = (type)real##_or_zero(number, fits))                      \
        break;
#define FLOAT_TO_INTEGER(...) REAL_TO_INTEGER(float, __VA_ARGS__)
#define DOUBLE_TO_INTEGER(...) REAL_TO_INTEGER(double, __VA_ARGS__)

/* A finite number must not become infinite. */
#define REAL_TO_HALF(real, name, narrow, infinity)                                                \
    case name:                                                                                    \
        EACH(real, uint16_t, const uint32_t half = narrow((float)number); to[i] = (uint16_t)half; \
             misfits |=                                                                           \
             ((half & 0x7fff) == (infinity)) & (number != INFINITY) & (number != -INFINITY))      \
        break;

#define REAL_TO_OTHERS(real)                                                  \
    REAL_TO_HALF(real, FDL_FLOAT16, fdl_to_float16, 0x7c00)                   \
    REAL_TO_HALF(real, FDL_BFLOAT16, fdl_to_bfloat16, 0x7f80)                 \
    case FDL_BOOL:                                                            \
        EACH(real, uint8_t, misfits |= number != number; to[i] = number != 0) \
        break;

/* Most blocks have no NaN and nothing near infinity. These two are right only for such a block, and
 * return the bits of its largest magnitude. */
FDL_VERSIONED uint32_t round_to_bfloat16(block numbers)
{
    uint32_t largest = 0;
    EACH(float, uint16_t, const uint32_t bits = fdl_float_bits(number);
         to[i] = (uint16_t)fdl_shift_to_nearest_even(bits, 16);
         largest = FDL_MAX(largest, bits & 0x7fffffff))
    return largest;
}

#ifdef __x86_64__
FDL_AVX2 static uint32_t round_to_float16(const float *from, uint16_t *to, size_t count)
{
    __m256i largest = _mm256_setzero_si256();
    for (size_t next = 0; next < count; next += 8) {
        const size_t i = FDL_MIN(next, count - 8);
        const __m256 numbers = _mm256_loadu_ps(from + i);
        _mm_storeu_si128((__m128i *)(to + i), _mm256_cvtps_ph(numbers, _MM_FROUND_TO_NEAREST_INT));
        largest = _mm256_max_epu32(
            largest, _mm256_and_si256(_mm256_castps_si256(numbers), _mm256_set1_epi32(0x7fffffff)));
    }
    uint32_t lanes[8], result = 0;
    _mm256_storeu_si256((__m256i *)lanes, largest);
    for (int i = 0; i < 8; i++)
        result = FDL_MAX(result, lanes[i]);
    return result;
}
#endif

FDL_VERSIONED bool narrow_usual_floats(block numbers, fdl_isa isa)
{
#ifdef __x86_64__
    if (numbers.dtype == FDL_FLOAT16 && isa >= FDL_ISA_AVX2 && numbers.count >= 8)
        return round_to_float16(numbers.from, numbers.to, numbers.count) <= fdl_float_bits(65504);
#endif
    return numbers.dtype == FDL_BFLOAT16 &&
           round_to_bfloat16(numbers) <= fdl_float_bits(0x1.fep127F);
}

/* These three return whether all numbers fit. */
FDL_VERSIONED bool narrow_floats(block numbers)
{
    uint32_t misfits = 0;
    switch (numbers.dtype) {
        INTEGER_TYPES(FLOAT_TO_INTEGER)
        REAL_TO_OTHERS(float)
    default:
        EACH(float, double, to[i] = number)
    }
    return misfits == 0;
}

FDL_VERSIONED bool narrow_doubles(block numbers)
{
    uint64_t misfits = 0;
    switch (numbers.dtype) {
        INTEGER_TYPES(DOUBLE_TO_INTEGER)
        REAL_TO_OTHERS(double)
    default: /* from the midpoint above the largest float on, a number rounds to infinity */
        EACH(double, float, to[i] = (float)number;
             misfits |= (fabs(number) >= 0x1.ffffffp127) & (fabs(number) != INFINITY))
    }
    return misfits == 0;
}

#define INT64_TO_INTEGER(name, type, below, above)                                           \
    case name:                                                                               \
        EACH(int64_t, type, to[i] = (type)number; misfits |= (int64_t)(type)number ^ number; \
             signs |= number)                                                                \
        break;

/* A uint64 from 2^63 on looks negative here, and fits only in a bool. */
FDL_VERSIONED bool narrow_integers(block numbers, bool were_uint64)
{
    int64_t misfits = 0, signs = 0;
    switch (numbers.dtype) {
        INTEGER_TYPES(INT64_TO_INTEGER)
    default:
        EACH(int64_t, uint8_t, to[i] = number != 0)
    }
    return misfits == 0 && (signs >= 0 || !(were_uint64 || numbers.dtype == FDL_UINT64));
}

static fdl_dtype wide_dtype(fdl_dtype from, fdl_dtype to)
{
    if (fdl_dtype_is_integer(from) && fdl_dtype_is_integer(to))
        return FDL_INT64;
    if (fdl_dtype_is_integer(from) && to == FDL_FLOAT32)
        return FDL_FLOAT32;
    return from == FDL_FLOAT32 || fdl_dtype_size(from) <= 2 ? FDL_FLOAT32 : FDL_FLOAT64;
}

/* `numbers.dtype` is the new dtype. Returns whether all numbers fit. */
FDL_VERSIONED bool convert_block(block numbers, fdl_dtype from, fdl_dtype wide, fdl_isa isa)
{
    _Alignas(FDL_ALIGNMENT) union {
        float floats[BLOCK];
        double doubles[BLOCK];
        int64_t integers[BLOCK];
    } widened;
    const bool were_uint64 = from == FDL_UINT64;
    if (from != wide && !(were_uint64 && wide == FDL_INT64)) {
        const bool is_last_step = numbers.dtype == wide;
        widen((block){from, numbers.from, is_last_step ? numbers.to : &widened, numbers.count},
              wide);
        if (is_last_step)
            return true;
        numbers.from = &widened;
    }
    return wide == FDL_FLOAT32   ? narrow_usual_floats(numbers, isa) || narrow_floats(numbers)
           : wide == FDL_FLOAT64 ? narrow_doubles(numbers)
                                 : narrow_integers(numbers, were_uint64);
}

/* A block with a number that does not fit is halved, until that number is alone. */
FDL_VERSIONED size_t convert(fdl_isa isa, fdl_dtype from_dtype, const void *from,
                             fdl_dtype to_dtype, void *to, size_t count)
{
    const size_t from_size = fdl_dtype_size(from_dtype), to_size = fdl_dtype_size(to_dtype);
    const fdl_dtype wide = wide_dtype(from_dtype, to_dtype);
    size_t done = 0;
    for (size_t step = BLOCK; done < count && step > 0;) {
        const block numbers = {to_dtype, (const char *)from + done * from_size,
                               (char *)to + done * to_size, FDL_MIN(count - done, step)};
        if ((count - done - numbers.count) * from_size >= PREFETCH_DISTANCE)
            fdl_prefetch_bytes((const char *)numbers.from + PREFETCH_DISTANCE,
                               numbers.count * from_size);
        if (convert_block(numbers, from_dtype, wide, isa))
            done += numbers.count;
        else
            step = numbers.count / 2;
    }
    return done;
}
FDL_DEFINE_VERSIONS(size_t, convert,
                    (fdl_isa isa, fdl_dtype from_dtype, const void *from, fdl_dtype to_dtype,
                     void *to, size_t count),
                    return convert(isa, from_dtype, from, to_dtype, to, count))

size_t fdl_convert(fdl_isa isa, fdl_dtype from_dtype, const void *from, fdl_dtype to_dtype,
                   void *to, size_t count)
{
    return convert_versions[isa](isa, from_dtype, from, to_dtype, to, count);
}
