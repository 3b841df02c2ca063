/* Makes Python's strings and bytes of a tensor's strings.
 *
 * Allocating and freeing these objects is most of what a column of short strings costs. Such
 * columns often hold categories, so equal strings share an object, also from batch to batch. */
#include "native.h"

enum {
    MAX_SHORT_SIZE = 64,       /* longer strings are not looked up, and go to Python's decoder */
    MIN_SHARING_COUNT = 32,    /* fewer strings are not worth a table */
    MAX_SLOT_BITS = 15,        /* a table's strings then take under 1 MB */
    SLOTS_FOR_ENTRY = 4,       /* so that the first slot is usually the right one */
    BLOCK = 64,                /* strings whose slots and objects are prefetched together */
    MAX_CACHED_COUNT = 64,     /* so few objects need no prefetch */
    MAX_PROBES = 8,            /* which bounds the work on strings whose hashes collide */
    TRIAL = 1024,              /* different strings after which a table is paused, ... */
    MIN_REPEATS_IN_TRIAL = 48, /* ... unless this many were found in it */
    PAUSE = 256,              /* strings that are not looked up, for each that was stored in vain */
    MIN_RECENT_LENGTH = 1024, /* shorter lists stay in the CPU's cache anyway */
    RECENT_LISTS = 2,         /* a `for` loop still holds one batch when it asks for the next */
    FREED_AHEAD = 16,         /* how early a string that will be freed is prefetched */
};

/* The short strings that a column has had. It starts again when it is full. */
typedef struct string_table {
    int bits, count;
    int64_t repeats; /* since it was empty */
    int64_t paused;  /* for this many more strings */
    PyObject *slots[];
} string_table;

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

/* Returns NULL for a few strings or when out of memory. Nothing is shared then. */
static string_table *new_table(int64_t string_count)
{
    if (string_count < MIN_SHARING_COUNT)
        return NULL;
    int bits = 1;
    while (bits < MAX_SLOT_BITS && 1 << bits < 2 * string_count * SLOTS_FOR_ENTRY)
        bits++;
    string_table *table =
        PyMem_Calloc(1, sizeof *table + ((1U << bits) + MAX_PROBES) * sizeof(PyObject *));
    if (table)
        table->bits = bits;
    return table;
}

static void drop_entries(string_table *table)
{
    for (PyObject **slot = table->slots; table->count > 0; slot++) {
        table->count -= *slot != NULL;
        Py_CLEAR(*slot);
    }
}

static void free_table(string_table *table)
{
    if (table)
        drop_entries(table);
    PyMem_Free(table);
}

/* Its data is NULL, with an exception, for a text that was not UTF-8. */
static inline fdl_string bytes_of(PyObject *object, fdl_dtype dtype)
{
    if (dtype == FDL_BYTES)
        return (fdl_string){((PyBytesObject *)object)->ob_sval, (size_t)Py_SIZE(object)};
    const PyASCIIObject *text = (PyASCIIObject *)object;
    if (__builtin_expect(text->state.ascii, 1)) /* these objects are all compact */
        return (fdl_string){(const char *)(text + 1), (size_t)text->length};
    Py_ssize_t size = 0;
    const char *bytes = PyUnicode_AsUTF8AndSize(object, &size);
    return (fdl_string){bytes, (size_t)size};
}

/* The slot from `first` on that has the string, or else a free one. NULL if there is neither. */
static inline PyObject **find_slot(PyObject **first, fdl_string string, fdl_dtype dtype)
{
    for (PyObject **slot = first; slot < first + MAX_PROBES; slot++) {
        if (!*slot || __builtin_expect(are_equal(bytes_of(*slot, dtype), string), 1))
            return slot;
    }
    return NULL;
}

static __attribute__((noinline)) void add_entry(string_table *table, PyObject **slot,
                                                PyObject *object, fdl_dtype dtype)
{
    if (!bytes_of(object, dtype).data) {
        PyErr_Clear();
        return;
    }
    *slot = Py_NewRef(object);
    table->count++;
    const bool is_full = table->count == (1 << table->bits) / SLOTS_FOR_ENTRY;
    if (!is_full && (table->count != TRIAL || table->repeats >= MIN_REPEATS_IN_TRIAL))
        return;
    table->paused = table->repeats < table->count ? (int64_t)table->count * PAUSE : 0;
    table->repeats = 0;
    drop_entries(table);
}

static inline PyObject *new_string(fdl_string string, fdl_dtype dtype, PyObject *spent)
{
    if (spent)
        free_last(spent);
    return string_object(string, dtype,
                         string.size <= MAX_SHORT_SIZE && summarize(string).is_ascii);
}

