/* Any LMDB file of a 64-bit machine, as records in the order of their keys.
 *
 * The library trusts its file, so damage would end the process. This walks the tree itself, checks
 * every step, and takes no lock. */
#ifndef FDL_FORMATS_LMDB_LMDB_H
#define FDL_FORMATS_LMDB_LMDB_H

#include "formats/records/format.h"

/* The format's context is the name of a database within the file, or NULL for the main one. The
 * index has the values' extents, and its notes the keys'. */
fdl_status fdl_lmdb_scan(const void *database, const fdl_file *file, fdl_index *index,
                         fdl_error *error);

#endif
