/* Checks that text is UTF-8, with no overlong forms and no surrogates. */
#ifndef FDL_FORMATS_TEXT_UTF8_H
#define FDL_FORMATS_TEXT_UTF8_H

#include <feedline/tensor.h>
#include <stdbool.h>

#include "core/cpu.h"

bool fdl_is_utf8(fdl_string text, fdl_isa isa);

#endif
