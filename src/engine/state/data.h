/* What a saved state knows of the data besides its fingerprints: a hash of each source's content,
 * and the class names of each label column.
 *
 * Hashing may read many megabytes, so it is done once, when a state is first saved or resumed. */
#ifndef FDL_ENGINE_STATE_DATA_H
#define FDL_ENGINE_STATE_DATA_H

#include <jansson.h>
#include <pthread.h>

#include "engine/plan/plan.h"

typedef struct fdl_state_data {
    pthread_mutex_t lock;
    json_t *keys; /* under the lock; NULL until they are first needed */
} fdl_state_data;

void fdl_state_data_init(fdl_state_data *data);
void fdl_state_data_free(fdl_state_data *data);

/* Adds the keys `data_hashes` and `classes` to a state. Any thread may call it. */
fdl_status fdl_state_data_save(fdl_state_data *data, const fdl_plan *plan, json_t *state,
                               fdl_error *error);

/* Refuses a state that was saved with other data or classes. A state of release 0.1.0 has neither
 * key, and is accepted. */
fdl_status fdl_state_data_check(fdl_state_data *data, const fdl_plan *plan, const json_t *state,
                                fdl_error *error);

#endif
