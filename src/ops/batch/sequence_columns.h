/* Columns of numbers whose first dimension is a length, and whose other dimensions make up one
 * token. */
#ifndef FDL_OPS_BATCH_SEQUENCE_COLUMNS_H
#define FDL_OPS_BATCH_SEQUENCE_COLUMNS_H

#include "core/operator.h"

#define FDL_MAX_SEQUENCE_COLUMNS 64

/* Refuses columns of any other kind, a column that is listed twice, and batches. */
fdl_status fdl_sequence_columns_check(const fdl_operator *op, const fdl_list *columns,
                                      fdl_error *error);

/* In bytes. */
static inline size_t fdl_token_size(const fdl_tensor *sequence)
{
    size_t size = fdl_dtype_size(sequence->dtype);
    for (int i = 1; i < sequence->ndim; i++)
        size *= (size_t)sequence->shape[i];
    return size;
}

#endif
