/* Makes Python's strings and bytes of a tensor's strings.
 *
 * Allocating and freeing these objects is most of what a column of short strings costs. Such
 * columns often hold categories, so the equal strings of one list share an object. */
#include "native.h"

enum {
    MAX_SHORT_SIZE = 64,        /* longer strings are not looked up, and go to Python's decoder */
    MAX_SLOT_BITS = 13,         /* so that the table stays in the CPU's first cache */
    BLOCK = UINT16_MAX,         /* strings that share a table */
    TRIAL = 512,                /* strings after which the table is given up, ... */
    MIN_REPEATS_IN_TRIAL = 128, /* ... unless this many were found in it */
    MIN_RECENT_LENGTH = 1024,   /* shorter lists stay in the CPU's cache anyway */
    RECENT_LISTS = 2,           /* a `for` loop still holds one batch when it asks for the next */
    FREED_AHEAD = 16,           /* how early a string that will be freed is prefetched */
};

/* The last string with a hash that leads to this slot. */
typedef struct slot {
    uint16_t tag;    /* more bits of that hash */
    uint16_t number; /* counted from 1; 0 in an empty slot */
} slot;

/* What one pass over a short string has found. */
typedef struct summary {
    uint64_t hash;
    bool is_ascii;
} summary;

static inline uint64_t word_at(const char *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

/* The string's last 8 bytes. For a shorter one, a word in which each of its bytes occurs. */
static inline uint64_t last_word(fdl_string string)
{
    const char *end = string.data + string.size;
    if (string.size >= 8)
        return word_at(end - 8, 8);
    if (string.size >= 4)
        return word_at(string.data, 4) | word_at(end - 4, 4) << 32;
    if (string.size >= 2)
        return word_at(string.data, 2) | word_at(end - 2, 2) << 16;
    return string.size == 1 ? word_at(string.data, 1) : 0;
}

static inline summary summarize(fdl_string string)
{
    const uint64_t multiplier = 0x9e3779b97f4a7c15;
    uint64_t bits = last_word(string), hash = (bits + string.size) * multiplier;
    for (size_t i = 0; i + 8 < string.size; i += 8) {
        bits |= word_at(string.data + i, 8);
        hash = (hash ^ hash >> 32 ^ word_at(string.data + i, 8)) * multiplier;
    }
    return (summary){hash, (bits & 0x8080808080808080) == 0};
}

static inline bool are_equal(fdl_string a, fdl_string b)
{
    return a.size == b.size && last_word(a) == last_word(b) &&
           (a.size <= 8 || memcmp(a.data, b.data, a.size - 8) == 0);
}

static inline PyObject *string_object(fdl_string string, fdl_dtype dtype, bool is_ascii)
{
    if (dtype == FDL_BYTES)
        return PyBytes_FromStringAndSize(string.data, (Py_ssize_t)string.size);
    if (!is_ascii || string.size < 2) /* Python keeps one object for each of the shortest */
        return text_object(string.data, string.size);
    PyObject *text = PyUnicode_New((Py_ssize_t)string.size, 127);
    if (text)
        memcpy(PyUnicode_1BYTE_DATA(text), string.data, string.size);
    return text;
}

/* Frees the last string of a list that nobody else has. Python gives its memory, which is then in
 * the CPU's cache, to the next new string. */
static inline void free_last(PyObject *spent)
{
    const Py_ssize_t last = PyList_GET_SIZE(spent) - 1;
    if (last < 0)
        return;
    const char *later = (char *)PyList_GET_ITEM(spent, Py_MAX(last - FREED_AHEAD, 0));
    __builtin_prefetch(later, 1);
    __builtin_prefetch(later + sizeof(PyASCIIObject), 1);
    Py_SET_SIZE(spent, last);
    Py_DECREF(((PyListObject *)spent)->ob_item[last]);
}

/* Sets `count` items, at most BLOCK. False if one could not be made. `spent` may be NULL. */
static bool fill_items(const fdl_string *strings, int64_t count, fdl_dtype dtype, PyObject **items,
                       PyObject *spent)
{
    slot slots[1 << MAX_SLOT_BITS];
    int bits = 1;
    while (bits < MAX_SLOT_BITS && 1 << bits < 2 * count)
        bits++;
    memset(slots, 0, sizeof *slots << bits);
    for (int64_t i = 0, repeats = 0; i < count; i++) {
        if (spent)
            free_last(spent);
        const fdl_string string = strings[i];
        const bool is_short = string.size <= MAX_SHORT_SIZE;
        const summary found = is_short ? summarize(string) : (summary){0};
        if (is_short && (i < TRIAL || repeats >= MIN_REPEATS_IN_TRIAL)) {
            slot *place = &slots[found.hash >> (64 - bits)];
            const slot own = {(uint16_t)(found.hash >> 32), (uint16_t)(i + 1)};
            if (place->tag == own.tag && place->number > 0 &&
                are_equal(strings[place->number - 1], string)) {
                items[i] = Py_NewRef(items[place->number - 1]);
                repeats++;
                continue;
            }
            *place = own;
        }
        if (!(items[i] = string_object(string, dtype, found.is_ascii)))
            return false;
    }
    return true;
}

static PyObject *flat_list(const fdl_string *strings, int64_t count, fdl_dtype dtype,
                           PyObject *spent)
{
    PyObject *list = PyList_New(count);
    for (int64_t done = 0; list && done < count; done += BLOCK) {
        if (!fill_items(strings + done, Py_MIN(count - done, BLOCK), dtype,
                        PySequence_Fast_ITEMS(list) + done, spent))
            Py_CLEAR(list);
    }
    return list;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most FDL_MAX_DIMS deep */
static PyObject *next_list(const fdl_tensor *tensor, int dimension, const fdl_string **next)
{
    const int64_t length = tensor->shape[dimension];
    if (dimension == tensor->ndim - 1) {
        *next += length;
        return flat_list(*next - length, length, tensor->dtype, NULL);
    }
    PyObject *list = PyList_New(length);
    for (int64_t i = 0; list && i < length; i++) {
        PyObject *item = next_list(tensor, dimension + 1, next);
        PyList_SET_ITEM(list, i, item);
        if (!item)
            Py_CLEAR(list);
    }
    return list;
}

PyObject *strings_object(const fdl_tensor *tensor)
{
    const fdl_string *strings = tensor->data;
    return tensor->ndim == 0 ? string_object(*strings, tensor->dtype, false)
                             : next_list(tensor, 0, &strings);
}

/* A large batch's strings do not fit in the CPU's cache. Freeing them and making new ones would
 * each wait for memory once for every string. So the column's lists are kept a little longer, and
 * an old string is freed just before a new one is made. */
PyObject *column_strings_object(const fdl_tensor *tensor, PyObject *recent)
{
    if (!recent || tensor->ndim != 1 || tensor->shape[0] < MIN_RECENT_LENGTH)
        return strings_object(tensor);
    PyObject *oldest = NULL;
    if (PyList_GET_SIZE(recent) == RECENT_LISTS &&
        !(oldest = PyObject_CallMethod(recent, "pop", "i", 0)))
        return NULL;
    PyObject *spent = oldest && Py_REFCNT(oldest) == 1 ? oldest : NULL;
    PyObject *list = flat_list(tensor->data, tensor->shape[0], tensor->dtype, spent);
    Py_XDECREF(oldest);
    if (list && PyList_Append(recent, list) != 0)
        Py_CLEAR(list);
    return list;
}
