#include "engine/state/origin.h"

enum {
    DIGIT_BITS = 4,
    LAST_DIGIT = 8,
    MAX_PATH_BITS = 60,
};

static int count_bits(int64_t path)
{
    return path ? 64 - __builtin_clzll((uint64_t)path) : 0;
}

int fdl_origin_compare(const void *left, const void *right)
{
    const fdl_origin *a = left, *b = right;
    if (a->sampler != b->sampler)
        return a->sampler - b->sampler;
    if (a->pass != b->pass)
        return a->pass < b->pass ? -1 : 1;
    if (a->slot != b->slot)
        return a->slot < b->slot ? -1 : 1;
    if (a->path == b->path)
        return 0;
    return a->path >> __builtin_ctzll((uint64_t)(a->path ^ b->path)) & 1 ? 1 : -1;
}

fdl_origin fdl_origin_of_output(const fdl_origin *sample, fdl_output_step step)
{
    fdl_origin output = *sample;
    int64_t rest = 2 * step.number + step.skipped;
    for (int at = count_bits(sample->path); at < MAX_PATH_BITS; at += DIGIT_BITS) {
        if (rest < LAST_DIGIT) {
            output.path |= (rest | LAST_DIGIT) << at;
            return output;
        }
        output.path |= rest % LAST_DIGIT << at;
        rest /= LAST_DIGIT;
    }
    output.path = FDL_PATH_TOO_LONG;
    return output;
}

fdl_output_step fdl_origin_next_step(const fdl_origin *sample, const fdl_origin *descendant)
{
    int64_t value = 0, weight = 1;
    for (int64_t digits = descendant->path >> count_bits(sample->path); digits > 0;
         digits = digits & LAST_DIGIT ? 0 : digits >> DIGIT_BITS) {
        value += digits % LAST_DIGIT * weight;
        weight *= LAST_DIGIT;
    }
    return (fdl_output_step){value / 2, value % 2};
}

int fdl_path_step_count(int64_t path)
{
    const uint64_t last_digits = (uint64_t)path & UINT64_C(0x8888888888888888);
    return count_bits(path) % DIGIT_BITS == 0 ? __builtin_popcountll(last_digits) : -1;
}

/* Counts the origins that come before `sample`. With `inclusive`, it also counts `sample` and what
 * comes from it. */
static int64_t count_before(fdl_origin_list list, const fdl_origin *sample, bool inclusive)
{
    const int64_t own_steps = (INT64_C(1) << count_bits(sample->path)) - 1;
    int64_t low = 0, high = list.count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        fdl_origin ancestor = list.origins[middle];
        ancestor.path &= own_steps;
        if (fdl_origin_compare(&ancestor, sample) < (int)inclusive)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

fdl_origin_list fdl_origin_list_under(fdl_origin_list list, const fdl_origin *sample)
{
    if (sample->path == FDL_PATH_TOO_LONG)
        return (fdl_origin_list){list.origins, 0};
    const int64_t first = count_before(list, sample, false);
    return (fdl_origin_list){list.origins + first, count_before(list, sample, true) - first};
}
