/* See doubt.h. */
#include "doubt.h"

#include "engine/table/table.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

enum {
    QUIET_MS = 2000,    /* without a row, for a snapshot that does not mark its end */
    PATIENCE_MS = 5000, /* before a hold that should pass by itself is reported */
    /* The row that ends a snapshot may be in a topic that no source reads. */
    NEXT_TABLE_MS = 60 * 60 * 1000,
};

void doubt_note_events(Feed *feed, const Event *events, size_t count)
{
    if (mirror_snapshot_stage(feed->mirror) == STAGE_SETTLED)
        return;
    for (size_t i = 0; i < count; i++) {
        if (snapshot_is_consistent(events[i].snapshot)) {
            feed->doubts.snapshot_ms = clock_steady_ms();
            return;
        }
    }
}

static bool may_settle(const Feed *feed, SnapshotStage stage)
{
    int64_t last_row_ms = feed->doubts.snapshot_ms;
    if (stage == STAGE_ENDED)
        return feed->partitions == 1 || feed_has_read_since(feed, last_row_ms + IN_FLIGHT_MS);
    return stage == STAGE_UNMARKED && feed_has_read_since(feed, last_row_ms + QUIET_MS);
}

static void note_since(int64_t *since_ms, bool holds)
{
    if (!holds || !*since_ms)
        *since_ms = holds ? clock_steady_ms() : 0;
}

void doubt_steer(Feed *feed)
{
    Doubts *doubts = &feed->doubts;
    SnapshotStage stage = mirror_snapshot_stage(feed->mirror);
    note_since(&doubts->unsettled_ms, stage != STAGE_SETTLED);
    if (!doubts->snapshot_ms)
        doubts->snapshot_ms = doubts->unsettled_ms;
    if (may_settle(feed, stage)) {
        mirror_settle(feed->mirror);
        doubts->unsettled_ms = 0;
    }
    note_since(&doubts->unmatched_ms, mirror_doubt(feed->mirror) == DOUBT_UNMATCHED);
}

/* The topic's name without its last two parts. It is empty if a router has chosen the name. */
static Bytes connector_of(const Feed *feed)
{
    const char *topic = feed->source->topic, *dot = strrchr(topic, '.');
    dot = dot ? memrchr(topic, '.', (size_t)(dot - topic)) : NULL;
    return bytes_of(topic, dot ? (size_t)(dot - topic) : 0);
}

static const Feed *find_snapshot_at(const Feed *feeds, size_t count, Bytes connector)
{
    const Feed *found = NULL;
    SnapshotProgress all = { 0 };
    for (const Feed *feed = feeds; connector.len && feed < feeds + count; feed++) {
        if (feed->is_away || !bytes_equal(connector_of(feed), connector))
            continue;
        SnapshotProgress own = mirror_snapshot_progress(feed->mirror);
        all.ended = MAX(all.ended, own.ended);
        if (own.begun > all.begun && (mirror_snapshot_stage(feed->mirror) == STAGE_UNDER_WAY ||
                                      clock_wall_ms() < feed->kafka_time_ms + NEXT_TABLE_MS)) {
            all.begun = own.begun;
            found = feed;
        }
    }
    return all.begun > all.ended ? found : NULL;
}

void doubt_find_unreached(Feed *feeds, size_t count)
{
    Bytes connector = { 0 };
    const Feed *snapshot_at = NULL;
    for (Feed *feed = feeds; feed < feeds + count; feed++) {
        feed->doubts.snapshot_at = NULL;
        if (feed->is_away || feed->partitions == 0 || feed_has_state(feed) || feed->doubts.is_empty)
            continue;
        if (!bytes_equal(connector, connector_of(feed))) {
            connector = connector_of(feed);
            snapshot_at = find_snapshot_at(feeds, count, connector);
        }
        feed->doubts.snapshot_at = snapshot_at;
    }
}

/* On a topic of several partitions, the insert may only not have been read yet. */
static bool is_certain(const Feed *feed, Doubt doubt)
{
    int64_t since_ms = feed->doubts.unmatched_ms;
    return doubt != DOUBT_UNMATCHED || feed->partitions == 1 ||
           (since_ms && feed_has_read_since(feed, since_ms + QUIET_MS));
}

bool doubt_wants_survey(const Feed *feed)
{
    SnapshotStage stage = mirror_snapshot_stage(feed->mirror);
    return stage == STAGE_ENDED || stage == STAGE_UNMARKED ||
           (stage == STAGE_SETTLED && !is_certain(feed, mirror_doubt(feed->mirror)));
}

