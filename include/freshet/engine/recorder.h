/* Writes recordings, which cdc/recording.h describes. Neither call disturbs a running worker. */
#pragma once

#include <stdio.h>

#include "freshet/engine/range.h"

bool record_range(const Config *config, BlockingReader *reader, const Range *range, FILE *out,
                  uint64_t *count, Error *err);

/* The mirror as the newest checkpoint has it. */
bool record_mirror(const Config *config, const SourceDef *source, FILE *out, uint64_t *count,
                   Error *err);

/* As far as the worker's state folder or its catalog can be asked. */
bool source_was_bootstrapped(const Config *config, const SourceDef *source);
