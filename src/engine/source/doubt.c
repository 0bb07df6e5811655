/* Tracks how long a source's snapshots and doubts have lasted, and builds their messages. */
#include "doubt.h"

#include "freshet/base/clock.h"

enum {
    QUIET_MS = 2000,        /* a snapshot without an end mark ends after this long idle */
    REPORT_AFTER_MS = 5000, /* for a hold that should pass by itself */
};

void doubt_init(Doubts *doubts, const SourceNode *node, const ReadPosition *position,
                bool is_known_empty)
{
    *doubts = (Doubts){ .node = node, .position = position, .is_known_empty = is_known_empty };
}

static SnapshotStage stage_of(const Doubts *doubts)
{
    return mirror_snapshot_stage(doubts->node->mirror);
}

/* Keeps in `since_ms` the time from which a condition has been true, or 0 while it is false. */
static void track_since(int64_t *since_ms, bool is_true, int64_t now_ms)
{
    if (!is_true || !*since_ms)
        *since_ms = is_true ? now_ms : 0;
}

void doubt_note_events(Doubts *doubts, const Event *events, size_t count, int64_t received_ms)
{
    track_since(&doubts->missing_toast_ms, !mirror_has_all_values(doubts->node->mirror),
                received_ms);
    if (stage_of(doubts) == STAGE_SETTLED)
        return;
    for (size_t i = 0; i < count; i++) {
        if (snapshot_is_consistent(events[i].snapshot)) {
            doubts->snapshot_row_ms = clock_steady_ms();
            return;
        }
    }
}

/* Whether every row of the snapshot has been read, from all partitions. */
static bool has_snapshot_ended(const Doubts *doubts, SnapshotStage stage)
{
    const ReadPosition *position = doubts->position;
    if (stage == STAGE_ENDED)
        return position->partition_count == 1 ||
               position_has_read_since(position, doubts->snapshot_row_ms + IN_FLIGHT_MS);
    return stage == STAGE_UNMARKED &&
           position_has_read_since(position, doubts->snapshot_row_ms + QUIET_MS);
}

/* These two pass by themselves if the event that ends them is in another partition. */
static bool awaits_other_event(const Mirror *mirror)
{
    return mirror_doubt(mirror) == DOUBT_UNMATCHED || mirror_doubt(mirror) == DOUBT_CLASH;
}

void doubt_poll(Doubts *doubts)
{
    Mirror *mirror = doubts->node->mirror;
    SnapshotStage stage = stage_of(doubts);
    int64_t now_ms = clock_steady_ms();
    track_since(&doubts->unsettled_ms, stage != STAGE_SETTLED, now_ms);
    if (!doubts->snapshot_row_ms)
        doubts->snapshot_row_ms = doubts->unsettled_ms;
    if (has_snapshot_ended(doubts, stage)) {
        mirror_begin_settling(mirror);
        doubts->unsettled_ms = 0;
    }
    track_since(&doubts->unmatched_ms, awaits_other_event(mirror), now_ms);
}

void doubt_set_snapshot_at(Doubts *doubts, const SourceDef *other)
{
    doubts->snapshot_at = other;
}

/* On a topic of several partitions, the insert that a delete lacks may simply be unread yet. So may
 * the delete of a row that has moved. */
static bool insert_may_be_unread(const Doubts *doubts)
{
    int64_t since_ms = doubts->unmatched_ms;
    return awaits_other_event(doubts->node->mirror) && doubts->position->partition_count != 1 &&
           !(since_ms && position_has_read_since(doubts->position, since_ms + QUIET_MS));
}

bool doubt_is_certain(const Doubts *doubts)
{
    const Mirror *mirror = doubts->node->mirror;
    return mirror_doubt(mirror) != DOUBT_NONE && !mirror_is_busy(mirror) &&
           !insert_may_be_unread(doubts);
}

bool doubt_wants_topic_end(const Doubts *doubts)
{
    SnapshotStage stage = stage_of(doubts);
    return stage == STAGE_ENDED || stage == STAGE_UNMARKED ||
           (stage == STAGE_SETTLED && insert_may_be_unread(doubts));
}

bool doubt_holds(const Doubts *doubts)
{
    return doubts->snapshot_at || stage_of(doubts) != STAGE_SETTLED ||
           mirror_doubt(doubts->node->mirror) != DOUBT_NONE;
}

void doubt_hint_remedies(const SourceDef *def, Error *err)
{
    const char *name = def->name.display;
    error_hint(err,
               "Once the cause is gone, freshet source bootstrap %s --from CONNINFO or freshet "
               "source resync %s reads the table anew. freshet source accept %s goes on with the "
               "rows as they are.",
               name, name, name);
}

static const char *explain_snapshot(const Doubts *doubts, Error *reason)
{
    int64_t since_ms = doubts->unsettled_ms;
    if (mirror_check_snapshots(doubts->node->mirror, reason)) {
        if (!since_ms || clock_steady_ms() < since_ms + REPORT_AFTER_MS)
            return NULL;
        error_fill(reason, SQLSTATE_WRONG_STATE, "a snapshot is being read");
    }
    error_hint(reason,
               "Its tables go on when it ends; see that the connector runs. If the rest will never "
               "come, freshet source accept %s goes on without it.",
               doubts->node->def->name.display);
    return "waiting";
}

static const char *explain_unreached(const Doubts *doubts, Error *reason)
{
    error_fill(reason, SQLSTATE_WRONG_STATE,
               "its topic is empty, and the snapshot that has reached source \"%s\" has not been "
               "seen to end",
               doubts->snapshot_at->name.display);
    error_hint(
        reason,
        "Its tables go on when its rows come, or when the connector streams a change. If the "
        "table is empty, freshet source accept %s goes on now.",
        doubts->node->def->name.display);
    return "waiting";
}

const char *doubt_explain(const Doubts *doubts, Error *reason)
{
    const SourceNode *node = doubts->node;
    if (doubts->snapshot_at && doubts->position->caught_up)
        return explain_unreached(doubts, reason);
    if (stage_of(doubts) != STAGE_SETTLED)
        return explain_snapshot(doubts, reason);
    if (!doubt_is_certain(doubts))
        return NULL;

    mirror_explain_doubt(node->mirror, reason);
    if (reason->hint)
        return "doubtful";
    const char *name = node->def->name.display;
    if (mirror_doubt(node->mirror) == DOUBT_OMITTED)
        error_hint(
            reason,
            "If it had no filter, freshet source resync %s --finished takes it for the whole "
            "table. If it had one, freshet source accept %s keeps the other rows too.",
            name, name);
    else
        doubt_hint_remedies(node->def, reason);
    return "doubtful";
}

bool doubt_accept(Doubts *doubts, const bool *columns)
{
    Mirror *mirror = doubts->node->mirror;
    bool was_held = doubt_holds(doubts) || !mirror_check_columns(mirror, columns, NULL);
    mirror_accept(mirror, columns);
    doubts->is_known_empty |= doubts->snapshot_at != NULL;
    doubts->snapshot_at = NULL;
    return was_held;
}
