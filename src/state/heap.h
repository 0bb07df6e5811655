/*
 * A Heap is the allocator for one structure. It carves blocks from chunks, which are queued by age.
 *
 * A freed block is reused for its own size class. Memory returns to the process one chunk at a
 * time, after the owner has moved or dropped the live blocks of the oldest chunk. Chunks grow with
 * the heap, so a small heap wastes little and a large one uses huge pages. A zeroed Heap is empty.
 */
#pragma once

#include "freshet/base/bytes.h"
#include "freshet/base/prefetch.h"

enum {
    HEAP_ALIGN = 16,
    /* size classes are HEAP_ALIGN apart up to here; above, each doubling has four */
    HEAP_SMALL_MAX = 256,
    HEAP_CLASS_MAX = 16 * 1024, /* a larger block has a chunk to itself */
    HEAP_CLASSES = 41,
};

typedef struct Chunk {
    struct Chunk *older;
    struct Chunk *newer;
    uint64_t created; /* the heap's `now` when the chunk was made */
    size_t size;      /* including this header */
    size_t used;      /* bytes of `blocks` that have been allocated */
    size_t examined;  /* bytes of `blocks` that eviction has passed over */
    _Alignas(HEAP_ALIGN) uint8_t blocks[];
} Chunk;

typedef struct FreeBlock FreeBlock;

typedef struct Heap {
    Chunk *oldest;
    Chunk *newest;
    Chunk *open;  /* the chunk that new blocks come from */
    size_t size;  /* bytes in all chunks */
    size_t used;  /* bytes in blocks, freed or not */
    size_t live;  /* bytes in blocks that are not freed */
    uint64_t now; /* the time by which chunks age, which the owner sets */
    FreeBlock *free[HEAP_CLASSES];
} Heap;

/* Rounds `size` up to its size class. */
static inline size_t heap_block_size(size_t size)
{
    size_t step = HEAP_ALIGN;
    if (size > HEAP_SMALL_MAX && size <= HEAP_CLASS_MAX)
        step = (size_t)1 << (61 - __builtin_clzll(size - 1));
    return (size + step - 1) & ~(step - 1);
}

void *heap_alloc(Heap *heap, size_t size) __attribute__((returns_nonnull));

/* Frees a block. Its first 8 bytes stay unchanged, so that its chunk can still be walked. */
void heap_release(Heap *heap, void *block, size_t size);

/* Stops reusing the blocks that are free now. They are reclaimed when their chunks are. */
void heap_forget_free_blocks(Heap *heap);

/*
 * Removes the oldest chunk from the heap. The caller must subtract its live blocks from `live`, and
 * free it with chunk_free.
 */
Chunk *heap_take_oldest(Heap *heap);
void chunk_free(Chunk *chunk);

void heap_free(Heap *heap);

/* Allocates uninitialised memory, on huge pages if it is large. */
void *region_alloc(size_t size) __attribute__((returns_nonnull));
void region_free(void *region, size_t size);
