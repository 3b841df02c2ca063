/* The kernels that go over a whole table, with a work-item for each place. */
static inline uint my_mark(const table *self, uint place)
{
    return place / 4 < self->bucket_count ? *mark_at(self, place) : 0; /* a spare mark is 0 too */
}

/* It also takes all tickets out of the marks. */
kernel void table_change_all(TABLE_PARAMS, uint changes, global int *census)
{
    local int tally[FDL_SLOT_STATES];
    tally_begin(tally);
    const table self = TABLE;
    const uint place = get_global_id(0), mark = my_mark(&self, place);
    const uint after = fdl_state_after(state_of(mark), changes);
    if (after != mark)
        *mark_at(&self, place) = after;
    tally_change(tally, state_of(mark), after);
    tally_end(tally, census);
}

kernel void table_list(TABLE_PARAMS, uint states, global uint *listed, global ulong *keys)
{
    local uint found, start;
    if (get_local_id(0) == 0)
        found = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    const table self = TABLE;
    const uint place = get_global_id(0);
    const bool wanted = fdl_state_in(state_of(my_mark(&self, place)), states);
    const uint offset = wanted ? atomic_inc(&found) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        start = found ? atomic_add(listed, found) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (wanted)
        keys[start + offset] = *key_at(&self, place);
}

/* For a key that is not in the table. */
static inline uint take_free(const table *self, ulong key, uint state)
{
    uint at = fdl_probe_home(key, self->salt, self->bucket_count);
    for (uint tried = 1;; at = fdl_probe_next(at, tried++, self->bucket_count)) {
        for (uint place = at * 4; place < at * 4 + FDL_BUCKET_SLOTS; place++) {
            global uint *mark = mark_at(self, place);
            if (peek(mark) == 0 && atomic_cmpxchg(mark, 0, state) == 0)
                return place;
        }
    }
}

/* Copies what a rebuild keeps, but for the values. */
kernel void table_copy_keys(TABLE_PARAMS, global uchar *target, uint target_count)
{
    const table self = TABLE, to = {target, target_count, bucket_size, value_size, salt};
    const uint place = get_global_id(0), state = state_of(my_mark(&self, place));
    if (fdl_state_in(state, FDL_SLOTS_KEPT)) {
        const ulong key = *key_at(&self, place);
        *key_at(&to, take_free(&to, key, state)) = key;
    }
}

kernel void table_copy_values(TABLE_PARAMS, global uchar *target, uint target_count, uint lane_bits)
{
    const table self = TABLE, to = {target, target_count, bucket_size, value_size, salt};
    const lane mine = my_lane(lane_bits);
    if (fdl_state_in(state_of(my_mark(&self, mine.row)), FDL_SLOTS_LIVE))
        copy_value(value_at(&to, locate(&to, *key_at(&self, mine.row))), value_at(&self, mine.row),
                   true, value_size, mine);
}
