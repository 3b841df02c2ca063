#include "core/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"

enum {
    COMPARED_LENGTH = 64,
};

/* Levenshtein's, ignoring letter case. */
static int edit_distance(const char *a, const char *b)
{
    const int a_length = (int)strnlen(a, COMPARED_LENGTH);
    const int b_length = (int)strnlen(b, COMPARED_LENGTH);
    int row[COMPARED_LENGTH + 1];
    for (int j = 0; j <= COMPARED_LENGTH; j++)
        row[j] = j;
    for (int i = 0; i < a_length; i++) {
        int diagonal = row[0]++;
        for (int j = 0; j < b_length; j++) {
            const int changed =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = FDL_MIN(changed, FDL_MIN(row[j], diagonal) + 1);
        }
    }
    return row[b_length];
}

void fdl_suggestion_offer(fdl_suggestion *suggestion, const char *name)
{
    int distance = edit_distance(suggestion->typed, name);
    /* "flip" is nearer to "random_flip" than to "map". */
    if (distance > 2 && strlen(suggestion->typed) > 2 &&
        (strstr(name, suggestion->typed) || strstr(suggestion->typed, name)))
        distance = 2;
    const size_t used = strlen(suggestion->valid);
    snprintf(suggestion->valid + used, sizeof suggestion->valid - used, "%s%s", used ? ", " : "",
             name);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

void fdl_suggestion_append(const fdl_suggestion *suggestion, fdl_error *error)
{
    if (!suggestion->nearest)
        return;
    fdl_error_append(error, "; did you mean '%s'?", suggestion->nearest);
    const size_t length = strlen(suggestion->valid);
    if (length > strlen(suggestion->nearest) && length < sizeof suggestion->valid - 1)
        fdl_error_append(error, " (valid: %s)", suggestion->valid);
}
