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

void doubt_note_events(Source *source, const Event *events, size_t count)
{
    if (mirror_snapshot_stage(source->mirror) == STAGE_SETTLED)
        return;
    for (size_t i = 0; i < count; i++) {
        if (snapshot_is_consistent(events[i].snapshot)) {
            source->doubts.snapshot_ms = clock_steady_ms();
            return;
        }
    }
}

static bool may_settle(const Source *source, SnapshotStage stage)
{
    int64_t last_row_ms = source->doubts.snapshot_ms;
    if (stage == STAGE_ENDED)
        return source->partitions == 1 || source_has_read_since(source, last_row_ms + IN_FLIGHT_MS);
    return stage == STAGE_UNMARKED && source_has_read_since(source, last_row_ms + QUIET_MS);
}

static void note_since(int64_t *since_ms, bool holds)
{
    if (!holds || !*since_ms)
        *since_ms = holds ? clock_steady_ms() : 0;
}

void doubt_steer(Source *source)
{
    Doubts *doubts = &source->doubts;
    SnapshotStage stage = mirror_snapshot_stage(source->mirror);
    note_since(&doubts->unsettled_ms, stage != STAGE_SETTLED);
    if (!doubts->snapshot_ms)
        doubts->snapshot_ms = doubts->unsettled_ms;
    if (may_settle(source, stage)) {
        mirror_settle(source->mirror);
        doubts->unsettled_ms = 0;
    }
    note_since(&doubts->unmatched_ms, mirror_doubt(source->mirror) == DOUBT_UNMATCHED);
}

/* The topic's name without its last two parts. It is empty if a router has chosen the name. */
static Bytes connector_of(const Source *source)
{
    const char *topic = source->def->topic, *dot = strrchr(topic, '.');
    dot = dot ? memrchr(topic, '.', (size_t)(dot - topic)) : NULL;
    return bytes_of(topic, dot ? (size_t)(dot - topic) : 0);
}

static const Source *find_snapshot_at(const Source *sources, size_t count, Bytes connector)
{
    const Source *found = NULL;
    SnapshotProgress all = { 0 };
    for (const Source *source = sources; connector.len && source < sources + count; source++) {
        if (source->is_remote || !bytes_equal(connector_of(source), connector))
            continue;
        SnapshotProgress own = mirror_snapshot_progress(source->mirror);
        all.ended = MAX(all.ended, own.ended);
        if (own.begun > all.begun && (mirror_snapshot_stage(source->mirror) == STAGE_UNDER_WAY ||
                                      clock_wall_ms() < source->kafka_time_ms + NEXT_TABLE_MS)) {
            all.begun = own.begun;
            found = source;
        }
    }
    return all.begun > all.ended ? found : NULL;
}

void doubt_find_unreached(Source *sources, size_t count)
{
    Bytes connector = { 0 };
    const Source *snapshot_at = NULL;
    for (Source *source = sources; source < sources + count; source++) {
        source->doubts.snapshot_at = NULL;
        if (source->is_remote || source->partitions == 0 || source_has_state(source) ||
            source->doubts.is_empty)
            continue;
        if (!bytes_equal(connector, connector_of(source))) {
            connector = connector_of(source);
            snapshot_at = find_snapshot_at(sources, count, connector);
        }
        source->doubts.snapshot_at = snapshot_at;
    }
}

/* On a topic of several partitions, the insert may only not have been read yet. */
static bool is_certain(const Source *source, Doubt doubt)
{
    int64_t since_ms = source->doubts.unmatched_ms;
    return doubt != DOUBT_UNMATCHED || source->partitions == 1 ||
           (since_ms && source_has_read_since(source, since_ms + QUIET_MS));
}

bool doubt_wants_survey(const Source *source)
{
    SnapshotStage stage = mirror_snapshot_stage(source->mirror);
    return stage == STAGE_ENDED || stage == STAGE_UNMARKED ||
           (stage == STAGE_SETTLED && !is_certain(source, mirror_doubt(source->mirror)));
}

