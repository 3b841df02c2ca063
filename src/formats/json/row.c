#include "formats/json/row.h"

#include <math.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/base.h"
#include "core/error.h"
#include "core/number.h"
#include "formats/text/cell.h"
#include "formats/text/decimal.h"

enum {
    MAX_DEPTH = 2048,
    MIN_CAPACITY = 256,
    MAX_KEYS_WITHOUT_TABLE = 8,
    MAX_SHOWN = 20,
    /* A number of this length, with an exponent below 100, cannot be too large for a double. */
    MAX_SAFE_REAL_SIZE = 200,
};

/* The functions that take this state return where the text goes on, or NULL after an error. */
typedef struct parse_state {
    fdl_json_parser *parser;
    const char *start, *end;
    fdl_status status;
    fdl_error *error;
} parse_state;

__attribute__((cold)) static const char *refuse(parse_state *self, const char *at,
                                                const char *problem)
{
    size_t character = 1, shown = 0;
    for (const char *before = self->start; before < at; before++)
        character += (*before & 0xc0) != 0x80;
    while (at + shown < self->end && (uint8_t)at[shown] >= ' ' &&
           (shown < MAX_SHOWN || (at[shown] & 0xc0) == 0x80))
        shown++;
    self->status = fdl_fail(self->error, FDL_ERROR_DATA, "it is not JSON: %s", problem);
    if (at == self->end)
        fdl_error_append(self->error, " at the end of the line");
    else if (shown == 0)
        fdl_error_append(self->error, " at character %zu, which is byte 0x%02x", character, *at);
    else
        fdl_error_append(self->error, " at character %zu, near '%.*s'", character, (int)shown, at);
    return NULL;
}

static void *allocate(parse_state *self, size_t size)
{
    void *memory = fdl_arena_alloc(self->parser->scratch, size);
    if (!memory)
        self->status = fdl_fail_memory(self->error);
    return memory;
}

static bool grow(parse_state *self, size_t used)
{
    fdl_json_parser *parser = self->parser;
    const size_t capacity = FDL_MAX(2 * used, MIN_CAPACITY);
    fdl_json_value *values = allocate(self, capacity * sizeof *values);
    if (!values)
        return false;
    if (used > 0)
        memcpy(values, parser->values, used * sizeof *values);
    parser->values = values;
    parser->capacity = capacity;
    return true;
}

/* Moves `*at` past any whitespace, and returns the byte there, or 0 at the end. */
static inline char next_byte(const char **at, const char *end)
{
    for (; *at < end; ++*at) {
        const char c = **at;
        if (c > ' ' || (c != ' ' && c != '\t' && c != '\r' && c != '\n'))
            return c;
    }
    return '\0';
}

static inline const char *parse_string(parse_state *self, const char *quote, fdl_json_value *value)
{
    const char *text = quote + 1;
    /* Most keys, and many other strings, are short and have no escapes. */
    const fdl_bytes head = fdl_bytes_at(text);
    const uint64_t stops = fdl_bytes_mask((head == '"') | (head == '\\') | (head < ' '));
    fdl_string_check check = {text + __builtin_ctzll(stops | 1 << sizeof head)};
    fdl_escapes escapes = FDL_ESCAPES_NONE;
    if (check.at >= self->end || *check.at != '"')
        check = self->parser->kernels->check_string(text, self->end, &escapes);
    *value = (fdl_json_value){{text}, (uint32_t)(check.at - text), 0, 1, FDL_JSON_STRING, escapes};
    return check.problem ? refuse(self, check.at, check.problem) : check.at + 1;
}

static bool unescape_key(parse_state *self, fdl_json_value *key)
{
    const char *quote = key->text - 1;
    char *plain = allocate(self, (size_t)key->size + FDL_JSON_BLOCK);
    if (!plain)
        return false;
    key->size = (uint32_t)(self->parser->kernels->unescape(fdl_json_text(key), plain) - plain);
    key->text = plain;
    return !memchr(plain, '\0', key->size) || refuse(self, quote, "a key has a zero byte");
}

/* Parses a key and its colon. */
static inline const char *parse_key(parse_state *self, const char *at, fdl_json_value *key,
                                    uint32_t distance)
{
    if (next_byte(&at, self->end) != '"')
        return refuse(self, at, "expected a key in double quotes");
    at = parse_string(self, at, key);
    if (!at || (key->escapes && !unescape_key(self, key)))
        return NULL;
    key->kind = FDL_JSON_KEY;
    key->count = distance;
    return next_byte(&at, self->end) == ':' ? at + 1 : refuse(self, at, "expected ':'");
}

static inline const char *skip_digits(const char *at, const char *end)
{
    return at + fdl_count_digits(at, end);
}

