/* Applies the reader's batches to a source, whose mirror passes the changes into the dataflow. */
#pragma once

#include "source.h"

/* Whether the batch has events for the mirror, and is neither outdated nor part of a key check. */
bool source_wants_events(const Source *source, const Batch *batch);

/* Applies the batch, or buffers it at the gate. A bad event stops the source, or is skipped. */
void source_take_batch(Source *source, Batch *batch);

/* Applies all the events that wait at the gate. */
void source_release_buffered(Source *source);

/* Applies the events at the gate that one transaction needs: see gate_take_transaction. */
void source_release_transaction(Source *source, uint64_t identity, bool searches_all);

/* Skips the bad event that the source has stopped at, and lets it go on. */
void source_skip_bad_event(Source *source);
