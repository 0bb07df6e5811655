/* Hexadecimal text. It is written in lower case, and read in either. */
#pragma once

#include "freshet/base/buf.h"

/* -1 if it is no digit. */
int hex_digit(int character);

/* `out` has room for twice the bytes. */
void hex_encode(Bytes bytes, uint8_t *out);
void hex_put(Buf *out, Bytes bytes);

/* `out` has room for half the text. Returns false if that is not pairs of digits. */
bool hex_decode(Bytes text, uint8_t *out, size_t *len);
