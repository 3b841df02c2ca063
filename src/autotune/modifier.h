/* The tree modifier: the only way in which a running tree is changed.
 *
 * The modifier attaches a callback with a queue of change requests to every operator. Adding a
 * request wakes that callback. The callback needs no worker, so a stage changes at once even if all
 * its workers are blocked. */
#ifndef FDL_AUTOTUNE_MODIFIER_H
#define FDL_AUTOTUNE_MODIFIER_H

#include "engine/run/tree.h"

typedef struct fdl_modifier fdl_modifier;

/* For a tree that has not started. The caller frees `*modifier` after the tree, also on failure. */
fdl_status fdl_modifier_new(fdl_tree *tree, const fdl_plan *plan, fdl_modifier **modifier,
                            fdl_error *error);

/* Takes NULL. */
void fdl_modifier_free(fdl_modifier *modifier);

/* See fdl_iterator_add_request(). The operator must exist. */
fdl_status fdl_modifier_add(fdl_modifier *modifier, int operator_id, const fdl_request *request,
                            fdl_error *error);

#endif
