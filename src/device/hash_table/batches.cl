/* The kernels that take a batch of keys. protocol.h says how they share slots. */
kernel void table_find(TABLE_PARAMS, global const ulong *keys, global uchar *values,
                       global uchar *flags, uint count, uint mode, uint lane_bits, uint answers)
{
    const table self = TABLE;
    const lane mine = my_lane(lane_bits);
    if (mine.row >= count)
        return;
    look_ahead(&self, keys, mine.row, count);
    const uint place = locate(&self, keys[mine.row]);
    const uint state = state_of(peek(mark_at(&self, place)));
    if (mode & FDL_WITH_VALUES)
        copy_value(values + (size_t)mine.row * value_size, value_at(&self, place),
                   fdl_state_in(state, FDL_SLOTS_LIVE), value_size, mine);
    if (mode & FDL_WITH_FLAGS && mine.first == 0)
        flags[mine.row] = fdl_state_map(state, answers);
}

typedef struct batch {
    global const ulong *keys;
    uint count, mode, first_ticket;
} batch;

/* A row's rank among those that want one slot. It is its own inverse. */
static inline uint rank_of(const batch *rows, uint row)
{
    return rows->mode & FDL_IF_ABSENT ? rows->count - 1 - row : row;
}

static inline uint ticket_of(const batch *rows, uint row)
{
    return (rows->first_ticket + rank_of(rows, row)) << FDL_STATE_BITS;
}

static inline bool is_fresh(const batch *rows, uint mark)
{
    return mark >> FDL_STATE_BITS >= rows->first_ticket;
}

static inline ulong key_behind(const table *self, const batch *rows, uint place, uint mark)
{
    return is_fresh(rows, mark)
               ? rows->keys[rank_of(rows, (mark >> FDL_STATE_BITS) - rows->first_ticket)]
               : *key_at(self, place);
}

/* If its last slot was taken before this launch, all were, and nobody is writing their keys. */
static inline bool is_full_of_others(global fdl_bucket *bucket, const batch *rows, ulong key)
{
    const uint last = peek(&bucket->marks[2]);
    return last != 0 && !is_fresh(rows, last) &&
           (bucket->keys[0] != key) & (bucket->keys[1] != key) & (bucket->keys[2] != key);
}

/* The key's place, and a mark that it has had. That is 0 if this call took it, with `claim`. */
static inline uint locate_or_take(const table *self, const batch *rows, ulong key, uint claim,
                                  uint *mark)
{
    uint at = fdl_probe_home(key, self->salt, self->bucket_count);
    for (uint tried = 1;; at = fdl_probe_next(at, tried++, self->bucket_count)) {
        if (is_full_of_others(bucket_at(self, at), rows, key))
            continue;
        for (uint place = at * 4; place < at * 4 + FDL_BUCKET_SLOTS; place++) {
            *mark = peek(mark_at(self, place));
            if (*mark == 0)
                *mark = atomic_cmpxchg(mark_at(self, place), 0, claim);
            if (*mark == 0 || key_behind(self, rows, place, *mark) == key)
                return place;
        }
    }
}

/* Returns the place at which the row may yet have to write its value. */
static inline uint claim_row(const table *self, const batch *rows, uint row,
                             global const uchar *values, uint changes, local int *tally)
{
    const ulong key = rows->keys[row];
    const uint ticket = ticket_of(rows, row);
    uint claim = ticket | fdl_state_after(FDL_SLOT_FREE, changes), old;
    const uint place = locate_or_take(self, rows, key, claim, &old);
    if (old == 0) {
        *key_at(self, place) = key;
    } else {
        if (rows->mode & FDL_IF_ABSENT && !is_fresh(rows, old) &&
            fdl_state_in(state_of(old), FDL_SLOTS_LIVE))
            return NOWHERE;
        claim = ticket | fdl_state_after(state_of(old), changes);
        if (old < claim)
            old = atomic_max(mark_at(self, place), claim);
    }
    tally_change(tally, state_of(old), state_of(max(old, claim)));
    if (!(rows->mode & FDL_EARLY_COPY) || is_fresh(rows, old))
        return place;
    copy_value(value_at(self, place), values + (size_t)row * self->value_size, true,
               self->value_size, ALONE);
    return NOWHERE;
}

/* Gives a slot to each of `count` keys from `start` on. Flags are statuses. */
kernel void table_claim(TABLE_PARAMS, global const ulong *keys, global const uchar *values,
                        global const uchar *flags, uint count, uint mode, uint first_ticket,
                        uint changes, global int *census, global uint *places, uint start)
{
    keys += start;
    values += mode & FDL_WITH_VALUES ? (size_t)start * value_size : 0;
    local int tally[FDL_SLOT_STATES];
    tally_begin(tally);
    const uint row = get_global_id(0);
    if (row < count) {
        const table self = TABLE;
        const batch rows = {keys, count, mode, first_ticket};
        look_ahead(&self, keys, row, count);
        places[row] =
            claim_row(&self, &rows, row, values,
                      mode & FDL_WITH_FLAGS ? fdl_changes_to(flags[start + row]) : changes, tally);
    }
    tally_end(tally, census);
}

/* The rows whose tickets stayed write their values, or else the fill, and are flagged. */
kernel void table_settle(TABLE_PARAMS, global const ulong *keys, global const uchar *values,
                         global uchar *flags, uint count, uint mode, uint lane_bits,
                         uint first_ticket, global const uint *places, uint kind, uint element_size,
                         ulong fill_bits, uint mean_bits, uint deviation_bits, uint start)
{
    keys += start;
    const table self = TABLE;
    const batch rows = {keys, count, mode, first_ticket};
    const lane mine = my_lane(lane_bits);
    if (mine.row >= count)
        return;
    const uint place = places[mine.row];
    const bool won =
        place != NOWHERE && (*mark_at(&self, place) ^ ticket_of(&rows, mine.row)) < FDL_SLOT_STATES;
    if (mode & FDL_WITH_FLAGS && mine.first == 0)
        flags[start + mine.row] = won;
    if (!won)
        return;
    if (mode & FDL_WITH_VALUES) {
        copy_value(value_at(&self, place), values + (size_t)(start + mine.row) * value_size, true,
                   value_size, mine);
        return;
    }
    const fdl_fill fill = {fill_bits, as_float(mean_bits), as_float(deviation_bits)};
    for (uint i = mine.first; i < value_size / element_size; i += mine.step)
        store_element(value_at(&self, place), i, element_size,
                      fdl_fill_element(fill, kind, keys[mine.row], i));
}

/* Changes the keys' states. Repeated keys all make the same change, which is tallied once. */
kernel void table_change(TABLE_PARAMS, global const ulong *keys, uint count, uint changes,
                         global int *census)
{
    local int tally[FDL_SLOT_STATES];
    tally_begin(tally);
    const uint row = get_global_id(0);
    if (row < count) {
        const table self = TABLE;
        look_ahead(&self, keys, row, count);
        global uint *mark = mark_at(&self, locate(&self, keys[row]));
        const uint before = state_of(peek(mark)), after = fdl_state_after(before, changes);
        if (after != before)
            tally_change(tally, state_of(atomic_xchg(mark, after)), after);
    }
    tally_end(tally, census);
}
