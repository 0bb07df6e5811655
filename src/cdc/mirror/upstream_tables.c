/* Finds, pairs and stores the upstream tables of a mirror. */
#include "upstream_tables.h"

#include <strings.h>

#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"

static MirrorTable *push_table(MirrorTables *tables)
{
    MirrorTable *table = MEM_NEW(MirrorTable, 1);
    table->number = (uint32_t)tables->count;
    *MEM_PUSH(tables->list, tables->count) = table;
    tables->version++;
    return table;
}

void tables_init(MirrorTables *tables)
{
    *tables = (MirrorTables){ 0 };
    tables->last = push_table(tables);
}

void tables_free(MirrorTables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        MirrorTable *table = tables->list[i];
        for (size_t n = 0; n < table->snapshot_count; n++)
            buf_free(&table->snapshots[n].partition_states);
        free(table->snapshots);
        free((char *)table->upstream.name);
        offsets_free(&table->applied);
        free(table);
    }
    free(tables->list);
}

static void encode_snapshot(const TableSnapshot *snapshot, Buf *out)
{
    buf_put_varint(out, snapshot->number);
    put_stamp(out, snapshot->stamp);
    buf_put_varint(out, snapshot->xid);
    buf_put_varint(out, snapshot->connector_run);
    buf_put_signed(out, snapshot->latest_ms);
    buf_put_varint(out, snapshot->row_count);
    buf_put_be64(out, snapshot->row_hash);
    buf_put_sized(out, buf_bytes(&snapshot->partition_states));
    uint8_t rest[] = { snapshot->cause,       snapshot->first,       snapshot->last,
                       snapshot->is_followed, snapshot->has_earlier, snapshot->has_later,
                       snapshot->is_compared, snapshot->is_complete, snapshot->is_settled };
    buf_put(out, rest, sizeof rest);
}

static TableSnapshot decode_snapshot(Bytes *in)
{
    TableSnapshot snapshot = { .number = (uint32_t)take_varint(in) };
    snapshot.stamp = take_stamp(in);
    snapshot.xid = (uint32_t)take_varint(in);
    snapshot.connector_run = take_varint(in);
    snapshot.latest_ms = take_signed(in);
    snapshot.row_count = take_varint(in);
    snapshot.row_hash = take_be64(in);
    buf_put_bytes(&snapshot.partition_states, take_sized(in));
    snapshot.cause = take_byte(in);
    snapshot.first = take_byte(in);
    snapshot.last = take_byte(in);
    snapshot.is_followed = take_byte(in);
    snapshot.has_earlier = take_byte(in);
    snapshot.has_later = take_byte(in);
    snapshot.is_compared = take_byte(in);
    snapshot.is_complete = take_byte(in);
    snapshot.is_settled = take_byte(in);
    return snapshot;
}

static void encode_table(const MirrorTable *table, Buf *out)
{
    buf_put_be64(out, table->upstream.id);
    buf_put_be64(out, table->upstream.server);
    buf_put_be64(out, table->upstream.database);
    buf_put_sized(out, bytes_str(table->upstream.id ? table->upstream.name : ""));
    buf_put_varint(out, table->pair[0]);
    buf_put_varint(out, table->pair[1]);
    put_stamp(out, table->truncated_at);
    buf_put_signed(out, table->truncate_partition);
    buf_put_byte(out, table->has_event_after_truncate);
    buf_put_byte(out, table->has_history);
    put_stamp(out, table->earliest);
    put_stamp(out, table->latest);
    buf_put_varint(out, table->earliest_partition_index);
    buf_put_varint(out, table->latest_partition_index);
    buf_put_byte(out, table->is_unfinished);
    buf_put_varint(out, table->rereads);
    offsets_encode(&table->applied, out);
    buf_put_varint(out, table->snapshot_count);
    for (size_t i = 0; i < table->snapshot_count; i++)
        encode_snapshot(&table->snapshots[i], out);
}

static void decode_table(MirrorTables *tables, MirrorTable *table, Bytes *in)
{
    table->upstream.id = take_be64(in);
    table->upstream.server = take_be64(in);
    table->upstream.database = take_be64(in);
    Bytes name = take_sized(in);
    table->upstream.name = table->upstream.id ? mem_string(name) : NULL;
    tables->named_count += table->upstream.id != 0;
    table->pair[0] = (uint32_t)take_varint(in);
    table->pair[1] = (uint32_t)take_varint(in);
    table->truncated_at = take_stamp(in);
    table->truncate_partition = (int32_t)take_signed(in);
    table->has_event_after_truncate = take_byte(in);
    table->has_history = take_byte(in);
    table->earliest = take_stamp(in);
    table->latest = take_stamp(in);
    table->earliest_partition_index = (uint32_t)take_varint(in);
    table->latest_partition_index = (uint32_t)take_varint(in);
    table->is_unfinished = take_byte(in);
    table->rereads = take_varint(in);
    offsets_decode(&table->applied, in);
    for (uint64_t left = take_varint(in); left; left--) {
        TableSnapshot snapshot = decode_snapshot(in);
        *MEM_PUSH(table->snapshots, table->snapshot_count) = snapshot;
        tables->open_count += !snapshot.is_settled;
    }
}

