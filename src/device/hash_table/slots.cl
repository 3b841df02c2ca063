/* Reaching slots and values. A place is four times a bucket's number, plus a slot's within it. */
#define NOWHERE UINT_MAX

typedef struct table {
    global uchar *buckets;
    uint bucket_count, bucket_size, value_size;
    ulong salt;
} table;

/* Every kernel on a table starts with these. */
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

/* Reads a mark that others may be changing. Any value that it has had in this launch will do, since
 * an atomic operation follows wherever that matters. OpenCL 1.2 has no atomic load, so a race
 * detector must be shown the far slower operation that this stands for. */
static inline uint peek(global uint *mark)
{
#ifdef FDL_DETECT_RACES
    return atomic_or(mark, 0);
#else
    return *(volatile global uint *)mark;
#endif
}

#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
static inline void ask_for(const table *self, uint bucket)
{
    __builtin_prefetch((const void *)(size_t)bucket_at(self, bucket));
}

/* A GPU hides the wait for memory behind other work-items. A CPU runs them one after another, so
 * each asks for the home of a later one, and for the next buckets of one whose home has come and
 * will not do. It takes no branch on that. OpenCL's own prefetch() is only a hint. */
static inline void look_ahead(const table *self, global const ulong *keys, uint row, uint count)
{
    ask_for(self, fdl_probe_home(keys[min(row + 24, count - 1)], self->salt, self->bucket_count));
    const ulong key = keys[min(row + 8, count - 1)];
    const uint home = fdl_probe_home(key, self->salt, self->bucket_count);
    const volatile global fdl_bucket *bucket = bucket_at(self, home);
    const uint further = (bucket->marks[2] != 0) & (bucket->keys[0] != key) &
                         (bucket->keys[1] != key) & (bucket->keys[2] != key);
#pragma unroll
    for (uint tried = 1; tried <= 5; tried++)
        ask_for(self, home + further * (tried * (tried + 1) / 2));
}
#else
#define look_ahead(self, keys, row, count)
#endif

/* The key's place, or else a free one. No slot may be taken during the launch. */
static inline uint locate(const table *self, ulong key)
{
    uint at = fdl_probe_home(key, self->salt, self->bucket_count);
    for (uint tried = 1;; at = fdl_probe_next(at, tried++, self->bucket_count)) {
        global fdl_bucket *bucket = bucket_at(self, at);
        /* Slots fill in order, so if the last is taken, all are. */
        const bool first = bucket->keys[0] == key, second = bucket->keys[1] == key;
        if (first | second | (bucket->keys[2] == key) | (peek(&bucket->marks[2]) == 0))
            return at * 4 + (first ? 0 : 2 - second);
    }
}

/* On a GPU, 2^lane_bits neighbouring work-items share a long value, so that they reach memory
 * together. */
typedef struct lane {
    uint row, first, step;
} lane;

static inline lane my_lane(uint lane_bits)
{
    const size_t id = get_global_id(0);
    return (lane){id >> lane_bits, id & ((1U << lane_bits) - 1), 1U << lane_bits};
}

#define ALONE ((lane){0, 0, 1})

#define COPY_AS(type)                                                  \
    for (uint i = mine.first; i < size / sizeof(type); i += mine.step) \
    ((global type *)to)[i] = present ? ((global const type *)from)[i] : 0

/* Writes zeros unless it is `present`. Values are aligned to whatever power of two, up to 8,
 * divides their size. */
static inline void copy_value(global uchar *to, global const uchar *from, bool present, uint size,
                              lane mine)
{
    if (size == 8 && mine.step == 1)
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

/* A work-group tallies its changes of state, and adds them to the census once. */
static inline void tally_begin(local int *tally)
{
    if (get_local_id(0) < FDL_SLOT_STATES)
        tally[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
}

static inline void tally_change(local int *tally, uint from, uint to)
{
    if (from == to)
        return;
    if (from != FDL_SLOT_FREE)
        atomic_dec(&tally[from]);
    atomic_inc(&tally[to]);
}

static inline void tally_end(local int *tally, global int *census)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    const size_t state = get_local_id(0);
    if (state < FDL_SLOT_STATES && tally[state] != 0)
        atomic_add(&census[state], tally[state]);
}
