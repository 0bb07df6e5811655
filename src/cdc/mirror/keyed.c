/*
 * Implements the mirror of a source with a primary key. Inserts and updates replace the key's row,
 * and deletes remove it. An event that is older than what is stored under its key is a repeat, and
 * is dropped. A wrong guess would lose an event for good, so both its position and its time must
 * show that it is older. An event of the same age is applied again, which changes nothing.
 *
 * When partitions are added to a topic, a key's later events go to another partition, and may be
 * read first. So an event from another partition than the stored row's counts only if it is not
 * older; keyed_origins.h has the other causes of that. A delete leaves a delete marker for these
 * comparisons, unless none of them can be made.
 */
#include "cdc/parallel/key_range.h"
#include "freshet/types/row.h"
#include "keyed_origins.h"

void entry_account(Mirror *mirror, const MapKey *key, const KeyedEntry *stored,
                   const KeyedEntry *next)
{
    suspects_count(&mirror->suspects, stored->marks, -1);
    if (next)
        suspects_count(&mirror->suspects, next->marks, 1);
    if (stored->found && !entry_has_values(stored) && mirror->stored_marker_count)
        mirror->stored_marker_count--;
    bool is_marker = next && !entry_has_values(next);
    mirror->stored_marker_count += is_marker;
    mirror->delete_marker_count += is_marker;

    mirror_note_change(mirror, key->bytes,
                       next && (next->marks.len || (next->flags & AWAITS_VALUES)));
    if (!next || is_marker)
        map_delete_bytes(mirror->omitted, key->bytes);
    if ((stored->flags & AWAITS_VALUES) && !(next && (next->flags & AWAITS_VALUES)))
        map_delete_bytes(mirror->waiting, key->bytes);
}

void entry_replace(Mirror *mirror, const MapKey *key, const KeyedEntry *stored,
                   const KeyedEntry *next)
{
    bool had_row = stored->flags & HAS_ROW, has_row = next && (next->flags & HAS_ROW);
    bool same = had_row && has_row && bytes_equal(stored->row, next->row);
    bool retracts = had_row && !same, inserts = has_row && !same;
    Buf *value = &mirror->value;
    value->len = 0;
    if (next)
        entry_encode(next, value);
    if (mirror->range) {
        key_range_record(mirror->range, stored, next, retracts, inserts);
    } else {
        if (entry_needs_accounting(mirror, stored, next))
            entry_account(mirror, key, stored, next);
        if (retracts)
            mirror_emit(mirror, key, stored->row, -1);
        if (inserts)
            mirror_emit(mirror, key,
                        bytes_of(value->data + value->len - next->row.len, next->row.len), 1);
    }
    if (next)
        map_put(mirror->rows, key, buf_bytes(value));
    else if (stored->found)
        map_delete(mirror->rows, key);
}

/* A tombstone has no stamp, but it is later than the previous event of its partition. */
static bool is_superseded(const Mirror *mirror, const MirrorPartition *partition,
                          const Event *event, const KeyedEntry *stored)
{
    if (!stored->found || stored->partition == event->partition)
        return false;
    if (event_is_tombstone(event))
        return !stamp_precedes(stored->stamp, partition->last) &&
               mirror_moved_to(mirror, event->key_hash, stored->partition, event->partition);
    if (stamp_precedes(stamp_of(event), stored->stamp))
        return true;
    return (stored->flags & FROM_TOMBSTONE) &&
           mirror_moved_to(mirror, stored->key_hash, stored->partition, event->partition);
}

/* In MySQL's compressed log, a later change of one transaction can have a lower row number. */
static bool orders_changes(const Event *event)
{
    return event->database == DATABASE_SQL_SERVER || event->database == DATABASE_ORACLE;
}

static bool is_older(const Event *event, const KeyedEntry *stored)
{
    LogPosition position = { stored->stamp.position, stored->order[0], stored->order[1] };
    if (orders_changes(event) && event->position == position.major)
        return event->time_ms && event->time_ms <= stored->stamp.time_ms &&
               position_compare(event->key_position, position) < 0;
    return stamp_is_behind(stamp_of(event), stored->stamp);
}

static bool is_of_same_log(const Mirror *mirror, const IncomingEvent *incoming,
                           const KeyedEntry *stored)
{
    const MirrorTable *owner = tables_named(&mirror->tables, entry_table(mirror, stored));
    return !owner->upstream.id || !incoming->event->table ||
           owner->upstream.server == incoming->event->table->server;
}

static bool is_repeat(const Mirror *mirror, const IncomingEvent *incoming, const KeyedEntry *stored)
{
    const Event *event = incoming->event;
    if (!stored->found || event->snapshot != SNAPSHOT_NONE ||
        (stored->flags & (IN_SNAPSHOT | FROM_TOMBSTONE)) || stored->partition != event->partition)
        return false;
    /* A new tombstone could come only after the repeats had caught up with the stored row. */
    if (event_is_tombstone(event))
        return stamp_is_behind(incoming->partition->repeated, stored->stamp);
    /* This repeats the insert of a key change, which has already taken the old key's values. */
    if (event->op == EVENT_INSERT && event->unchanged && entry_has_values(stored) &&
        (event->transaction || (stored->flags & HAD_UNCHANGED_VALUE)) &&
        event->position == stored->stamp.position && event->time_ms == stored->stamp.time_ms)
        return true;
    return is_older(event, stored) && is_of_same_log(mirror, incoming, stored);
}

