/* Converts rows, and whatever else is kept by column, as a MirrorConversion says. */
#pragma once

#include "freshet/cdc/mirror_conversion.h"

/* Returns the new row's values, in `arena`. Returns NULL if one does not suit its column. */
Value *convert_values(const MirrorConversion *conversion, Bytes row, Arena *arena);

Bytes convert_encode_row(const MirrorConversion *conversion, const Value *values, Arena *arena);
Bytes convert_encode_key(const MirrorConversion *conversion, const Value *values, Arena *arena);

/*
 * For an array that has an element of `size` bytes for each old column, or for the first few. A new
 * column gets zeros. The result is empty if it would have nothing but zeros.
 */
Bytes convert_by_column(const MirrorConversion *conversion, Bytes old, size_t size, Arena *arena);
