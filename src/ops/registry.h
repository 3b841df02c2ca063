/* Finding operators by name. */
#ifndef FDL_OPS_REGISTRY_H
#define FDL_OPS_REGISTRY_H

#include <feedline/operator.h>

/* A list of the user's own operators. */
typedef struct fdl_registered {
    const struct fdl_registered *next;
    fdl_descriptor descriptor;
} fdl_registered;

/* Looks among `registered` first, so that a new built-in operator never displaces the user's. */
fdl_status fdl_registry_find(const char *name, const fdl_registered *registered,
                             const fdl_descriptor **descriptor, fdl_error *error);

#endif
