#include "autotune/sharing.h"

#include <math.h>
#include <pthread.h>
#include <stddef.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static fdl_sharing_member *members;

/* None of the parent's pipelines runs in a child. */
static void forget_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    members = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

void fdl_sharing_join(fdl_sharing_member *member)
{
    pthread_mutex_lock(&lock);
    member->next = members;
    members = member;
    pthread_mutex_unlock(&lock);
}

void fdl_sharing_leave(fdl_sharing_member *member)
{
    pthread_mutex_lock(&lock);
    fdl_sharing_member **link = &members;
    while (*link != member)
        link = &(*link)->next;
    *link = member->next;
    pthread_mutex_unlock(&lock);
}

/* Max-min fair sharing. Members that want no more than `level` get what they want, and the
 * others divide the rest. The level rises until it no longer changes. */
static double share_locked(const fdl_sharing_member *requester, bool memory, double all)
{
    for (double level = 0;;) {
        double left = all, unsatisfied = 0;
        for (const fdl_sharing_member *other = members; other; other = other->next) {
            const double wanted = memory ? other->wanted.memory : other->wanted.cores;
            if (other != requester && (other->idle || wanted <= level))
                left -= wanted;
            else
                unsatisfied++;
        }
        if (left / fmax(unsatisfied, 1) <= level)
            return level;
        level = left / fmax(unsatisfied, 1);
    }
}

fdl_resources fdl_sharing_request(fdl_sharing_member *member, fdl_resources wanted,
                                  fdl_resources all)
{
    pthread_mutex_lock(&lock);
    member->wanted = wanted;
    member->idle = false;
    const fdl_resources share = {share_locked(member, false, all.cores),
                                 share_locked(member, true, all.memory)};
    pthread_mutex_unlock(&lock);
    return share;
}

void fdl_sharing_set_idle(fdl_sharing_member *member, double held)
{
    pthread_mutex_lock(&lock);
    member->wanted = (fdl_resources){0, held};
    member->idle = true;
    pthread_mutex_unlock(&lock);
}
