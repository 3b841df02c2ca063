/* Writes tensors in NumPy's .npy format. */
#ifndef FEEDLINE_CLI_NPY_H
#define FEEDLINE_CLI_NPY_H

#include "cli.h"

/* NumPy has no bfloat16, so that is written as float32. A single byte string becomes a uint8
 * vector. */
bool write_npy(const char *path, const fdl_tensor *tensor, GError **error);

#endif
