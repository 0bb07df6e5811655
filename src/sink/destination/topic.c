/*
 * The destination for `sink_topic`: a compacted Kafka topic of Debezium-style events. PostgreSQL
 * keeps the table's publication record, as for any other table, and also formats the JSON.
 *
 * Kafka's transaction commits just before PostgreSQL's, so a crash can leave the topic one refresh
 * ahead of the record. That is noticed because every message has its refresh id in a header. The
 * remedy is a build, and a build sends only what differs from the topic, so nothing is sent twice.
 */
#include <stdlib.h>

#include "freshet/base/clock.h"
#include "freshet/base/hex.h"
#include "freshet/base/json_text.h"
#include "freshet/kafka/tail.h"
#include "sink/rows/rows.h"
#include "topic_producer.h"

/* The header's value is the refresh id, a slash, and the topic's number of partitions. */
#define REFRESH_HEADER "freshet.refresh"

enum { COPY_BYTES = 1 << 20 };

typedef struct EventSender {
    DestinationWrite *write;
    TopicProducer *topic_producer;
    const char *key_head, *value_head; /* the JSON that comes before the payload */
    const char *key_query, *row_query;
    const char *header;
    const char *source_members; /* the members of `source` that never change */
    Buf key, value;
} EventSender;

static const char *layout(Pg *pg, const TableDef *def)
{
    (void)pg;
    return def->sink_topic;
}

static bool check(Pg *pg, const TargetTable *table, const PublicationRecord *record,
                  SqlColumns columns, Error *err)
{
    static const char sql[] =
        "SELECT table_name FROM freshet.publications"
        "  WHERE destination = 'topic' AND layout = $1 AND id IS DISTINCT FROM $2::int";
    (void)columns;
    if (!table->keyed || table->keyed->key_count == 0) {
        error_fill(
            err, SQLSTATE_INVALID_DEFINITION,
            "a Kafka sink needs a key, and no columns are known to tell the query's rows apart");
        error_hint(err, "Select a source's primary key, or use GROUP BY or DISTINCT ON.");
        return false;
    }
    return PG_RUN(pg, sql, err, table->def->sink_topic, record->id) &&
           (!pg_rows(pg) || error_set(err, SQLSTATE_OBJECT_IN_USE,
                                      "topic \"%s\" is written by the dynamic table \"%s\"",
                                      table->def->sink_topic, pg_text(pg, 0, "table_name")));
}

static const char *json_to_text(Pg *pg, json_t *value)
{
    Buf text = { 0 };
    json_put(&text, value, JSON_COMPACT | JSON_EMBED);
    json_decref(value);
    const char *copy = arena_string(&pg->arena, buf_bytes(&text));
    buf_free(&text);
    return copy;
}

static const char *key_names(Pg *pg, const PlanNode *plan)
{
    json_t *names = json_array();
    for (size_t i = 0; i < plan->keys[0].count; i++)
        json_array_append_new(names,
                              json_text(plan->schema.columns[plan->keys[0].columns[i]].name));
    return arena_printf(&pg->arena, "[%s]", json_to_text(pg, names));
}

#define FIELD(name, type) "{\"field\":\"" name "\",\"type\":\"" type "\",\"optional\":true}"
#define STRUCT(part) "\"type\":\"struct\",\"name\":\"%s." part "\",\"fields\":"

