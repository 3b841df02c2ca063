/* Turning an operator's arguments into typed, checked fields of its state. */
#ifndef FDL_API_PARAMS_H
#define FDL_API_PARAMS_H

#include "api/pipeline.h"
#include "core/operator.h"

/* The bytes of the field, or of a list's element, that has this type. */
size_t fdl_param_size(fdl_param_type type);

fdl_status fdl_params_check_names(const fdl_descriptor *descriptor, const fdl_entry *entry,
                                  fdl_error *error);

/* Checks the arguments' names, and stores every parameter but those that name columns. This needs
 * no data, so a slip is reported before a large source is opened. */
fdl_status fdl_params_bind(fdl_operator *op, const fdl_entry *entry, const fdl_variable *variables,
                           fdl_error *error);

/* Stores those that name columns, once the operator has its input's schema. */
fdl_status fdl_params_bind_columns(fdl_operator *op, const fdl_entry *entry,
                                   const fdl_variable *variables, fdl_error *error);

#endif
