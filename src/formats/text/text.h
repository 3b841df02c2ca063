/* Plain text, in which each line is a record. Blank lines at a file's end are none. */
#ifndef FDL_FORMATS_TEXT_TEXT_H
#define FDL_FORMATS_TEXT_TEXT_H

#include "formats/records/format.h"

typedef struct fdl_text_options {
    const char *encoding;
    bool skip_blank; /* nor are any others */
} fdl_text_options;

/* A format's `scan`, whose context is the options. */
fdl_status fdl_text_scan(const void *options, const fdl_file *file, fdl_index *index,
                         fdl_error *error);

#endif
