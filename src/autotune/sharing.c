#include "autotune/sharing.h"

#include <math.h>
#include <pthread.h>
#include <stddef.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static fdl_sharer *sharers;

/* None of the parent's pipelines runs in a child. */
static void forget_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    sharers = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

void fdl_sharing_join(fdl_sharer *sharer)
{
    pthread_mutex_lock(&lock);
    sharer->next = sharers;
    sharers = sharer;
    pthread_mutex_unlock(&lock);
}

void fdl_sharing_leave(fdl_sharer *sharer)
{
    pthread_mutex_lock(&lock);
    fdl_sharer **link = &sharers;
    while (*link != sharer)
        link = &(*link)->next;
    *link = sharer->next;
    pthread_mutex_unlock(&lock);
}

/* Raises the level until all that the modest leave has been shared out. */
static double share_locked(const fdl_sharer *asker, bool memory, double all)
{
    for (double level = 0;;) {
        double left = all, eager = 0;
        for (const fdl_sharer *other = sharers; other; other = other->next) {
            const double wanted = memory ? other->wanted.memory : other->wanted.cores;
            if (other != asker && (other->idle || wanted <= level))
                left -= wanted;
            else
                eager++;
        }
        if (left / fmax(eager, 1) <= level)
            return level;
        level = left / fmax(eager, 1);
    }
}

fdl_resources fdl_sharing_ask(fdl_sharer *sharer, fdl_resources wanted, fdl_resources all)
{
    pthread_mutex_lock(&lock);
    sharer->wanted = wanted;
    sharer->idle = false;
    const fdl_resources share = {share_locked(sharer, false, all.cores),
                                 share_locked(sharer, true, all.memory)};
    pthread_mutex_unlock(&lock);
    return share;
}

void fdl_sharing_rest(fdl_sharer *sharer, double held)
{
    pthread_mutex_lock(&lock);
    sharer->wanted = (fdl_resources){0, held};
    sharer->idle = true;
    pthread_mutex_unlock(&lock);
}
