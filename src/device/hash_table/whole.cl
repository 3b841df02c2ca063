/* The kernels that work on the whole table, with one work-item for each place. */
static inline uint mark_or_zero(const table *self, uint place)
{
    return place / 4 < self->bucket_count ? *mark_at(self, place) : 0; /* a padding mark is 0 too */
}

/* Applies state transitions to every slot. Also clears the tickets in all marks. */
kernel void table_change_all(TABLE_PARAMS, uint changes, global int *census)
{
    local int deltas[FDL_SLOT_STATES];
    deltas_clear(deltas);
    const table self = TABLE;
    const uint place = get_global_id(0), mark = mark_or_zero(&self, place);
    const uint after = fdl_state_after(state_of(mark), changes);
    if (after != mark)
        *mark_at(&self, place) = after;
    deltas_record(deltas, state_of(mark), after);
    deltas_flush(deltas, census);
}

kernel void table_list(TABLE_PARAMS, uint states, global uint *listed, global ulong *keys)
{
    local uint found, start;
    if (get_local_id(0) == 0)
        found = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    const table self = TABLE;
    const uint place = get_global_id(0);
    const bool wanted = fdl_state_in(state_of(mark_or_zero(&self, place)), states);
    const uint offset = wanted ? atomic_inc(&found) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        start = found ? atomic_add(listed, found) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (wanted)
        keys[start + offset] = *key_at(&self, place);
}

/* Claims a free slot for a key that is not in the table. */
static inline uint claim_free_slot(const table *self, ulong key, uint state)
{
    uint at = fdl_probe_home(key, self->salt, self->bucket_count);
    for (uint tried = 1;; at = fdl_probe_next(at, tried++, self->bucket_count)) {
        for (uint place = at * 4; place < at * 4 + FDL_BUCKET_SLOTS; place++) {
            global uint *mark = mark_at(self, place);
            if (load_mark(mark) == 0 && atomic_cmpxchg(mark, 0, state) == 0)
                return place;
        }
    }
}

/* Copies the keys and states that survive a rebuild. table_copy_values then copies the values. */
kernel void table_copy_keys(TABLE_PARAMS, global uchar *target, uint target_count)
{
    const table self = TABLE, to = {target, target_count, bucket_size, value_size, salt};
    const uint place = get_global_id(0), state = state_of(mark_or_zero(&self, place));
    if (fdl_state_in(state, FDL_SLOTS_RETAINED)) {
        const ulong key = *key_at(&self, place);
        *key_at(&to, claim_free_slot(&to, key, state)) = key;
    }
}

kernel void table_copy_values(TABLE_PARAMS, global uchar *target, uint target_count, uint lane_bits)
{
    const table self = TABLE, to = {target, target_count, bucket_size, value_size, salt};
    const lane this_lane = get_lane(lane_bits);
    if (fdl_state_in(state_of(mark_or_zero(&self, this_lane.row)), FDL_SLOTS_LIVE))
        copy_value(value_at(&to, locate(&to, *key_at(&self, this_lane.row))),
                   value_at(&self, this_lane.row), true, value_size, this_lane);
}
