/* Helpers with which the kernels access slots and values. A slot's *place* is its address in the
 * table: four times the bucket's number, plus the slot's index in the bucket. */
#define NO_PLACE UINT_MAX

typedef struct table {
    global uchar *buckets;
    uint bucket_count, bucket_size, value_size;
    ulong salt;
} table;

/* The first parameters of every kernel that works on a hash table. */
#define TABLE_PARAMS \
    global uchar *buckets, uint bucket_count, uint bucket_size, uint value_size, ulong salt
#define TABLE                                                \
    {                                                        \
        buckets, bucket_count, bucket_size, value_size, salt \
    }

static inline global fdl_bucket *bucket_at(const table *self, uint number)
{
    return (global fdl_bucket *)(self->buckets + (size_t)number * self->bucket_size);
}

static inline global uint *mark_at(const table *self, uint place)
{
    return &bucket_at(self, place / 4)->marks[place % 4];
}

static inline global ulong *key_at(const table *self, uint place)
{
    return &bucket_at(self, place / 4)->keys[place % 4];
}

static inline global uchar *value_at(const table *self, uint place)
{
    return (global uchar *)(bucket_at(self, place / 4) + 1) + place % 4 * self->value_size;
}

static inline uint state_of(uint mark)
{
    return mark % FDL_SLOT_STATES;
}

/* Reads a mark that other work-items may be changing. Any value that the mark has had during this
 * launch is acceptable, because an atomic operation follows wherever it matters. OpenCL 1.2 has no
 * atomic load. So under a race detector, this uses an equivalent but much slower atomic
 * operation. */
static inline uint load_mark(global uint *mark)
{
#ifdef FDL_DETECT_RACES
    return atomic_or(mark, 0);
#else
    return *(volatile global uint *)mark;
#endif
}

#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
static inline void prefetch_bucket(const table *self, uint bucket)
{
    __builtin_prefetch((const void *)(size_t)bucket_at(self, bucket));
}

/* A GPU hides memory latency by running other work-items, but a CPU runs work-items one after
 * another. So on a CPU, each work-item prefetches the home bucket of the row 24 ahead. For the row
 * 8 ahead, whose home has arrived by now, it prefetches the following buckets if the home is full
 * of other keys. That test is branch-free. OpenCL's own prefetch() may do nothing. */
static inline void prefetch_buckets(const table *self, global const ulong *keys, uint row,
                                    uint count)
{
    prefetch_bucket(self,
                    fdl_probe_home(keys[min(row + 24, count - 1)], self->salt, self->bucket_count));
    const ulong key = keys[min(row + 8, count - 1)];
    const uint home = fdl_probe_home(key, self->salt, self->bucket_count);
    const volatile global fdl_bucket *bucket = bucket_at(self, home);
    const uint probes_on = (bucket->marks[2] != 0) & (bucket->keys[0] != key) &
                           (bucket->keys[1] != key) & (bucket->keys[2] != key);
#pragma unroll
    for (uint tried = 1; tried <= 5; tried++)
        prefetch_bucket(self, home + probes_on * (tried * (tried + 1) / 2));
}
#else
#define prefetch_buckets(self, keys, row, count)
#endif

/* The place of the key's slot, or else of a free slot. No slot may be claimed during the launch. */
static inline uint locate(const table *self, ulong key)
{
    uint at = fdl_probe_home(key, self->salt, self->bucket_count);
    for (uint tried = 1;; at = fdl_probe_next(at, tried++, self->bucket_count)) {
        global fdl_bucket *bucket = bucket_at(self, at);
        /* Slots fill in order, so if the last is occupied, all are. */
        const bool first = bucket->keys[0] == key, second = bucket->keys[1] == key;
        if (first | second | (bucket->keys[2] == key) | (load_mark(&bucket->marks[2]) == 0))
            return at * 4 + (first ? 0 : 2 - second);
    }
}

/* On a GPU, 2^lane_bits neighbouring work-items (lanes) share one long value, so that their memory
 * accesses coalesce. A lane handles the elements first, first + step, and so on, of its row. */
typedef struct lane {
    uint row, first, step;
} lane;

static inline lane get_lane(uint lane_bits)
{
    const size_t id = get_global_id(0);
    return (lane){id >> lane_bits, id & ((1U << lane_bits) - 1), 1U << lane_bits};
}

#define SINGLE_LANE ((lane){0, 0, 1})

#define COPY_AS(type)                                                            \
    for (uint i = this_lane.first; i < size / sizeof(type); i += this_lane.step) \
    ((global type *)to)[i] = present ? ((global const type *)from)[i] : 0

/* Copies this lane's share of a value, or writes zeros if `present` is false. Values are aligned to
 * the largest power of two, up to 8, that divides their size. */
static inline void copy_value(global uchar *to, global const uchar *from, bool present, uint size,
                              lane this_lane)
{
    if (size == 8 && this_lane.step == 1)
        *(global ulong *)to = *(global const ulong *)from & -(ulong)present;
    else if (size % 8 == 0)
        COPY_AS(ulong);
    else if (size % 4 == 0)
        COPY_AS(uint);
    else
        COPY_AS(uchar);
}

static inline ulong load_element(global const uchar *value, uint index, uint size)
{
    return size == 4   ? ((global const uint *)value)[index]
           : size == 2 ? ((global const ushort *)value)[index]
           : size == 8 ? ((global const ulong *)value)[index]
                       : value[index];
}

static inline void store_element(global uchar *value, uint index, uint size, ulong bits)
{
    if (size == 4)
        ((global uint *)value)[index] = bits;
    else if (size == 2)
        ((global ushort *)value)[index] = bits;
    else if (size == 8)
        ((global ulong *)value)[index] = bits;
    else
        value[index] = bits;
}

/* `census` holds the number of slots in each state. A work-group collects its changes to those
 * numbers in local memory, and adds them to `census` once, at the end. */
static inline void deltas_clear(local int *deltas)
{
    if (get_local_id(0) < FDL_SLOT_STATES)
        deltas[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
}

static inline void deltas_record(local int *deltas, uint from, uint to)
{
    if (from == to)
        return;
    if (from != FDL_SLOT_FREE)
        atomic_dec(&deltas[from]);
    atomic_inc(&deltas[to]);
}

static inline void deltas_flush(local int *deltas, global int *census)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    const size_t state = get_local_id(0);
    if (state < FDL_SLOT_STATES && deltas[state] != 0)
        atomic_add(&census[state], deltas[state]);
}