/* `relation` has the table's columns. */
static bool prepare(EventSender *sender, const char *relation, Error *err)
{
    static const char sql[] =
        "SELECT k.fields AS key_fields, k.query AS key_query, v.*,"
        "  set_config('intervalstyle', 'iso_8601', true), set_config('extra_float_digits', '1', "
        "true),"
        "  set_config('datestyle', 'ISO', true), set_config('timezone', 'UTC', true) "
        "FROM freshet.encoder($1, ARRAY(SELECT json_array_elements_text($2))) k,"
        "  freshet.encoder($1, NULL) v";
    /* clang-format off */
    static const char value_head[] =
        "{\"schema\":{" STRUCT("Envelope") "["
        "{\"field\":\"before\",\"optional\":true," STRUCT("Value") "%s},"
        "{\"field\":\"after\",\"optional\":true," STRUCT("Value") "%s},"
        "{\"field\":\"source\"," STRUCT("Source") "[" FIELD("connector", "string") ","
        FIELD("name", "string") "," FIELD("schema", "string") "," FIELD("table", "string") ","
        FIELD("ts_ms", "int64") "," FIELD("lsn", "int64") "]},"
        FIELD("op", "string") "," FIELD("ts_ms", "int64") "]},\"payload\":";
    /* clang-format on */
    Pg *pg = sender->write->pg;
    const TargetTable *table = sender->write->table;
    if (!PG_RUN(pg, sql, err, relation, key_names(pg, table->keyed)))
        return false;
    const char *topic = table->def->sink_topic, *fields = pg_text(pg, 0, "fields");
    sender->key_head =
        arena_printf(&pg->arena, "{\"schema\":{" STRUCT("Key") "%s},\"payload\":", topic,
                     pg_text(pg, 0, "key_fields"));
    sender->value_head =
        arena_printf(&pg->arena, value_head, topic, topic, fields, topic, fields, topic);
    sender->key_query = arena_printf(&pg->arena, "textsend(%s || %s || '}')",
                                     pg_literal(pg, sender->key_head), pg_text(pg, 0, "key_query"));
    sender->row_query = pg_text(pg, 0, "query");
    sender->header =
        arena_printf(&pg->arena, "%lld/%zu", (long long)sender->write->publication->refresh_id,
                     sender->topic_producer->watermarks.high.count);
    sender->source_members =
        json_to_text(pg, json_pack("{ss ss so so}", "connector", "freshet", "name", pg->worker,
                                   "schema", json_text(table->def->name.schema), "table",
                                   json_text(table->def->name.name)));
    return true;
}

static bool send_record(EventSender *sender, int32_t partition, Bytes value, Error *err)
{
    Header header = { bytes_str(REFRESH_HEADER), bytes_str(sender->header) };
    OutgoingRecord record = { .topic = sender->topic_producer->topic,
                              .key = buf_bytes(&sender->key),
                              .value = value,
                              .headers = &header,
                              .header_count = 1,
                              .partition = &partition };
    return producer_send(sender->topic_producer->producer, &record, err);
}

/*
 * Sends a create, an update or, if `after` is NULL, a delete and a tombstone. Within a refresh a
 * delete gets the lower `lsn`, so that a key which moves to another partition is deleted first.
 */
static bool send_event(EventSender *sender, int32_t partition, const char *before,
                       const char *after, Error *err)
{
    long long now_ms = clock_wall_ms(),
              lsn = 2 * sender->write->publication->refresh_id + (after != NULL);
    sender->value.len = 0;
    buf_printf(&sender->value,
               "%s{\"before\":%s,\"after\":%s,\"source\":{%s,\"ts_ms\":%lld,\"lsn\":%lld},\"op\":"
               "\"%s\",\"ts_ms\":%lld}}",
               sender->value_head, before ? before : "null", after ? after : "null",
               sender->source_members, now_ms, lsn,
               !after   ? "d"
               : before ? "u"
                        : "c",
               now_ms);
    return (!(before || after) || send_record(sender, partition, buf_bytes(&sender->value), err)) &&
           (after || send_record(sender, partition, (Bytes){ 0 }, err));
}

static bool send_change(EventSender *sender, size_t row, WriteCounts *counts, Error *err)
{
    Pg *pg = sender->write->pg;
    const PGresult *result = pg->result;
    const char *cells[4]; /* key, before, after, and the partition that holds the key now */
    for (int i = 0; i < 4; i++)
        cells[i] = PQgetisnull(result, (int)row, i) ? NULL : PQgetvalue(result, (int)row, i);
    Bytes key = bytes_str(cells[0]);
    sender->key.len = 0;
    hex_decode(key, buf_reserve(&sender->key, key.len / 2), &sender->key.len);
    int32_t key_partition = producer_partition_of(buf_bytes(&sender->key),
                                                  sender->topic_producer->watermarks.high.count);
    int32_t old_partition = cells[3] ? (int32_t)strtol(cells[3], NULL, 10) : key_partition;
    ++*(!cells[2] ? &counts->deleted : cells[1] ? &counts->updated : &counts->inserted);
    if (cells[2] && old_partition == key_partition)
        return send_event(sender, key_partition, cells[1], cells[2], err);
    return send_event(sender, old_partition, cells[1], NULL, err) &&
           (!cells[2] || send_event(sender, key_partition, NULL, cells[2], err));
}

