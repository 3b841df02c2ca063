/* Crops, flips, resizes and normalises, with one work-item for each pixel of the result. warp_job.h
 * comes before this file. A level is rounded before it is normalised, so equal levels give exactly
 * the CPU's floats. */
#pragma OPENCL FP_CONTRACT OFF

#ifdef source_IS_uint8
#define WHITE 255.0f
#else
#define WHITE 65535.0f
#endif

/* The inputs of one output along one axis. Distances are whole numbers, in units of 1 / (2 * to)
 * inputs, since a float's position in a large image would be levels off at 16 bits. */
typedef struct tap_span {
    int first, end;
    int distance, stride; /* of the first from the output's centre, and from one to the next */
    float unit;           /* makes a distance the filter's argument */
} tap_span;

tap_span span_at(int output, int from, int to, int filter)
{
    const int width = 2 * max(from, to), reach = filter == FDL_WARP_BICUBIC ? 2 * width : width;
    const float centre = (output + 0.5f) * from / to, radius = 0.5f * reach / to;
    const int margin = 1 + (from >> 21); /* for the rounding of those two */
    tap_span taps = {max((int)(centre - radius) - margin, 0), 0, 0, 2 * to, 1.0f / width};
    /* The products may wrap, but their difference is small. */
    taps.distance = as_int((2u * taps.first + 1) * to - (2u * output + 1) * from);
    for (; taps.distance <= -reach; taps.distance += taps.stride)
        taps.first++;
    taps.end = min(taps.first + (reach - taps.distance + taps.stride - 1) / taps.stride, from);
    return taps;
}

/* The triangle, or the Catmull-Rom spline. */
float weight_of(tap_span taps, int input, int filter)
{
    const float x = abs(taps.distance + (input - taps.first) * taps.stride) * taps.unit;
    if (filter != FDL_WARP_BICUBIC)
        return 1 - x;
    return x < 1 ? 1 + x * x * (1.5f * x - 2.5f) : 0.5f * (1 - x) * (2 - x) * (2 - x);
}

bool shows(fdl_placement place, int u, int v)
{
    return u >= place.left && u < place.right && v >= place.top && v < place.bottom;
}

/* Across first and then down, clipping in between, as on the CPU. */
void resample(global const fdl_warp_job *job, global const source_TYPE *source, int x, int y,
              float *levels)
{
    const fdl_scaling scaling = job->scaling;
    const fdl_placement before = scaling.before;
    const tap_span across =
        span_at(scaling.left + x, scaling.from_width, scaling.to_width, scaling.filter);
    const tap_span down =
        span_at(scaling.top + y, scaling.from_height, scaling.to_height, scaling.filter);
    float total_across = 0, total_down = 0;
    for (int u = across.first; u < across.end; u++)
        total_across += weight_of(across, u, scaling.filter);
    const float share = 1 / total_across;

    for (int v = down.first; v < down.end; v++) {
        float row[channels] = {0};
        const long start = job->source + ((long)(before.y + v) * job->pitch + before.x) * channels;
        for (int u = across.first; u < across.end; u++) {
            if (!shows(before, u, v))
                continue;
            const float weight = weight_of(across, u, scaling.filter);
            for (int c = 0; c < channels; c++)
                row[c] += weight * source[start + before.step * u * channels + c];
        }
        const float weight = weight_of(down, v, scaling.filter);
        total_down += weight;
        for (int c = 0; c < channels; c++)
            levels[c] += weight * clamp(row[c] * share, 0.0f, WHITE);
    }
    for (int c = 0; c < channels; c++)
        levels[c] = (int)(clamp(levels[c] / total_down, 0.0f, WHITE) + 0.5f);
}

long rounded(long sum, int shift)
{
    return (sum + (1L << shift >> 1)) >> shift;
}

/* The arithmetic of image/kernels/resize_kernels.c, or of image/kernels/resize_precise.c. */
void resample_exactly(global const fdl_warp_job *job, global const int *plan,
                      global const source_TYPE *source, int x, int y, float *levels)
{
    const fdl_placement before = job->scaling.before;
    const fdl_warp_taps across = job->across, down = job->down;
    const int bits = job->arithmetic, kept_bits = bits == FDL_WARP_PRECISE ? 8 : 0;
    const bool quick = bits == FDL_WARP_QUICK;
    const int left = across.first + plan[across.starts + x];
    const int top = down.first + plan[down.starts + y];
    global const int *columns = plan + across.weights + (long)x * across.count;
    global const int *rows = plan + down.weights + (long)y * down.count;
    for (int c = 0; c < channels; c++) {
        long total = 0;
        for (int j = 0; j < down.count; j++) {
            const long start =
                job->source + ((long)(before.y + top + j) * job->pitch + before.x) * channels + c;
            long sum = 0;
            for (int i = 0; i < across.count; i++) {
                const long value = shows(before, left + i, top + j)
                                       ? source[start + before.step * (left + i) * channels]
                                       : 0;
                sum += quick ? rounded(value * columns[i], 8) : value * columns[i];
            }
            if (quick)
                total += rounded(clamp(2 * sum, 0L, (long)WHITE << 7) * rows[j], 15);
            else
                total +=
                    clamp(rounded(sum, bits - kept_bits), 0L, (long)WHITE << kept_bits) * rows[j];
        }
        const long level = rounded(total, quick ? 6 : bits + kept_bits);
        levels[c] = clamp(level, 0L, (long)WHITE);
    }
}

void put(global target_TYPE *target, long index, float level,
         global const fdl_warp_normalize *normalize, int c)
{
#if defined(target_IS_float32)
    target[index] = level * normalize->scale[c] + normalize->bias[c];
#elif defined(target_IS_float16)
    vstore_half_rte(level * normalize->scale[c] + normalize->bias[c], index, target);
#elif defined(target_IS_bfloat16)
    const uint bits = as_uint(level * normalize->scale[c] + normalize->bias[c]);
    target[index] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#else
    target[index] = level;
#endif
}

kernel void warp(global const int *plan, global const source_TYPE *source,
                 global target_TYPE *target, int first_job)
{
    global const fdl_warp_job *job =
        (global const fdl_warp_job *)(plan + first_job) + get_global_id(2);
    global const fdl_warp_normalize *normalize =
        (global const fdl_warp_normalize *)((global const char *)plan + job->normalize);
    const int u = get_global_id(0), v = get_global_id(1), width = job->width, height = job->height;
    if (u >= width || v >= height)
        return;

    float levels[channels] = {0};
    const fdl_placement after = job->after;
    const int x = after.x + after.step * u, y = after.y + v;
    if (shows(after, u, v) && job->arithmetic == FDL_WARP_FLOATS)
        resample(job, source, x, y, levels);
    else if (shows(after, u, v))
        resample_exactly(job, plan, source, x, y, levels);
    const long pixel = (long)v * width + u;
    for (int c = 0; c < channels; c++) {
        const long index = planar ? (long)c * width * height + pixel : pixel * channels + c;
        put(target, job->target + index, levels[c], normalize, c);
    }
}
