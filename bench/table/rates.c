/* The hash table's rates against bare kernels, on one device and in one run:
 *
 *   rates [DEVICE [LOG2_SLOTS [ROUNDS]]]
 *
 * Keys and 8-byte values are in device buffers. The contenders take turns, every answer is checked,
 * and each figure is the median of the rounds. */
#include <feedline/table.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base.h"
#include "core/clock.h"
#include "device/hash_table/layout.h"
#include "device/kernel.h"
#include "floor_source.h"

enum {
    TABLE,
    FLOOR,
    PREFETCHING_FLOOR,
    CONTENDERS
};
enum {
    INSERT,
    FIND,
    INSERT_LAST,
    MISS,
    MEASURES
};
enum {
    HALF,
    NINE_TENTHS,
    LOADS
};
enum {
    MAX_ROUNDS = 25
};

static const char *const measure_names[] = {"insert", "find", "insert, last 1%", "find, absent"};

static const fdl_kernel_param floor_params[] = {
    {"slots", FDL_KERNEL_WORKSPACE, FDL_INT64},
    {"keys", FDL_KERNEL_INPUT, FDL_INT64},
    {"values", FDL_KERNEL_WORKSPACE, FDL_INT64},
    {"count", FDL_KERNEL_SCALAR, FDL_INT32},
    {"mask", FDL_KERNEL_SCALAR, FDL_INT32},
    {"prefetching", FDL_KERNEL_CONSTANT, FDL_INT32},
    {0},
};

static const fdl_kernel floor_kernels[] = {
    {"floor_insert", floor_source, floor_params},
    {"floor_find", floor_source, floor_params},
    {0},
};

static fdl_error error;
static fdl_context *context;
static cl_command_queue queue;
static int64_t slot_count;
static fdl_table *table;
static cl_mem floor_slots;
static fdl_tensor answers, found;

static void require(bool condition, const char *message)
{
    if (condition)
        return;
    fprintf(stderr, "rates: %s\n", message);
    exit(1);
}

#define MUST(call) require((call) == FDL_OK, error.message)

static fdl_tensor new_tensor(fdl_dtype dtype, int64_t count)
{
    const size_t size = count * fdl_dtype_size(dtype);
    cl_mem buffer = clCreateBuffer(context->handle, CL_MEM_READ_WRITE, size, NULL, NULL);
    require(buffer &&
                clEnqueueFillBuffer(queue, buffer, "", 1, 0, size, 0, NULL, NULL) == CL_SUCCESS,
            "the device has too little memory");
    return (fdl_tensor){buffer, dtype, FDL_OPENCL, 1, {count}};
}

/* Distinct random keys, which also serve as their values. A prime stride puts them in another
 * order. */
static fdl_tensor new_keys(int64_t first, int64_t count, int64_t stride)
{
    const fdl_tensor tensor = new_tensor(FDL_INT64, count);
    uint64_t *keys = malloc(count * sizeof *keys);
    require(keys, "out of memory");
    for (int64_t i = 0; i < count; i++)
        keys[i] = fdl_scramble(1 + first + i * stride % count);
    clEnqueueWriteBuffer(queue, tensor.data, CL_TRUE, 0, count * sizeof *keys, keys, 0, NULL, NULL);
    free(keys);
    return tensor;
}

static void launch_floor(int contender, const char *kernel, const fdl_tensor *keys, cl_mem values)
{
    const fdl_binding bindings[] = {
        {"slots", .buffer = floor_slots, .dtype = FDL_INT64},
        {"keys", .buffer = keys->data, .dtype = FDL_INT64},
        {"values", .buffer = values, .dtype = FDL_INT64},
        {"count", keys->shape[0]},
        {"mask", slot_count - 1},
        {"prefetching", contender == PREFETCHING_FLOOR},
        {0},
    };
    const fdl_launch launch = {kernel, bindings, .items = {keys->shape[0]}, .group = {128},
                               .queue = queue};
    MUST(fdl_kernel_launch_from(floor_kernels, context, &launch, &error));
}

static double time_insert(int contender, const fdl_tensor *keys)
{
    clFinish(queue);
    const int64_t start = fdl_now();
    if (contender == TABLE)
        MUST(fdl_table_insert(table, keys, keys, &error));
    else
        launch_floor(contender, "floor_insert", keys, keys->data);
    clFinish(queue);
    return fdl_seconds(fdl_now() - start);
}

static void check_answers(const fdl_tensor *keys, bool present)
{
    const size_t size = keys->shape[0] * sizeof(int64_t);
    int64_t *wanted =
        clEnqueueMapBuffer(queue, keys->data, CL_TRUE, CL_MAP_READ, 0, size, 0, NULL, NULL, NULL);
    int64_t *got =
        clEnqueueMapBuffer(queue, answers.data, CL_TRUE, CL_MAP_READ, 0, size, 0, NULL, NULL, NULL);
    require(wanted && got, "cannot read the answers");
    for (int64_t i = 0; i < keys->shape[0]; i++)
        require(got[i] == (present ? wanted[i] : 0), "an answer is wrong");
    clEnqueueUnmapMemObject(queue, keys->data, wanted, 0, NULL, NULL);
    clEnqueueUnmapMemObject(queue, answers.data, got, 0, NULL, NULL);
}

