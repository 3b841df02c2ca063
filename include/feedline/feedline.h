/* Feedline turns stored samples into training batches.
 *
 * Describe a pipeline (pipeline.h), open an iterator on it and take batches (iterator.h), and see
 * where the time went (report.h). sample.h and columns.h are for callbacks, and operator.h is
 * for new operators.
 * hooks.h follows a running tree, and request.h changes it.
 * writer.h packs a dataset into shards, and dataset.h looks into one. device.h lists OpenCL
 * devices, and table.h is a hash table on one. duplicates.h finds records with the same content.
 * arrow.h reads Arrow tables. ranks.h tells what the launcher says about this process.
 *
 * The library never exits or installs a signal handler, and prints only what it is asked to.
 */
#ifndef FEEDLINE_H
#define FEEDLINE_H

#include "arrow.h"
#include "columns.h"
#include "dataset.h"
#include "device.h"
#include "duplicates.h"
#include "hooks.h"
#include "iterator.h"
#include "operator.h"
#include "pipeline.h"
#include "ranks.h"
#include "report.h"
#include "request.h"
#include "table.h"
#include "writer.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The running library's version, such as "1.2.3". */
FDL_API const char *fdl_version(void);

/* Has what opens from now on print warnings on standard error, unless FEEDLINE_LOG says otherwise.
 * Safe from any thread. */
FDL_API void fdl_print_warnings(void);

#ifdef __cplusplus
}
#endif
#endif
