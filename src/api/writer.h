/* What packing needs of a writer, beyond the public header. */
#ifndef FDL_API_WRITER_H
#define FDL_API_WRITER_H

#include <feedline/writer.h>

/* fdl_writer_add() for values whose files bring their seek indexes as sidecars, if they can have
 * any. */
fdl_status fdl_writer_add_indexed(fdl_writer *writer, const fdl_tensor *values, fdl_error *error);

#endif
