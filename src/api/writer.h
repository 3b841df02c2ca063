/* The writer's internal interface for fdl_pack(), in addition to the public header. */
#ifndef FDL_API_WRITER_H
#define FDL_API_WRITER_H

#include <feedline/writer.h>

/* Like fdl_writer_add(), but does not build seek indexes. Each file that can have a seek index must
 * already carry it as a sidecar. */
fdl_status fdl_writer_add_indexed(fdl_writer *writer, const fdl_tensor *values, fdl_error *error);

#endif
