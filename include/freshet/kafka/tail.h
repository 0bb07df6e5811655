/* Finds the newest record of a topic without reading all of it. */
#pragma once

#include "freshet/kafka/blocking_reader.h"

/*
 * Calls the visitor for the last committed messages of each partition, oldest first. That is at
 * least one message, if the partition has any.
 */
bool tail_read(BlockingReader *reader, const char *topic, const Watermarks *watermarks,
               MessageVisitor *visitor, void *context, Error *err);
