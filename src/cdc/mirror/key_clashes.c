/*
 * Stores the displaced rows of each key in the map `clashes`. Parts in brackets are optional:
 *
 *   the first row's table, the stored row's table, whether other rows are not listed,
 *   [the first row's partition, [table, partition]...]
 */
#include "key_clashes.h"

/* A key with more displaced rows than this stays in doubt until a repair. */
enum { MAX_DISPLACED = 256 };

typedef struct Clash {
    uint32_t stored_table;
    bool has_unlisted;
    size_t count;
    DisplacedRow rows[MAX_DISPLACED];
} Clash;

static void decode(Bytes in, Clash *clash)
{
    clash->count = 1;
    clash->rows[0].table = (uint32_t)take_varint(&in);
    clash->stored_table = (uint32_t)take_varint(&in);
    clash->has_unlisted = take_byte(&in);
    clash->rows[0].partition = in.len ? (int32_t)take_signed(&in) : DISPLACED_IN_SAME_PARTITION;
    for (; in.len && clash->count < MAX_DISPLACED; clash->count++) {
        clash->rows[clash->count].table = (uint32_t)take_varint(&in);
        clash->rows[clash->count].partition = (int32_t)take_signed(&in);
    }
}

static bool load(Mirror *mirror, Bytes key_bytes, Clash *clash)
{
    clash->count = 0;
    clash->has_unlisted = false;
    if (map_count(mirror->clashes) == 0)
        return false;
    MapKey key = map_key(mirror->clashes, key_bytes);
    Bytes value;
    if (map_get(mirror->clashes, &key, &value))
        decode(value, clash);
    return clash->count > 0;
}

/* A clash with unlisted rows is never ended here, so its last listed row stays too. */
static void store(Mirror *mirror, Bytes key_bytes, const Clash *clash)
{
    if (clash->count == 0) {
        if (!clash->has_unlisted)
            map_delete_bytes(mirror->clashes, key_bytes);
        return;
    }
    Buf *out = &mirror->value;
    out->len = 0;
    for (size_t i = 0; i < clash->count; i++) {
        buf_put_varint(out, clash->rows[i].table);
        if (i == 0) {
            buf_put_varint(out, clash->stored_table);
            buf_put_byte(out, clash->has_unlisted);
        }
        buf_put_signed(out, clash->rows[i].partition);
    }
    MapKey key = map_key(mirror->clashes, key_bytes);
    map_put(mirror->clashes, &key, buf_bytes(out));
}

void clash_add(Mirror *mirror, const IncomingEvent *incoming, DisplacedRow row,
               uint32_t stored_table)
{
    Clash clash;
    load(mirror, incoming->key->bytes, &clash);
    for (size_t i = 0; i < clash.count; i++) {
        if (clash.rows[i].table == row.table && clash.rows[i].partition == row.partition)
            return;
    }
    clash.stored_table = stored_table;
    if (clash.count == MAX_DISPLACED)
        clash.has_unlisted = true;
    else
        clash.rows[clash.count++] = row;
    store(mirror, incoming->key->bytes, &clash);
}

typedef bool RowTest(const Mirror *mirror, DisplacedRow row, const void *context);

static bool remove_rows(Mirror *mirror, Bytes key_bytes, RowTest *test, const void *context)
{
    Clash clash;
    if (!load(mirror, key_bytes, &clash))
        return false;
    size_t count = clash.count;
    for (size_t i = count; i-- > 0;) {
        if (test(mirror, clash.rows[i], context))
            clash.rows[i] = clash.rows[--clash.count];
    }
    if (clash.count < count)
        store(mirror, key_bytes, &clash);
    return clash.count < count;
}

static bool is_row_of_event(const Mirror *mirror, DisplacedRow row, const void *context)
{
    const IncomingEvent *incoming = context;
    const Event *event = incoming->event;
    bool is_in_partition = row.partition == event->partition;
    if (row.partition == DISPLACED_UNSEEN)
        return false;
    if (!event->table || row.table == TABLE_UNKNOWN)
        return is_in_partition;
    return tables_include(&mirror->tables, row.table, incoming->table->number) &&
           (is_in_partition || row.partition < 0 || event->kafka_key != KAFKA_KEY_WIDER);
}

bool clash_remove(Mirror *mirror, const IncomingEvent *incoming)
{
    return remove_rows(mirror, incoming->key->bytes, is_row_of_event, incoming);
}

static bool is_unseen(const Mirror *mirror, DisplacedRow row, const void *context)
{
    (void)mirror, (void)context;
    return row.partition == DISPLACED_UNSEEN;
}

void clash_remove_unseen(Mirror *mirror, const IncomingEvent *incoming)
{
    remove_rows(mirror, incoming->key->bytes, is_unseen, NULL);
}

static bool is_of_table(const Mirror *mirror, DisplacedRow row, const void *table)
{
    return tables_include(&mirror->tables, row.table, *(const uint32_t *)table);
}

static void remove_of_table(Mirror *mirror, const MapKey *key, Bytes value, void *table)
{
    (void)value;
    remove_rows(mirror, key->bytes, is_of_table, table);
}

void clashes_remove_table(Mirror *mirror, uint32_t table)
{
    mirror_for_each(mirror, mirror->clashes, remove_of_table, &table);
}

void clash_explain(const Mirror *mirror, Bytes value, Error *err)
{
    Clash clash;
    decode(value, &clash);
    const MirrorTable *displaced = tables_named(&mirror->tables, clash.rows[0].table);
    const MirrorTable *stored = tables_named(&mirror->tables, clash.stored_table);
    const char *remedy =
        "Give the tables a topic and a source each, or a key that tells them apart, "
        "for example with a column __topic or __source_table.";
    unsigned long long count = map_count(mirror->clashes);
    if (clash.rows[0].partition == DISPLACED_UNSEEN) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "an update or a delete is about a row that no event has brought");
        error_detail(
            err,
            "The Kafka key is not the declared primary key, so the row may be stored under "
            "a key that it had before. Keys concerned: %llu. Declare the primary key that "
            "the table has upstream.",
            count);
        return;
    }
    if (displaced->upstream.id && stored->upstream.id && displaced != stored) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "tables %s and %s have rows with the same primary key", displaced->upstream.name,
                   stored->upstream.name);
    } else {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "rows of different topics or Kafka keys have the same primary key");
        remedy = "Declare a key that tells them apart, for example with a column __topic. If they "
                 "are one row that has moved, its events must have their log position.";
    }
    error_detail(err, "The source has room for only one of each two. Keys that clash: %llu. %s",
                 count, remedy);
}
