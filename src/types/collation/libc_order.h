/* Declares the C library's order of text in one locale. Different texts can compare as equal. */
#pragma once

#include <locale.h>

#include "freshet/base/arena.h"
#include "freshet/base/buf.h"

typedef struct LibcOrder LibcOrder;

/* The result lives as long as `arena`, and borrows the locale. */
LibcOrder *libc_order_new(Arena *arena, locale_t locale);

int libc_order_compare(const LibcOrder *order, Bytes a, Bytes b);

/*
 * Appends a sort key that memcmp orders as libc_order_compare does. No key is a prefix of another.
 */
void libc_order_key(const LibcOrder *order, Bytes text, Buf *out);
