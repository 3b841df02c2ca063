/* Helpers for starting and synchronising the library's threads. */
#ifndef FDL_CORE_THREAD_H
#define FDL_CORE_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Like pthread_create(), but the new thread blocks signals, so that the program's own threads get
 * them. */
int fdl_thread_create(pthread_t *id, void *(*run)(void *), void *argument);

/* Calls `run` on up to `count` threads at once, including the calling thread. Waits for them
 * all. */
void fdl_threads_run(void *(*run)(void *), void *argument, int count);

/* Initialises a condition variable whose timeouts use the same clock as fdl_now(). */
void fdl_condition_init(pthread_cond_t *condition);

/* Initialises a mutex for short sections. A thread that finds it locked spins briefly before it
 * sleeps, since sleeping and waking take far longer than such a section. */
void fdl_spinning_mutex_init(pthread_mutex_t *mutex);

/* Gives up one reference, and returns whether it was the last. Nobody can add to a count whose only
 * reference is the caller's, so that common case needs no atomic write. */
static inline bool fdl_release_reference(atomic_int *references)
{
    return atomic_load_explicit(references, memory_order_acquire) == 1 ||
           atomic_fetch_sub(references, 1) == 1;
}

#endif
