/* Finding the name that a user meant: offer every valid name, then append the advice. */
#ifndef FDL_CORE_SUGGEST_H
#define FDL_CORE_SUGGEST_H

#include <feedline/status.h>

typedef struct fdl_suggestion {
    const char *typed; /* the only field that the caller sets */
    const char *nearest;
    int distance;
    char valid[400];
} fdl_suggestion;

void fdl_suggestion_offer(fdl_suggestion *suggestion, const char *name);

/* Appends "; did you mean 'b'? (valid: a, b, c)", or nothing if no name was offered. */
void fdl_suggestion_append(const fdl_suggestion *suggestion, fdl_error *error);

#endif
