/*
 * Collations as format 1 stored them. There, a key of text held ICU's sort key under any collation
 * but C and its like, even under one of the C library's names.
 */
#pragma once

#include "freshet/types/type.h"

/* As collation_format, with the version of the collator that ICU has for it. */
void former_collation_format(const Collation *collation, Buf *out);

/* Whether the type's keys were others than key_encode gives now. */
bool former_key_differs(Type type);

/* Takes one such key from the front of `in`, and appends the one that key_encode gives. */
void former_key_convert(Type type, Bytes *in, Buf *out);
