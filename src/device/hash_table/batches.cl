/* The kernels that take a batch of keys. protocol.h explains how rows compete for slots. */
kernel void table_find(TABLE_PARAMS, global const ulong *keys, global uchar *values,
                       global uchar *flags, uint count, uint mode, uint lane_bits, uint answers)
{
    const table self = TABLE;
    const lane this_lane = get_lane(lane_bits);
    if (this_lane.row >= count)
        return;
    prefetch_buckets(&self, keys, this_lane.row, count);
    const uint place = locate(&self, keys[this_lane.row]);
    const uint state = state_of(load_mark(mark_at(&self, place)));
    if (mode & FDL_WITH_VALUES)
        copy_value(values + (size_t)this_lane.row * value_size, value_at(&self, place),
                   fdl_state_in(state, FDL_SLOTS_LIVE), value_size, this_lane);
    if (mode & FDL_WITH_FLAGS && this_lane.first == 0)
        flags[this_lane.row] = fdl_state_map(state, answers);
}

typedef struct batch {
    global const ulong *keys;
    uint count, mode, first_ticket;
} batch;

/* A row's priority among the rows that want the same slot. The last row wins, or the first with
 * FDL_IF_ABSENT. The function is its own inverse, so it also turns a priority back into a row. */
static inline uint priority_of(const batch *rows, uint row)
{
    return rows->mode & FDL_IF_ABSENT ? rows->count - 1 - row : row;
}

static inline uint ticket_of(const batch *rows, uint row)
{
    return (rows->first_ticket + priority_of(rows, row)) << FDL_STATE_BITS;
}

/* Whether a row of the current launch wrote this mark. */
static inline bool is_from_this_launch(const batch *rows, uint mark)
{
    return mark >> FDL_STATE_BITS >= rows->first_ticket;
}

/* The key of an occupied slot. If the slot was claimed in this launch, its key may not be written
 * yet, so the key is read from the batch. */
static inline ulong key_in_slot(const table *self, const batch *rows, uint place, uint mark)
{
    return is_from_this_launch(rows, mark)
               ? rows->keys[priority_of(rows, (mark >> FDL_STATE_BITS) - rows->first_ticket)]
               : *key_at(self, place);
}

/* Whether the bucket is full of other keys. Slots fill in order. So if the last slot was claimed
 * before this launch, all were, and no work-item is writing their keys. */
static inline bool is_full_of_others(global fdl_bucket *bucket, const batch *rows, ulong key)
{
    const uint last = load_mark(&bucket->marks[2]);
    return last != 0 && !is_from_this_launch(rows, last) &&
           (bucket->keys[0] != key) & (bucket->keys[1] != key) & (bucket->keys[2] != key);
}

/* Returns the place of the key's slot, and sets `*mark` to a mark that the slot has had. If the key
 * is absent, it claims a free slot by writing `claim`, and sets `*mark` to 0. */
static inline uint locate_or_claim(const table *self, const batch *rows, ulong key, uint claim,
                                   uint *mark)
{
    uint at = fdl_probe_home(key, self->salt, self->bucket_count);
    for (uint tried = 1;; at = fdl_probe_next(at, tried++, self->bucket_count)) {
        if (is_full_of_others(bucket_at(self, at), rows, key))
            continue;
        for (uint place = at * 4; place < at * 4 + FDL_BUCKET_SLOTS; place++) {
            *mark = load_mark(mark_at(self, place));
            if (*mark == 0)
                *mark = atomic_cmpxchg(mark_at(self, place), 0, claim);
            if (*mark == 0 || key_in_slot(self, rows, place, *mark) == key)
                return place;
        }
    }
}

/* Claims a slot for one row. Returns the slot's place, or NO_PLACE if table_settle has nothing to
 * write for this row. */