static bool fits_int64(const char *digits, const char *end, bool negative)
{
    const char *limit = negative ? "9223372036854775808" : "9223372036854775807";
    while (digits < end && *digits == '0')
        digits++;
    const size_t size = (size_t)(end - digits);
    return size < strlen(limit) || (size == strlen(limit) && memcmp(digits, limit, size) <= 0);
}

/* Parses the fraction and the exponent, which start at `at`. */
static const char *parse_real(parse_state *self, const char *number, const char *at)
{
    const char *end = self->end, *digits = NULL;
    bool large = false;
    if (*at == '.') {
        at = skip_digits(digits = at + 1, end);
        if (at == digits)
            return refuse(self, number, "invalid number");
    }
    if (at < end && (*at | ' ') == 'e') {
        digits = at + 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-'));
        at = skip_digits(digits, end);
        if (at == digits)
            return refuse(self, number, "invalid number");
        large = at - digits > 2;
    }
    if ((large || at - number > MAX_SAFE_REAL_SIZE) && at < end && isinf(fdl_strtod(number, NULL)))
        return refuse(self, number, "a number is too large");
    return at;
}

static const char *parse_word(parse_state *self, const char *at, fdl_json_value *value)
{
    static const struct {
        char text[10];
        uint8_t size, kind;
    } words[] = {
        {"null", 4, FDL_JSON_NULL},           {"true", 4, FDL_JSON_BOOL},
        {"false", 5, FDL_JSON_BOOL},          {"NaN", 3, FDL_JSON_NOT_FINITE},
        {"Infinity", 8, FDL_JSON_NOT_FINITE}, {"-Infinity", 9, FDL_JSON_NOT_FINITE},
    };
    for (size_t i = 0; i < FDL_LENGTH(words); i++) {
        const uint8_t size = words[i].size;
        if (self->end - at >= size && *at == words[i].text[0] && !memcmp(at, words[i].text, size)) {
            *value = (fdl_json_value){{at}, size, 0, 1, words[i].kind};
            return at + size;
        }
    }
    return refuse(self, at, "expected a value");
}

static inline const char *parse_number_or_word(parse_state *self, const char *number,
                                               fdl_json_value *value)
{
    const char *end = self->end, *digits = number + (number < end && *number == '-');
    const char *at = skip_digits(digits, end);
    if (at == digits)
        return parse_word(self, number, value);
    const bool real = at < end && (*at == '.' || (*at | ' ') == 'e');
    const bool huge = !real && at - digits > 18 && !fits_int64(digits, at, digits > number);
    if (*digits == '0' && at - digits > 1 && !huge) /* a huge integer is kept as typed */
        return refuse(self, number, "a number starts with a needless zero");
    if (real && !(at = parse_real(self, number, at)))
        return NULL;
    const fdl_json_kind kind = real ? FDL_JSON_REAL : huge ? FDL_JSON_HUGE : FDL_JSON_INTEGER;
    *value = (fdl_json_value){{number}, (uint32_t)(at - number), 0, 1, kind};
    return at;
}

static inline bool is_key(const fdl_json_value *key, fdl_string text)
{
    return key->size == text.size && memcmp(key->text, text.data, text.size) == 0;
}

/* An object's key table is a hash table of its keys' distances from the object. 0 is an empty
 * slot. */
static size_t key_table_size(const fdl_json_value *object)
{
    return (size_t)4 << (31 - __builtin_clz(object->count));
}

/* Returns the key's slot, or else the empty slot where it belongs. The table's address seeds the
 * hash, so that no file can be made to collide. */
static size_t find_slot(const fdl_json_value *object, fdl_string key)
{
    const uint32_t *table = object->key_table;
    const size_t mask = key_table_size(object) - 1;
    size_t slot = XXH3_64bits_withSeed(key.data, key.size, (uintptr_t)table) & mask;
    while (table[slot] && !is_key(object + table[slot], key))
        slot = (slot + 1) & mask;
    return slot;
}

/* Returns the first key before `end` that is `text`, or NULL. */
static inline const fdl_json_value *search_keys(const fdl_json_value *object,
                                                const fdl_json_value *end, fdl_string text)
{
    for (const fdl_json_value *key = object + 1; key < end; key = fdl_json_next_key(key)) {
        if (is_key(key, text))
            return key;
    }
    return NULL;
}

const fdl_json_value *fdl_json_find(const fdl_json_value *object, fdl_string key, uint32_t *hint)
{
    if (object->kind != FDL_JSON_OBJECT)
        return NULL;
    const fdl_json_value *found = object + (*hint < object->span ? *hint : 0);
    if (found->kind == FDL_JSON_KEY && found->count == *hint && is_key(found, key))
        return found + 1;
    if (object->count > MAX_KEYS_WITHOUT_TABLE)
        found = object + object->key_table[find_slot(object, key)];
    else
        found = search_keys(object, fdl_json_after(object), key);
    if (!found || found == object)
        return NULL;
    *hint = found->count;
    return found + 1;
}

