/* Mirroring and normalising in AVX2, for grey and RGB bytes. The last block of a row overlaps the
 * one before it, so nothing past the row is touched. */
#include <string.h>

#include "core/base.h"
#include "image/kernels/versions.h"
#include "image/kernels/x86/avx2.h"

enum {
    GROUP = 8, /* pixels that are normalised at once, into a vector for each channel */
    PREFETCH_DISTANCE = 3072, /* bytes */
};

FDL_AVX2_INLINE void shuffle_bytes(const uint8_t *from, __m128i order, uint8_t *to)
{
    _mm_storeu_si128((void *)to, _mm_shuffle_epi8(_mm_loadu_si128((const void *)from), order));
}

FDL_AVX2_INLINE void reverse_grey_row(const uint8_t *from, uint8_t *to, size_t size)
{
    const __m128i order = _mm_setr_epi8(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    for (size_t done = 16; done < size; done += 16)
        shuffle_bytes(from + size - done, order, to + done - 16);
    shuffle_bytes(from, order, to + size - 16);
}

/* Five pixels at a time. Each move's sixteenth byte is wrong, until the next one overwrites it. */
FDL_AVX2_INLINE void reverse_rgb_row(const uint8_t *from, uint8_t *to, size_t size)
{
    const __m128i order = _mm_setr_epi8(13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0);
    const __m128i last = _mm_setr_epi8(0, 12, 13, 14, 9, 10, 11, 6, 7, 8, 3, 4, 5, 0, 1, 2);
    for (size_t done = 0; done + 16 <= size; done += 15)
        shuffle_bytes(from + size - done - 16, order, to + done);
    shuffle_bytes(from, last, to + size - 16);
    to[size - 16] = from[17]; /* the last move's wrong byte is its first */
}

FDL_AVX2 void fdl_copy_mirrored_avx2(const fdl_view *from, const fdl_view *to)
{
    const fdl_view source = *from, target = *to;
    const size_t size = fdl_view_row_size(from);
    const int pixel_size = from->channels * from->depth;
    if (pixel_size == 1 && size >= 16)
        for (int y = 0; y < source.height; y++)
            reverse_grey_row(fdl_view_row(&source, y), fdl_view_row(&target, y), size);
    else if (pixel_size == 3 && size >= 16)
        for (int y = 0; y < source.height; y++)
            reverse_rgb_row(fdl_view_row(&source, y), fdl_view_row(&target, y), size);
    else
        fdl_copy_mirrored_c(from, to);
}

/* How one vector of a group's output is made. Layout and mirroring only change these numbers. */
typedef struct vector_plan {
    size_t low, high; /* where in the group's bytes each lane is loaded from */
    __m256i order;    /* picks a byte of its lane for each float */
    __m256 scale, bias;
    size_t place; /* elements from the group's first output */
} vector_plan;

FDL_AVX2_INLINE vector_plan plan_grey(const fdl_normalize *normalize, bool mirrored)
{
    const __m256i pixels = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    const __m256i bytes = _mm256_xor_si256(pixels, _mm256_set1_epi32(mirrored ? GROUP - 1 : 0));
    return (vector_plan){
        .order = _mm256_or_si256(bytes, _mm256_set1_epi32(~0xff)),
        .scale = _mm256_set1_ps(normalize->scale[0]),
        .bias = _mm256_set1_ps(normalize->bias[0]),
    };
}

/* A lane's four values lie either in the first four of the 24 bytes' pixels or in the last four. */
FDL_AVX2_INLINE vector_plan plan_rgb(const fdl_normalize *normalize, const fdl_view *from,
                                     int vector)
{
    int32_t order[GROUP];
    float scale[GROUP], bias[GROUP];
    int offsets[2];
    for (int i = 0; i < GROUP; i++) {
        const int channel = normalize->planar ? vector : (vector * GROUP + i) % 3;
        const int pixel = normalize->planar ? i : (vector * GROUP + i) / 3;
        const int stored = from->mirrored ? GROUP - 1 - pixel : pixel;
        offsets[i / 4] = stored < 4 ? 0 : 3 * GROUP - 16;
        order[i] = (3 * stored + channel - offsets[i / 4]) | ~0xff;
        scale[i] = normalize->scale[channel];
        bias[i] = normalize->bias[channel];
    }
    const size_t plane = (size_t)from->width * (size_t)from->height;
    return (vector_plan){
        .low = (size_t)offsets[0],
        .high = (size_t)offsets[1],
        .order = _mm256_loadu_si256((const void *)order),
        .scale = _mm256_loadu_ps(scale),
        .bias = _mm256_loadu_ps(bias),
        .place = (size_t)vector * (normalize->planar ? plane : GROUP),
    };
}

/* One sweep over a view, which writes its output from start to end. */
typedef struct sweep {
    const vector_plan *plans;
    int vectors, channels; /* written, and read, for each group */
    fdl_dtype dtype;
    bool streamed;
} sweep;

/* Written this way, the load itself repeats the eight bytes, and no shuffle is needed for that. */
FDL_AVX2_INLINE __m256i load_in_each_quarter(const uint8_t *bytes)
{
    int64_t eight = 0;
    memcpy(&eight, bytes, sizeof eight);
    return _mm256_set1_epi64x(eight);
}

FDL_AVX2_INLINE void normalize_group(sweep job, const uint8_t *bytes, void *to, size_t pixel)
{
    for (int i = 0; i < job.vectors; i++) {
        const vector_plan *how = &job.plans[i];
        const __m256i lanes = job.channels == 1
                                  ? load_in_each_quarter(bytes)
                                  : fdl_load_lanes(bytes + how->low, bytes + how->high);
        const __m256 values = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(lanes, how->order));
        fdl_store_floats(_mm256_add_ps(_mm256_mul_ps(values, how->scale), how->bias), job.dtype,
                         job.streamed, to, pixel * (size_t)job.vectors + how->place);
    }
}

