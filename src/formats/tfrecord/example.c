/* An Example is a protocol buffer. With its map spelt out as the list that it is stored as:
 *
 *     Example { Entries entries = 1; }        only a SequenceExample has a field 2
 *     Entries { repeated Entry items = 1; }
 *     Entry   { string name = 1; Values values = 2; }
 *     Values  { oneof { List strings = 1; List floats = 2; List integers = 3; } }
 *     List    { repeated ELEMENT items = 1; }   numbers are usually packed into one field
 *
 * Unknown fields are passed over, except in the Example itself. */
#include "formats/tfrecord/example.h"

#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "formats/text/bytes.h"

enum {
    MAX_VARINT_SIZE = 10,
    MAX_PREFIX_SIZE = 5, /* of a field's tag, and of its length */
    MIN_CAPACITY = 8,
    BLOCK = 64, /* long lists of varints are looked at in blocks of this many bytes */
};

typedef enum wire_type {
    VARINT = 0,
    FIXED_64 = 1,
    DELIMITED = 2,
    FIXED_32 = 5,
} wire_type;

typedef struct field {
    uint32_t number;
    wire_type type;
    fdl_string bytes; /* of its value, without a length */
} field;

static inline fdl_string take(fdl_string *rest, size_t size)
{
    const fdl_string taken = {rest->data, size};
    *rest = (fdl_string){rest->data + size, rest->size - size};
    return taken;
}

/* A varint has seven bits in each byte, lowest first. All but its last byte have the top bit. */
static inline bool take_varint(fdl_string *rest, size_t max_size, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < max_size && i < rest->size; i++) {
        *value |= (uint64_t)(rest->data[i] & 0x7f) << 7 * i;
        if (!(rest->data[i] & 0x80)) {
            take(rest, i + 1);
            return true;
        }
    }
    return false;
}

/* Returns false if no whole field comes next. */
__attribute__((always_inline)) static inline bool take_field(fdl_string *rest, field *next)
{
    uint64_t tag = 0, size = 0;
    if (!take_varint(rest, MAX_PREFIX_SIZE, &tag) || tag >> 3 == 0)
        return false;
    *next = (field){(uint32_t)(tag >> 3), tag & 7};
    fdl_string after = *rest;
    if (__builtin_expect(next->type == DELIMITED, true)) {
        if (!take_varint(rest, MAX_PREFIX_SIZE, &size))
            return false;
    } else if (next->type == FIXED_32 || next->type == FIXED_64) {
        size = next->type == FIXED_32 ? 4 : 8;
    } else if (next->type == VARINT && take_varint(&after, MAX_VARINT_SIZE, &size)) {
        size = rest->size - after.size;
    } else {
        return false;
    }
    if (size > rest->size)
        return false;
    next->bytes = take(rest, size);
    return true;
}

/* Returns a bit for each byte of a block that ends a varint. */
static inline uint64_t find_ends(const char *block)
{
    uint64_t top_bits = 0;
    for (int i = 0; i < BLOCK; i += 16)
        top_bits |= fdl_bytes_mask(fdl_bytes_at(block + i)) << i;
    return ~top_bits;
}

/* Returns how many varints the bytes are, or -1 if one is too long or cut off. */
static int64_t count_varints(fdl_string bytes)
{
    int64_t count = 0;
    while (bytes.size >= BLOCK) {
        const uint64_t ends = find_ends(bytes.data), two = ~ends & ~ends >> 1,
                       four = two & two >> 2;
        if (four & four >> 4 & two >> 8) /* ten bytes in a row with no end */
            return -1;
        count += __builtin_popcountll(ends);
        take(&bytes, (size_t)(BLOCK - __builtin_clzll(ends)));
    }
    for (uint64_t value = 0; take_varint(&bytes, MAX_VARINT_SIZE, &value);)
        count++;
    return bytes.size == 0 ? count : -1;
}

static bool count_elements(fdl_feature *feature)
{
    field item;
    for (fdl_string rest = feature->list; rest.size > 0;) {
        if (!take_field(&rest, &item))
            return false;
        if (item.number != 1)
            continue;
        int64_t count = -1;
        if (feature->dtype == FDL_BYTES)
            count = item.type == DELIMITED ? 1 : -1;
        else if (feature->dtype == FDL_INT64 && (item.type == DELIMITED || item.type == VARINT))
            count = count_varints(item.bytes);
        else if (feature->dtype == FDL_FLOAT32 && (item.type == DELIMITED || item.type == FIXED_32))
            count = item.bytes.size % 4 == 0 ? (int64_t)item.bytes.size / 4 : -1;
        if (count < 0)
            return false;
        feature->count += count;
    }
    return true;
}

