/* Reads any LMDB file from a 64-bit machine, as records in key order.
 *
 * The LMDB library trusts its file, so a damaged file would crash the process. This code therefore
 * walks the B-tree itself and checks every step. It takes no lock. */
#ifndef FDL_FORMATS_LMDB_LMDB_H
#define FDL_FORMATS_LMDB_LMDB_H

#include "formats/records/format.h"

/* The format's `scan` function. Its context is the name of a database in the file, or NULL for the
 * main database. The index holds the extents of the values, and its metadata holds the extents of
 * the keys. */
fdl_status fdl_lmdb_scan(const void *database, const fdl_file *file, fdl_index *index,
                         fdl_error *error);

#endif