bool doubt_holds(const Feed *feed)
{
    return feed->doubts.snapshot_at || mirror_snapshot_stage(feed->mirror) != STAGE_SETTLED ||
           mirror_doubt(feed->mirror) != DOUBT_NONE;
}

static void hint_remedies(const Feed *feed, Error *err)
{
    const char *name = feed->source->name.display;
    error_hint(err,
               "Once the cause is gone, freshet source bootstrap %s --from CONNINFO or freshet "
               "source resync %s reads the table anew. freshet source accept %s goes on with the "
               "rows as they are.",
               name, name, name);
}

static const char *explain_snapshot(const Feed *feed, Error *reason)
{
    int64_t since_ms = feed->doubts.unsettled_ms;
    if (mirror_check_snapshots(feed->mirror, reason)) {
        if (!since_ms || clock_steady_ms() < since_ms + PATIENCE_MS)
            return NULL;
        error_fill(reason, SQLSTATE_WRONG_STATE, "a snapshot is being read");
    }
    error_hint(reason,
               "Its tables go on when it ends; see that the connector runs. If the rest will never "
               "come, freshet source accept %s goes on without it.",
               feed->source->name.display);
    return "waiting";
}

static const char *explain_unreached(const Feed *feed, Error *reason)
{
    error_fill(reason, SQLSTATE_WRONG_STATE,
               "its topic is empty, and the snapshot that has reached source \"%s\" has not been "
               "seen to end",
               feed->doubts.snapshot_at->source->name.display);
    error_hint(
        reason,
        "Its tables go on when its rows come, or when the connector streams a change. If the "
        "table is empty, freshet source accept %s goes on now.",
        feed->source->name.display);
    return "waiting";
}

const char *doubt_explain(const Feed *feed, Error *reason)
{
    if (feed->doubts.snapshot_at && feed->caught_up)
        return explain_unreached(feed, reason);
    if (mirror_snapshot_stage(feed->mirror) != STAGE_SETTLED)
        return explain_snapshot(feed, reason);
    Doubt doubt = mirror_doubt(feed->mirror);
    if (doubt == DOUBT_NONE || !is_certain(feed, doubt))
        return NULL;
    mirror_explain(feed->mirror, reason);
    const char *name = feed->source->name.display;
    if (doubt == DOUBT_OMITTED)
        error_hint(
            reason,
            "If it had no filter, freshet source resync %s --finished takes it for the whole "
            "table. If it had one, freshet source accept %s keeps the other rows too.",
            name, name);
    else
        hint_remedies(feed, reason);
    return "doubtful";
}

bool doubt_check_columns(const Table *table, Error *err)
{
    for (size_t n = 0; n < table->lineage_count; n++) {
        const Table *reader = table->lineage[n];
        for (size_t i = 0; i < reader->input_count; i++) {
            const Input *input = &reader->inputs[i];
            if (!input->feed || mirror_check_columns(input->feed->mirror, input->columns, err))
                continue;
            if (err) {
                hint_remedies(input->feed, err);
                error_context(err, "source \"%s\"", input->feed->source->name.display);
            }
            return false;
        }
    }
    return true;
}

bool doubt_stands(const Table *table)
{
    bool is_settled = true;
    for (size_t i = 0; i < table->target.source_count; i++) {
        const Feed *feed = table->feeds[i];
        Doubt doubt = mirror_doubt(feed->mirror);
        if (!feed->caught_up || mirror_snapshot_stage(feed->mirror) != STAGE_SETTLED)
            is_settled = false;
        else if (doubt != DOUBT_NONE && is_certain(feed, doubt))
            return true;
    }
    return is_settled && !doubt_check_columns(table, NULL);
}

bool doubt_accept(Feed *feed)
{
    size_t width = feed->source->schema.count;
    bool *columns = MEM_NEW(bool, width);
    for (size_t i = 0; i < feed->readers.count; i++) {
        const Reading *reading = &feed->readers.list[i];
        for (size_t column = 0; column < width; column++)
            columns[column] |= reading->table->inputs[reading->input].columns[column];
    }
    bool was_held = doubt_holds(feed) || !mirror_check_columns(feed->mirror, columns, NULL);
    mirror_accept(feed->mirror, columns);
    feed->doubts.is_empty |= feed->doubts.snapshot_at != NULL;
    feed->doubts.snapshot_at = NULL;
    free(columns);
    return was_held;
}
