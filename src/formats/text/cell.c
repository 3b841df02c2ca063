#include "formats/text/cell.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "core/base.h"
#include "core/number.h"

#define EXACT_LIMIT (UINT64_C(1) << 53)
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    MAX_FORMATTED = 64,
    MAX_WORD = 9,
};

/* A decimal number as programs write it. */
typedef struct parsed_number {
    const char *text;
    bool negative;
    bool padded;     /* it starts with a plus sign or with extra zeros */
    bool is_integer; /* it has neither a point nor an exponent */
    bool overflows;  /* `digits` has overflowed */
    uint64_t digits; /* the magnitude is digits * 10^exponent */
    int64_t exponent, digit_count;
} parsed_number;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *read_digits(const char *at, parsed_number *number)
{
    for (; is_digit(*at); at++, number->digit_count++) {
        number->overflows |= __builtin_mul_overflow(number->digits, 10, &number->digits);
        number->overflows |= __builtin_add_overflow(number->digits, *at - '0', &number->digits);
    }
    return at;
}

static bool read_plain(fdl_string text, parsed_number *number)
{
    const char *at = text.data;
    *number = (parsed_number){at, .negative = *at == '-', .padded = *at == '+'};
    at += number->negative || number->padded;
    const bool zeros = at[0] == '0' && is_digit(at[1]);
    const char *point = at = read_digits(at, number);
    if (*point == '.') {
        at = read_digits(point + 1, number);
        number->exponent = point + 1 - at;
    }
    if (*at == 'e' || *at == 'E') {
        parsed_number power = {.negative = at[1] == '-'};
        at = read_digits(at + 1 + (power.negative || at[1] == '+'), &power);
        if (power.digit_count == 0 || power.digit_count > 9)
            return false;
        number->exponent += power.negative ? -(int64_t)power.digits : (int64_t)power.digits;
    }
    number->is_integer = at == point;
    number->padded = zeros || (number->padded && number->is_integer);
    return number->digit_count > 0 && at == text.data + text.size;
}

/* If the digits and the power of ten are both exact as doubles, one multiplication or division
 * rounds as strtod() does, and is much faster. */
static double value_of(const parsed_number *number)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const int64_t places = FDL_MAX(number->exponent, -number->exponent);
    if (number->overflows || number->digits > EXACT_LIMIT || places >= (int64_t)FDL_LENGTH(powers))
        return fdl_strtod(number->text, NULL);
    const double digits = number->negative ? -(double)number->digits : (double)number->digits;
    return number->exponent < 0 ? digits / powers[places] : digits * powers[places];
}

static size_t matching_prefix_size(const char *text, const char *const *separators)
{
    for (; *separators; separators++) {
        if (strncmp(text, *separators, strlen(*separators)) == 0)
            return strlen(*separators);
    }
    return 0;
}

/* Copies the digits before the decimal mark, leaving out any thousands separators. */
static const char *copy_thousands(const char *at, fdl_decimal decimal, char **to)
{
    const char *const *separators =
        WORDS(decimal == FDL_DECIMAL_COMMA ? "." : ",", " ", "'", "\u00a0", "\u202f", "\u2019");
    size_t count = strspn(at, "0123456789"), separator_size = 0;
    const bool may_be_grouped = count >= 1 && count <= 3 && *at != '0';
    for (;; at += separator_size, count = 3) {
        *to = mempcpy(*to, at, count);
        at += count;
        separator_size = may_be_grouped ? matching_prefix_size(at, separators) : 0;
        if (separator_size == 0 || strspn(at + separator_size, "0123456789") != 3)
            return at;
    }
}

