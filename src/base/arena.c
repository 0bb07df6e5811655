/*
 * An arena is a list of equal-sized blocks. An allocation that is too large for such a block gets a
 * block of its own. Once an arena is large, its new blocks are huge pages.
 */
#include "freshet/base/arena.h"

#include "freshet/base/buf.h"
#include "freshet/base/memory.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
#endif

enum { BLOCK_SIZE = 64 * 1024 - 64 };

struct ArenaBlock {
    ArenaBlock *next;
    size_t size;
    _Alignas(16) uint8_t data[];
};

struct ArenaDeferred {
    ArenaDeferred *next;
    void (*release)(void *object);
    void *object;
};

static ArenaBlock *add_block(Arena *arena, size_t size)
{
    ArenaBlock *block = size == BLOCK_SIZE ? arena->spare : NULL;
    if (block) {
        arena->spare = block->next;
    } else {
        block = mem_alloc_huge(sizeof *block + size);
        block->size = size;
    }
    block->next = arena->used;
    arena->used = block;
    arena->size += size;
    return block;
}

void *arena_alloc_slow(Arena *arena, size_t size)
{
    /* Every allocation has at least one byte of padding, so AddressSanitizer can see overruns. */
    size_t padded = (size + 16) & ~(size_t)15;
    if (padded > BLOCK_SIZE)
        return add_block(arena, size + 1)->data;
    if (!arena->next || padded > (size_t)(arena->end - arena->next)) {
        bool is_large = !arena->spare && arena->size >= 2 * HUGE_PAGE;
        size_t block_size = is_large ? HUGE_PAGE - sizeof(ArenaBlock) : BLOCK_SIZE;
        arena->next = add_block(arena, block_size)->data;
        arena->end = arena->next + block_size;
        ASAN_POISON_MEMORY_REGION(arena->next, block_size);
    }
    void *memory = arena->next;
    arena->next += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

char *arena_strdup(Arena *arena, const char *text)
{
    return arena_string(arena, bytes_str(text));
}

char *arena_string(Arena *arena, Bytes text)
{
    char *copy = arena_alloc(arena, text.len + 1);
    if (text.len)
        memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    return copy;
}

char *arena_printf(Arena *arena, const char *format, ...)
{
    Buf text = { 0 };
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    char *copy = arena_string(arena, buf_bytes(&text));
    buf_free(&text);
    return copy;
}

/* The capacity is implied: the next power of two at or above the count. */
void *arena_grow(Arena *arena, void *array, size_t count, size_t element_size)
{
    if (count & (count - 1))
        return array;
    void *larger = arena_zalloc(arena, (count ? count * 2 : 1) * element_size);
    return count ? memcpy(larger, array, count * element_size) : larger;
}

void arena_defer(Arena *arena, void (*release)(void *object), void *object)
{
    ArenaDeferred *deferred = ARENA_NEW(arena, ArenaDeferred, 1);
    *deferred = (ArenaDeferred){ arena->deferred, release, object };
    arena->deferred = deferred;
}

void arena_reset(Arena *arena)
{
    for (const ArenaDeferred *deferred = arena->deferred; deferred; deferred = deferred->next)
        deferred->release(deferred->object);
    ArenaBlock *spare = arena->spare;
    for (ArenaBlock *block = arena->used, *next; block; block = next) {
        next = block->next;
        if (block->size == BLOCK_SIZE) {
            ASAN_POISON_MEMORY_REGION(block->data, BLOCK_SIZE);
            block->next = spare;
            spare = block;
        } else {
            free(block);
        }
    }
    *arena = (Arena){ .spare = spare };
}

void arena_free(Arena *arena)
{
    arena_reset(arena);
    for (ArenaBlock *block = arena->spare, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (Arena){ 0 };
}
