/* Choosing files by how their names end, and keeping count of the images that this leaves out. */
#ifndef FDL_OPS_SOURCES_IMAGE_FOLDER_EXTENSIONS_H
#define FDL_OPS_SOURCES_IMAGE_FOLDER_EXTENSIONS_H

#include <feedline/operator.h>

#include "core/text.h"

typedef struct fdl_extensions {
    const fdl_list *wanted; /* with or without their dots; the only field that the caller sets */
    int64_t left_out;       /* files that are named like images, but not as wanted */
    uint64_t kinds;         /* a bit for each extension among those */
} fdl_extensions;

/* These two are an fdl_name_filter each. Only the second counts what it leaves out. */
bool fdl_extensions_match(void *extensions, const char *name);
bool fdl_extensions_sift(void *extensions, const char *name);

/* Those that were left out, such as " (.gif, .heic)"; empty if there were none. */
fdl_text fdl_extensions_met(const fdl_extensions *extensions);

#endif
