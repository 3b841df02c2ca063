#include "formats/pickle.h"

#include <inttypes.h>
#include <string.h>

#include "formats/records/scan_buffer.h"

typedef enum effect {
    UNKNOWN,
    NOTHING,
    NUMBER,
    STRING, /* the argument is a length, and that many bytes follow */
    TWO_LINES,
    NEW_LIST,
    MARK,
    APPEND_ONE,
    APPEND_MARKED,
    PUSH_FALSE,
    STOP,
} effect;

/* The opcodes of protocols 2 to 5 that a dict of lists and arrays needs. */
static const struct opcode {
    effect effect;
    int argument_size;
} opcodes[256] = {
    ['K'] = {NUMBER, 1},   ['M'] = {NUMBER, 2},     ['J'] = {NUMBER, 4},   ['U'] = {STRING, 1},
    ['C'] = {STRING, 1},   [0x8c] = {STRING, 1},    ['T'] = {STRING, 4},   ['B'] = {STRING, 4},
    ['X'] = {STRING, 4},   ['c'] = {TWO_LINES},     [']'] = {NEW_LIST},    ['('] = {MARK},
    ['a'] = {APPEND_ONE},  ['e'] = {APPEND_MARKED}, [0x89] = {PUSH_FALSE}, ['.'] = {STOP},
    [0x80] = {NOTHING, 1}, ['q'] = {NOTHING, 1},    ['h'] = {NOTHING, 1},  ['r'] = {NOTHING, 4},
    ['j'] = {NOTHING, 4},  [0x95] = {NOTHING, 8},   ['}'] = {NOTHING},     [')'] = {NOTHING},
    ['t'] = {NOTHING},     [0x85] = {NOTHING},      [0x86] = {NOTHING},    [0x87] = {NOTHING},
    [0x88] = {NOTHING},    [0x93] = {NOTHING},      [0x94] = {NOTHING},    ['N'] = {NOTHING},
    ['R'] = {NOTHING},     ['b'] = {NOTHING},       ['s'] = {NOTHING},     ['u'] = {NOTHING},
};

typedef struct parser {
    fdl_scan_buffer scan_buffer;
    int64_t offset;
    const char *key;
    bool after_key, in_list;
    effect previous;
    fdl_blob *items;
    size_t appended; /* how many bytes of `items` an append opcode has confirmed */
    fdl_extent *longest;
    fdl_error *error;
} parser;

static fdl_status read_bytes(parser *self, size_t size, const char **bytes)
{
    self->offset += (int64_t)size;
    return fdl_scan_buffer_read(&self->scan_buffer, self->offset - (int64_t)size, size, bytes,
                                self->error);
}

static fdl_status add_item(parser *self, fdl_extent item)
{
    return self->in_list ? fdl_blob_append(self->items, &item, sizeof item, self->error) : FDL_OK;
}

static fdl_status read_string(parser *self, size_t size)
{
    const fdl_extent extent = {self->offset, (int64_t)size};
    const char *bytes = NULL;
    if (size == strlen(self->key))
        FDL_TRY(read_bytes(self, size, &bytes));
    self->offset = extent.offset + extent.size;
    self->after_key = bytes && memcmp(bytes, self->key, size) == 0;
    if (self->previous == PUSH_FALSE && extent.size > self->longest->size)
        *self->longest = extent;
    return add_item(self, extent);
}

static fdl_status skip_lines(parser *self, int count)
{
    for (const char *byte = NULL; count > 0; count -= *byte == '\n')
        FDL_TRY(read_bytes(self, 1, &byte));
    return FDL_OK;
}

static fdl_status apply(parser *self, effect what, uint64_t argument)
{
    if (what == NUMBER)
        return add_item(self, (fdl_extent){(int32_t)argument, -1});
    if (what == STRING)
        return read_string(self, argument);
    if (what == TWO_LINES)
        return skip_lines(self, 2);
    if (what == NEW_LIST)
        self->in_list = self->after_key;
    if ((what == APPEND_ONE || what == APPEND_MARKED) && self->in_list)
        self->appended = self->items->size;
    if (what == MARK || what == NEW_LIST || what == STOP)
        self->items->size = self->appended;
    return FDL_OK;
}

static fdl_status run_opcodes(parser *self)
{
    while (self->previous != STOP) {
        const char *bytes = NULL;
        FDL_TRY(read_bytes(self, 1, &bytes));
        const struct opcode code = opcodes[(unsigned char)*bytes];
        if (code.effect == UNKNOWN)
            return fdl_fail(self->error, FDL_ERROR_DATA,
                            "it is damaged at byte %" PRId64 ", or is a pickle of something else",
                            self->offset - 1);
        uint64_t argument = 0;
        FDL_TRY(read_bytes(self, (size_t)code.argument_size, &bytes));
        memcpy(&argument, bytes, (size_t)code.argument_size);
        FDL_TRY(apply(self, code.effect, argument));
        self->previous = code.effect == NOTHING ? self->previous : code.effect;
    }
    return FDL_OK;
}

fdl_status fdl_pickle_extract(const fdl_file *file, const char *key, fdl_blob *items,
                              fdl_extent *longest, fdl_error *error)
{
    parser self = {
        {file},        .key = key, .items = items, .appended = items->size, .longest = longest,
        .error = error};
    *longest = (fdl_extent){0};
    const fdl_status status = run_opcodes(&self);
    fdl_scan_buffer_free(&self.scan_buffer);
    return status;
}