/* Parses a number as a spreadsheet formats it. The text is first rewritten into `plain`. */
static bool read_formatted(fdl_string text, fdl_decimal decimal, char plain[MAX_FORMATTED],
                           parsed_number *number)
{
    if (text.size == 0 || text.size >= MAX_FORMATTED || !strchr("0123456789+-(.,\xe2", *text.data))
        return false;
    const char *at = text.data, *end = at + text.size;
    size_t sign = matching_prefix_size(at, WORDS("-", "\u2212", "\u2013"));
    const bool brackets = *at == '(' && end[-1] == ')',
               trailing_minus = sign == 0 && end[-1] == '-';
    char *to = plain;
    if (sign > 0 || brackets || trailing_minus)
        *to++ = '-';
    else if (*at == '+')
        *to++ = at[sign++];
    end -= brackets || trailing_minus;
    at = copy_thousands(at + sign + brackets, decimal, &to);
    for (; at < end; at++) {
        if (decimal == FDL_DECIMAL_COMMA && *at == '.')
            return false;
        *to++ = (char)(decimal == FDL_DECIMAL_COMMA && *at == ',' ? '.' : *at);
    }
    *to = '\0';
    return read_plain((fdl_string){plain, (size_t)(to - plain)}, number);
}

static bool read_number(fdl_string text, fdl_decimal decimal, char plain[MAX_FORMATTED],
                        parsed_number *number)
{
    if (read_plain(text, number) && (number->is_integer || decimal != FDL_DECIMAL_COMMA))
        return true;
    return decimal != FDL_DECIMAL_PLAIN && read_formatted(text, decimal, plain, number);
}

static bool is_among(fdl_string text, const char *const *words)
{
    for (; text.size <= MAX_WORD && *words; words++) {
        if ((**words | ' ') == (*text.data | ' ') && strlen(*words) == text.size &&
            strcasecmp(text.data, *words) == 0)
            return true;
    }
    return false;
}

static bool is_bool(fdl_string text)
{
    return is_among(text, WORDS("true", "false"));
}

static bool is_not_finite(fdl_string text)
{
    return is_among(text, WORDS("nan", "-nan", "inf", "+inf", "-inf", "infinity", "-infinity"));
}

bool fdl_cell_means_missing(fdl_string text)
{
    return text.size == 0 ||
           is_among(text, WORDS("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\N", "?"));
}

/* Whether the text is a word and then a number, such as `about 5` or `Over 90`. Codes such as `PC
 * 17599` do not match, because they have more capitals. */
static bool qualifies_number(fdl_string text)
{
    const char *rest = text.data + 1 + strspn(text.data + 1, "abcdefghijklmnopqrstuvwxyz. ");
    return is_digit(*rest) && (rest[-1] == ' ' || rest[-1] == '.') && rest - text.data > 2;
}

bool fdl_cell_may_replace_number(fdl_string text)
{
    static const char *const missing_words[] = {
        "absent",  "empty",   "err", "error", "invalid",   "miss",    "missing", "n.a",
        "n.a.",    "n.d.",    "nat", "nd",    "nil",       "no data", "nodata",  "nr",
        "pending", "refused", "tba", "tbd",   "undefined", "unk",     "unknown", NULL,
    };
    const bool starts_with_letter = (*text.data | ' ') >= 'a' && (*text.data | ' ') <= 'z';
    const bool mistypes_digits =
        strspn(text.data, "0123456789.OolI") == text.size && strpbrk(text.data, "0123456789");
    return !starts_with_letter || mistypes_digits || qualifies_number(text) ||
           fdl_cell_means_missing(text) || is_among(text, missing_words) ||
           strncasecmp(text.data, "not ", strlen("not ")) == 0;
}

static bool fits_int64(const parsed_number *number)
{
    return !number->overflows && number->digits <= (uint64_t)INT64_MAX + number->negative;
}

static fdl_cell_kind kind_of_number(const parsed_number *number)
{
    if (number->padded || (number->is_integer && !fits_int64(number)))
        return FDL_CELL_CODE;
    if (number->is_integer)
        return number->digits > EXACT_LIMIT ? FDL_CELL_LONG : FDL_CELL_INT;
    const bool finite = number->exponent + number->digit_count < 300 || isfinite(value_of(number));
    return finite ? FDL_CELL_FLOAT : FDL_CELL_CODE;
}

