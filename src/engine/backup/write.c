/*
 * One round for one source. If the topic holds an earlier state of this lineage that the journals
 * reach back to, and has lost none of it, only their entries are sent. Otherwise all are, after
 * tombstones for the rest.
 */
#include "backup_topic.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"

/* Kafka aborts a transaction that takes long. A longer round leaves no backup until it ends. */
enum { TRANSACTION_MS = 20000, CLOCK_EVERY = 1024 };

typedef struct Writer {
    Producer *producer;
    const char *topic;
    Subtree *state;
    int64_t began_ms;
    uint64_t sent_count;
    int64_t whole_from;
    Buf key, value;
} Writer;

static bool send_record(Writer *writer, Bytes key, Bytes value, Error *err)
{
    OutgoingRecord record = { .topic = writer->topic, .key = key, .value = value };
    return producer_send(writer->producer, &record, err);
}

static bool begin(Writer *writer, Error *err)
{
    bool ok = producer_begin(writer->producer, err);
    writer->began_ms = clock_steady_ms();
    return ok;
}

static bool commit_if_long(Writer *writer, Error *err)
{
    if (++writer->sent_count % CLOCK_EVERY || clock_steady_ms() < writer->began_ms + TRANSACTION_MS)
        return true;
    return producer_commit(writer->producer, err) && begin(writer, err);
}

static bool send_parts(Writer *writer, Bytes path, Bytes *rest, uint64_t *count, Error *err)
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
    Writer *writer = context;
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

/* Parts go too, since those that are still needed will be sent again. */
static bool bury_if_gone(void *context, const Message *message, Error *err)
{
    Writer *writer = context;
    Bytes value;
    store_maintain(writer->state->store, false);
    if (message->value.len == 0 || message->key.len == 0 ||
        subtree_get(writer->state, message->key, &value))
        return true;
    return send_record(writer, message->key, (Bytes){ 0 }, err) && commit_if_long(writer, err);
}

static bool send_changes(Writer *writer, bool sealed, Error *err)
{
    Subtree *state = writer->state;
    return subtree_visit_changes(state, backup_journal(state->store, state->prefix, sealed),
                                 send_entry, writer, err);
}

static bool send_state(Writer *writer, BlockingReader *reader, const BackupHead *old,
                       const BackupState *saved, Error *err)
{
    const Offsets *then = &old->position.offsets, *now = &saved->position.offsets;
    bool is_kin = old->found && old->position.lineage == saved->position.lineage;
    writer->whole_from = old->whole_from;
    if (is_kin && !head_is_trimmed(old) && offsets_reach(then, &saved->base) &&
        offsets_reach(now, then))
        return send_changes(writer, true, err) && send_changes(writer, false, err);
    if (is_kin && offsets_reach(then, now) && !offsets_reach(now, then))
        return error_set(err, SQLSTATE_WRONG_STATE,
                         "topic \"%s\" holds a newer backup, from another worker", writer->topic);
    if (is_kin && head_is_trimmed(old))
        log_write(LOG_WARNING, "backup topic \"%s\" has lost records; writing all of it again",
                  writer->topic);
    writer->whole_from = offsets_get(&old->watermarks.high, 0);
    return blocking_reader_read(reader, writer->topic, &old->watermarks.low, &old->watermarks.high,
                                bury_if_gone, writer, err) &&
           subtree_visit(writer->state, send_entry, writer, err);
}

static bool send_head(Writer *writer, const char *source_topic, const BackupState *saved,
                      Error *err)
{
    const Subtree *state = writer->state;
    BackupHead head = { .position = saved->position,
                        .source_topic = source_topic,
                        .prefix = state->prefix,
                        .entry_count = subtree_count(state) };
    state_get_record(state->store, state->prefix, &head.record);
    writer->value.len = 0;
    head_encode(&head, &writer->value);
    writer->key.len = 0;
    buf_printf(&writer->key, "%lld", (long long)writer->whole_from);
    Header whole_from = { bytes_str(BACKUP_WHOLE_HEADER), buf_bytes(&writer->key) };
    OutgoingRecord record = { .topic = writer->topic,
                              .key = bytes_str(BACKUP_HEAD_KEY),
                              .value = buf_bytes(&writer->value),
                              .headers = &whole_from,
                              .header_count = writer->whole_from > 0 };
    return store_check(state->store, err) && producer_send(writer->producer, &record, err);
}

/* Beginning comes before reading the head: it fences the last writer, and ends its transaction. */
bool backup_write(BackupClient *client, const char *topic, const char *source_topic, Subtree *state,
                  const BackupState *saved, Error *err)
{
    Writer writer = { .producer = client->producer, .topic = topic, .state = state };
    TopicSpec spec = { .name = topic, .partitions = 1, .compacted = true };
    BackupHead old = { 0 };
    bool ok = producer_create_topic(writer.producer, &spec, err) && begin(&writer, err) &&
              head_read(client->reader, topic, &old, err) &&
              send_state(&writer, client->reader, &old, saved, err) &&
              send_head(&writer, source_topic, saved, err) &&
              producer_commit_step(writer.producer, DURABLE_BACKUP, err);
    head_free(&old);
    buf_free(&writer.key);
    buf_free(&writer.value);
    return ok;
}
