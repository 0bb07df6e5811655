/*
 * One structure's memory: blocks cut from chunks, which are queued by age.
 *
 * A freed block is reused for its own size class. Memory goes back to the process a chunk at a
 * time, once the owner has moved or dropped what lives in the oldest one. Chunks grow with the
 * heap, so a small heap is small and a large one sits on huge pages. A zeroed Heap is empty.
 */
#pragma once

#include "freshet/base/bytes.h"

enum {
    HEAP_ALIGN = 16,
    HEAP_SMALL_MAX = 256,       /* classes are HEAP_ALIGN apart up to here, then four a doubling */
    HEAP_CLASS_MAX = 16 * 1024, /* a larger block has a chunk to itself */
    HEAP_CLASSES = 41,
};

typedef struct Chunk {
    struct Chunk *older;
    struct Chunk *newer;
    uint64_t born; /* the heap's `now` when the chunk was made */
    size_t size;   /* with this header */
    size_t used;   /* of `blocks` */
    _Alignas(HEAP_ALIGN) uint8_t blocks[];
} Chunk;

typedef struct FreeBlock FreeBlock;

typedef struct Heap {
    Chunk *oldest;
    Chunk *newest;
    Chunk *open;  /* where new blocks are cut */
    size_t size;  /* of all chunks */
    size_t used;  /* by blocks, freed or not */
    size_t live;  /* by blocks not freed */
    uint64_t now; /* set by the owner */
    FreeBlock *free[HEAP_CLASSES];
} Heap;

/* The room that a block of `size` bytes takes. */
static inline size_t heap_block_size(size_t size)
{
    size_t step = HEAP_ALIGN;
    if (size > HEAP_SMALL_MAX && size <= HEAP_CLASS_MAX)
        step = (size_t)1 << (61 - __builtin_clzll(size - 1));
    return (size + step - 1) & ~(step - 1);
}

void *heap_alloc(Heap *heap, size_t size) __attribute__((returns_nonnull));

/* Leaves the block's first 8 bytes as they are, so that a chunk can still be walked. */
void heap_release(Heap *heap, void *block, size_t size);

/*
 * Takes the oldest chunk out of the heap. The caller subtracts its live blocks from `live`, and
 * ends it with chunk_free.
 */
Chunk *heap_take_oldest(Heap *heap);
void chunk_free(Chunk *chunk);

void heap_free(Heap *heap);

/* Uninitialised memory, on huge pages if it is large. */
void *region_alloc(size_t size) __attribute__((returns_nonnull));
void region_free(void *region, size_t size);