fdl_cell_kind fdl_cell_kind_of(fdl_string text, fdl_decimal decimal)
{
    char plain[MAX_FORMATTED];
    parsed_number number;
    if (text.size == 0)
        return FDL_CELL_EMPTY;
    if (read_number(text, decimal, plain, &number))
        return kind_of_number(&number);
    if (is_bool(text))
        return FDL_CELL_BOOL;
    if (is_not_finite(text))
        return FDL_CELL_NOT_FINITE;
    const bool formatted = read_formatted(text, FDL_DECIMAL_POINT, plain, &number) ||
                           read_formatted(text, FDL_DECIMAL_COMMA, plain, &number);
    return formatted ? FDL_CELL_FORMATTED : FDL_CELL_TEXT;
}

fdl_status fdl_cell_store_float(double number, fdl_dtype dtype, void *to, fdl_error *error)
{
    const bool integer = fdl_dtype_is_integer(dtype);
    const bool exact = dtype == FDL_BOOL ? number == 0 || number == 1 : number == trunc(number);
    if ((!integer || exact) && fdl_numbers_store(dtype, &number, to, 1) == 1)
        return FDL_OK;
    if (isnan(number))
        return fdl_fail(error, FDL_ERROR_DATA, "it has no value, which %s cannot hold",
                        fdl_dtype_name(dtype));
    return fdl_fail(error, FDL_ERROR_DATA, "%s does not fit in %s", fdl_format_float(number).text,
                    fdl_dtype_name(dtype));
}

fdl_status fdl_cell_store_int(int64_t number, fdl_dtype dtype, void *to, fdl_error *error)
{
    if (dtype != FDL_INT64 && (dtype != FDL_UINT64 || number < 0))
        return fdl_cell_store_float((double)number, dtype, to, error);
    memcpy(to, &number, sizeof number);
    return FDL_OK;
}

static fdl_status store_number(const parsed_number *number, fdl_dtype dtype, void *to,
                               fdl_error *error)
{
    if (number->is_integer && fits_int64(number))
        return fdl_cell_store_int((int64_t)(number->negative ? -number->digits : number->digits),
                                  dtype, to, error);
    if (number->is_integer && !number->overflows && !number->negative && dtype == FDL_UINT64) {
        memcpy(to, &number->digits, sizeof number->digits);
        return FDL_OK;
    }
    const double value = value_of(number);
    if (!isfinite(value) || (fdl_dtype_is_integer(dtype) && fabs(value) >= (double)EXACT_LIMIT))
        return fdl_fail(error, FDL_ERROR_DATA, "%.*s does not fit in %s", FDL_MAX_SHOWN,
                        number->text, fdl_dtype_name(dtype));
    return fdl_cell_store_float(value, dtype, to, error);
}

fdl_status fdl_cell_store(fdl_string text, fdl_decimal decimal, fdl_dtype dtype, void *to,
                          fdl_error *error)
{
    char plain[MAX_FORMATTED];
    parsed_number number;
    if (read_number(text, decimal, plain, &number))
        return store_number(&number, dtype, to, error);
    if (fdl_cell_means_missing(text))
        return fdl_cell_store_float(NAN, dtype, to, error);
    if (is_bool(text))
        return fdl_cell_store_int(text.size == strlen("true"), dtype, to, error);
    if (is_not_finite(text))
        return fdl_cell_store_float(fdl_strtod(text.data, NULL), dtype, to, error);
    return fdl_fail(error, FDL_ERROR_DATA, "'%.*s' is not %s", fdl_cell_shown_size(text), text.data,
                    dtype == FDL_BOOL ? "true or false" : "a number");
}

int fdl_cell_shown_size(fdl_string text)
{
    size_t size = 0;
    while (size < FDL_MIN(text.size, FDL_MAX_SHOWN) && !strchr("\r\n", text.data[size]))
        size++;
    while (size > 0 && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    return (int)size;
}
