/* A queue of record files that are read one after another. Background threads download and index
 * the next files. Each time the reader has to wait, the queue prefetches more files. Only one
 * thread may use a queue at a time. */
#ifndef FDL_FORMATS_RECORDS_FILE_QUEUE_H
#define FDL_FORMATS_RECORDS_FILE_QUEUE_H

#include "formats/records/record_files.h"

#define FDL_MAX_FILES_AHEAD 16

typedef struct fdl_file_queue fdl_file_queue;

/* The arguments must outlive the queue. Returns NULL when out of memory. */
fdl_file_queue *fdl_file_queue_new(const fdl_names *paths, const fdl_format *format,
                                   fdl_client *client);

/* The client must have been stopped. Accepts NULL. */
void fdl_file_queue_free(fdl_file_queue *queue);

/* `upcoming` lists file numbers in the order in which they will be read. Waits for the first of
 * them, and sets `*files` to a set with only that file, which is valid until the next call. Fails
 * if the file has changed since it was last read. Error messages name the file. */
fdl_status fdl_file_queue_next(fdl_file_queue *queue,
                               const int64_t upcoming[1 + FDL_MAX_FILES_AHEAD],
                               const fdl_record_files **files, fdl_error *error);

#endif
