#include "support/storm.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

void change_at_random(storm *self)
{
    unsigned seed = self->seeds++;
    const int id = rand_r(&seed) % self->operator_count, kind = rand_r(&seed) % 3,
              value = rand_r(&seed) % 6 + (kind == FDL_ADD_WORKERS ? -3 : 1);
    self->accepted += add_request(self->iterator, id, (fdl_request_kind)kind, value) == FDL_OK;
}

/* The storm abates, since where threads are slow to start it would leave the pipeline no time. */
static void *keep_changing(void *argument)
{
    for (storm *self = argument; !self->over; usleep(30 + self->accepted * SANITIZED * 10)) {
        change_at_random(self);
        fdl_report_free(report_of(self->iterator));
    }
    return NULL;
}

transcript drain_in_storm(storm *self)
{
    pthread_t threads[MAX_STORM_THREADS];
    const int count = self->thread_count;
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, keep_changing, self), 0);
    const transcript result = drain(self->iterator);
    self->over = true;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return result;
}
