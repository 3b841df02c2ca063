/* The values of the numbers in a parsed row. */
#ifndef FDL_FORMATS_JSON_NUMBER_H
#define FDL_FORMATS_JSON_NUMBER_H

#include "core/number.h"
#include "formats/json/row.h"
#include "formats/text/decimal.h"

static inline int64_t fdl_json_integer(const fdl_json_value *integer)
{
    const bool negative = *integer->text == '-';
    const size_t count = integer->size - negative;
    uint64_t digits = 0;
    fdl_decimal_digits(
        &(fdl_decimal_number){integer->text + negative, count, count, .is_integer = true}, &digits);
    return (int64_t)(negative ? -digits : digits);
}

/* Only an exponent of ten digits or more needs strtod(). */
static inline double fdl_json_real(const fdl_json_value *real)
{
    fdl_decimal_number number;
    return fdl_decimal_read(fdl_json_text(real), &number) ? fdl_decimal_value(&number)
                                                          : fdl_strtod(real->text, NULL);
}

#endif
