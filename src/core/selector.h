/* How an operator with random access finds its input's position for each of its own positions.
 *
 * A selector is an operator with random access that is not one-to-one: a source, a join, or an
 * operator that chooses or reorders positions. The selectors of a pipeline link to each other, so
 * looking up a position skips the transforms between them. */
#ifndef FDL_CORE_SELECTOR_H
#define FDL_CORE_SELECTOR_H

#include <feedline/operator.h>

#define FDL_ALL_INPUTS (-1)

/* A position that is being looked up. Each selector maps it to a position of its input, until it
 * reaches a source and becomes a ticket. */
typedef struct fdl_lookup {
    int64_t pass, position;
    uint64_t salt;
    bool padding;
    int replacements; /* how many bad records this one replaces; 0 once it has been drawn */
    int input;        /* the input that a join chose, or FDL_ALL_INPUTS */
} fdl_lookup;

/* a * b + c, or INT64_MAX if that overflows. The resolver refuses such a pass or position. */
static inline int64_t fdl_multiply_add(int64_t a, int64_t b, int64_t c)
{
    return __builtin_mul_overflow(a, b, &a) || __builtin_add_overflow(a, c, &a) ? INT64_MAX : a;
}

/* What an order depends on besides the data. */
typedef enum fdl_variation {
    FDL_FIXED,
    FDL_BY_SEED,
    FDL_BY_PASS,
} fdl_variation;

/* The part of `partition` that lets the rest of a resumed pass be partitioned again, for another
 * number of ranks or another batch size. */
typedef struct fdl_repartition {
    /* A rank's share of `left` positions. It is NULL unless the ranks together go through the
     * positions in order. */
    int64_t (*share)(const fdl_operator *op, int64_t left, int rank);
    int64_t pass, done; /* in that pass, the first `done` positions are assigned to no rank */
} fdl_repartition;

typedef struct fdl_selector {
    fdl_operator
        *previous; /* the selector whose positions it maps to; NULL in a source or a join */
    /* Takes the place of the descriptor's `execute`, for a selector that also changes the pass. */
    void (*map)(const fdl_operator *op, fdl_lookup *lookup);
    /* The descriptor's `execute` for many positions, in place; may be NULL. */
    void (*execute_many)(const fdl_operator *op, const void *tasks, int64_t *positions,
                         int64_t count);
    bool shuffles;        /* it only reorders */
    bool keeps_order;     /* its positions rise with its input's, and are the same in every pass */
    bool removes_repeats; /* it takes each record at most once, even if its input repeats records */
    fdl_repartition repartition;

    /* These are also set where the input is a stream. */
    bool chains_passes; /* each of its passes is several whole passes over its input */
    bool is_range;      /* each of its passes is its input's, from `range_start` on without gaps */
    int64_t range_start;

    /* These describe its output. */
    fdl_variation variation;
    bool repeats;              /* a record may come more than once in a pass */
    int splits;                /* the most `split` operators that any record has been through */
    const int64_t *shard_ends; /* NULL where the shards have been mixed */
    int64_t shard_count;

    /* These are only for a source. */
    bool cut_by_size;       /* the user did not choose where its shards end */
    int64_t streamed_files; /* how many files it reads, if it is a stream of files */
} fdl_selector;

#endif
