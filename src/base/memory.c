/* Wraps malloc and its relatives, and ends the process when they fail. */
#include "freshet/base/memory.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static void *checked(void *memory, size_t size)
{
    if (!memory) {
        fprintf(stderr, "freshet: out of memory (asked for %zu bytes)\n", size);
        abort();
    }
    return memory;
}

void *mem_alloc(size_t size)
{
    return checked(malloc(size ? size : 1), size);
}

void *mem_alloc_huge(size_t size)
{
    if (size < HUGE_PAGE)
        return mem_alloc(size);
    void *memory = NULL;
    if (posix_memalign(&memory, HUGE_PAGE, size) == 0)
        madvise(memory, size, MADV_HUGEPAGE);
    return checked(memory, size);
}

void *mem_zalloc(size_t size)
{
    return checked(calloc(1, size ? size : 1), size);
}

void *mem_realloc(void *old, size_t size)
{
    return checked(realloc(old, size ? size : 1), size);
}

char *mem_string(Bytes text)
{
    char *copy = mem_zalloc(text.len + 1);
    return text.len ? memcpy(copy, text.data, text.len) : copy;
}

char *mem_strdup(const char *text)
{
    return checked(strdup(text), strlen(text) + 1);
}

/* The capacity is implied: the next power of two at or above the count. */
void *mem_grow(void *array, size_t count, size_t element_size)
{
    if (count & (count - 1))
        return array;
    return mem_realloc(array, (count ? count * 2 : 1) * element_size);
}
