/* TFRecord's framing: a 64-bit length, its checksum, the payload, and its checksum.
 *
 * A damaged length or a cut tail becomes a record of its own, which fails when it is read. */
#ifndef FDL_FORMATS_TFRECORD_TFRECORD_H
#define FDL_FORMATS_TFRECORD_TFRECORD_H

#include <feedline/tensor.h>

#include "formats/records/format.h"

extern const fdl_format fdl_tfrecord_format;

/* Checks a record's bytes, and puts a zero byte after its payload. */
fdl_status fdl_tfrecord_unframe(char *bytes, size_t size, fdl_string *payload, fdl_error *error);

#endif
