/*
 * An arena holds allocations that are all freed at the same time. A zeroed Arena is empty.
 * Allocations are aligned to 16 bytes, never fail, and are poisoned under AddressSanitizer once the
 * arena is reset.
 */
#pragma once

#include "freshet/base/bytes.h"

typedef struct ArenaBlock ArenaBlock;
typedef struct ArenaDeferred ArenaDeferred;

typedef struct Arena {
    ArenaBlock *used;  /* newest first */
    ArenaBlock *spare; /* kept by arena_reset */
    uint8_t *next;
    uint8_t *end;
    size_t size; /* the total size of the used blocks */
    ArenaDeferred *deferred;
} Arena;

void *arena_alloc_slow(Arena *arena, size_t size) __attribute__((returns_nonnull));

__attribute__((returns_nonnull)) static inline void *arena_alloc(Arena *arena, size_t size)
{
#ifndef __SANITIZE_ADDRESS__
    size_t rounded = (size + 15) & ~(size_t)15;
    if (__builtin_expect(rounded < (size_t)(arena->end - arena->next), 1)) {
        void *memory = arena->next;
        arena->next += rounded;
        return memory;
    }
#endif
    return arena_alloc_slow(arena, size);
}

__attribute__((returns_nonnull)) static inline void *arena_zalloc(Arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

/* Allocates `count` zeroed objects. */
#define ARENA_NEW(arena, Type, count) ((Type *)arena_zalloc((arena), sizeof(Type) * (count)))

static inline Bytes arena_copy(Arena *arena, Bytes bytes)
{
    void *copy = arena_alloc(arena, bytes.len);
    return bytes_of(bytes.len ? memcpy(copy, bytes.data, bytes.len) : copy, bytes.len);
}

/* Copies `size` bytes into the arena. */
static inline void *arena_memdup(Arena *arena, const void *data, size_t size)
{
    return (void *)arena_copy(arena, bytes_of(data, size)).data;
}

/* These return NUL-terminated strings. */
char *arena_strdup(Arena *arena, const char *text);
char *arena_string(Arena *arena, Bytes text);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * Makes room for one more element in an array of `count` elements. The capacity is not stored, so
 * the array must only ever have been allocated by this function.
 */
void *arena_grow(Arena *arena, void *array, size_t count, size_t element_size)
    __attribute__((returns_nonnull));
#define ARENA_PUSH(arena, array, count)                                                            \
    ((array) = arena_grow((arena), (array), (count), sizeof *(array)), &(array)[(count)++])

/* Calls `release(object)` when the arena is next reset or freed, in reverse order of deferral. */
void arena_defer(Arena *arena, void (*release)(void *object), void *object);

/* Frees every allocation, but keeps the standard-sized blocks for reuse. */
void arena_reset(Arena *arena);
void arena_free(Arena *arena);
