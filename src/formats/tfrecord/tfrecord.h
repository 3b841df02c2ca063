/* TFRecord's framing: a 64-bit length, the length's checksum, the payload, and the payload's
 * checksum.
 *
 * A stretch with a damaged length, or a truncated end of the file, becomes a record of its own.
 * That record fails when it is read. */
#ifndef FDL_FORMATS_TFRECORD_TFRECORD_H
#define FDL_FORMATS_TFRECORD_TFRECORD_H

#include <feedline/tensor.h>

#include "formats/records/format.h"

extern const fdl_format fdl_tfrecord_format;

/* Verifies a record's checksums. */
fdl_status fdl_tfrecord_unframe(const char *bytes, size_t size, fdl_string *payload,
                                fdl_error *error);

#endif