/* Sets `count` items, at most BLOCK. False if one could not be made. */
static inline __attribute__((always_inline)) bool fill_shared(const fdl_string *strings,
                                                              int64_t count, fdl_dtype dtype,
                                                              string_table *table, PyObject **items,
                                                              PyObject *spent)
{
    PyObject **firsts[BLOCK];
    const int shift = 64 - table->bits;
    for (int64_t i = 0; i < count; i++) {
        const bool is_short = strings[i].size <= MAX_SHORT_SIZE;
        firsts[i] = &table->slots[is_short ? summarize(strings[i]).hash >> shift : 0];
        __builtin_prefetch(firsts[i]);
    }
    for (int64_t i = 0; table->count > MAX_CACHED_COUNT && i < count; i++) {
        const char *object = *firsts[i] ? (char *)*firsts[i] : (char *)table;
        __builtin_prefetch(object, 1);
        __builtin_prefetch(object + sizeof(PyASCIIObject));
    }
    for (int64_t i = 0; i < count; i++) {
        PyObject **slot =
            strings[i].size <= MAX_SHORT_SIZE ? find_slot(firsts[i], strings[i], dtype) : NULL;
        if (__builtin_expect(slot && *slot, 1)) {
            items[i] = Py_NewRef(*slot);
            table->repeats++;
            continue;
        }
        if (!(items[i] = new_string(strings[i], dtype, spent)))
            return false;
        if (slot)
            add_entry(table, slot, items[i], dtype);
    }
    return true;
}

static bool fill_new(const fdl_string *strings, int64_t count, fdl_dtype dtype, PyObject **items,
                     PyObject *spent)
{
    for (int64_t i = 0; i < count; i++) {
        if (!(items[i] = new_string(strings[i], dtype, spent)))
            return false;
    }
    return true;
}

/* `table` and `spent` may be NULL. */
static PyObject *flat_list(const fdl_string *strings, int64_t count, fdl_dtype dtype,
                           string_table *table, PyObject *spent)
{
    PyObject *list = PyList_New(count);
    for (int64_t done = 0; list && done < count; done += BLOCK) {
        const int64_t size = Py_MIN(count - done, BLOCK);
        PyObject **items = PySequence_Fast_ITEMS(list) + done;
        const bool shares = table && table->paused <= 0;
        if (table && !shares)
            table->paused -= size;
        if (!(shares ? fill_shared(strings + done, size, dtype, table, items, spent)
                     : fill_new(strings + done, size, dtype, items, spent)))
            Py_CLEAR(list);
    }
    return list;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most FDL_MAX_DIMS deep */
static PyObject *next_list(const fdl_tensor *tensor, int dimension, const fdl_string **next,
                           string_table *table)
{
    const int64_t length = tensor->shape[dimension];
    if (dimension == tensor->ndim - 1) {
        *next += length;
        return flat_list(*next - length, length, tensor->dtype, table, NULL);
    }
    PyObject *list = PyList_New(length);
    for (int64_t i = 0; list && i < length; i++) {
        PyObject *item = next_list(tensor, dimension + 1, next, table);
        PyList_SET_ITEM(list, i, item);
        if (!item)
            Py_CLEAR(list);
    }
    return list;
}

PyObject *strings_object(const fdl_tensor *tensor)
{
    const fdl_string *strings = tensor->data;
    if (tensor->ndim == 0)
        return string_object(*strings, tensor->dtype, false);
    string_table *table = new_table(fdl_tensor_count(tensor));
    PyObject *list = next_list(tensor, 0, &strings, table);
    free_table(table);
    return list;
}

static void free_capsule(PyObject *capsule)
{
    free_table(PyCapsule_GetPointer(capsule, NULL));
}

/* The table is the first item of `recent`, in a capsule. Returns NULL on failure. */
static string_table *table_of(PyObject *recent, int64_t string_count)
{
    if (PyList_GET_SIZE(recent) > 0)
        return PyCapsule_GetPointer(PyList_GET_ITEM(recent, 0), NULL);
    string_table *table = new_table(string_count);
    PyObject *capsule = table ? PyCapsule_New(table, NULL, free_capsule) : PyErr_NoMemory();
    if (!capsule)
        free_table(table);
    const bool is_kept = capsule && PyList_Append(recent, capsule) == 0;
    Py_XDECREF(capsule);
    return is_kept ? table : NULL;
}

/* A large batch's strings do not fit in the CPU's cache. Freeing them and making new ones would
 * each wait for memory once for every string. So the column's lists are kept a little longer, and
 * an old string is freed just before a new one is made. */
PyObject *column_strings_object(const fdl_tensor *tensor, PyObject *recent)
{
    if (!recent || tensor->ndim != 1 || tensor->shape[0] < MIN_SHARING_COUNT)
        return strings_object(tensor);
    PyObject *oldest = NULL;
    if (PyList_GET_SIZE(recent) > RECENT_LISTS &&
        !(oldest = PyObject_CallMethod(recent, "pop", "i", 1)))
        return NULL;
    PyObject *spent = oldest && Py_REFCNT(oldest) == 1 ? oldest : NULL;
    const int64_t count = tensor->shape[0];
    string_table *table = table_of(recent, count);
    PyObject *list = table ? flat_list(tensor->data, count, tensor->dtype, table, spent) : NULL;
    Py_XDECREF(oldest);
    if (list && count >= MIN_RECENT_LENGTH && PyList_Append(recent, list) != 0)
        Py_CLEAR(list);
    return list;
}