/*
 * SQL Server can send an update of many keys as all its deletes and then all its inserts, so that a
 * key's insert has a lower position than its delete. So the order within the commit is stored for
 * neither event.
 */
static bool may_be_split_update(const Event *event, const KeyedEntry *stored)
{
    if (event->database != DATABASE_SQL_SERVER)
        return false;
    bool is_same_commit = stored->found && stored->stamp.position == event->position;
    bool has_order = stored->order[0] || stored->order[1];
    return event->op == EVENT_DELETE ? !(is_same_commit && has_order)
                                     : is_same_commit && !has_order && !entry_has_values(stored);
}

static KeyedEntry entry_of(const Event *event, const KeyedEntry *stored, uint8_t flags)
{
    KeyedEntry entry = { .flags = flags, .partition = event->partition, .stamp = stamp_of(event) };
    /* MySQL gives the time when a statement began, which may have been before it got its lock. */
    if (event->database == DATABASE_MYSQL && stored->stamp.position <= event->position &&
        event->time_ms && !(stored->flags & (IN_SNAPSHOT | FROM_TOMBSTONE)))
        entry.stamp.time_ms = MAX(event->time_ms, stored->stamp.time_ms);
    if (orders_changes(event) && !may_be_split_update(event, stored)) {
        entry.order[0] = event->key_position.middle;
        entry.order[1] = event->key_position.minor;
    }
    return entry;
}

/*
 * Whether all of the key's events since its insert have been read. A key that has changed partition
 * may have any number of unread events in its old one.
 */
static bool has_seen_whole_history(const Event *event, const KeyedEntry *stored)
{
    return (stored->flags & SAW_INSERT) && stored->partition == event->partition;
}

static void remove_row(Mirror *mirror, const IncomingEvent *incoming, const MapKey *key,
                       const KeyedEntry *stored)
{
    const Event *event = incoming->event;
    bool saw_insert = has_seen_whole_history(event, stored);
    KeyedEntry delete_marker = entry_of(
        event, stored, (stored->flags & HAD_UNCHANGED_VALUE) | (saw_insert ? SAW_INSERT : 0));
    entry_set_table(mirror, &delete_marker,
                    event->table ? incoming->table->number : entry_table(mirror, stored));
    if (event_is_tombstone(event)) {
        if (stored->found && !entry_has_values(stored) && stored->partition == event->partition)
            return;
        delete_marker.flags |= FROM_TOMBSTONE;
        delete_marker.stamp = incoming->partition->last;
        delete_marker.key_hash = event->key_hash;
    }
    bool needs_marker = (mirror->topic_partitions != 1 && !saw_insert) ||
                        (delete_marker.stamp.position && delete_marker.stamp.time_ms);
    entry_replace(mirror, key, stored, needs_marker ? &delete_marker : NULL);
}

/* `source` is the entry that holds the row's earlier values. */
static bool put_row(Mirror *mirror, const IncomingEvent *incoming, const KeyedEntry *stored,
                    const KeyedEntry *source, Error *err)
{
    const Event *event = incoming->event;
    bool streamed = event->snapshot == SNAPSHOT_NONE;
    bool saw_insert = stored->found ? has_seen_whole_history(event, stored)
                                    : event->op == EVENT_INSERT && streamed;
    KeyedEntry next = entry_of(event, stored,
                               HAS_ROW | (stored->flags & HAD_UNCHANGED_VALUE) |
                                   (saw_insert ? SAW_INSERT : 0) | (streamed ? 0 : IN_SNAPSHOT));
    next.row = event->row;
    if (event->unchanged && !toast_complete(mirror, event, source, &next, err))
        return false;
    next.marks = keyed_find_suspects(mirror, incoming, source);
    keyed_assign_row(mirror, incoming, stored, &next);
    /* A snapshot that only confirms the row keeps the stored stamp, which identifies repeats. */
    if (!streamed && event->position == 0 && (stored->flags & HAS_ROW) &&
        stored->partition == event->partition && bytes_equal(stored->row, next.row)) {
        next.flags = (next.flags & ~IN_SNAPSHOT) | (stored->flags & IN_SNAPSHOT);
        next.stamp = stored->stamp;
        memcpy(next.order, stored->order, sizeof next.order);
    }
    entry_replace(mirror, incoming->key, stored, &next);
    return true;
}

/* Whether the stored entry is newer than the event. It sets `err` if nothing tells. */
static bool stored_prevails(Mirror *mirror, const IncomingEvent *incoming, KeyedEntry *stored,
                            Error *err)
{
    Precedence precedence = keyed_weigh(mirror, incoming, stored, err);
    if (precedence == PRECEDENCE_USUAL)
        return is_superseded(mirror, incoming->partition, incoming->event, stored);
    return precedence != PRECEDENCE_EVENT;
}

