#include "engine/plan/passes/pairing/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/random.h"
#include "core/text.h"
#include "shard/operators/peek.h"

typedef struct span {
    const char *text;
    size_t size;
} span;

enum {
    FOLDER,
    STEM,
    PART_COUNT,
};

/* The lengths of the prefix and the suffix that all names in a list share, in one of
 * their parts. */
typedef struct affixes {
    size_t prefix, suffix;
} affixes;

/* Two names may match by their stems alone, or by their folders too. */
typedef struct name_keys {
    uint64_t stem, whole;
} name_keys;

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static void split_name(const char *name, span parts[PART_COUNT])
{
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    const char *dot = strrchr(base, '.');
    parts[FOLDER] = (span){name, (size_t)(base - name)};
    parts[STEM] = (span){base, dot ? (size_t)(dot - base) : strlen(base)};
}

static void narrow(affixes *shared, span first, span other)
{
    size_t same = 0;
    while (same < FDL_MIN(shared->prefix, other.size) && first.text[same] == other.text[same])
        same++;
    shared->prefix = same;
    for (same = 0; same < FDL_MIN(shared->suffix, other.size) &&
                   first.text[first.size - 1 - same] == other.text[other.size - 1 - same];)
        same++;
    shared->suffix = same;
}

/* An affix never cuts a number in two: 10 and 11 keep their first digit. */
static void find_affixes(const fdl_name_list *list, affixes shared[PART_COUNT])
{
    fdl_text copy;
    span first[PART_COUNT], other[PART_COUNT];
    fdl_text_set(&copy, "%s", list->at(list->context, 0));
    split_name(copy.chars, first);
    for (int part = 0; part < PART_COUNT; part++)
        shared[part] = (affixes){first[part].size, first[part].size};
    for (int64_t i = 1; i < list->count; i++) {
        split_name(list->at(list->context, i), other);
        for (int part = 0; part < PART_COUNT; part++)
            narrow(&shared[part], first[part], other[part]);
    }
    for (int part = 0; part < PART_COUNT; part++) {
        affixes *own = &shared[part];
        while (own->prefix > 0 && is_digit(first[part].text[own->prefix - 1]))
            own->prefix--;
        while (own->suffix > 0 && is_digit(first[part].text[first[part].size - own->suffix]))
            own->suffix--;
    }
}

static uint64_t key_of(span part, affixes shared)
{
    uint64_t key = 0;
    bool in_number = false;
    for (size_t i = shared.prefix; i + shared.suffix < part.size; i++) {
        const char letter = part.text[i];
        if (letter == '0' && !in_number && is_digit(part.text[i + 1]))
            continue;
        in_number = is_digit(letter);
        key = fdl_hash(key, (uint64_t)tolower((unsigned char)letter));
    }
    return key;
}

/* The caller frees the keys. Returns NULL when out of memory. */
static name_keys *make_keys(const fdl_name_list *list)
{
    name_keys *keys = calloc((size_t)list->count, sizeof *keys);
    affixes shared[PART_COUNT];
    find_affixes(list, shared);
    for (int64_t i = 0; keys && i < list->count; i++) {
        span parts[PART_COUNT];
        split_name(list->at(list->context, i), parts);
        keys[i].stem = key_of(parts[STEM], shared[STEM]);
        keys[i].whole = fdl_hash(key_of(parts[FOLDER], shared[FOLDER]), keys[i].stem);
    }
    return keys;
}

static int64_t chosen_key(name_keys keys, bool whole)
{
    return (int64_t)(whole ? keys.whole : keys.stem);
}

/* Lists that match throughout, as they usually do, need no sorting. */
static bool search(const fdl_name_list lists[2], name_keys *const keys[2], bool whole,
                   fdl_misplaced_name *found)
{
    fdl_keyed *sorted = NULL;
    for (int64_t i = 0; i < FDL_MIN(lists[0].count, lists[1].count) && found->position < 0; i++) {
        const int64_t key = chosen_key(keys[0][i], whole);
        if (key == chosen_key(keys[1][i], whole))
            continue;
        if (!sorted) {
            if (!(sorted = calloc((size_t)lists[1].count, sizeof *sorted)))
                return false;
            for (int64_t other = 0; other < lists[1].count; other++)
                sorted[other] = (fdl_keyed){chosen_key(keys[1][other], whole), other};
            if (!fdl_keyed_sort(sorted, lists[1].count)) {
                free(sorted);
                return false;
            }
        }
        const fdl_keyed *match = fdl_keyed_find(sorted, lists[1].count, key);
        if (match)
            *found = (fdl_misplaced_name){i, match->position};
    }
    free(sorted);
    return true;
}

bool fdl_names_find_misplaced(const fdl_name_list lists[2], fdl_misplaced_name *found)
{
    found->position = -1;
    if (lists[0].count < 2 || lists[1].count < 2)
        return true;
    name_keys *const keys[] = {make_keys(&lists[0]), make_keys(&lists[1])};
    const bool searched =
        keys[0] && keys[1] && search(lists, keys, true, found) && search(lists, keys, false, found);
    free(keys[0]);
    free(keys[1]);
    return searched;
}
