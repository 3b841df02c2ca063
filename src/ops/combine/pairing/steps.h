/* Whether two inputs of `zip` are in step: at every position, both give the record with the same
 * number. That is so if the same choices were made in both, and none of them at random. */
#ifndef FDL_OPS_COMBINE_PAIRING_STEPS_H
#define FDL_OPS_COMBINE_PAIRING_STEPS_H

#include "core/operator.h"

/* Two operators that correspond to each other, one in each of two inputs. */
typedef struct fdl_pairing {
    const fdl_operator *ops[2];
    int inputs[2]; /* their numbers, for messages */
} fdl_pairing;

/* Ends every message that refuses a pairing. */
#define FDL_OR_BY_POSITION "; or, to pair whatever meets, give `by_position: true`"

/* Refuses two inputs that may not be in step. Otherwise it moves `pairing` on to their two sources,
 * or sets its operators to NULL if there are no two sources whose records correspond. */
fdl_status fdl_pairing_check(fdl_pairing *pairing, fdl_error *error);

/* Refuses an input that could lose or change a bad sample without the other inputs doing the same.
 */
fdl_status fdl_pairing_check_on_error(const fdl_operator *zip, int input, fdl_error *error);

#endif
