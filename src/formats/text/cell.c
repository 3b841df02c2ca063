#include "formats/text/cell.h"

#include <float.h>
#include <math.h>
#include <strings.h>

#include "core/base.h"
#include "core/number.h"
#include "core/words.h"
#include "formats/text/decimal.h"

#define EXACT_LIMIT (UINT64_C(1) << 53)
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    MAX_FORMATTED = 64,
    PLAIN_SIZE = MAX_FORMATTED + FDL_TEXT_PADDING,
    MAX_WORD = 9,
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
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
static bool read_formatted(fdl_string text, fdl_decimal decimal, char plain[PLAIN_SIZE],
                           fdl_decimal_number *number)
{
    if (text.size == 0 || text.size >= MAX_FORMATTED || !strchr("0123456789+-(.,\xe2", *text.data))
        return false;
    char given[MAX_FORMATTED] = {0};
    const char *at = memcpy(given, text.data, text.size), *end = at + text.size;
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
    memset(to, 0, FDL_TEXT_PADDING);
    return fdl_decimal_read((fdl_string){plain, (size_t)(to - plain)}, number);
}

FDL_ALWAYS_INLINE bool read_plain(fdl_string text, fdl_decimal decimal, fdl_decimal_number *number)
{
    return fdl_decimal_read(text, number) && (number->is_integer || decimal != FDL_DECIMAL_COMMA);
}

