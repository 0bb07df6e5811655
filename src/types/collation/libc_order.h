/* The C library's order of text in one locale. Texts that differ can tie. */
#pragma once

#include <locale.h>

#include "freshet/base/arena.h"
#include "freshet/base/buf.h"

typedef struct LibcOrder LibcOrder;

/* It lives as long as `arena`, and borrows the locale. */
LibcOrder *libc_order_new(Arena *arena, locale_t locale);

int libc_order_compare(const LibcOrder *order, Bytes a, Bytes b);

/* Appends bytes that memcmp puts in that order. No key is a prefix of another. */
void libc_order_key(const LibcOrder *order, Bytes text, Buf *out);
