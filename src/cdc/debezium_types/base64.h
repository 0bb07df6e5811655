/* Decodes base64, in the standard or the URL-safe alphabet. */
#pragma once

#include "freshet/base/bytes.h"

/*
 * `out` must have room for `text.len` bytes. Returns false for malformed text. The standard
 * alphabet needs its padding; the URL-safe one may lack it.
 */
bool base64_decode(Bytes text, bool url_safe, uint8_t *out, size_t *len);
