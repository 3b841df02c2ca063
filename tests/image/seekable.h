/* JPEGs that can have a seek index. Results are in test_memory(). */
#ifndef FDL_TESTS_IMAGE_SEEKABLE_H
#define FDL_TESTS_IMAGE_SEEKABLE_H

#include "encoders.h"

/* Of any kind that can be indexed: in sampling, size, quality, tables, restarts and orientation. */
fdl_bytes random_jpeg(int longest_side);

/* Empty if the file can have none of that size. */
fdl_bytes seek_index_of(fdl_bytes file, size_t most_bytes);

/* With any spacing, from the closest to whole rows. */
fdl_bytes random_seek_index(fdl_bytes file);

/* Changes a few bytes of the scan or of the index. */
void damage(fdl_bytes *file, fdl_bytes *index);

#endif