static double time_find(int contender, const fdl_tensor *keys, bool present)
{
    answers.shape[0] = found.shape[0] = keys->shape[0];
    clFinish(queue);
    const int64_t start = fdl_now();
    if (contender == TABLE)
        MUST(fdl_table_find(table, keys, &answers, &found, &error));
    else
        launch_floor(contender, "floor_find", keys, answers.data);
    clFinish(queue);
    const double seconds = fdl_seconds(fdl_now() - start);
    check_answers(keys, present);
    return seconds;
}

typedef struct workload {
    fdl_tensor most, last; /* the keys to insert */
    fdl_tensor present, absent;
} workload;

static workload new_workload(int64_t count)
{
    const int64_t last = slot_count / 100;
    return (workload){new_keys(0, count - last, 1), new_keys(count - last, last, 1),
                      new_keys(0, count, INT32_MAX), new_keys(count, slot_count / 16, 1)};
}

/* Millions of keys a second. */
static void measure(int contender, const workload *work, double rates[MEASURES])
{
    if (contender == TABLE)
        MUST(fdl_table_clear(table, &error));
    else
        clEnqueueFillBuffer(queue, floor_slots, (int64_t[2]){0}, 16, 0, slot_count * 16, 0, NULL,
                            NULL);
    const double most = time_insert(contender, &work->most),
                 last = time_insert(contender, &work->last);
    rates[INSERT] = (double)work->present.shape[0] / (most + last) / 1e6;
    rates[INSERT_LAST] = (double)work->last.shape[0] / last / 1e6;
    rates[FIND] = (double)work->present.shape[0] / time_find(contender, &work->present, true) / 1e6;
    rates[MISS] = (double)work->absent.shape[0] / time_find(contender, &work->absent, false) / 1e6;
}

static int compare(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static double rates[MAX_ROUNDS + 1][LOADS][CONTENDERS][MEASURES];

/* Round 0, which compiles the kernels and touches the memory, does not count. */
static double median(int rounds, int load, int contender, int what)
{
    double sorted[MAX_ROUNDS];
    for (int i = 0; i < rounds; i++)
        sorted[i] = rates[i + 1][load][contender][what];
    qsort(sorted, rounds, sizeof *sorted, compare);
    return (sorted[(rounds - 1) / 2] + sorted[rounds / 2]) / 2;
}

static void report(int rounds)
{
    printf("%s, %lld slots, in millions of keys a second\n\n", context->info.name,
           (long long)slot_count);
    puts("| Call | Full | Table | Floor | Of the floor | Of half full | Floor, prefetching |");
    puts("|---|---|---|---|---|---|---|");
    for (int what = 0; what < MEASURES; what++) {
        for (int load = 0; load < LOADS; load++) {
            const double ours = median(rounds, load, TABLE, what);
            const double bare = median(rounds, load, FLOOR, what);
            printf("| %s | %d%% | %.1f | %.1f | %.2f | %.2f | %.1f |\n", measure_names[what],
                   load == HALF ? 50 : 90, ours, bare, ours / bare,
                   ours / median(rounds, HALF, TABLE, what),
                   median(rounds, load, PREFETCHING_FLOOR, what));
        }
    }
}

int main(int argc, char **argv)
{
    const long bits = argc > 2 ? strtol(argv[2], NULL, 10) : 25;
    const long rounds = argc > 3 ? strtol(argv[3], NULL, 10) : 3;
    require(bits >= 10 && bits <= 28 && rounds >= 1 && rounds <= MAX_ROUNDS,
            "usage: rates [DEVICE [LOG2_SLOTS (10 to 28) [ROUNDS (1 to 25)]]]");
    MUST(fdl_context_open(argc > 1 ? argv[1] : "opencl", NULL, &context, &error));
    require(context, "this needs an OpenCL device");
    MUST(fdl_context_queue(context, &queue, &error));

    slot_count = INT64_C(1) << bits;
    const int64_t most = slot_count * 9 / 10;
    MUST(fdl_table_open(&(fdl_table_options){.dtype = FDL_INT64, .queue = queue}, &table, &error));
    MUST(fdl_table_reserve(table, most, &error));
    floor_slots = new_tensor(FDL_INT64, slot_count * 2).data;
    answers = new_tensor(FDL_INT64, most);
    found = new_tensor(FDL_UINT8, most);
    const workload works[LOADS] = {new_workload(slot_count / 2), new_workload(most)};
    for (int round = 0; round <= rounds; round++) {
        for (int i = 0; i < LOADS * CONTENDERS; i++)
            measure(i % CONTENDERS, &works[i / CONTENDERS],
                    rates[round][i / CONTENDERS][i % CONTENDERS]);
    }
    int64_t capacity = 0;
    MUST(fdl_table_capacity(table, &capacity, &error));
    require(capacity < most + FDL_BUCKET_SLOTS, "the table grew, and so was less full than stated");
    report((int)rounds);
    return 0;
}
