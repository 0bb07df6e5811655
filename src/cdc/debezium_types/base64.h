/* Decodes base64. `out` must have room for `text.len` bytes. Returns false for malformed text. */
#pragma once

#include "freshet/base/bytes.h"

/* The standard alphabet needs its padding; the URL-safe one may lack it. */
bool base64_decode(Bytes text, bool url_safe, uint8_t *out, size_t *len);
