/* Makes "did you mean" suggestions for a mistyped name. Set `typed`, pass every valid name to
 * fdl_suggestion_offer(), and then call fdl_suggestion_append(). */
#ifndef FDL_CORE_SUGGEST_H
#define FDL_CORE_SUGGEST_H

#include <feedline/status.h>

typedef struct fdl_suggestion {
    const char *typed; /* the caller sets this field, and zeroes the others */
    const char *nearest;
    int distance;
    char valid[400];
} fdl_suggestion;

void fdl_suggestion_offer(fdl_suggestion *suggestion, const char *name);

/* Appends "; did you mean 'b'? (valid: a, b, c)", or nothing if no name was offered. */
void fdl_suggestion_append(const fdl_suggestion *suggestion, fdl_error *error);

#endif
