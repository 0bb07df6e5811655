/*
 * Checks, measures, reads and writes text, which is UTF-8 without NUL, as in a PostgreSQL database
 * of that encoding.
 */
#pragma once

#include "freshet/base/error.h"

/* Fails with PostgreSQL's message for the first NUL or malformed sequence. */
bool utf8_check(Bytes text, Error *err);

/* These take valid text. Lengths count characters. utf8_take returns 0 at the end of the text. */
size_t utf8_length(Bytes text);
Bytes utf8_prefix(Bytes text, size_t characters);
uint32_t utf8_take(Bytes *text);

void utf8_put(Buf *out, uint32_t code_point);