static bool is_among(fdl_string text, const char *const *words)
{
    return text.size <= MAX_WORD && fdl_word_is_among(text, words);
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

/* Whether the start of the text has what no number has, however it is formatted: a letter other
 * than `e`, a colon, a slash, or a minus sign between digits. That tells most words, codes, paths
 * and dates from numbers at once. */
static inline bool cannot_be_number(fdl_string text)
{
    const fdl_bytes bytes = fdl_bytes_at(text.data);
    const uint64_t inside = fdl_low_bits(FDL_MIN(text.size, sizeof bytes));
    const uint64_t digits = fdl_bytes_mask((bytes >= '0') & (bytes <= '9')) & inside;
    const uint64_t foreign =
        fdl_bytes_mask(((bytes > '9') & ((bytes | ' ') != 'e')) | (bytes == '/'));
    return (foreign & inside) | (fdl_bytes_mask(bytes == '-') & digits << 1 & digits >> 1);
}

FDL_ALWAYS_INLINE bool read_int64(const fdl_decimal_number *number, int64_t *value)
{
    uint64_t digits = 0;
    if (!fdl_decimal_digits(number, &digits) || digits > (uint64_t)INT64_MAX + number->negative)
        return false;
    const uint64_t sign = -(uint64_t)number->negative;
    *value = (int64_t)((digits ^ sign) - sign);
    return true;
}

FDL_ALWAYS_INLINE fdl_cell_kind kind_of_number(const fdl_decimal_number *number)
{
    const bool extra_zeros = (number->digits[0] == '0') & (number->whole_count > 1);
    if (__builtin_expect(extra_zeros | (number->has_plus & number->is_integer), false))
        return FDL_CELL_CODE;
    if (__builtin_expect((int64_t)number->whole_count + number->power <= DBL_DIG, true))
        return number->is_integer ? FDL_CELL_INT : FDL_CELL_FLOAT;
    if (!number->is_integer)
        return isfinite(fdl_decimal_value(number)) ? FDL_CELL_FLOAT : FDL_CELL_CODE;
    int64_t value = 0;
    if (!read_int64(number, &value))
        return FDL_CELL_CODE;
    return value > (int64_t)EXACT_LIMIT || value < -(int64_t)EXACT_LIMIT ? FDL_CELL_LONG
                                                                         : FDL_CELL_INT;
}

/* For text that is not a plain number. */
static fdl_cell_kind kind_of_other(fdl_string text, fdl_decimal decimal)
{
    char plain[PLAIN_SIZE];
    fdl_decimal_number number;
    if (is_bool(text))
        return FDL_CELL_BOOL;
    if (is_not_finite(text))
        return FDL_CELL_NOT_FINITE;
    if (cannot_be_number(text))
        return FDL_CELL_TEXT;
    if (decimal != FDL_DECIMAL_PLAIN && read_formatted(text, decimal, plain, &number))
        return kind_of_number(&number);
    const bool formatted = read_formatted(text, FDL_DECIMAL_POINT, plain, &number) ||
                           read_formatted(text, FDL_DECIMAL_COMMA, plain, &number);
    return formatted ? FDL_CELL_FORMATTED : FDL_CELL_TEXT;
}

FDL_ALWAYS_INLINE fdl_cell_kind kind_of(fdl_string text, fdl_decimal decimal)
{
    fdl_decimal_number number;
    if (text.size == 0)
        return FDL_CELL_EMPTY;
    return read_plain(text, decimal, &number) ? kind_of_number(&number)
                                              : kind_of_other(text, decimal);
}

fdl_cell_kind fdl_cell_kind_of(fdl_string text, fdl_decimal decimal)
{
    return kind_of(text, decimal);
}

/* One word makes a column text. After that only the share of numbers matters, so a cell that starts
 * with a letter is text, even if it is `true` or `nan`. */
static inline bool is_clearly_text(fdl_string text)
{
    const char first = text.data[0];
    const bool is_foreign = cannot_be_number(text);
    return (text.size > 0) & ((first > '9') | (is_digit(first) & is_foreign));
}

uint64_t fdl_cells_count(fdl_cells cells, uint64_t rows, fdl_decimal decimal,
                         int64_t counts[FDL_CELL_KINDS], fdl_cell_kind *last)
{
    const bool has_words = counts[FDL_CELL_TEXT] > 0;
    for (; rows; rows &= rows - 1) {
        const fdl_string text = fdl_cells_at(cells, __builtin_ctzll(rows));
        const fdl_cell_kind kind =
            has_words && is_clearly_text(text) ? FDL_CELL_TEXT : kind_of(text, decimal);
        if (__builtin_expect(counts[kind]++ == 0, false)) {
            *last = kind;
            return rows;
        }
    }
    return 0;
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

FDL_ALWAYS_INLINE fdl_status store_float(double number, fdl_dtype dtype, void *to, fdl_error *error)
{
    if (dtype == FDL_FLOAT64)
        *(double *)to = number;
    else if (dtype == FDL_FLOAT32 && !(fabs(number) > FLT_MAX))
        *(float *)to = (float)number;
    else
        return fdl_cell_store_float(number, dtype, to, error);
    return FDL_OK;
}

FDL_ALWAYS_INLINE fdl_status store_int(int64_t number, fdl_dtype dtype, void *to, fdl_error *error)
{
    if (dtype != FDL_INT64 && (dtype != FDL_UINT64 || number < 0))
        return store_float((double)number, dtype, to, error);
    memcpy(to, &number, sizeof number);
    return FDL_OK;
}

fdl_status fdl_cell_store_int(int64_t number, fdl_dtype dtype, void *to, fdl_error *error)
{
    return store_int(number, dtype, to, error);
}

/* `end` is the end of the number's text. */
FDL_ALWAYS_INLINE fdl_status store_number(const fdl_decimal_number *number, const char *end,
                                          fdl_dtype dtype, void *to, fdl_error *error)
{
    int64_t integer = 0;
    uint64_t digits = 0;
    if (number->is_integer && read_int64(number, &integer))
        return store_int(integer, dtype, to, error);
    if (dtype == FDL_UINT64 && number->is_integer && !number->negative &&
        fdl_decimal_digits(number, &digits)) {
        memcpy(to, &digits, sizeof digits);
        return FDL_OK;
    }
    const double value = fdl_decimal_value(number);
    if (fabs(value) < (double)EXACT_LIMIT || (isfinite(value) && !fdl_dtype_is_integer(dtype)))
        return store_float(value, dtype, to, error);
    const char *start = number->digits - (number->negative | number->has_plus);
    return fdl_fail(error, FDL_ERROR_DATA, "%.*s does not fit in %s",
                    (int)FDL_MIN(end - start, FDL_MAX_SHOWN), start, fdl_dtype_name(dtype));
}

/* For text that is not a plain number. */
static fdl_status store_other(fdl_string text, fdl_decimal decimal, fdl_dtype dtype, void *to,
                              fdl_error *error)
{
    char plain[PLAIN_SIZE];
    fdl_decimal_number number;
    if (decimal != FDL_DECIMAL_PLAIN && read_formatted(text, decimal, plain, &number))
        return store_number(&number, plain + strlen(plain), dtype, to, error);
    if (fdl_cell_means_missing(text))
        return store_float(NAN, dtype, to, error);
    if (is_bool(text))
        return store_int(text.size == strlen("true"), dtype, to, error);
    if (is_not_finite(text)) {
        const double magnitude = (text.data[text.size - 1] | ' ') == 'n' ? NAN : INFINITY;
        return store_float(text.data[0] == '-' ? -magnitude : magnitude, dtype, to, error);
    }
    return fdl_fail(error, FDL_ERROR_DATA, "'%.*s' is not %s", fdl_cell_shown_size(text), text.data,
                    dtype == FDL_BOOL ? "true or false" : "a number");
}

FDL_ALWAYS_INLINE uint64_t store_cells(fdl_cells cells, uint64_t rows, fdl_decimal decimal,
                                       fdl_dtype dtype, char *array, fdl_error *error)
{
    const size_t size = fdl_dtype_size(dtype);
    for (; rows; rows &= rows - 1) {
        const int row = __builtin_ctzll(rows);
        char *to = array + (size_t)row * size;
        const fdl_string text = fdl_cells_at(cells, row);
        fdl_decimal_number number;
        const fdl_status status =
            text.size == 0 ? store_float(NAN, dtype, to, error)
            : read_plain(text, decimal, &number)
                ? store_number(&number, text.data + text.size, dtype, to, error)
                : store_other(text, decimal, dtype, to, error);
        if (status != FDL_OK)
            return rows;
    }
    return 0;
}

/* Each common type gets a loop of its own. */
uint64_t fdl_cells_store(fdl_cells cells, uint64_t rows, fdl_decimal decimal, fdl_dtype dtype,
                         void *to, fdl_error *error)
{
    switch (dtype) {
    case FDL_INT64:
        return store_cells(cells, rows, decimal, FDL_INT64, to, error);
    case FDL_FLOAT64:
        return store_cells(cells, rows, decimal, FDL_FLOAT64, to, error);
    case FDL_FLOAT32:
        return store_cells(cells, rows, decimal, FDL_FLOAT32, to, error);
    default:
        return store_cells(cells, rows, decimal, dtype, to, error);
    }
}

fdl_status fdl_cell_store(fdl_string text, fdl_decimal decimal, fdl_dtype dtype, void *to,
                          fdl_error *error)
{
    return fdl_cells_store((fdl_cells){&text}, 1, decimal, dtype, to, error) ? FDL_ERROR_DATA
                                                                             : FDL_OK;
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
