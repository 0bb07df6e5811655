/* Finds the newest record of a topic without reading all of it. */
#pragma once

#include "freshet/kafka/browser.h"

/* Visits the last committed messages of each partition, oldest first: at least one, if it has any.
 */
bool tail_read(Browser *reader, const char *topic, const Extent *watermarks,
               MessageVisitor *visitor, void *context, Error *err);
