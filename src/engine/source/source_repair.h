/* Changes to a source that do not come from applying events, and that keep its mirror. */
#pragma once

#include "source.h"

/*
 * Call it every turn. It does a slice of the mirror's pass, and ends the checks and snapshots that
 * the source has read far enough for. Returns whether the source is waiting to learn where its
 * topic ends now.
 */
bool source_poll(Source *source);

/*
 * Settles the mirror's snapshots now. Returns false while the mirror is busy with that or with
 * another pass; call it again in a later turn.
 */
bool source_settle(Source *source);

/* Call it every turn. It ends the rereading of a snapshot once the source has caught up. */
void source_poll_rereading(Source *source);

/* The mirror has been changed. Its tables go on once a checkpoint has the change. */
void source_note_repair(Source *source);

/*
 * Rows from the upstream database have changed the mirror, so its topic alone no longer gives it.
 * The first also does what source_note_repair does. The second is for lookups, which are too
 * frequent for that: see UpstreamStatus.has_changed_values.
 */
void source_note_upstream_repair(Source *source);
void source_note_changed_values(Source *source, int64_t now_ms);

/* Whether it has stopped at an event with a label that its enum lacks. */
bool source_has_stopped_at_label(const Source *source);

/* Whether it has stopped, and neither its backup nor its upstream database will let it go on. */
bool source_has_stopped_for_good(const Source *source);

/* A prefix for state that lasts only while the source is open. */
const char *source_temporary_prefix(const Source *source, Arena *arena);

/* Stops the source until a snapshot arrives at offsets after `began`. */
void source_start_resync(Source *source, const Offsets *began);

/*
 * These skip events that Kafka has lost, and the source must be opened again afterwards.
 * source_skip_to_snapshot continues at a snapshot that no resync asked for, which must then prove
 * to be complete. source_skip_gap continues at the first event that Kafka still has.
 * source_skip_to_end continues at the topic's end, and leaves the rest to a reconciliation.
 */
void source_skip_to_snapshot(Source *source, const Offsets *from, bool may_be_filtered);
void source_skip_gap(Source *source);
void source_skip_to_end(Source *source);