void tables_encode(const MirrorTables *tables, Buf *out)
{
    buf_put_varint(out, tables->default_table);
    buf_put_varint(out, tables->snapshot_count);
    buf_put_varint(out, tables->count);
    for (size_t i = 0; i < tables->count; i++)
        encode_table(tables->list[i], out);
}

void tables_decode(MirrorTables *tables, Bytes *in)
{
    tables->default_table = (uint32_t)take_varint(in);
    tables->snapshot_count = (uint32_t)take_varint(in);
    uint64_t count = take_varint(in);
    for (size_t i = 0; i < count; i++)
        decode_table(tables, i == TABLE_UNKNOWN ? tables->list[i] : push_table(tables), in);
}

MirrorTable *tables_add(MirrorTables *tables, const UpstreamTable *upstream)
{
    for (size_t i = 0; i < tables->count; i++) {
        if (tables->list[i]->upstream.id == upstream->id)
            return tables->last = tables->list[i];
    }
    MirrorTable *table = tables->last = push_table(tables);
    table->upstream = *upstream;
    table->upstream.name = mem_strdup(upstream->name);
    const MirrorTable *unknown = tables->list[TABLE_UNKNOWN];
    if (tables->named_count++ == 0 && !unknown->has_history && !unknown->snapshot_count)
        tables->default_table = table->number;
    return table;
}

uint32_t tables_pair(MirrorTables *tables, uint32_t a, uint32_t b)
{
    for (size_t i = tables->count; i-- > 0;) {
        if (tables->list[i]->pair[0] == a && tables->list[i]->pair[1] == b)
            return (uint32_t)i;
    }
    MirrorTable *both = push_table(tables);
    both->pair[0] = a;
    both->pair[1] = b;
    return both->number;
}

/* The second of a pair is always a named table, and the first has a lower number than the pair. */
bool tables_include(const MirrorTables *tables, uint32_t row_table, uint32_t table)
{
    for (; tables->list[row_table]->pair[1]; row_table = tables->list[row_table]->pair[0]) {
        if (tables->list[row_table]->pair[1] == table)
            return true;
    }
    return row_table == table;
}

const MirrorTable *tables_named(const MirrorTables *tables, uint32_t row_table)
{
    const MirrorTable *table = tables->list[row_table];
    return table->pair[1] ? tables->list[table->pair[1]] : table;
}

bool tables_are_paired(const MirrorTables *tables, uint32_t a, uint32_t b)
{
    for (uint32_t i = 0; i < tables->count; i++) {
        if (tables_include(tables, i, a) && tables_include(tables, i, b))
            return true;
    }
    return false;
}

bool tables_topic_is_dedicated(const MirrorTables *tables, const MirrorTable *table,
                               const SourceDef *source)
{
    if (table->number == TABLE_UNKNOWN)
        return true;
    const char *name = name_last_part(table->upstream.name);
    return tables->named_count == 1 &&
           (strcasecmp(name, source->name.name) == 0 ||
            (source->topic && strcasecmp(name, name_last_part(source->topic)) == 0));
}

const MirrorTable *tables_find_same_name(const MirrorTables *tables, const UpstreamTable *upstream)
{
    size_t len = strlen(upstream->short_name);
    for (size_t i = tables->count; i-- > 0;) {
        const UpstreamTable *other = &tables->list[i]->upstream;
        if (!other->id || other->server != upstream->server ||
            other->database == upstream->database || strlen(other->name) <= len)
            continue;
        const char *end = other->name + strlen(other->name) - len;
        if (end[-1] == '.' && strcmp(end, upstream->short_name) == 0)
            return tables->list[i];
    }
    return NULL;
}

void table_note_history(MirrorTable *table, SourceStamp stamp, uint32_t partition_index)
{
    if (!table->has_history || !stamp_is_known(stamp) ||
        (partition_index != table->earliest_partition_index &&
         stamp_precedes(stamp, table->earliest))) {
        table->earliest = stamp;
        table->earliest_partition_index = partition_index;
    }
    if (partition_index == table->latest_partition_index || !stamp_precedes(stamp, table->latest)) {
        table->latest = stamp_is_behind(stamp, table->latest) ? table->latest : stamp;
        table->latest_partition_index = partition_index;
    }
    table->has_history = true;
}

const TableSnapshot *table_open_snapshot(const MirrorTable *table, uint32_t number)
{
    for (size_t i = 0; number && i < table->snapshot_count; i++) {
        if (table->snapshots[i].number == number && !table->snapshots[i].is_settled)
            return &table->snapshots[i];
    }
    return NULL;
}

/* A transaction that was running during the snapshot has lower positions, but a later time. */
bool snapshot_precedes(const TableSnapshot *snapshot, SourceStamp change)
{
    return stamp_is_known(change) && (!stamp_precedes(change, snapshot->stamp) ||
                                      (snapshot->xid && change.time_ms > snapshot->latest_ms));
}

bool snapshot_is_oldest(const TableSnapshot *snapshot, const MirrorTable *table)
{
    return !table->has_history ||
           (!snapshot->has_earlier && snapshot_precedes(snapshot, table->earliest));
}
