/*
 * Writes one source's backup in one round.
 *
 * Usually only the entries that the journals list are sent. That is enough if the topic holds an
 * earlier state of the same series, has lost none of its records, and the journals reach back to
 * that state. Otherwise every entry is sent, after tombstones for the topic's other keys.
 */
#include "backup_topic.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"

/*
 * Kafka aborts a transaction that takes too long, so a long round commits at this interval. The
 * topic then holds no complete backup until the round ends.
 */
enum { TRANSACTION_MS = 20000, RECORDS_PER_CLOCK_CHECK = 1024 };

typedef struct BackupWriter {
    Producer *producer;
    const char *topic;
    Subtree *state;
    int64_t began_ms;
    uint64_t sent_count;
    int64_t whole_from;
    Buf key, value;
} BackupWriter;

static bool send_record(BackupWriter *writer, Bytes key, Bytes value, Error *err)
{
    OutgoingRecord record = { .topic = writer->topic, .key = key, .value = value };
    return producer_send(writer->producer, &record, err);
}

static bool begin(BackupWriter *writer, Error *err)
{
    bool ok = producer_begin(writer->producer, err);
    writer->began_ms = clock_steady_ms();
    return ok;
}

static bool commit_if_long(BackupWriter *writer, Error *err)
{
    if (++writer->sent_count % RECORDS_PER_CLOCK_CHECK ||
        clock_steady_ms() < writer->began_ms + TRANSACTION_MS)
        return true;
    return producer_commit(writer->producer, err) && begin(writer, err);
}

static bool send_parts(BackupWriter *writer, Bytes path, Bytes *rest, uint64_t *count, Error *err)
{
    for (*count = 0; rest->len > BACKUP_PART_BYTES; ++*count) {
        writer->key.len = 0;
        buf_put_byte(&writer->key, 'p');
        hash_digest(path, buf_reserve(&writer->key, DIGEST_SIZE));
        writer->key.len += DIGEST_SIZE;
        buf_put_varint(&writer->key, *count);
        if (!send_record(writer, buf_bytes(&writer->key), take_bytes(rest, BACKUP_PART_BYTES), err))
            return false;
    }
    return true;
}

static bool send_entry(void *context, const SubtreeEntry *entry, Error *err)
{
    BackupWriter *writer = context;
    if (entry->path.len > BACKUP_PATH_BYTES && !entry->present)
        return true;
    if (entry->path.len > BACKUP_PATH_BYTES) {
        error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "a key of %zu bytes is too long to back up",
                   entry->path.len);
        error_detail(err, "The limit is %d kB. Without a primary key, the whole row is the key.",
                     BACKUP_PATH_BYTES >> 10);
        return false;
    }
    writer->value.len = 0;
    if (entry->present) {
        Bytes rest = entry->value;
        uint64_t part_count;
        if (!send_parts(writer, entry->path, &rest, &part_count, err))
            return false;
        buf_put_varint(&writer->value, part_count);
        buf_put_bytes(&writer->value, rest);
    }
    return send_record(writer, entry->path, buf_bytes(&writer->value), err) &&
           commit_if_long(writer, err);
}

/*
 * Sends a tombstone for a record of the topic that is not an entry of the state. That includes all
 * parts of long values, since those that are still needed will be sent again.
 */
static bool send_tombstone_if_gone(void *context, const Message *message, Error *err)
{
    BackupWriter *writer = context;
    Bytes value;
    store_maintain(writer->state->store, false);
    if (message->value.len == 0 || message->key.len == 0 ||
        subtree_get(writer->state, message->key, &value))
        return true;
    return send_record(writer, message->key, (Bytes){ 0 }, err) && commit_if_long(writer, err);
}

static bool send_changes(BackupWriter *writer, bool sealed, Error *err)
{
    Subtree *state = writer->state;
    return subtree_visit_changes(state, backup_journal(state->store, state->prefix, sealed),
                                 send_entry, writer, err);
}

