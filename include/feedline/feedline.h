/* Feedline turns stored samples into training batches.
 *
 * Describe a pipeline, open an iterator on it, and take batches from the iterator. This header
 * includes all the others:
 *
 *   pipeline.h    describes a pipeline
 *   iterator.h    opens a pipeline, and takes batches
 *   report.h      shows the plan, and where the time went
 *   sample.h      is for callbacks that work on one sample
 *   columns.h     is for callbacks that work on a whole chunk
 *   operator.h    declares new operators
 *   hooks.h       follows a running pipeline
 *   request.h     changes a running pipeline
 *   writer.h      packs a dataset into shards
 *   dataset.h     inspects a packed dataset
 *   duplicates.h  finds records with the same content
 *   arrow.h       reads Arrow tables
 *   device.h      lists OpenCL devices
 *   table.h       is a hash table on an OpenCL device
 *   ranks.h       gets this process's rank from the launcher
 *
 * The library never exits or installs a signal handler. It prints only when asked to. */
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

/* Makes everything that is opened after this call print its warnings on standard error, unless
 * FEEDLINE_LOG says otherwise. Safe from any thread. */
FDL_API void fdl_print_warnings(void);

#ifdef __cplusplus
}
#endif
#endif
