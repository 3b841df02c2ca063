#include "core/number.h"

#include <ctype.h>
#include <errno.h>
#include <feedline/iterator.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NUMBER_LENGTH = 64,
};

/* The C locale is built in, so this neither allocates nor fails. */
static locale_t new_c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", NULL);
}

double fdl_strtod(const char *text, char **end)
{
    const locale_t locale = new_c_locale();
    const double number = strtod_l(text, end, locale);
    freelocale(locale);
    return number;
}

static bool strip_underscores(const char *text, char plain[MAX_NUMBER_LENGTH])
{
    const size_t length = strlen(text);
    if (length == 0 || length >= MAX_NUMBER_LENGTH || strspn(text, "0123456789+-.eE_") < length)
        return false;
    for (size_t i = 0; i <= length; i++) {
        const bool separator =
            text[i] == '_' && i > 0 && isdigit(text[i - 1]) && isdigit(text[i + 1]);
        if (!separator)
            *plain++ = text[i];
    }
    return true;
}

bool fdl_parse_float(const char *text, double *number)
{
    char plain[MAX_NUMBER_LENGTH], *end = NULL;
    if (!strip_underscores(text, plain))
        return false;
    *number = fdl_strtod(plain, &end);
    return *end == '\0' && isfinite(*number);
}

bool fdl_parse_int(const char *text, int64_t *number)
{
    char plain[MAX_NUMBER_LENGTH], *end = NULL;
    if (!strip_underscores(text, plain))
        return false;
    errno = 0;
    *number = strtoll(plain, &end, 10);
    if (*end == '\0')
        return errno == 0;
    double real = 0;
    if (!fdl_parse_float(text, &real) || fabs(real) >= 0x1p53 || real != trunc(real))
        return false;
    *number = (int64_t)real;
    return true;
}

bool fdl_parse_unsigned(const char *text, uint64_t *number)
{
    int64_t small = 0;
    if (fdl_parse_int(text, &small)) {
        *number = (uint64_t)small;
        return small >= 0;
    }
    char plain[MAX_NUMBER_LENGTH], *end = NULL;
    if (!strip_underscores(text, plain) || plain[0] == '-')
        return false;
    errno = 0;
    *number = strtoull(plain, &end, 10);
    return *end == '\0' && errno == 0;
}

fdl_number_text fdl_format_float(double number)
{
    fdl_number_text result;
    const locale_t locale = new_c_locale(), previous = uselocale(locale);
    snprintf(result.text, sizeof result.text, "%.15g", number);
    if (strtod(result.text, NULL) != number)
        snprintf(result.text, sizeof result.text, "%.17g", number);
    uselocale(previous);
    freelocale(locale);
    return result;
}

fdl_status fdl_parse_size(const char *text, size_t *size, fdl_error *error)
{
    static const char units[] = "kmgt";
    char digits[MAX_NUMBER_LENGTH];
    const size_t length = strspn(text, "0123456789._");
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);

    const char *rest = text + length + (text[length] == ' ');
    const char *unit = *rest ? strchr(units, *rest | 0x20) : NULL;
    if (unit)
        rest += rest[1] == 'i' ? 2 : 1;
    rest += *rest == 'B' || *rest == 'b';

    double number = 0;
    const bool valid = *rest == '\0' && fdl_parse_float(digits, &number);
    number = ldexp(number, unit ? 10 * (int)(unit - units + 1) : 0);
    if (!valid || number < 1 || number > 0x1p60)
        return fdl_fail(error, FDL_ERROR_USAGE, "'%s' is not a size such as 512M or 2G", text);
    *size = (size_t)number;
    return FDL_OK;
}
