/* Marks the values of a keyed row that may be wrong, judging by the row's earlier values. */
#include "freshet/cdc/unsent.h"
#include "freshet/types/row.h"
#include "keyed_entry.h"

/* PostgreSQL uses TOAST from about 2 kB, but it stores arrays less compactly than Freshet. */
enum { LARGE_VALUE_BYTES = 500 };

/*
 * For these types Debezium has no placeholder, and sends null if an update does not change a TOAST
 * value. An array of dates has a placeholder only in some modes.
 */
static bool lacks_placeholder(const SourceDef *source, Type type)
{
    TypeId id = type.id, element = ELEMENT_OF(id);
    if (unsent_lacks_placeholder(type))
        return true;
    if (element == TYPE_BYTEA)
        return source->binary_handling != BINARY_BYTES &&
               (type_is_array(id) || source->binary_handling != BINARY_HEX);
    return id == TYPE_NUMERIC ||
           (type_is_array(id) && !type_is_collatable(element) && element != TYPE_JSON &&
            element != TYPE_JSONB && element != TYPE_INT4 && element != TYPE_INT8 &&
            element != TYPE_UUID);
}

/* A flat event need not give its operation or its kind of database, so it may be an update. */
static bool may_leave_values_alone(const SourceDef *source, const Event *event)
{
    if (source->envelope == ENVELOPE_FLAT)
        return event->snapshot == SNAPSHOT_NONE && event->database <= DATABASE_POSTGRES;
    return event->op == EVENT_UPDATE && event->database == DATABASE_POSTGRES && !event->has_before;
}

static void mark_lost_values(Mirror *mirror, const Event *event, const KeyedEntry *old)
{
    const SourceDef *source = mirror->options.source;
    SuspectValues *suspects = &mirror->suspects;
    Bytes before = old->row, after = event->row;
    for (size_t column = 0; column < source->schema.count; column++) {
        Type type = source->schema.columns[column].type;
        Value was = value_decode(type, &before), is = value_decode(type, &after);
        if (!is.null || (event->unchanged && event->unchanged[column]) ||
            !lacks_placeholder(source, type))
            continue;
        if (suspects_has_mark(suspects, old->marks, column, SUSPECT_LOST))
            suspects_keep_mark(suspects, column, old->marks);
        else if (!was.null && was.len >= LARGE_VALUE_BYTES)
            suspects_mark(suspects, column, SUSPECT_LOST);
    }
}

/* Compaction removes a key's older events first, so a row from after the gap has missed none. */
static void mark_kept_values(Mirror *mirror, const IncomingEvent *incoming, const KeyedEntry *old)
{
    const MirrorPartition *partition = incoming->partition;
    bool may_be_outdated = partition->has_gap && !stamp_precedes(partition->before_gap, old->stamp);
    for (size_t column = 0; column < mirror->suspects.width; column++) {
        if (!incoming->event->unchanged[column])
            continue;
        if (may_be_outdated)
            suspects_mark(&mirror->suspects, column, SUSPECT_OUTDATED);
        suspects_keep_mark(&mirror->suspects, column, old->marks);
    }
}

static void mark_inexact_values(Mirror *mirror, const Event *event)
{
    const Schema *schema = &mirror->options.source->schema;
    SuspectValues *suspects = &mirror->suspects;
    Bytes row = event->row;
    for (size_t column = 0; column < mirror->lookups.inexact_width; column++) {
        Type type = schema->columns[column].type;
        Value value = value_decode(type, &row);
        bool is_marked = column < suspects->marks.len && suspects->marks.data[column];
        if (!is_marked && value_may_be_inexact(type, value))
            suspects_mark(suspects, column, SUSPECT_INEXACT);
    }
}

Bytes keyed_find_suspects(Mirror *mirror, const IncomingEvent *incoming, const KeyedEntry *old)
{
    const Event *event = incoming->event;
    suspects_start_row(&mirror->suspects, event);
    if (event->database <= DATABASE_POSTGRES)
        mark_inexact_values(mirror, event);
    for (size_t column = 0; event->lacked && column < mirror->suspects.width; column++) {
        if (event->lacked[column] && !mirror->suspects.accepted[column])
            suspects_mark(&mirror->suspects, column, SUSPECT_UNSENT);
    }
    if (event->unchanged && entry_has_values(old))
        mark_kept_values(mirror, incoming, old);
    if ((old->row.len >= LARGE_VALUE_BYTES || old->marks.len) &&
        may_leave_values_alone(mirror->options.source, event))
        mark_lost_values(mirror, event, old);
    return buf_bytes(&mirror->suspects.marks);
}