/*
 * Sends what it takes to get from `old` to the table `wanted`, and commits in Kafka. `old` is a
 * query that gives a key, its row, its partition, and whether to send it even if it is unchanged.
 */
static bool send_difference(EventSender *sender, const char *old, const char *wanted, Error *err)
{
    DestinationWrite *write = sender->write;
    Pg *pg = write->pg;
    Producer *producer = sender->topic_producer->producer;
    write->counts = (WriteCounts){ 0 };
    bool ok = pg_runf(pg, err,
                      "DECLARE changes NO SCROLL CURSOR FOR SELECT encode(key, 'hex'), before, "
                      "after, old_partition "
                      "FROM (%s) o (key, before, old_partition, is_stale)"
                      "  FULL JOIN (SELECT %s, %s FROM %s n) n (key, after) USING (key) "
                      "WHERE is_stale OR before IS DISTINCT FROM after ORDER BY after IS NOT NULL",
                      old, sender->key_query, sender->row_query, wanted) &&
              producer_begin(producer, err);
    while (ok && (ok = pg_run(pg, "FETCH 2000 FROM changes", err)) && pg_rows(pg)) {
        for (size_t row = 0; ok && row < pg_rows(pg); row++)
            ok = send_change(sender, row, &write->counts, err);
    }
    buf_free(&sender->key);
    buf_free(&sender->value);
    if (!ok || !pg_run(pg, "CLOSE changes", err) ||
        !producer_commit_step(producer, DURABLE_EXPORT, err))
        return false;
    sender->topic_producer->refresh_id = write->publication->refresh_id;
    return true;
}

typedef struct RefreshHeader {
    long long refresh_id;
    size_t partitions;
} RefreshHeader;

static RefreshHeader read_refresh_header(const Message *message)
{
    char text[48] = "", *end;
    Bytes value;
    if (message_header(message, REFRESH_HEADER, &value) && value.len && value.len < sizeof text)
        memcpy(text, value.data, value.len);
    long long refresh_id = strtoll(text, &end, 10);
    return (RefreshHeader){ refresh_id, *end == '/' ? strtoul(end + 1, NULL, 10) : 0 };
}

static void put_bytea(Bytes bytes, Buf *out)
{
    buf_put_str(out, "\t\\\\x");
    hex_put(out, bytes);
}

static bool flush_lines(EventSender *sender, Error *err)
{
    bool ok =
        sender->value.len == 0 || pg_copy_put(sender->write->pg, buf_bytes(&sender->value), err);
    sender->value.len = 0;
    return ok;
}

static bool copy_message(void *context, const Message *message, Error *err)
{
    EventSender *sender = context;
    const DestinationWrite *write = sender->write;
    bool is_ours = read_refresh_header(message).refresh_id > 0;
    if (write->new_storage && !is_ours && !write->table->def->adopt) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "topic \"%s\" holds records that Freshet did not write",
                   sender->topic_producer->topic);
        error_hint(err, "Choose another sink_topic, or set adopt = true to have them replaced.");
        return false;
    }
    /* A message with another schema is replaced, and its row is not given as `before`. */
    Bytes payload = message->value, head = bytes_str(sender->value_head);
    bool is_current = is_ours && bytes_starts_with(payload, head);
    int32_t key_partition =
        producer_partition_of(message->key, sender->topic_producer->watermarks.high.count);
    Buf *line = &sender->value;
    buf_printf(line, "%d\t%lld\t%d\t%d", message->partition, (long long)message->offset,
               payload.len > 0, !is_current || key_partition != message->partition);
    put_bytea(message->key, line);
    put_bytea(is_current ? bytes_of(payload.data + head.len, payload.len - head.len - 1)
                         : bytes_str("{}"),
              line);
    buf_put_byte(line, '\n');
    return line->len < COPY_BYTES || flush_lines(sender, err);
}

