/* Filters files by extension, and counts the images that the filter leaves out. */
#ifndef FDL_OPS_SOURCES_IMAGE_FOLDER_EXTENSIONS_H
#define FDL_OPS_SOURCES_IMAGE_FOLDER_EXTENSIONS_H

#include <feedline/operator.h>

#include "core/text.h"

typedef struct fdl_extensions {
    /* The extensions to accept, with or without dots; the caller sets only this field. */
    const fdl_list *wanted;
    int64_t left_out; /* files with an image extension that is not in `wanted` */
    uint64_t kinds;   /* one bit for each extension that those files have */
} fdl_extensions;

/* Both functions are of type fdl_name_filter. The second also updates `left_out` and `kinds`. */
bool fdl_extensions_match(void *extensions, const char *name);
bool fdl_extensions_match_and_count(void *extensions, const char *name);

/* The extensions that were left out, such as " (.gif, .heic)". Empty if there were none. */
fdl_text fdl_extensions_left_out_text(const fdl_extensions *extensions);

#endif
