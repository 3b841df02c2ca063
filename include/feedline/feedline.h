/* Feedline turns stored samples into training batches.
 *
 * Describe a pipeline (pipeline.h), open an iterator on it and take batches (iterator.h), and see
 * where the time went (report.h). sample.h is for callbacks, operator.h for new operators.
 * writer.h packs a dataset into shards, and dataset.h looks into one.
 *
 * The library never exits, prints or installs a signal handler. */
#ifndef FEEDLINE_H
#define FEEDLINE_H

#include "dataset.h"
#include "iterator.h"
#include "operator.h"
#include "pipeline.h"
#include "report.h"
#include "writer.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The running library's version, such as "1.2.3". */
FDL_API const char *fdl_version(void);

#ifdef __cplusplus
}
#endif
#endif
