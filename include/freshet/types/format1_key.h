/*
 * Reads keys and collations as version 1 of the state format stored them, so that old state can be
 * migrated. In that version, the key of a text held ICU's sort key under every collation that was
 * not bytewise, even under a locale of the C library.
 */
#pragma once

#include "freshet/types/type.h"

/* Like collation_format, but also appends the version of ICU's collator for the collation. */
void format1_collation_format(const Collation *collation, Buf *out);

/* Whether format 1 stored keys of this type differently from how key_encode stores them. */
bool format1_key_differs(Type type);

/* Takes one key of format 1 from the front of `in`, and appends the key that key_encode gives. */
void format1_key_convert(Type type, Bytes *in, Buf *out);