/* A small image's output is less than a page, and the CPU does not prefetch across pages. This
 * fetches a short row's worth of what lies ahead, which is usually the batch's next image. */
FDL_AVX2_INLINE void prefetch_output(const float *row)
{
    const uintptr_t ahead = (uintptr_t)row + PREFETCH_DISTANCE;
    /* NOLINTBEGIN(performance-no-int-to-ptr): the address may lie past the output */
    __builtin_prefetch((const void *)ahead);
    __builtin_prefetch((const void *)(ahead + 64));
    /* NOLINTEND(performance-no-int-to-ptr) */
}

/* `leading` is the number of groups before a row's last. */
FDL_AVX2_INLINE void normalize_rows(sweep job, fdl_view from, ptrdiff_t leading, void *to)
{
    const ptrdiff_t last = from.width - GROUP, step = from.mirrored ? -job.channels : job.channels;
    const uint8_t *first_group = from.pixels + (from.mirrored ? last * job.channels : 0);
#pragma GCC unroll 4
    for (ptrdiff_t y = 0; y < from.height; y++) {
        const uint8_t *row = first_group + y * from.stride;
        if (leading == 3 && job.dtype == FDL_FLOAT32 && job.vectors == 1)
            prefetch_output((float *)to + y * from.width);
        for (ptrdiff_t x = 0; x < leading * GROUP; x += GROUP)
            normalize_group(job, row + x * step, to, (size_t)(y * from.width + x));
        normalize_group(job, row + last * step, to, (size_t)(y * from.width + last));
    }
}

FDL_AVX2_INLINE sweep with_output(sweep job, fdl_dtype dtype, bool streamed)
{
    return (sweep){job.plans, job.vectors, job.channels, dtype, streamed};
}

FDL_AVX2_INLINE void run_sweep(sweep job, const fdl_view *from, void *to)
{
    const int leading = (from->width - 1) / GROUP;
    if (job.dtype == FDL_FLOAT16)
        normalize_rows(with_output(job, FDL_FLOAT16, job.streamed), *from, leading, to);
    else if (job.dtype == FDL_BFLOAT16)
        normalize_rows(with_output(job, FDL_BFLOAT16, job.streamed), *from, leading, to);
    else if (job.streamed)
        normalize_rows(with_output(job, FDL_FLOAT32, true), *from, leading, to);
    else if (leading == 3) /* 28 or 32 pixels, where a loop costs as much as its work */
        normalize_rows(with_output(job, FDL_FLOAT32, false), *from, 3, to);
    else
        normalize_rows(with_output(job, FDL_FLOAT32, false), *from, leading, to);
}

/* Planes are written one after the other: streaming to three at once takes twice as long. */
FDL_AVX2 static void normalize_rgb(const fdl_normalize *normalize, const fdl_view *from,
                                   bool streamed, void *to)
{
    if (normalize->planar) {
        for (int channel = 0; channel < 3; channel++) {
            const vector_plan plane = plan_rgb(normalize, from, channel);
            run_sweep((sweep){&plane, 1, 3, normalize->dtype, streamed}, from, to);
        }
    } else {
        const vector_plan thirds[] = {plan_rgb(normalize, from, 0), plan_rgb(normalize, from, 1),
                                      plan_rgb(normalize, from, 2)};
        run_sweep((sweep){thirds, 3, 3, normalize->dtype, streamed}, from, to);
    }
}

FDL_AVX2 void fdl_normalize_avx2(const fdl_normalize *normalize, const fdl_view *from, void *to)
{
    if (from->depth != 1 || from->width < GROUP || (from->channels != 1 && from->channels != 3)) {
        fdl_normalize_c(normalize, from, to);
        return;
    }
    const bool streamed = fdl_view_row_size(from) * (size_t)from->height >= FDL_STREAMED_VALUES &&
                          from->width % GROUP == 0 && (uintptr_t)to % sizeof(__m256) == 0;
    if (from->channels == 1) {
        const vector_plan grey = plan_grey(normalize, from->mirrored);
        run_sweep((sweep){&grey, 1, 1, normalize->dtype, streamed}, from, to);
    } else {
        normalize_rgb(normalize, from, streamed, to);
    }
    if (streamed)
        _mm_sfence(); /* such stores are not ordered by the lock that hands the batch on */
}
