/* Allocates blocks from a queue of chunks, with a free list for each size class. */
#include "heap.h"

#include <sys/mman.h>

#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum { CHUNK_MIN = 512, OS_PAGE_MAX = 64 * 1024 };

struct FreeBlock {
    uint64_t preserved; /* the first 8 bytes, which heap_release leaves unchanged */
    FreeBlock *next;
};

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

void *region_alloc(size_t size)
{
    if (size < HUGE_PAGE)
        return mem_alloc(size);

    /* Only an aligned range gets huge pages, so map more than is needed and trim both ends. */
    size = round_up(size, OS_PAGE_MAX);
    uint8_t *mapped =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) {
        log_write(LOG_ERROR, "out of memory: cannot map %zu bytes for state", size);
        abort();
    }
    size_t lead = round_up((uintptr_t)mapped, HUGE_PAGE) - (uintptr_t)mapped;
    if (lead)
        munmap(mapped, lead);
    munmap(mapped + lead + size, HUGE_PAGE - lead);
    madvise(mapped + lead, size, MADV_HUGEPAGE);
    return mapped + lead;
}

void region_free(void *region, size_t size)
{
    if (size < HUGE_PAGE)
        free(region);
    else
        munmap(region, round_up(size, OS_PAGE_MAX));
}

static Chunk *add_chunk(Heap *heap, size_t size)
{
    Chunk *chunk = region_alloc(size);
    *chunk = (Chunk){ .older = heap->newest, .created = heap->now, .size = size };
    *(heap->newest ? &heap->newest->newer : &heap->oldest) = chunk;
    heap->newest = chunk;
    heap->size += size;
    return chunk;
}

static void unlink_chunk(Heap *heap, const Chunk *chunk)
{
    *(chunk->older ? &chunk->older->newer : &heap->oldest) = chunk->newer;
    *(chunk->newer ? &chunk->newer->older : &heap->newest) = chunk->older;
    heap->size -= chunk->size;
    heap->used -= chunk->used;
    if (heap->open == chunk)
        heap->open = NULL;
}

/*
 * A heap that evicts needs no more small chunks. malloc would keep their pages for the thread that
 * allocated them, outside the budget.
 */
void chunk_free(Chunk *chunk)
{
    size_t size = chunk->size;
    size_t lead = round_up((uintptr_t)chunk, OS_PAGE_MAX) - (uintptr_t)chunk;
    if (size < HUGE_PAGE && size >= lead + OS_PAGE_MAX)
        madvise((uint8_t *)chunk + lead, (size - lead) / OS_PAGE_MAX * OS_PAGE_MAX, MADV_DONTNEED);
    region_free(chunk, size);
}

static void *carve_block(Heap *heap, Chunk *chunk, size_t block_size)
{
    void *block = chunk->blocks + chunk->used;
    chunk->used += block_size;
    heap->used += block_size;
    return block;
}

static FreeBlock **free_list(Heap *heap, size_t block_size)
{
    if (block_size <= HEAP_SMALL_MAX)
        return &heap->free[block_size / HEAP_ALIGN];
    int step_bits = 61 - __builtin_clzll(block_size - 1);
    return &heap->free[4 * step_bits - 12 + (block_size >> step_bits)];
}

void *heap_alloc(Heap *heap, size_t size)
{
    size = heap_block_size(size);
    heap->live += size;
    if (size > HEAP_CLASS_MAX)
        return carve_block(heap, add_chunk(heap, sizeof(Chunk) + size), size);

    FreeBlock **list = free_list(heap, size);
    FreeBlock *block = *list;
    if (block) {
        *list = block->next;
        __builtin_prefetch(*list, 1);
        return block;
    }
    if (!heap->open || sizeof(Chunk) + heap->open->used + size > heap->open->size) {
        size_t blocks = MAX(heap->size / 4, CHUNK_MIN) / size + 1;
        heap->open = add_chunk(heap, MIN(sizeof(Chunk) + blocks * size, HUGE_PAGE));
    }
    return carve_block(heap, heap->open, size);
}

void heap_release(Heap *heap, void *block, size_t size)
{
    size = heap_block_size(size);
    heap->live -= size;
    if (size > HEAP_CLASS_MAX) {
        Chunk *chunk = (Chunk *)((uint8_t *)block - offsetof(Chunk, blocks));
        unlink_chunk(heap, chunk);
        region_free(chunk, chunk->size);
        return;
    }
    FreeBlock **list = free_list(heap, size);
    ((FreeBlock *)block)->next = *list;
    *list = block;
}

void heap_forget_free_blocks(Heap *heap)
{
    memset(heap->free, 0, sizeof heap->free);
}

Chunk *heap_take_oldest(Heap *heap)
{
    heap_forget_free_blocks(heap); /* some may be in this chunk */
    Chunk *chunk = heap->oldest;
    unlink_chunk(heap, chunk);
    return chunk;
}

void heap_free(Heap *heap)
{
    for (Chunk *chunk = heap->oldest, *newer; chunk; chunk = newer) {
        newer = chunk->newer;
        region_free(chunk, chunk->size);
    }
    *heap = (Heap){ .now = heap->now };
}
