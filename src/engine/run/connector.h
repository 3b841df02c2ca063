/* The ordered queue between a stage and the next stage, or the caller.
 *
 * A chunk gets its slot when it is claimed, and is filled later. So chunks leave in the order in
 * which they were claimed, whichever finishes first. The tree's lock guards every connector. */
#ifndef FDL_ENGINE_RUN_CONNECTOR_H
#define FDL_ENGINE_RUN_CONNECTOR_H

#include "engine/run/chunk.h"

typedef struct fdl_connector {
    fdl_chunk *head, *tail;
    int length;   /* slots, filled or not */
    int filled;   /* slots that are filled */
    int capacity; /* consulted only by new claims, so it may change at any time */
} fdl_connector;

static inline void fdl_connector_reserve(fdl_connector *connector, fdl_chunk *chunk)
{
    if (connector->head)
        connector->tail->next = chunk;
    else
        connector->head = chunk;
    connector->tail = chunk;
    connector->length++;
}

/* Gives `chunk` the slot that follows `after`. */
static inline void fdl_connector_insert(fdl_connector *connector, fdl_chunk *after,
                                        fdl_chunk *chunk)
{
    chunk->next = after->next;
    after->next = chunk;
    if (connector->tail == after)
        connector->tail = chunk;
    connector->length++;
}

static inline void fdl_connector_fill(fdl_connector *connector, fdl_chunk *chunk)
{
    chunk->filled = true;
    connector->filled++;
}

/* The chunk at the head, or NULL if it is not ready to be taken. */
static inline fdl_chunk *fdl_connector_peek(const fdl_connector *connector)
{
    fdl_chunk *head = connector->head;
    return head && head->filled && !head->awaits_hooks ? head : NULL;
}

/* Unlinks the head. */
static inline fdl_chunk *fdl_connector_pop(fdl_connector *connector)
{
    fdl_chunk *chunk = connector->head;
    connector->head = chunk->next;
    connector->length--;
    connector->filled -= chunk->filled;
    return chunk;
}

#endif
