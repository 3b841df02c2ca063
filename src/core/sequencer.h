/* How an operator orders samples where there is no random access.
 *
 * It only decides. Given where it and its inputs stand, it names the next move, and the engine
 * makes it. So it touches no connector, and those counters and the samples that it holds are all
 * the state there is to save. One thread asks at a time. */
#ifndef FDL_CORE_SEQUENCER_H
#define FDL_CORE_SEQUENCER_H

#include <feedline/operator.h>

#include "core/value.h"

typedef enum fdl_arrival {
    FDL_NOTHING_YET,
    FDL_ITEM_NEXT,
    FDL_END_NEXT,
} fdl_arrival;

/* Where one input stands. */
typedef struct fdl_input_cursor {
    int64_t pass;
    int64_t taken; /* in that pass */
    fdl_arrival next;
    const fdl_value *values; /* of the next item, in the schema's order; NULL if it was skipped */
    int64_t record;          /* of the next item, in its source */
} fdl_input_cursor;

typedef struct fdl_flow {
    int64_t pass;
    int64_t position; /* outputs in that pass */
    const fdl_input_cursor *inputs;
    /* As an cursor has them. They are valid until the next call. */
    const fdl_value *(*values_of)(const struct fdl_flow *flow, void *held);
} fdl_flow;

typedef enum fdl_action {
    /* These wait for the input. If its pass ends there, they only go past that end. */
    FDL_WAIT,    /* and do nothing else, not even that */
    FDL_FORWARD, /* its next item becomes the next output */
    FDL_IGNORE,  /* its next item was never due */
    FDL_CUT,     /* nor is the rest of that pass, which need not be produced */
    FDL_REPORT,  /* its next item takes no place: it was skipped, or `run` is to refuse it */
    FDL_HOLD,    /* its next item goes to `adopt` */

    FDL_ZIP,     /* the next items of all inputs, which are there, become one output */
    FDL_RELEASE, /* held items become the next output: one as it is, or any number as a batch */
    FDL_MERGE,   /* held items become the next output, which `run` writes; the first names it */
    FDL_DISCARD, /* held items are left out */
    FDL_END_PASS,
} fdl_action;

typedef struct fdl_move {
    fdl_action action;
    int input;
    int64_t tag;       /* for FDL_HOLD; it is saved with the item */
    void *const *held; /* valid until the next call */
    int64_t held_count;
} fdl_move;

typedef struct fdl_sequencer {
    fdl_status (*next)(fdl_operator *op, const fdl_flow *flow, fdl_move *move, fdl_error *error);
    /* Takes an item to hold, also when a state is restored, in the order in which they came.
     * False when out of memory. */
    bool (*adopt)(fdl_operator *op, void *item, int64_t tag);
    bool cycles;    /* it makes more passes over its inputs than it has itself */
    int64_t passes; /* then, how many for each of its own, if that is fixed; else 0 */
    bool lockstep;  /* its inputs' passes must be equally long */
} fdl_sequencer;

#endif
