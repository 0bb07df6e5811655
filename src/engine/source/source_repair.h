/* Changes to a source that do not come from applying events, and that keep its mirror. */
#pragma once

#include "source.h"

/*
 * Call it every turn. It ends the checks and snapshots that the source has read far enough for.
 * Returns whether the source is waiting to learn where its topic ends now.
 */
bool source_poll(Source *source);

/* Call it every turn. It ends the rereading of a snapshot once the source has caught up. */
void source_poll_rereading(Source *source);

/* The mirror has been changed. Its tables go on once a checkpoint has the change. */
void source_note_repair(Source *source);

/* Stops the source until a snapshot arrives at offsets after `began`. */
void source_start_resync(Source *source, const Offsets *began);

/*
 * These two skip events that Kafka has lost, and the source must be opened again afterwards.
 * source_skip_to_snapshot continues at a snapshot that no resync asked for, which must then prove
 * to be complete. source_skip_gap continues at the first event that Kafka still has.
 */
void source_skip_to_snapshot(Source *source, const Offsets *from, bool may_be_filtered);
void source_skip_gap(Source *source);
