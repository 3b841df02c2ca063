#include "ops/registry.h"

#include <string.h>

#include "core/suggest.h"
#include "operator_list.h" /* OPERATORS(), from scripts/list_operators.py */

#define DECLARE(name) extern const fdl_descriptor fdl_##name##_op;
#define LIST(name) &fdl_##name##_op,

OPERATORS(DECLARE)

const fdl_descriptor *const *fdl_descriptors(void)
{
    static const fdl_descriptor *const descriptors[] = {OPERATORS(LIST) NULL};
    return descriptors;
}

fdl_status fdl_descriptor_find(const char *name, const fdl_descriptor **descriptor,
                               fdl_error *error)
{
    return fdl_registry_find(name, NULL, descriptor, error);
}

fdl_status fdl_registry_find(const char *name, const fdl_registered *registered,
                             const fdl_descriptor **descriptor, fdl_error *error)
{
    fdl_suggestion suggestion = {name};
    for (; registered; registered = registered->next) {
        *descriptor = &registered->descriptor;
        if (strcmp(registered->descriptor.name, name) == 0)
            return FDL_OK;
        fdl_suggestion_offer(&suggestion, registered->descriptor.name);
    }
    for (const fdl_descriptor *const *known = fdl_descriptors(); (*descriptor = *known); known++) {
        if (strcmp((*known)->name, name) == 0)
            return FDL_OK;
        fdl_suggestion_offer(&suggestion, (*known)->name);
    }
    fdl_fail(error, FDL_ERROR_USAGE, "there is no operator '%s'", name);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}
