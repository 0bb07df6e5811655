/* Compares an event with an entry that came from another partition, table or Kafka key. */
#include "keyed_origins.h"

#include "freshet/kafka/partition_map.h"
#include "key_clashes.h"

/* The table of an entry. A lone tombstone names none. */
static uint32_t owner_of(const Mirror *mirror, const KeyedEntry *stored)
{
    return stored->flags & FROM_TOMBSTONE ? TABLE_UNKNOWN : entry_table(mirror, stored);
}

bool keyed_is_from_upstream(const Mirror *mirror, const Event *event, const KeyedEntry *stored)
{
    bool events_say_more =
        stamp_is_known(stamp_of(event)) || event->table ||
        (event_is_tombstone(event) && mirror->options.source->envelope != ENVELOPE_FLAT);
    return entry_has_values(stored) && !stamp_is_known(stored->stamp) &&
           owner_of(mirror, stored) == TABLE_UNKNOWN &&
           ((stored->flags & IN_SNAPSHOT) || events_say_more);
}

/*
 * Returns a negative number if the event is older than the entry, and 0 if nothing tells. A change
 * that was committed after a snapshot can have a lower position than the snapshot's rows.
 */
static int compare_age(const Event *event, const KeyedEntry *stored)
{
    SourceStamp own = stamp_of(event), other = stored->stamp;
    bool is_streamed = event->snapshot == SNAPSHOT_NONE;
    if (is_streamed == ((stored->flags & IN_SNAPSHOT) != 0) && own.position && other.position) {
        SourceStamp change = is_streamed ? own : other, snapshot = is_streamed ? other : own;
        bool follows = !stamp_precedes(change, snapshot) ||
                       (event->database == DATABASE_POSTGRES && change.time_ms > snapshot.time_ms);
        return follows == is_streamed ? 1 : -1;
    }
    if (own.position && own.position == other.position && (stored->order[0] || stored->order[1]))
        return position_compare(
            event->key_position,
            (LogPosition){ other.position, stored->order[0], stored->order[1] });
    return stamp_precedes(other, own) - stamp_precedes(own, other);
}

static bool is_name_prefix(const MirrorTable *table, const MirrorTable *other)
{
    return table != other && table->upstream.id && other->upstream.id &&
           bytes_starts_with(bytes_str(other->upstream.name), bytes_str(table->upstream.name));
}

/*
 * Debezium takes a snapshot of a partitioned table as well as of its partitions, but streams only
 * the changes of the partitions. So nothing ever deletes the rows of the parent.
 */
static bool is_parent(const MirrorTables *tables, uint32_t number)
{
    for (size_t i = 0; i < tables->count; i++) {
        const uint32_t *pair = tables->list[i]->pair;
        if (pair[1] && (pair[0] == number || pair[1] == number) &&
            is_name_prefix(tables->list[number], tables->list[pair[pair[0] == number]]))
            return true;
    }
    return false;
}

static void displace(Mirror *mirror, const IncomingEvent *incoming, DisplacedRow row,
                     uint32_t stored_table)
{
    if (!mirror->allows_overlap && !is_parent(&mirror->tables, row.table))
        clash_add(mirror, incoming, row, stored_table);
}

/* The first row that two tables share shows that one may be the other's parent. */
static void pair_tables(Mirror *mirror, const IncomingEvent *incoming, KeyedEntry *stored)
{
    MirrorTables *tables = &mirror->tables;
    uint32_t owner = entry_table(mirror, stored), table = incoming->table->number;
    if (tables_are_paired(tables, tables_named(tables, owner)->number, table))
        return;
    tables_pair(tables, owner, table);
    if (is_parent(tables, owner) || is_parent(tables, table))
        clashes_remove_table(mirror, is_parent(tables, owner) ? owner : table);
    *stored = entry_find(mirror, incoming->key);
}

static bool is_in_same_database(const Mirror *mirror, const Event *event, uint32_t owner)
{
    const UpstreamTable *other = &tables_named(&mirror->tables, owner)->upstream;
    return !event->table || !other->id || other->database == event->table->database;
}

/* Without an insert, another table's name shows only that the table has been renamed. */
static bool is_renamed(const Mirror *mirror, const Event *event, uint32_t owner, int age)
{
    return age > 0 && event->op != EVENT_INSERT && event->kafka_key != KAFKA_KEY_WIDER &&
           event->table && owner != TABLE_UNKNOWN && !mirror->is_compacted &&
           is_in_same_database(mirror, event, owner);
}

/* For an event that is about another row than the stored one. */
static Precedence weigh_other_row(Mirror *mirror, const IncomingEvent *incoming,
                                  const KeyedEntry *stored, int age)
{
    const Event *event = incoming->event;
    uint32_t owner = owner_of(mirror, stored), table = incoming->table->number;
    bool has_row = entry_has_values(stored);
    bool was_displaced = clash_remove(mirror, incoming);
    bool continues = !was_displaced && is_renamed(mirror, event, owner, age);
    if (event->op == EVENT_DELETE) {
        /* PostgreSQL's delete may lack the Kafka key's other columns, and so be about any row. */
        bool may_be_stored = !was_displaced && age > 0 && event->kafka_key == KAFKA_KEY_WIDER;
        if (has_row ? !continues && !may_be_stored : age <= 0)
            return PRECEDENCE_STORED;
    } else if (age < 0 && (has_row || is_in_same_database(mirror, event, owner))) {
        displace(mirror, incoming, (DisplacedRow){ table, event->partition }, owner);
        return PRECEDENCE_STORED;
    }
    if (has_row && !continues)
        displace(mirror, incoming, (DisplacedRow){ owner, stored->partition }, table);
    return PRECEDENCE_EVENT;
}

