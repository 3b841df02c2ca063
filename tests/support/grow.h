/* Random pipelines that open, grown an operator at a time from the registry's descriptors. */
#ifndef FDL_TESTS_GROW_H
#define FDL_TESTS_GROW_H

#include "core/text.h"

/* Texts for test_pipeline(), without their outer brackets. */
typedef struct grown {
    fdl_text text;
    fdl_text uncached; /* the same with no `cache` */
} grown;

/* Writes the files that the sources read, into the current folder. */
void put_files_to_grow_from(void);

grown grow_pipeline(void);

/* Into how many of the pipelines so far the operator has gone. */
long times_grown(const char *name);

#endif
