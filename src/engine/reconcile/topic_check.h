/*
 * A source's pattern can match topics of a database that the worker cannot see. Their rows would
 * all seem to have been deleted, so such a source must not be repaired.
 */
#pragma once

#include "freshet/upstream/comparison.h"
#include "source_call.h"

/* Fails unless the comparison covers every topic that the source has read so far. */
bool topics_check_compared(const SourceCall *source, Comparison *comparison, Error *err);
