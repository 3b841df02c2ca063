/* Makes a Python string of UTF-8.
 *
 * Python's decoder starts a string as ASCII, and copies it whenever a wider character comes. That
 * is slow for documents, most of which have a few such characters. So the width and the length are
 * found first. Python's decoder still takes the texts on which it is as fast, which are short ones
 * and those with little ASCII, and also any that are not UTF-8. */
#include "native.h"

enum {
    STEP = 32,
    MIN_SIZE = STEP / 3 * 4 + 4, /* so that a string that is made here has STEP characters */
    STEPS_IN_A_SUM = 255,        /* so that each count fits in a byte */
};

/* The compiler turns the loops over one step into vector code. */

/* The highest bit of each of 8 bytes. */
static inline uint64_t signs_at(const uint8_t *at)
{
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return word & 0x8080808080808080;
}

static inline bool is_ascii_step(const uint8_t *at)
{
    return (signs_at(at) | signs_at(at + 8) | signs_at(at + 16) | signs_at(at + 24)) == 0;
}

/* Returns how many of the next STEP bytes are ASCII before one is not. */
static inline size_t count_ascii(const uint8_t *at)
{
    if (is_ascii_step(at))
        return STEP;
    uint64_t mask = 0; /* the multiplication gathers a word's signs in its highest byte */
    for (int i = 0; i < STEP; i += 8)
        mask |= signs_at(at + i) * 0x0002040810204081 >> 56 << i;
    return (size_t)__builtin_ctzll(mask);
}

static inline bool is_continuation(uint8_t byte)
{
    return (int8_t)byte < -64;
}

/* Adds a step's bytes to the results of their lanes. The first `seen` were counted before. */
static inline void measure_step(const uint8_t *at, int8_t seen, uint8_t *restrict continuations,
                                uint8_t *restrict greatest)
{
#pragma GCC unroll 1
    for (int8_t i = 0; i < (int8_t)STEP; i++) {
        continuations[i] += is_continuation(at[i]) & (i >= seen);
        greatest[i] = Py_MAX(greatest[i], at[i]);
    }
}

/* Counts the bytes that continue a character, and finds the greatest byte. The last step ends at
 * `end`, and so may look at bytes before `at`. */
static size_t measure(const uint8_t *at, const uint8_t *end, uint8_t *greatest)
{
    uint8_t greatest_in_lane[STEP] = {0}, most = 0;
    size_t total = 0;
    while (at < end) {
        uint8_t continuations[STEP] = {0};
        for (size_t steps = Py_MIN((end - at) / STEP, STEPS_IN_A_SUM - 1); steps > 0; steps--) {
            measure_step(at, 0, continuations, greatest_in_lane);
            at += STEP;
        }
        if (end - at < STEP) {
            measure_step(end - STEP, (int8_t)(STEP - (end - at)), continuations, greatest_in_lane);
            at = end;
        }
        uint32_t sum = 0;
        for (int i = 0; i < STEP; i++)
            sum += continuations[i];
        total += sum;
    }
    for (int i = 0; i < STEP; i++)
        most = Py_MAX(most, greatest_in_lane[i]);
    *greatest = most;
    return total;
}

/* Reads the character beyond ASCII that starts a word, and returns its size, or 0 if it is not
 * UTF-8. */
static inline int read_character(uint32_t word, Py_UCS4 *character)
{
    const Py_UCS4 two = (word & 0x1f) << 6 | (word >> 8 & 0x3f),
                  three = (two << 6 & 0xffff) | (word >> 16 & 0x3f);
    if ((word & 0xc0c0f0) == 0x8080e0) {
        *character = three;
        return three >= 0x800 && !Py_UNICODE_IS_SURROGATE(three) ? 3 : 0;
    }
    if ((word & 0xc0e0) == 0x80c0) {
        *character = two;
        return two >= 0x80 ? 2 : 0;
    }
    *character = three << 6 | (word >> 24 & 0x3f);
    return (word & 0xc0c0c0f8) == 0x808080f0 && *character - 0x10000 < 0x100000 ? 4 : 0;
}

__attribute__((always_inline)) static inline void widen_step(const uint8_t *at, int kind,
                                                             void *restrict to, size_t first)
{
    uint8_t step[STEP];
    memcpy(step, at, STEP);
    for (size_t i = 0; i < STEP; i++)
        PyUnicode_WRITE(kind, to, (Py_ssize_t)(first + i), step[i]);
}

/* Fills a string of `count` characters, and returns false if the text is not UTF-8. Each character
 * that is written takes one of the bytes that measure() counted, so they fit even then. */
__attribute__((always_inline)) static inline bool decode(const uint8_t *at, const uint8_t *end,
                                                         int kind, void *restrict to, size_t count)
{
    for (size_t done = 0; at < end;) {
        uint32_t word = 0;
        if (__builtin_expect(end - at >= 4, true))
            memcpy(&word, at, 4);
        for (int i = 0; end - at < 4 && i < end - at; i++)
            word |= (uint32_t)at[i] << 8 * i;
        if (word & 0x80) {
            Py_UCS4 character = 0;
            const int size = read_character(word, &character);
            if (size == 0)
                return false;
            PyUnicode_WRITE(kind, to, (Py_ssize_t)done++, character);
            at += size;
        } else if (count - done >= STEP) {
            /* A whole step is widened, and what follows its ASCII is then written over. */
            for (size_t ascii = STEP; ascii == STEP && count - done >= STEP; done += ascii) {
                widen_step(at, kind, to, done);
                at += ascii = count_ascii(at);
            }
        } else if (end - at < STEP && is_ascii_step(end - STEP)) {
            widen_step(end - STEP, kind, to, count - STEP);
            return true;
        } else {
            do
                PyUnicode_WRITE(kind, to, (Py_ssize_t)done++, *at++);
            while (at < end && *at < 0x80);
        }
    }
    return true;
}

static bool fill(PyObject *string, const uint8_t *text, const uint8_t *end)
{
    void *to = PyUnicode_DATA(string);
    const size_t count = (size_t)PyUnicode_GET_LENGTH(string);
    switch (PyUnicode_KIND(string)) {
    case PyUnicode_1BYTE_KIND:
        return decode(text, end, PyUnicode_1BYTE_KIND, to, count);
    case PyUnicode_2BYTE_KIND:
        return decode(text, end, PyUnicode_2BYTE_KIND, to, count);
    default:
        return decode(text, end, PyUnicode_4BYTE_KIND, to, count);
    }
}

PyObject *text_object(const char *text, size_t size)
{
    if (size < MIN_SIZE)
        return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "surrogateescape");
    const uint8_t *start = (const uint8_t *)text, *end = start + size, *at = start;
    while (end - at > STEP && is_ascii_step(at))
        at += STEP;
    if (end - at <= STEP && is_ascii_step(end - STEP)) {
        PyObject *string = PyUnicode_New((Py_ssize_t)size, 0x7f);
        if (string)
            memcpy(PyUnicode_1BYTE_DATA(string), text, size);
        return string;
    }
    uint8_t greatest = 0;
    const size_t count = size - measure(at, end, &greatest);
    if (count > size / 4 * 3) {
        const Py_UCS4 widest = greatest < 0xc4 ? 0xff : greatest < 0xf0 ? 0xffff : 0x10ffff;
        PyObject *string = PyUnicode_New((Py_ssize_t)count, widest);
        if (!string || fill(string, start, end))
            return string;
        Py_DECREF(string);
    }
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "surrogateescape");
}
