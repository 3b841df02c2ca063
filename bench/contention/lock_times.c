/* The linker sends the library's locking through here. */
#include <pthread.h>

#include "contention.h"
#include "core/base.h"
#include "core/clock.h"
#include "core/splitmix.h"

/* Mutexes that share a place are counted as one, which can only make the result worse. */
static struct lock_time {
    int64_t since, total;
} times[4096];

static struct lock_time *time_of(const pthread_mutex_t *mutex)
{
    return &times[fdl_hash(0, (uintptr_t)mutex) % FDL_LENGTH(times)];
}

static int begin(const pthread_mutex_t *mutex, int result)
{
    time_of(mutex)->since = measuring ? fdl_now() : 0;
    return result;
}

static void end(const pthread_mutex_t *mutex)
{
    struct lock_time *time = time_of(mutex);
    time->total += time->since ? fdl_now() - time->since : 0;
    time->since = 0;
}

int64_t busiest_lock_time(void)
{
    int64_t most = 0;
    for (size_t i = 0; i < FDL_LENGTH(times); i++)
        most = FDL_MAX(most, times[i].total);
    return most;
}

__typeof__(pthread_mutex_lock) __real_pthread_mutex_lock, __wrap_pthread_mutex_lock,
    __real_pthread_mutex_unlock, __wrap_pthread_mutex_unlock;
__typeof__(pthread_cond_wait) __real_pthread_cond_wait, __wrap_pthread_cond_wait;
__typeof__(pthread_cond_timedwait) __real_pthread_cond_timedwait, __wrap_pthread_cond_timedwait;

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return begin(mutex, __real_pthread_mutex_lock(mutex));
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    end(mutex);
    return __real_pthread_mutex_unlock(mutex);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    end(mutex);
    return begin(mutex, __real_pthread_cond_wait(condition, mutex));
}

int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *deadline)
{
    end(mutex);
    return begin(mutex, __real_pthread_cond_timedwait(condition, mutex, deadline));
}