/* A change of the Kafka key is a delete and an insert at one position, and the insert is later. */
static Precedence weigh_same_row(Mirror *mirror, const Event *event, const KeyedEntry *stored,
                                 int age, Error *err)
{
    if (age != 0)
        return age > 0 ? PRECEDENCE_EVENT : PRECEDENCE_STORED;
    if (event->kafka_key == KAFKA_KEY_OTHER && !event->position) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION,
                   "the row has events in several partitions, and they have no log position");
        error_detail(err, "Its Kafka key is not the primary key, and has changed.");
        error_hint(err, "Key the messages by the primary key; or for flattened events, add the "
                        "source's position with add.fields.");
        return PRECEDENCE_UNKNOWN;
    }
    if (event->op == EVENT_DELETE)
        return PRECEDENCE_STORED;
    if (entry_has_values(stored) && event->snapshot == SNAPSHOT_NONE && !event->unchanged &&
        !bytes_equal(stored->row, event->row))
        mirror_raise_doubt(mirror, event,
                           "the row has another event at the same log position in another "
                           "partition, and nothing says which is later");
    return PRECEDENCE_EVENT;
}

/*
 * A Kafka key that is not the declared primary key may be the table's real one. Then two rows can
 * have the same declared key, and an update can change that key without saying so.
 */
static void check_declared_key(Mirror *mirror, const IncomingEvent *incoming,
                               const KeyedEntry *stored)
{
    const Event *event = incoming->event;
    if (mirror->is_compacted || mirror->lacks_events || mirror->has_missing_events)
        return;
    bool may_hide_key = event->op == EVENT_UPDATE
                            ? !event->has_before
                            : event->op == EVENT_DELETE && event->database == DATABASE_POSTGRES;
    if (!stored->found && may_hide_key && event->kafka_key == KAFKA_KEY_OTHER)
        clash_add(mirror, incoming, (DisplacedRow){ incoming->table->number, DISPLACED_UNSEEN },
                  incoming->table->number);

    if (event->op != EVENT_INSERT || !(stored->flags & HAS_ROW) || !stored->stamp.position ||
        stored->partition != event->partition || event->unchanged ||
        entry_table(mirror, stored) != incoming->table->number ||
        bytes_equal(stored->row, event->row))
        return;
    bool has_all_deletes =
        event->kafka_key == KAFKA_KEY_WIDER || !mirror_has_several_partitions(mirror);
    if (stored->flags & IN_SNAPSHOT
            ? snapshot_is_consistent(event->snapshot) && event->position == stored->stamp.position
            : event->snapshot == SNAPSHOT_NONE && has_all_deletes &&
                  event->position > stored->stamp.position)
        mirror_raise_doubt(mirror, event,
                           "a row was inserted with the primary key of another. The Kafka key has "
                           "other columns, so the declared key may not be the table's");
}

Precedence keyed_weigh_unusual(Mirror *mirror, const IncomingEvent *incoming, KeyedEntry *stored,
                               Error *err)
{
    const Event *event = incoming->event;
    if (event->key_is_unsure && event->key.len == 0) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION,
                   "the tombstone names no row: its Kafka key lacks the primary key");
        error_hint(err, "Set delete.tombstone.handling.mode=rewrite in the flattening transform.");
        return PRECEDENCE_UNKNOWN;
    }
    if (event->kafka_key != KAFKA_KEY_PRIMARY)
        check_declared_key(mirror, incoming, stored);
    if (event->kafka_key == KAFKA_KEY_OTHER && (event->op == EVENT_INSERT || event->before.len))
        clash_remove_unseen(mirror, incoming);
    if (!stored->found || stored->partition == event->partition ||
        keyed_is_from_upstream(mirror, event, stored))
        return PRECEDENCE_USUAL;

    uint32_t owner = owner_of(mirror, stored);
    bool are_named = event->table && owner != TABLE_UNKNOWN;
    bool is_other_topic =
        mirror->partition_map &&
        !partition_map_same_topic(mirror->partition_map, (size_t)stored->partition,
                                  (size_t)event->partition);
    bool is_other_table =
        are_named && !tables_include(&mirror->tables, owner, incoming->table->number);
    int age = compare_age(event, stored);
    if (is_other_table && keyed_is_same_row(mirror, incoming, stored)) {
        pair_tables(mirror, incoming, stored);
        return age < 0 || is_parent(&mirror->tables, incoming->table->number) ? PRECEDENCE_STORED
                                                                              : PRECEDENCE_EVENT;
    }
    if (is_other_table || (is_other_topic && !are_named) || event->kafka_key == KAFKA_KEY_WIDER)
        return weigh_other_row(mirror, incoming, stored, age);
    /* A bare key of another column passes for the primary key while the two happen to be equal. */
    bool may_be_key_change = event->op == EVENT_DELETE && event->position && age == 0;
    if (is_other_topic || event->kafka_key == KAFKA_KEY_OTHER || may_be_key_change)
        return weigh_same_row(mirror, event, stored, age, err);
    return PRECEDENCE_USUAL;
}
