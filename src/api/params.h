/* Parses and checks an operator's arguments, and stores them in the typed fields of its state. */
#ifndef FDL_API_PARAMS_H
#define FDL_API_PARAMS_H

#include "api/pipeline.h"
#include "core/operator.h"

fdl_status fdl_params_check_names(const fdl_descriptor *descriptor, const fdl_entry *entry,
                                  fdl_error *error);

/* Checks the arguments' names, and stores every parameter except those of type COLUMN. This needs
 * no data, so a typo is reported before a large source is opened. */
fdl_status fdl_params_bind(fdl_operator *op, const fdl_entry *entry, const fdl_variable *variables,
                           fdl_error *error);

/* Stores the parameters of type COLUMN. Call it when the operator has its input's schema. */
fdl_status fdl_params_bind_columns(fdl_operator *op, const fdl_entry *entry,
                                   const fdl_variable *variables, fdl_error *error);

#endif
