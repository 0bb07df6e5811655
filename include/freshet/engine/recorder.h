/*
 * Writes recordings, in the format that cdc/recording.h describes. Recording does not disturb a
 * running worker.
 */
#pragma once

#include <stdio.h>

#include "freshet/engine/topic_range.h"

/* Records the messages in a range of a topic. Adds their number to `count`. */
bool record_range(const Config *config, BlockingReader *reader, const TopicRange *range, FILE *out,
                  uint64_t *count, Error *err);

/* Records the source's rows as they are in the newest checkpoint. Adds their number to `count`. */
bool record_mirror(const Config *config, const SourceDef *source, FILE *out, uint64_t *count,
                   Error *err);