/* The second half of an update that changes the primary key, and is not sent as two events. */
static void remove_old_key(Mirror *mirror, const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    MapKey key = map_key(mirror->rows, event->before);
    KeyedEntry old = entry_find(mirror, &key);
    bool is_newer = old.found && old.partition != event->partition &&
                    stamp_precedes(stamp_of(event), old.stamp);
    if (old.found ? !is_newer && !is_repeat(mirror, incoming, &old)
                  : event->kafka_key == KAFKA_KEY_OTHER)
        remove_row(mirror, incoming, &key, &old);
}

static bool move_row(Mirror *mirror, const IncomingEvent *incoming, const KeyedEntry *stored,
                     Error *err)
{
    MapKey old_key = map_key(mirror->rows, incoming->event->before);
    KeyedEntry old = entry_find(mirror, &old_key);
    if (!put_row(mirror, incoming, stored, entry_has_values(&old) ? &old : stored, err))
        return false;
    remove_old_key(mirror, incoming);
    return true;
}

/* A KeyRange passes the values on later, since that involves other keys. */
static void delete_row(Mirror *mirror, const IncomingEvent *incoming, KeyedEntry *stored)
{
    if (keyed_ends_clash(mirror, incoming))
        return;
    if (toast_may_move(incoming->event, stored) && !mirror->range) {
        toast_pass_to_new_key(mirror, incoming->event, stored);
        *stored = entry_find(mirror, incoming->key);
    }
    remove_row(mirror, incoming, incoming->key, stored);
}

MirrorOutcome keyed_apply_to(Mirror *mirror, const IncomingEvent *incoming, KeyedEntry *stored,
                             Error *err)
{
    const Event *event = incoming->event;
    if (stored_prevails(mirror, incoming, stored, err)) {
        if (error_is_set(err))
            return MIRROR_FAILED;
        if (stored->states.len && event->op != EVENT_DELETE)
            toast_fill_from_older_event(mirror, event, incoming->key, stored);
        if (event->before.len)
            remove_old_key(mirror, incoming);
        return MIRROR_APPLIED;
    }
    if (is_repeat(mirror, incoming, stored))
        return MIRROR_REPEATED;
    if (event->op == EVENT_DELETE) {
        delete_row(mirror, incoming, stored);
        return MIRROR_APPLIED;
    }
    bool ok = event->before.len ? move_row(mirror, incoming, stored, err)
                                : put_row(mirror, incoming, stored, stored, err);
    return ok ? MIRROR_APPLIED : MIRROR_FAILED;
}

static MirrorOutcome keyed_apply(Mirror *mirror, const IncomingEvent *incoming, Error *err)
{
    if (incoming->event->op == EVENT_TRUNCATE) {
        if (mirror_needs_truncate(mirror, incoming)) {
            mirror_record_truncate(incoming);
            mirror_begin_truncating(mirror, incoming, false);
        }
        return MIRROR_APPLIED;
    }
    if (keyed_ignores(mirror, incoming))
        return MIRROR_APPLIED;
    KeyedEntry stored = entry_find(mirror, incoming->key);
    return keyed_apply_to(mirror, incoming, &stored, err);
}

static void keep_if_listed(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    const KeyRetention *retention = &mirror->pass.retention;
    KeyedEntry entry = entry_decode(value);
    MapKey listed = map_key(retention->keys, key->bytes);
    Bytes ignored;
    if (!entry_has_values(&entry) || map_get(retention->keys, &listed, &ignored))
        return;
    ++*retention->unlisted_count;
    if (retention->has_all)
        entry_replace(mirror, key, &entry, NULL);
}

static void finish_keeping_keys(Mirror *mirror)
{
    const KeyRetention *retention = &mirror->pass.retention;
    if (*retention->unlisted_count && !retention->has_all)
        mirror_raise_doubt(mirror, NULL,
                           "the topic was not read for longer than its delete.retention.ms, so "
                           "compaction may have removed deletes, and it has no event for %llu of "
                           "the rows",
                           (unsigned long long)*retention->unlisted_count);
}

const PassSteps keyed_keep_keys = { keep_if_listed, finish_keeping_keys };

void mirror_keep_keys(Mirror *mirror, Map *keys, bool has_all, uint64_t *unlisted_count)
{
    mirror_finish_pass(mirror);
    *unlisted_count = 0;
    pass_begin(mirror, (MirrorPass){ .kind = PASS_KEEP_KEYS,
                                     .retention = { keys, has_all, unlisted_count } });
}

static Bytes keyed_key(const Event *event)
{
    return event->key;
}

static MirrorRow keyed_read(Mirror *mirror, MapEntry stored)
{
    (void)mirror;
    KeyedEntry entry = entry_decode(stored.value);
    return (MirrorRow){ entry.row, entry.flags & HAS_ROW };
}

const MirrorClass mirror_keyed = { .key = keyed_key,
                                   .apply = keyed_apply,
                                   .read = keyed_read,
                                   .settle = keyed_settle,
                                   .truncate = { keyed_truncate_row, keyed_finish_truncating },
                                   .drop_omitted = keyed_drop_omitted };
