/* Converts bytes to and from hexadecimal. Output is in lower case; input may be in either case. */
#pragma once

#include "freshet/base/buf.h"

/* Returns the value of a hexadecimal digit, or -1 for any other character. */
int hex_digit(int character);

/* `out` must have room for 2 * bytes.len characters. */
void hex_encode(Bytes bytes, uint8_t *out);
void hex_put(Buf *out, Bytes bytes);

/* `out` must have room for text.len / 2 bytes. Returns false unless `text` is pairs of digits. */
bool hex_decode(Bytes text, uint8_t *out, size_t *len);
