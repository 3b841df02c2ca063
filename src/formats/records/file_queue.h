/* Files of records that are read one after another, while the next are fetched and indexed on
 * threads of their own. It looks further ahead each time that the reader has had to wait. One
 * thread uses it at a time. */
#ifndef FDL_FORMATS_RECORDS_FILE_QUEUE_H
#define FDL_FORMATS_RECORDS_FILE_QUEUE_H

#include "formats/records/record_files.h"

#define FDL_MAX_FILES_AHEAD 16

typedef struct fdl_file_queue fdl_file_queue;

/* The arguments outlive it. NULL when out of memory. */
fdl_file_queue *fdl_file_queue_new(const fdl_names *paths, const fdl_format *format,
                                   fdl_client *client);

/* The client must have been stopped. Takes NULL. */
void fdl_file_queue_free(fdl_file_queue *queue);

/* Waits for the first of the numbered files, which are in the order in which they will be wanted.
 * `*files` holds that one alone, until the next call. A file must be as it was the last time.
 * Messages name the file. */
fdl_status fdl_file_queue_take(fdl_file_queue *queue, const int64_t coming[1 + FDL_MAX_FILES_AHEAD],
                               const fdl_record_files **files, fdl_error *error);

#endif
