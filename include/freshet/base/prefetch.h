/*
 * Fetches the memory that a loop will reach soon. A buffer that passes between threads is in
 * another core's cache, from where a line can take as long to come as from main memory.
 *
 * Both functions fetch `size` bytes from `distance` bytes after `base`. Those need not exist.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CACHE_LINE = 64 };

static inline const void *address_after(const void *base, size_t distance)
{
    return (const void *)((uintptr_t)base + distance); // NOLINT(performance-no-int-to-ptr)
}

static inline void prefetch_to_read(const void *base, size_t distance, size_t size)
{
    for (size_t at = distance; at < distance + size; at += CACHE_LINE)
        __builtin_prefetch(address_after(base, at));
}

/* For plain x86-64 the builtin fetches only a shared copy, and the store would still have to wait.
 */
static inline void prefetch_to_write(const void *base, size_t distance, size_t size)
{
    for (size_t at = distance; at < distance + size; at += CACHE_LINE) {
#ifdef __x86_64__
        __asm__("prefetchw (%0)" : : "r"(address_after(base, at)));
#else
        __builtin_prefetch(address_after(base, at), 1);
#endif
    }
}