/* Refuses a duplicate key, and gives a large object its key table. */
static bool check_keys(parse_state *self, fdl_json_value *object)
{
    uint32_t *table = NULL;
    if (object->count > MAX_KEYS_WITHOUT_TABLE) {
        const size_t size = key_table_size(object) * sizeof *table;
        if (!(table = allocate(self, size)))
            return false;
        object->key_table = memset(table, 0, size);
    }
    const fdl_json_value *end = fdl_json_after(object);
    for (const fdl_json_value *key = object + 1; key < end; key = fdl_json_next_key(key)) {
        const fdl_string text = fdl_json_text(key);
        uint32_t *slot = table ? &table[find_slot(object, text)] : NULL;
        if (slot ? *slot != 0 : search_keys(object, key, text) != NULL) {
            self->status =
                fdl_fail(self->error, FDL_ERROR_DATA, "it is not JSON: duplicate key '%.*s'",
                         fdl_cell_shown_size(text), text.data);
            return false;
        }
        if (slot)
            *slot = key->count;
    }
    return true;
}

/* Parses a whole value, or only the opening of a list or an object. Then its span is 0. */
static inline const char *start_value(parse_state *self, const char *at, fdl_json_value *value)
{
    const char c = next_byte(&at, self->end);
    if (c == '"')
        return parse_string(self, at, value);
    if (c != '[' && c != '{')
        return parse_number_or_word(self, at, value);
    *value = (fdl_json_value){{at}, .kind = c == '[' ? FDL_JSON_LIST : FDL_JSON_OBJECT};
    at++;
    const char *last = at;
    const char first = next_byte(&last, self->end);
    if (first != (c == '[' ? ']' : '}')) {
        uint32_t count = 0;
        const bool numeric = c == '[' && (first == '-' || (first >= '0' && first <= '9'));
        if (!numeric || !(last = self->parser->kernels->check_integer_list(at, self->end, &count)))
            return at;
        value->kind = FDL_JSON_INTEGER_LIST;
        value->count = count;
    }
    value->span = 1;
    value->size = (uint32_t)(last + 1 - value->text);
    return last + 1;
}

/* While a list or an object is open, its `span` holds the position of the one around it. */
static const char *parse_value(parse_state *self, const char *at)
{
    fdl_json_parser *parser = self->parser;
    uint32_t used = 0, open = 0;
    for (int depth = 0;;) {
        if ((size_t)used + 2 > parser->capacity && !grow(self, used))
            return NULL;
        fdl_json_value *values = parser->values;
        if (depth > 0 && values[open].kind == FDL_JSON_OBJECT) {
            if (!(at = parse_key(self, at, &values[used], used - open)))
                return NULL;
            used++;
        }
        fdl_json_value *value = &values[used++];
        if (!(at = start_value(self, at, value)))
            return NULL;
        if (depth + 1 == MAX_DEPTH && (value->span == 0 || value->count > 0))
            return refuse(self, value->text, "the depth of nesting is over 2048");
        if (value->span == 0) {
            value->span = open;
            open = used - 1;
            depth++;
            continue;
        }
        for (; depth > 0; depth--) {
            fdl_json_value *parent = &values[open];
            const bool object = parent->kind == FDL_JSON_OBJECT;
            const char c = next_byte(&at, self->end);
            parent->count++;
            if (c != ',' && c != (object ? '}' : ']'))
                return refuse(self, at, object ? "expected ',' or '}'" : "expected ',' or ']'");
            at++;
            if (c == ',')
                break;
            const uint32_t outer = parent->span;
            parent->span = used - open;
            parent->size = (uint32_t)(at - parent->text);
            open = outer;
            if (object && !check_keys(self, parent))
                return NULL;
        }
        if (depth == 0)
            return at;
    }
}

fdl_status fdl_json_parse_row(fdl_json_parser *parser, fdl_string text, const fdl_json_value **row,
                              fdl_error *error)
{
    *row = NULL;
    parse_state self = {parser, text.data, text.data + text.size, .error = error};
    const char *at = parse_value(&self, text.data);
    if (at && (next_byte(&at, self.end) || at < self.end))
        at = refuse(&self, at, "expected the end of the line");
    if (!at)
        return self.status;
    if (parser->values->kind != FDL_JSON_OBJECT)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not an object, such as {\"label\": 3}");
    *row = parser->values;
    parser->capacity -= (*row)->span;
    parser->values += (*row)->span;
    return FDL_OK;
}