static inline uint claim_row(const table *self, const batch *rows, uint row,
                             global const uchar *values, uint changes, local int *deltas)
{
    const ulong key = rows->keys[row];
    const uint ticket = ticket_of(rows, row);
    uint claim = ticket | fdl_state_after(FDL_SLOT_FREE, changes), old;
    const uint place = locate_or_claim(self, rows, key, claim, &old);
    if (old == 0) {
        *key_at(self, place) = key;
    } else {
        if (rows->mode & FDL_IF_ABSENT && !is_from_this_launch(rows, old) &&
            fdl_state_in(state_of(old), FDL_SLOTS_LIVE))
            return NO_PLACE;
        claim = ticket | fdl_state_after(state_of(old), changes);
        if (old < claim)
            old = atomic_max(mark_at(self, place), claim);
    }
    deltas_record(deltas, state_of(old), state_of(max(old, claim)));
    if (!(rows->mode & FDL_EARLY_COPY) || is_from_this_launch(rows, old))
        return place;
    copy_value(value_at(self, place), values + (size_t)row * self->value_size, true,
               self->value_size, SINGLE_LANE);
    return NO_PLACE;
}

/* The first step of an insert: finds or claims a slot for each of `count` keys from row `start` on.
 * `flags`, if present, holds the statuses that the entries get. */
kernel void table_claim(TABLE_PARAMS, global const ulong *keys, global const uchar *values,
                        global const uchar *flags, uint count, uint mode, uint first_ticket,
                        uint changes, global int *census, global uint *places, uint start)
{
    keys += start;
    values += mode & FDL_WITH_VALUES ? (size_t)start * value_size : 0;
    local int deltas[FDL_SLOT_STATES];
    deltas_clear(deltas);
    const uint row = get_global_id(0);
    if (row < count) {
        const table self = TABLE;
        const batch rows = {keys, count, mode, first_ticket};
        prefetch_buckets(&self, keys, row, count);
        places[row] =
            claim_row(&self, &rows, row, values,
                      mode & FDL_WITH_FLAGS ? fdl_changes_to(flags[start + row]) : changes, deltas);
    }
    deltas_flush(deltas, census);
}

/* The second step of an insert. A row has won its slot if the mark still holds its ticket. Each
 * winner writes its value, or the fill value if the batch has none. `flags` gets 1 for winners. */
kernel void table_settle(TABLE_PARAMS, global const ulong *keys, global const uchar *values,
                         global uchar *flags, uint count, uint mode, uint lane_bits,
                         uint first_ticket, global const uint *places, uint kind, uint element_size,
                         ulong fill_bits, uint mean_bits, uint deviation_bits, uint start)
{
    keys += start;
    const table self = TABLE;
    const batch rows = {keys, count, mode, first_ticket};
    const lane this_lane = get_lane(lane_bits);
    if (this_lane.row >= count)
        return;
    const uint place = places[this_lane.row];
    const bool won = place != NO_PLACE &&
                     (*mark_at(&self, place) ^ ticket_of(&rows, this_lane.row)) < FDL_SLOT_STATES;
    if (mode & FDL_WITH_FLAGS && this_lane.first == 0)
        flags[start + this_lane.row] = won;
    if (!won)
        return;
    if (mode & FDL_WITH_VALUES) {
        copy_value(value_at(&self, place), values + (size_t)(start + this_lane.row) * value_size,
                   true, value_size, this_lane);
        return;
    }
    const fdl_fill fill = {fill_bits, as_float(mean_bits), as_float(deviation_bits)};
    for (uint i = this_lane.first; i < value_size / element_size; i += this_lane.step)
        store_element(value_at(&self, place), i, element_size,
                      fdl_fill_element(fill, kind, keys[this_lane.row], i));
}

/* Changes the states of the keys. All copies of a repeated key make the same change, and only one
 * of them counts it. */
kernel void table_change(TABLE_PARAMS, global const ulong *keys, uint count, uint changes,
                         global int *census)
{
    local int deltas[FDL_SLOT_STATES];
    deltas_clear(deltas);
    const uint row = get_global_id(0);
    if (row < count) {
        const table self = TABLE;
        prefetch_buckets(&self, keys, row, count);
        global uint *mark = mark_at(&self, locate(&self, keys[row]));
        const uint before = state_of(load_mark(mark)), after = fdl_state_after(before, changes);
        if (after != before)
            deltas_record(deltas, state_of(atomic_xchg(mark, after)), after);
    }
    deltas_flush(deltas, census);
}