bool doubt_holds(const Source *source)
{
    return source->doubts.snapshot_at || mirror_snapshot_stage(source->mirror) != STAGE_SETTLED ||
           mirror_doubt(source->mirror) != DOUBT_NONE;
}

static void hint_remedies(const Source *source, Error *err)
{
    const char *name = source->def->name.display;
    error_hint(err,
               "Once the cause is gone, freshet source bootstrap %s --from CONNINFO or freshet "
               "source resync %s reads the table anew. freshet source accept %s goes on with the "
               "rows as they are.",
               name, name, name);
}

static const char *explain_snapshot(const Source *source, Error *reason)
{
    int64_t since_ms = source->doubts.unsettled_ms;
    if (mirror_check_snapshots(source->mirror, reason)) {
        if (!since_ms || clock_steady_ms() < since_ms + PATIENCE_MS)
            return NULL;
        error_fill(reason, SQLSTATE_WRONG_STATE, "a snapshot is being read");
    }
    error_hint(reason,
               "Its tables go on when it ends; see that the connector runs. If the rest will never "
               "come, freshet source accept %s goes on without it.",
               source->def->name.display);
    return "waiting";
}

static const char *explain_unreached(const Source *source, Error *reason)
{
    error_fill(reason, SQLSTATE_WRONG_STATE,
               "its topic is empty, and the snapshot that has reached source \"%s\" has not been "
               "seen to end",
               source->doubts.snapshot_at->def->name.display);
    error_hint(
        reason,
        "Its tables go on when its rows come, or when the connector streams a change. If the "
        "table is empty, freshet source accept %s goes on now.",
        source->def->name.display);
    return "waiting";
}

const char *doubt_explain(const Source *source, Error *reason)
{
    if (source->doubts.snapshot_at && source->caught_up)
        return explain_unreached(source, reason);
    if (mirror_snapshot_stage(source->mirror) != STAGE_SETTLED)
        return explain_snapshot(source, reason);
    Doubt doubt = mirror_doubt(source->mirror);
    if (doubt == DOUBT_NONE || !is_certain(source, doubt))
        return NULL;
    mirror_explain(source->mirror, reason);
    const char *name = source->def->name.display;
    if (doubt == DOUBT_OMITTED)
        error_hint(
            reason,
            "If it had no filter, freshet source resync %s --finished takes it for the whole "
            "table. If it had one, freshet source accept %s keeps the other rows too.",
            name, name);
    else
        hint_remedies(source, reason);
    return "doubtful";
}

bool doubt_check_columns(const Table *table, Error *err)
{
    for (size_t n = 0; n < table->lineage_count; n++) {
        const Table *reader = table->lineage[n];
        for (size_t i = 0; i < reader->input_count; i++) {
            const Input *input = &reader->inputs[i];
            if (!input->source || mirror_check_columns(input->source->mirror, input->columns, err))
                continue;
            if (err) {
                hint_remedies(input->source, err);
                error_context(err, "source \"%s\"", input->source->def->name.display);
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
        const Source *source = table->sources[i];
        Doubt doubt = mirror_doubt(source->mirror);
        if (!source->caught_up || mirror_snapshot_stage(source->mirror) != STAGE_SETTLED)
            is_settled = false;
        else if (doubt != DOUBT_NONE && is_certain(source, doubt))
            return true;
    }
    return is_settled && !doubt_check_columns(table, NULL);
}

bool doubt_accept(Source *source)
{
    size_t width = source->def->schema.count;
    bool *columns = MEM_NEW(bool, width);
    for (size_t i = 0; i < source->readers.count; i++) {
        const Reading *reading = &source->readers.list[i];
        for (size_t column = 0; column < width; column++)
            columns[column] |= reading->table->inputs[reading->input].columns[column];
    }
    bool was_held = doubt_holds(source) || !mirror_check_columns(source->mirror, columns, NULL);
    mirror_accept(source->mirror, columns);
    source->doubts.is_empty |= source->doubts.snapshot_at != NULL;
    source->doubts.snapshot_at = NULL;
    free(columns);
    return was_held;
}
