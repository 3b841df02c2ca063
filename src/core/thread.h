/* Helpers for starting and synchronising the library's threads. */
#ifndef FDL_CORE_THREAD_H
#define FDL_CORE_THREAD_H

#include <pthread.h>

/* Like pthread_create(), but the new thread blocks signals, so that the program's own threads get
 * them. */
int fdl_thread_create(pthread_t *id, void *(*run)(void *), void *argument);

/* Calls `run` on up to `count` threads at once, including the calling thread. Waits for them
 * all. */
void fdl_threads_run(void *(*run)(void *), void *argument, int count);

/* Initialises a condition variable whose timeouts use the same clock as fdl_now(). */
void fdl_condition_init(pthread_cond_t *condition);

#endif
