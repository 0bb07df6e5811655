/* Recognises the fields by which other producers and transforms flag a flat event as a delete. */
#pragma once

#include "cdc/json/token.h"

/* Whether a field of this name can be such a flag, or an object that holds one. */
bool delete_flag_has_name(Bytes name);

/* The field's name, or "outer.inner", if its value marks a delete or a truncation; else NULL. */
const char *delete_flag_find(Bytes name, JsonToken value, Arena *arena);
