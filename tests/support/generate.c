#include "support/generate.h"

#include "core/text.h"
#include "support/suite.h"

#define ADD(...) fdl_text_append(text, __VA_ARGS__)

fdl_text random_source(long first_id, const char *more_params)
{
    fdl_text source, *text = &source;
    fdl_text_set(text, "records: {first: %ld, shards: [%ld", first_id, random_between(1, 20));
    for (int64_t more = random_between(0, 3); more > 0; more--)
        ADD(", %ld", random_between(0, 9));
    ADD("]%s}", more_params);
    return source;
}

static void add_operator(fdl_text *text)
{
    static const char *const plain[] = {
        "shuffle",
        "shuffle: {mode: window, window: 4}",
        "stall",
        "cache: {size: 3K}",
        "delay: {work_us: 1, workers: 2}",
        "repeat: {count: 2}",
        "sample: {replacement: true}",
        "category: {per_class: 2}",
        "twice",
        "fan",
        "fan: {every: 5, on_error: skip}",
        "pad_batch: {size: 3}, unbatch, select: {columns: [id, label, words, draw]}",
    };
    const int64_t choice = random_between(-5, 14), count = random_between(1, 9);
    if (choice < 7)
        ADD(", %s", plain[choice + 5]);
    else if (choice < 9)
        ADD(", shuffle_buffer: {size: %ld}", count);
    else if (choice == 9)
        ADD(", take: {count: %ld}", 2 * count);
    else if (choice == 10)
        ADD(", skip: {count: %ld, varying: true}", count / 3);
    else if (choice == 11)
        ADD(", thin: {every: %ld}", count + 2);
    else if (choice == 12)
        ADD(", reject: {every: %ld, on_error: %s}", count + 2, one_in(3) ? "replace" : "skip");
    else if (choice == 13)
        ADD(", repeat, take: {count: %ld}", 3 * count);
    else
        ADD(", draw, truncate: {columns: words, length: %ld}", count + 3);
}

/* Every chain ends with the same columns, so any two can be joined. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static void add_chain(fdl_text *text, int depth, bool partitioned)
{
    static const char *const joins[] = {"concat", "mix", "zip"};
    const int64_t join = depth > 0 ? random_between(0, 4) : 4;
    const bool below = partitioned && join < 3 && one_in(3);
    if (join < 3) {
        ADD("%s: {inputs: [[", joins[join]);
        add_chain(text, depth - 1, below);
        ADD("], [");
        add_chain(text, depth - 1, below);
        ADD("%s]]%s}",
            join == 2 ? ", repeat, select: {columns: id}, rename: {column: id, to: other}" : "",
            join == 2                ? ", by_position: true"
            : join == 1 && one_in(2) ? ", weights: [3, 1], count: 17"
                                     : "");
    } else {
        ADD("%s, draw",
            random_source(100 * random_between(0, 9), one_in(4) ? ", stream: true" : "").chars);
    }
    for (int64_t count = random_between(0, 2); count > 0; count--)
        add_operator(text);
    if (partitioned && !below)
        ADD(", partition%s", one_in(5) ? ": {remainder: wrap}" : "");
    if (one_in(3))
        add_operator(text);
    if (join < 3 || depth == 0 || one_in(2))
        ADD(", select: {columns: [id, label, words, draw%s]}",
            join == 2 && one_in(2) ? ", other" : "");
}

fdl_text random_tree(void)
{
    fdl_text tree = {""}, *text = &tree;
    add_chain(text, (int)random_between(0, 2), true);
    const int64_t ending = random_between(0, 5), size = random_between(1, 6);
    const char *drop_last = one_in(4) ? "true" : "false";
    if (one_in(5))
        ADD(", repeat");
    if (ending == 2 || ending == 4) /* some samples are too long for the shorter rows */
        ADD(", pack_sequences: {columns: words, length: %ld, open_rows: %ld, on_error: skip}",
            7 + 3 * size, 1 + size % 4);
    if (ending < 3)
        ADD(", pad_batch: {size: %ld, drop_last: %s}", size, drop_last);
    else if (ending == 3)
        ADD(", bucket: {column: words, boundaries: [4, 8], size: %ld, tokens: 30, drop_last: %s}",
            size, drop_last);
    if (one_in(4))
        ADD(", %scount: %ld}",
            one_in(2)   ? "take: {"
            : one_in(2) ? "skip: {varying: true, "
                        : "repeat: {",
            random_between(1, 3));
    return tree;
}
