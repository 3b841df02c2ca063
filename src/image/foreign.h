/* Naming content that no codec takes, since "not an image" leaves the user guessing. */
#ifndef FDL_IMAGE_FOREIGN_H
#define FDL_IMAGE_FOREIGN_H

#include "image/bytes.h"

/* Such as "a HEIC image"; NULL if nothing gives it away. */
const char *fdl_foreign_name(fdl_bytes file);

#endif
