/* With -fsanitize=thread, the compiler calls a function for each access to memory. This file
 * defines those functions, and counts the writes to each cache line and the threads that use it. */
#include <stdbool.h>
#include <stddef.h>

#include "contention.h"
#include "core/base.h"
#include "core/splitmix.h"

enum {
    MIN_THREADS = 5, /* a worker and the caller, or neighbours in the heap, share many lines */
};

static struct line {
    _Atomic uintptr_t number;
    _Atomic uint64_t threads; /* a bit for each */
    atomic_int_fast64_t writes;
} lines[1 << 23];

static void count_access(const void *address, bool is_write)
{
    static atomic_uint thread_count;
    static _Thread_local uint64_t thread;
    if (!measuring)
        return;
    thread = thread ? thread : 1ULL << thread_count++ % 64;
    const uintptr_t number = (uintptr_t)address / FDL_ALIGNMENT;
    for (uint64_t at = fdl_hash(0, number);; at++) {
        struct line *line = &lines[at % FDL_LENGTH(lines)];
        if (line->number != number &&
            !atomic_compare_exchange_strong(&line->number, &(uintptr_t){0}, number))
            continue;
        if (!(line->threads & thread))
            line->threads |= thread;
        if (is_write)
            line->writes++;
        return;
    }
}

static void count_write(const void *address)
{
    count_access(address, true);
}

int64_t busiest_line_writes(void)
{
    int64_t most = 0;
    for (size_t i = 0; i < FDL_LENGTH(lines); i++) {
        if (__builtin_popcountll(lines[i].threads) >= MIN_THREADS)
            most = FDL_MAX(most, lines[i].writes);
    }
    return most;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-non-const-parameter) */
#define HOOK(type, name, ...)        \
    type __tsan_##name(__VA_ARGS__); \
    type __tsan_##name(__VA_ARGS__)

#define IGNORED(name)      \
    HOOK(void, name, void) \
    {                      \
    }

#define PLAIN(size, ...)                                        \
    HOOK(void, read##size, const void *address, ##__VA_ARGS__)  \
    {                                                           \
        count_access(address, false);                           \
    }                                                           \
    HOOK(void, write##size, const void *address, ##__VA_ARGS__) \
    {                                                           \
        count_access(address, true);                            \
    }

#define CHANGE(bits, name)                                                                        \
    HOOK(uint##bits##_t, atomic##bits##_##name, _Atomic uint##bits##_t *at, uint##bits##_t value) \
    {                                                                                             \
        count_write((const void *)at);                                                            \
        return atomic_##name(at, value);                                                          \
    }

#define SWAP(bits, strength)                                                          \
    HOOK(int, atomic##bits##_compare_exchange_##strength, _Atomic uint##bits##_t *at, \
         uint##bits##_t *expected, uint##bits##_t value)                              \
    {                                                                                 \
        count_write((const void *)at);                                                \
        return atomic_compare_exchange_strong(at, expected, value);                   \
    }

#define ATOMIC(bits)                                                                   \
    HOOK(uint##bits##_t, atomic##bits##_load, const _Atomic uint##bits##_t *at)        \
    {                                                                                  \
        count_access((const void *)at, false);                                         \
        return *at;                                                                    \
    }                                                                                  \
    HOOK(void, atomic##bits##_store, _Atomic uint##bits##_t *at, uint##bits##_t value) \
    {                                                                                  \
        count_write((const void *)at);                                                 \
        *at = value;                                                                   \
    }                                                                                  \
    CHANGE(bits, exchange)                                                             \
    CHANGE(bits, fetch_add)                                                            \
    CHANGE(bits, fetch_sub)                                                            \
    CHANGE(bits, fetch_or)                                                             \
    CHANGE(bits, fetch_and)                                                            \
    SWAP(bits, strong)                                                                 \
    SWAP(bits, weak)

PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)
PLAIN(_range, size_t size)
ATOMIC(8)
ATOMIC(16)
ATOMIC(32)
ATOMIC(64)

HOOK(void, atomic_thread_fence, void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

IGNORED(init)
IGNORED(func_entry)
IGNORED(func_exit)
IGNORED(mutex_pre_unlock)
IGNORED(mutex_post_unlock)
/* NOLINTEND(bugprone-macro-parentheses, readability-non-const-parameter) */
