#include "core/thread.h"

#include <signal.h>
#include <stdlib.h>

int fdl_thread_create(pthread_t *id, void *(*run)(void *), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* a crash in a callback must reach its handler */
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const int result = pthread_create(id, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

void fdl_threads_run(void *(*run)(void *), void *argument, int count)
{
    pthread_t *others = count > 1 ? calloc((size_t)count - 1, sizeof *others) : NULL;
    int started = 0;
    while (others && started < count - 1 && fdl_thread_create(&others[started], run, argument) == 0)
        started++;
    run(argument);
    while (started > 0)
        pthread_join(others[--started], NULL);
    free(others);
}

void fdl_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void fdl_spinning_mutex_init(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t adaptive;
    pthread_mutexattr_init(&adaptive);
    pthread_mutexattr_settype(&adaptive, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(mutex, &adaptive);
    pthread_mutexattr_destroy(&adaptive);
}
