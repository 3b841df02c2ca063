/* Finding the device that a name means. include/feedline/device.h lists the names. */
#ifndef FDL_DEVICE_DEVICES_H
#define FDL_DEVICE_DEVICES_H

#include <feedline/device.h>

#include "core/text.h"
#include "device/handles.h"

/* Checks a name, or else FEEDLINE_DEVICE, without loading any driver. */
fdl_status fdl_device_check_name(const char *name, fdl_error *error);

/* What a valid name means. */
bool fdl_device_is_automatic(const char *name);
bool fdl_device_is_host(const char *name);

/* If a valid name leaves the choice among GPUs open, returns the name of this local rank's GPU,
 * which is written to `buffer`. Any other name is returned as it is. */
const char *fdl_device_name_for_rank(const char *name, int local_rank, fdl_text *buffer);

/* `*device` is NULL for the host. */
fdl_status fdl_device_find(const char *name, cl_device_id *device, fdl_error *error);

/* Leaves `automatic` false. */
void fdl_device_query(cl_device_id device, fdl_device_info *info);

#endif