static bool parse_values(fdl_string rest, fdl_feature *feature)
{
    static const fdl_dtype dtypes[] = {[1] = FDL_BYTES, FDL_FLOAT32, FDL_INT64};
    for (field list; rest.size > 0;) {
        if (!take_field(&rest, &list))
            return false;
        if (list.number == 0 || list.number >= FDL_LENGTH(dtypes))
            continue;
        *feature = (fdl_feature){feature->name, dtypes[list.number], 0, list.bytes};
        if (list.type != DELIMITED || !count_elements(feature))
            return false;
    }
    return true;
}

static bool parse_entry(fdl_string rest, fdl_feature *feature)
{
    *feature = (fdl_feature){{"", 0}, FDL_BYTES};
    for (field part; rest.size > 0;) {
        if (!take_field(&rest, &part) || (part.number <= 2 && part.type != DELIMITED))
            return false;
        if (part.number == 1)
            feature->name =
                (fdl_string){part.bytes.data, strnlen(part.bytes.data, part.bytes.size)};
        else if (part.number == 2 && !parse_values(part.bytes, feature))
            return false;
    }
    return true;
}

static fdl_status fail_malformed(fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA, "it is not a tf.train.Example");
}

static bool grow(fdl_example *example, fdl_arena *arena)
{
    const int64_t capacity = FDL_MAX(2 * example->capacity, MIN_CAPACITY);
    fdl_feature *features = fdl_arena_alloc(arena, (size_t)capacity * sizeof *features);
    if (!features)
        return false;
    if (example->count > 0)
        memcpy(features, example->features, (size_t)example->count * sizeof *features);
    *example = (fdl_example){features, example->count, capacity};
    return true;
}

static fdl_status parse_entries(fdl_string rest, fdl_arena *arena, fdl_example *example,
                                fdl_error *error)
{
    for (field entry; rest.size > 0;) {
        if (!take_field(&rest, &entry))
            return fail_malformed(error);
        if (entry.number != 1)
            continue;
        if (example->count == example->capacity && !grow(example, arena))
            return fdl_fail_memory(error);
        if (entry.type != DELIMITED ||
            !parse_entry(entry.bytes, &example->features[example->count++]))
            return fail_malformed(error);
    }
    return FDL_OK;
}

fdl_status fdl_example_parse(fdl_string bytes, fdl_arena *arena, fdl_example *example,
                             fdl_error *error)
{
    bool has_sequences = false, has_unknown = false;
    example->count = 0;
    for (field part; bytes.size > 0;) {
        if (!take_field(&bytes, &part) || (part.number <= 2 && part.type != DELIMITED))
            return fail_malformed(error);
        if (part.number == 1)
            FDL_TRY(parse_entries(part.bytes, arena, example, error));
        has_sequences |= part.number == 2;
        has_unknown |= part.number != 1;
    }
    if (has_sequences)
        return fdl_fail(error, FDL_ERROR_DATA, "it is a SequenceExample, not a tf.train.Example");
    return has_unknown ? fail_malformed(error) : FDL_OK;
}

/* Lengths vary at random in a list of tokens, so a varint of up to 8 bytes takes no branch. */
static int64_t *read_varints(fdl_string bytes, int64_t *to)
{
    uint64_t word = 0;
    while (bytes.size >= BLOCK + sizeof word) {
        size_t start = 0;
        for (uint64_t ends = find_ends(bytes.data); ends; ends &= ends - 1) {
            const size_t size = (size_t)__builtin_ctzll(ends) + 1 - start;
            if (__builtin_expect(size <= sizeof word, true)) {
                memcpy(&word, bytes.data + start, sizeof word);
                word &= UINT64_MAX >> (64 - 8 * size);
                /* Each step closes the gaps between neighbours: bytes, then pairs, then fours. */
                word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
                word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
                word = (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
            } else {
                take_varint(&(fdl_string){bytes.data + start, size}, size, &word);
            }
            *to++ = (int64_t)word;
            start += size;
        }
        take(&bytes, start);
    }
    while (take_varint(&bytes, MAX_VARINT_SIZE, &word))
        *to++ = (int64_t)word;
    return to;
}

void fdl_feature_read(const fdl_feature *feature, void *to)
{
    fdl_string rest = feature->list;
    for (field item; take_field(&rest, &item);) {
        if (item.number != 1)
            continue;
        if (feature->dtype == FDL_INT64)
            to = read_varints(item.bytes, to);
        else if (feature->dtype == FDL_FLOAT32)
            to = mempcpy(to, item.bytes.data, item.bytes.size);
        else
            to = mempcpy(to, &item.bytes, sizeof item.bytes);
    }
}
