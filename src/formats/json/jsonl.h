/* JSON Lines, in which each non-blank line is a record. */
#ifndef FDL_FORMATS_JSON_JSONL_H
#define FDL_FORMATS_JSON_JSONL_H

#include "formats/json/kernels.h"
#include "formats/text/table_scan.h"

typedef struct fdl_jsonl_options {
    fdl_scan_settings *settings;
    const fdl_json_kernels *kernels;
} fdl_jsonl_options;

/* The format's `scan` function. Its context is an fdl_jsonl_options. */
fdl_status fdl_jsonl_scan(const void *options, const fdl_file *file, fdl_index *index,
                          fdl_error *error);

#endif
