/* The part of wire.h for columns of type date, time, timestamp, timestamptz and interval. */
#pragma once

#include "freshet/cdc/wire.h"

bool wire_read_time_count(const Wire *wire, int64_t count, Arena *arena, Value *out, Error *err);
bool wire_read_time_text(const Wire *wire, Bytes text, Arena *arena, Value *out, Error *err);
