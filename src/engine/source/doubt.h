/*
 * Decides whether a source's mirror can be taken for its upstream table. It cannot while a snapshot
 * is being read, or while the events show that the mirror may be wrong. The source then goes on
 * reading, because later events can end the doubt, but its tables keep their last result.
 *
 * The mirror finds snapshots and doubts in the events. This file adds what depends on time: when a
 * snapshot has ended on all partitions, and when a doubt has lasted long enough to be reported.
 */
#pragma once

#include "freshet/dataflow/source_node.h"
#include "position.h"

/* The times are by the steady clock. */
typedef struct Doubts {
    const SourceNode *node;
    const ReadPosition *position;

    int64_t snapshot_row_ms;  /* when the last row of a snapshot was read */
    int64_t unsettled_ms;     /* since when a snapshot has been holding the tables; or 0 */
    int64_t unmatched_ms;     /* since when a keyless delete has been waiting for its row; or 0 */
    int64_t missing_toast_ms; /* since when a row has been waiting for a TOAST value; or 0 */
    /* While the source has no event: another source that its connector's snapshot has reached. */
    const SourceDef *snapshot_at;
    bool is_known_empty; /* the user has accepted that it has no event; a checkpoint holds this */
} Doubts;

void doubt_init(Doubts *doubts, const SourceNode *node, const ReadPosition *position,
                bool is_known_empty);

/* Call it for events that have been applied. */
void doubt_note_events(Doubts *doubts, const Event *events, size_t count, int64_t received_ms);

/* Call it every turn. It has the mirror settle a snapshot that has ended. */
void doubt_poll(Doubts *doubts);

void doubt_set_snapshot_at(Doubts *doubts, const SourceDef *other);

/* Whether learning where the topic ends now would let it settle a snapshot or confirm a doubt. */
bool doubt_wants_topic_end(const Doubts *doubts);

/* Whether all the source's tables are held. */
bool doubt_holds(const Doubts *doubts);

/* Whether the mirror has a doubt that cannot be explained by events that are still unread, nor
 * be ended by the pass that the mirror is busy with. */
bool doubt_is_certain(const Doubts *doubts);

/*
 * Returns the state that users see for the source, and sets `reason`. Returns NULL if nothing is in
 * doubt, or if the doubt should soon pass.
 */
const char *doubt_explain(const Doubts *doubts, Error *reason);

/* Adds the hint that lists the ways to end a doubt. */
void doubt_hint_remedies(const SourceDef *def, Error *err);

/*
 * Accepts the rows as they are, and the values of each column whose entry in `columns` is true.
 * Returns whether any of those was in doubt.
 */
bool doubt_accept(Doubts *doubts, const bool *columns);