/* The journals do not list what a conversion has changed. */
static bool is_converted_since(const BackupWriter *writer, const BackupHead *old)
{
    Arena arena = { 0 };
    MirrorLayout layout = mirror_layout_load(&arena, writer->state->store, writer->state->prefix);
    arena_free(&arena);
    return layout.conversion_count != old->layout.conversion_count;
}

static bool send_state(BackupWriter *writer, BlockingReader *reader, const BackupHead *old,
                       const BackupState *saved, Error *err)
{
    const Offsets *old_offsets = &old->position.offsets, *new_offsets = &saved->position.offsets;
    bool is_same_series = old->found && old->position.series_id == saved->position.series_id;
    writer->whole_from = old->whole_from;
    if (is_same_series && !backup_head_is_trimmed(old) && !is_converted_since(writer, old) &&
        offsets_reach(old_offsets, &saved->base) && offsets_reach(new_offsets, old_offsets))
        return send_changes(writer, true, err) && send_changes(writer, false, err);
    if (is_same_series && offsets_reach(old_offsets, new_offsets) &&
        !offsets_reach(new_offsets, old_offsets))
        return error_set(err, SQLSTATE_WRONG_STATE,
                         "topic \"%s\" holds a newer backup, from another worker", writer->topic);
    if (is_same_series && backup_head_is_trimmed(old))
        log_write(LOG_WARNING, "backup topic \"%s\" has lost records; writing all of it again",
                  writer->topic);
    writer->whole_from = offsets_get(&old->watermarks.high, 0);
    return blocking_reader_read(reader, writer->topic, &old->watermarks.low, &old->watermarks.high,
                                send_tombstone_if_gone, writer, err) &&
           subtree_visit(writer->state, send_entry, writer, err);
}

static bool send_head(BackupWriter *writer, const char *source_topic, const BackupState *saved,
                      Error *err)
{
    const Subtree *state = writer->state;
    BackupHead head = { .position = saved->position,
                        .source_topic = source_topic,
                        .prefix = state->prefix,
                        .entry_count = subtree_count(state) };
    state_get_record(state->store, state->prefix, &head.record);
    writer->value.len = 0;
    backup_head_encode(&head, &writer->value);
    writer->key.len = 0;
    buf_printf(&writer->key, "%lld", (long long)writer->whole_from);
    Header headers[] = {
        { bytes_str(BACKUP_LAYOUT_HEADER), mirror_layout_note(state->store, state->prefix) },
        { bytes_str(BACKUP_WHOLE_HEADER), buf_bytes(&writer->key) },
    };
    OutgoingRecord record = { .topic = writer->topic,
                              .key = bytes_str(BACKUP_HEAD_KEY),
                              .value = buf_bytes(&writer->value),
                              .headers = headers,
                              .header_count = 1 + (writer->whole_from > 0) };
    return store_check(state->store, err) && producer_send(writer->producer, &record, err);
}

/*
 * The transaction begins before the old head is read, because that fences the previous writer and
 * ends any transaction that it left open.
 */
bool backup_write(BackupClient *client, const char *topic, const char *source_topic, Subtree *state,
                  const BackupState *saved, Error *err)
{
    BackupWriter writer = { .producer = client->producer, .topic = topic, .state = state };
    TopicSpec spec = { .name = topic, .partitions = 1, .compacted = true };
    BackupHead old = { 0 };
    bool ok = producer_create_topic(writer.producer, &spec, err) && begin(&writer, err) &&
              backup_head_read(client->reader, topic, &old, err) &&
              send_state(&writer, client->reader, &old, saved, err) &&
              send_head(&writer, source_topic, saved, err) &&
              producer_commit_step(writer.producer, DURABLE_BACKUP, err);
    backup_head_free(&old);
    buf_free(&writer.key);
    buf_free(&writer.value);
    return ok;
}
