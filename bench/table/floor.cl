/* The least that a table can do: 16-byte slots and linear probing, with one compare-and-swap to
 * insert and one load to find. Key 0 means a free slot, and nothing grows or is erased. */
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

static inline uint home_of(global const ulong *keys, uint row, uint mask)
{
    return fdl_scramble(keys[row]) & mask;
}

/* Not part of the floor. It shows how much of the table's rate on a CPU is owed to prefetching. */
static inline void look_ahead(global const ulong2 *slots, global const ulong *keys, uint count,
                              uint mask)
{
#if prefetching && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    const uint home = home_of(keys, min((uint)get_global_id(0) + 16, count - 1), mask);
    __builtin_prefetch((const void *)(size_t)(slots + home));
    __builtin_prefetch((const void *)(size_t)(slots + home + 4));
#endif
}

kernel void floor_insert(global ulong2 *slots, global const ulong *keys, global ulong *values,
                         uint count, uint mask)
{
    const uint row = get_global_id(0);
    if (row >= count)
        return;
    look_ahead(slots, keys, count, mask);
    const ulong key = keys[row];
    for (uint at = home_of(keys, row, mask);; at = (at + 1) & mask) {
        global ulong *slot = (global ulong *)(slots + at);
        const ulong old = atom_cmpxchg(slot, 0, key);
        if (old == 0 || old == key) {
            slot[1] = values[row];
            return;
        }
    }
}

kernel void floor_find(global ulong2 *slots, global const ulong *keys, global ulong *values,
                       uint count, uint mask)
{
    const uint row = get_global_id(0);
    if (row >= count)
        return;
    look_ahead(slots, keys, count, mask);
    const ulong key = keys[row];
    for (uint at = home_of(keys, row, mask);; at = (at + 1) & mask) {
        const ulong2 slot = slots[at];
        if (slot.x == key || slot.x == 0) {
            values[row] = slot.y;
            return;
        }
    }
}
