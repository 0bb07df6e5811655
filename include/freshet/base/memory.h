/* Allocates heap memory. No function here returns NULL: running out of memory ends the process. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "freshet/base/bytes.h"

void *mem_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_zalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_realloc(void *old, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((malloc, returns_nonnull));

/* Returns a NUL-terminated copy. */
char *mem_string(Bytes text) __attribute__((malloc, returns_nonnull));

enum { HUGE_PAGE = 2 * 1024 * 1024 };

/* For memory that is accessed at random. A large block uses huge pages, to reduce TLB misses. */
void *mem_alloc_huge(size_t size) __attribute__((malloc, returns_nonnull));

/* Allocates `count` zeroed objects. Release them with free(). */
#define MEM_NEW(Type, count) ((Type *)mem_zalloc(sizeof(Type) * (count)))

/*
 * Makes room for one more element in a heap array of `count` elements. The capacity is not stored,
 * so the array must only ever have been allocated by this function.
 */
void *mem_grow(void *array, size_t count, size_t element_size) __attribute__((returns_nonnull));
#define MEM_PUSH(array, count)                                                                     \
    ((array) = mem_grow((array), (count), sizeof *(array)), &(array)[(count)++])

/* Removes every element that equals `value` from an array of `count`, keeping the others' order. */
#define ARRAY_REMOVE(array, count, value)                                                          \
    do {                                                                                           \
        size_t kept_ = 0;                                                                          \
        for (size_t index_ = 0; index_ < (count); index_++) {                                      \
            if ((array)[index_] != (value))                                                        \
                (array)[kept_++] = (array)[index_];                                                \
        }                                                                                          \
        (count) = kept_;                                                                           \
    } while (0)
