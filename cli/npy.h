/* NumPy's file format. */
#ifndef FEEDLINE_CLI_NPY_H
#define FEEDLINE_CLI_NPY_H

#include "cli.h"

/* bfloat16, which NumPy lacks, is written as float32, and one value of bytes as a uint8 vector. */
bool write_npy(const char *path, const fdl_tensor *tensor, GError **error);

#endif
