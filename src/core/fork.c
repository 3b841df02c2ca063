#include "core/fork.h"

#include <pthread.h>

static unsigned depth; /* written only in a new child, which has one thread */

static void enter_child(void)
{
    depth++;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, enter_child);
}

unsigned fdl_fork_depth(void)
{
    return depth;
}
