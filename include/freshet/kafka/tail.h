/* Finds the newest record of a topic without reading all of it. */
#pragma once

#include "freshet/kafka/browser.h"

/* Visits the last committed messages of each partition, oldest first: at least one, if it has any.
 */
bool tail_read(Browser *browser, const char *topic, const Extent *extent, MessageVisitor *visit,
               void *context, Error *err);
