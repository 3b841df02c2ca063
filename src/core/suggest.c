#include "core/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"

enum {
    COMPARED_LENGTH = 64,
};

/* The Levenshtein distance, ignoring letter case. */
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

/* Whether `text` contains each of the underscore-separated `words`. */
static bool has_words(const char *text, const char *words)
{
    for (size_t length = 0; *words; words += length + (words[length] != '\0')) {
        length = strcspn(words, "_");
        if (!memmem(text, strlen(text), words, length))
            return false;
    }
    return true;
}

void fdl_suggestion_offer(fdl_suggestion *suggestion, const char *name)
{
    /* A missing or extra word counts as one and a half edits, so "flip" is nearer to "random_flip"
     * than to "zip". Distances are doubled to keep them integers. */
    const char *typed = suggestion->typed;
    int distance = 2 * edit_distance(typed, name);
    if (strlen(typed) > 2 && (has_words(name, typed) || has_words(typed, name)))
        distance = FDL_MIN(distance, 3);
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
