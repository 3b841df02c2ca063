/* OpenCL definitions of what the headers shared with the host get from C and from core/half.h. */
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define uint32_t uint
#define uint64_t ulong
#define fdl_float_bits(value) as_uint((float)(value))
#define fdl_float_from_bits(bits) as_float((uint)(bits))

static inline ushort fdl_to_float16(float value)
{
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return isnan(value) ? 0x7e00 : bits;
}

static inline float fdl_from_float16(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

/* The only NaN that reaches this function is 0x7fc00000, which rounding leaves unchanged. */
static inline ushort fdl_to_bfloat16(float value)
{
    return (as_uint(value) + 0x7fff + (as_uint(value) >> 16 & 1)) >> 16;
}

static inline float fdl_from_bfloat16(ushort bits)
{
    return as_float((uint)bits << 16);
}
