/* How an operator with random access finds its input's position for each of its own. */
#ifndef FDL_CORE_SELECTOR_H
#define FDL_CORE_SELECTOR_H

#include <feedline/operator.h>

#define FDL_ALL_INPUTS (-1)

/* A position on its way down the tree, which becomes a ticket at a source. */
typedef struct fdl_route {
    int64_t pass, position;
    uint64_t salt;
    bool padding;
    int replacements; /* bad records that this one is to stand in for, until it has been chosen */
    int input;        /* where it goes from a join */
    void *cache;      /* this thread's for that join, if it has a `cache_size` */
} fdl_route;

/* a * b + c, or INT64_MAX if that overflows, which the router then refuses. */
static inline int64_t fdl_route_scale(int64_t a, int64_t b, int64_t c)
{
    return __builtin_mul_overflow(a, b, &a) || __builtin_add_overflow(a, c, &a) ? INT64_MAX : a;
}

/* What an order depends on besides the data. */
typedef enum fdl_variation {
    FDL_FIXED,
    FDL_BY_SEED,
    FDL_BY_PASS,
} fdl_variation;

/* The part of `partition` that lets a resumed pass be dealt out afresh. */
typedef struct fdl_repartition {
    /* A rank's share of `left` positions. NULL unless the ranks together go through them in order.
     */
    int64_t (*share)(const fdl_operator *op, int64_t left, int rank);
    int64_t pass, done; /* in that pass, dealing begins after `done` positions */
} fdl_repartition;

/* All of it is meaningful only in a source, or in an operator that is a head. */
typedef struct fdl_selector {
    fdl_operator *below; /* the head that it maps to, unless it is a source or a join */
    /* For what a descriptor's `execute` cannot say: another pass, or which input. */
    void (*route)(const fdl_operator *op, fdl_route *route);
    size_t cache_size; /* a join's: bytes that each thread keeps for it, zeroed at first */
    bool shuffles;     /* it only reorders */
    bool keeps_order;  /* its positions rise with its input's, and are the same in every pass */
    bool ends_repeats; /* it takes each record at most once, whatever its input does */
    fdl_repartition repartition;

    /* These are set for streams too. */
    bool chains_passes; /* each of its passes is several whole passes over its input */
    bool is_range;      /* each of its passes is its input's, from `range_start` on without gaps */
    int64_t range_start;

    /* Its output. */
    fdl_variation variation;
    bool repeats;
    int splits;                /* the most that a record has been through */
    const int64_t *shard_ends; /* NULL where the shards have been mixed */
    int64_t shard_count;

    /* A source's. */
    bool cut_by_size;       /* where its shards end was not the user's choice */
    int64_t streamed_files; /* how many files it reads, if it is a stream of files */
} fdl_selector;

#endif