static bool compare_and_send(EventSender *sender, Error *err)
{
    static const char newest_messages[] =
        "SELECT key, nullif((convert_from(payload, 'UTF8')::json -> "
        "'after')::text, 'null'), part, is_stale "
        "FROM (SELECT DISTINCT ON (key, part) * FROM pg_temp.topic_messages ORDER BY "
        "key, part, message_offset DESC) h "
        "WHERE is_live AND key <> ''";
    Pg *pg = sender->write->pg;
    TopicProducer *topic_producer = sender->topic_producer;
    bool ok = topic_producer_open(sender->write->topic_producers, topic_producer, err) &&
              prepare(sender, "pg_temp.built", err) &&
              pg_run(pg,
                     "CREATE TEMP TABLE topic_messages (part int, message_offset bigint, "
                     "is_live bool, is_stale bool, "
                     "key bytea, payload bytea); COPY pg_temp.topic_messages FROM STDIN",
                     err) &&
              blocking_reader_read(topic_producer->blocking_reader, topic_producer->topic,
                                   &topic_producer->watermarks.low,
                                   &topic_producer->watermarks.high, copy_message, sender, err) &&
              flush_lines(sender, err) && pg_copy_end(pg, err);
    buf_free(&sender->value);
    return ok && send_difference(sender, newest_messages, "pg_temp.built", err) &&
           pg_run(pg, "DROP TABLE pg_temp.topic_messages", err);
}

static bool replace_from_built(DestinationWrite *write, Error *err)
{
    EventSender sender = { .write = write,
                           .topic_producer = topic_producers_get(write->topic_producers,
                                                                 write->table->def->sink_topic) };
    if (!compare_and_send(&sender, err))
        return topic_producer_fail(sender.topic_producer, err);
    topic_producer_note_build(sender.topic_producer);
    return true;
}

static bool replace(DestinationWrite *write, Error *err)
{
    return rows_stage_built(write, err) && replace_from_built(write, err);
}

static bool note_newest(void *context, const Message *message, Error *err)
{
    (void)err;
    RefreshHeader *newest = context, header = read_refresh_header(message);
    if (header.refresh_id > newest->refresh_id)
        *newest = header;
    return true;
}

/*
 * A new producer does not know what the topic holds, so this compares the topic's newest messages
 * with the publication record.
 */
static bool check_topic_matches_record(const DestinationWrite *write, TopicProducer *topic_producer,
                                       Error *err)
{
    const StoredTableState *last = &write->record->published;
    RefreshHeader newest = { 0 };
    if (!topic_producer_open(write->topic_producers, topic_producer, err) ||
        !tail_read(topic_producer->blocking_reader, topic_producer->topic,
                   &topic_producer->watermarks, note_newest, &newest, err))
        return false;
    if (newest.refresh_id > last->refresh_id)
        return error_set(err, SQLSTATE_DIVERGED,
                         "its topic holds a refresh that the catalog lacks");
    if (newest.refresh_id ? newest.partitions != topic_producer->watermarks.high.count
                          : last->checksum.count > 0)
        return error_set(err, SQLSTATE_DIVERGED, "its topic was emptied, or has gained partitions");
    return true;
}

static bool apply(DestinationWrite *write, Error *err)
{
    Pg *pg = write->pg;
    TopicProducer *topic_producer =
        topic_producers_get(write->topic_producers, write->table->def->sink_topic);
    if (topic_producer->refresh_id != write->record->published.refresh_id &&
        !check_topic_matches_record(write, topic_producer, err))
        return topic_producer_fail(topic_producer, err);
    if (topic_producer_loses_rows(topic_producer))
        return error_set(err, SQLSTATE_DIVERGED, "Kafka deletes records of its topic");
    if (write->counts.inserted + write->counts.updated + write->counts.deleted == 0) {
        topic_producer->refresh_id = write->publication->refresh_id;
        return true;
    }
    EventSender sender = { .write = write, .topic_producer = topic_producer };
    const char *new_rows, *old_rows;
    if (!rows_stage_changes(write, &new_rows, &old_rows, err) || !prepare(&sender, new_rows, err))
        return false;
    const char *old = arena_printf(&pg->arena, "SELECT %s, %s, NULL::int, false FROM %s n",
                                   sender.key_query, sender.row_query, old_rows);
    return send_difference(&sender, old, new_rows, err) || topic_producer_fail(topic_producer, err);
}

const Destination topic_destination = {
    .kind = "topic",
    .layout = layout,
    .check = check,
    .replace = replace,
    .replace_from_built = replace_from_built,
    .apply = apply,
};
