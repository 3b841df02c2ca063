/* CIFAR-10 and CIFAR-100, in the binary version or the pickled one. */
#ifndef FDL_FORMATS_CIFAR_H
#define FDL_FORMATS_CIFAR_H

#include <feedline/tensor.h>

#include "core/arena.h"
#include "formats/records/format.h"

#define FDL_CIFAR_SIDE 32
#define FDL_CIFAR_IMAGE_SIZE (INT64_C(3) * FDL_CIFAR_SIDE * FDL_CIFAR_SIDE)

/* A record's extent ends with the image's colour planes. In the binary version, the extent starts
 * with the labels. */
extern const fdl_format fdl_cifar_format;

/* Returns 1 for CIFAR-10, and 2 for CIFAR-100, which has a coarse label and a fine label. */
int fdl_cifar_label_count(const fdl_index *index);

/* `record` points to the bytes of the record's extent. */
int64_t fdl_cifar_label(const fdl_index *index, int64_t number, const char *record, int which);

/* Sets the class names of a column that has `class_count` classes. The names come from the files
 * that are distributed with the data, if `folder` has them. */
fdl_status fdl_cifar_name_classes(const char *folder, fdl_column *column, fdl_arena *arena,
                                  fdl_error *error);

#endif
