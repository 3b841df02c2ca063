/* Plain text, in which each line is a record. Blank lines at the end of a file are not records. */
#ifndef FDL_FORMATS_TEXT_TEXT_H
#define FDL_FORMATS_TEXT_TEXT_H

#include "formats/text/table_scan.h"

typedef struct fdl_text_options {
    fdl_scan_settings *settings;
    bool skip_blank; /* skip all other blank lines too */
} fdl_text_options;

/* The format's `scan` function. Its context is an fdl_text_options. */
fdl_status fdl_text_scan(const void *context, const fdl_file *file, fdl_index *index,
                         fdl_error *error);

#endif
