/* JSON Lines, in which each non-blank line is a record. */
#ifndef FDL_FORMATS_JSON_JSONL_H
#define FDL_FORMATS_JSON_JSONL_H

#include "formats/records/format.h"

/* The format's `scan` function. Its context is an fdl_scan_settings. */
fdl_status fdl_jsonl_scan(const void *settings, const fdl_file *file, fdl_index *index,
                          fdl_error *error);

#endif
