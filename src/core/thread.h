/* What all of the library's threads share. */
#ifndef FDL_CORE_THREAD_H
#define FDL_CORE_THREAD_H

#include <pthread.h>

/* Like pthread_create(), but leaves signals to the program's own threads. */
int fdl_thread_create(pthread_t *id, void *(*run)(void *), void *argument);

/* Calls `run` on up to `count` threads at once, the caller's among them, and waits for all. */
void fdl_threads_run(void *(*run)(void *), void *argument, int count);

/* A condition whose deadlines are those of fdl_now(). */
void fdl_condition_init(pthread_cond_t *condition);

#endif
