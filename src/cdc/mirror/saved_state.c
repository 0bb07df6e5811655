/*
 * Saves and loads a mirror's state other than its rows, as one record of the map "marks". Format 1
 * has a shorter record under the empty key, which is read once and then removed.
 */
#include "freshet/base/memory.h"
#include "keyless_counts.h"

#define STATE_KEY "state"
#define MARKERS_KEY "markers" /* a second record, which older state lacks */

static void encode_partition(const MirrorPartition *partition, Buf *out)
{
    buf_put_signed(out, partition->id);
    put_stamp(out, partition->last);
    buf_put_varint(out, partition->deleted);
    buf_put_varint(out, partition->position_hash);
    buf_put_varint(out, partition->order);
    buf_put_varint(out, partition->burst);

    buf_put_signed(out, partition->next_offset);
    put_stamp(out, partition->repeated);
    buf_put_byte(out, partition->has_gap);
    put_stamp(out, partition->before_gap);
    buf_put_signed(out, partition->sent_ms);
    buf_put_varint(out, partition->row);
    buf_put_varint(out, partition->rows_passed);
    buf_put_byte(out, partition->has_dropped);
    buf_put_varint(out, partition->log_count);
    for (size_t i = 0; i < partition->log_count; i++) {
        buf_put_be64(out, partition->logs[i].database);
        put_stamp(out, partition->logs[i].stamp);
    }
}

/* Decodes the fields that format 1 has too. */
static MirrorPartition *decode_partition_start(Mirror *mirror, Bytes *in)
{
    MirrorPartition *partition = MEM_PUSH(mirror->partitions, mirror->partition_count);
    *partition = (MirrorPartition){ .id = (int32_t)take_signed(in) };
    partition->last = take_stamp(in);
    partition->deleted = take_varint(in);
    partition->position_hash = take_varint(in);
    partition->order = take_varint(in);
    partition->burst = take_varint(in);
    return partition;
}

static void decode_partition(Mirror *mirror, Bytes *in)
{
    MirrorPartition *partition = decode_partition_start(mirror, in);
    partition->next_offset = take_signed(in);
    partition->repeated = take_stamp(in);
    partition->has_gap = take_byte(in);
    partition->before_gap = take_stamp(in);
    partition->sent_ms = take_signed(in);
    partition->row = take_varint(in);
    partition->rows_passed = take_varint(in);
    partition->has_dropped = take_byte(in);
    for (uint64_t left = take_varint(in); left; left--) {
        LogEnd *log = MEM_PUSH(partition->logs, partition->log_count);
        log->database = take_be64(in);
        log->stamp = take_stamp(in);
    }
}

void mirror_encode_state(const Mirror *mirror, Buf *out)
{
    buf_put_varint(out, mirror->delete_marker_count);
    buf_put_signed(out, mirror->forgotten_ms);
    buf_put_varint(out, mirror->unmatched);
    buf_put_byte(out, mirror->allows_overlap);
    buf_put_byte(out, mirror->is_compressed);
    buf_put_byte(out, mirror->has_missing_events);
    buf_put_byte(out, mirror->may_be_filtered);
    buf_put_sized(out, bytes_str(mirror->doubt ? mirror->doubt : ""));
    buf_put_sized(out, bytes_of(mirror->ignored, mirror->ignored ? mirror->suspects.width : 0));
    tables_encode(&mirror->tables, out);
    suspects_encode(&mirror->suspects, out);
    for (size_t i = 0; i < mirror->partition_count; i++)
        encode_partition(&mirror->partitions[i], out);
}

void mirror_save(Mirror *mirror)
{
    Buf *out = &mirror->value;
    out->len = 0;
    mirror_encode_state(mirror, out);
    MapKey key = map_key(mirror->saved, bytes_str(STATE_KEY));
    map_put(mirror->saved, &key, buf_bytes(out));
    map_delete_bytes(mirror->saved, bytes_str(""));

    out->len = 0;
    buf_put_varint(out, mirror->stored_marker_count);
    key = map_key(mirror->saved, bytes_str(MARKERS_KEY));
    map_put(mirror->saved, &key, buf_bytes(out));
    pass_save(mirror);
}

static void decode(Mirror *mirror, Bytes in)
{
    mirror->delete_marker_count = take_varint(&in);
    mirror->forgotten_ms = take_signed(&in);
    mirror->unmatched = take_varint(&in);
    mirror->allows_overlap = take_byte(&in);
    mirror->is_compressed = take_byte(&in);
    mirror->has_missing_events = take_byte(&in);
    mirror->may_be_filtered = take_byte(&in);
    Bytes doubt = take_sized(&in), ignored = take_sized(&in);
    mirror->doubt = doubt.len ? mem_string(doubt) : NULL;
    mirror->ignored = ignored.len ? (bool *)mem_string(ignored) : NULL;
    tables_decode(&mirror->tables, &in);
    suspects_decode(&mirror->suspects, &in);
    while (in.len)
        decode_partition(mirror, &in);
    if (mirror->ignored)
        keyless_open_index(mirror);
}

void mirror_free_state(Mirror *mirror)
{
    tables_free(&mirror->tables);
    suspects_free(&mirror->suspects);
    for (size_t i = 0; i < mirror->partition_count; i++)
        free(mirror->partitions[i].logs);
    free(mirror->partitions);
    mirror->partitions = NULL;
    mirror->partition_count = 0;
    free(mirror->ignored);
    free(mirror->doubt);
}

void mirror_restore_state(Mirror *mirror, Bytes state)
{
    bool counts_inexact = mirror->suspects.counts_inexact;
    mirror_free_state(mirror);
    tables_init(&mirror->tables);
    suspects_init(&mirror->suspects, mirror->options.source->schema.count);
    mirror->suspects.counts_inexact = counts_inexact;
    decode(mirror, state);
}

static void count_unmatched(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)key, (void)context;
    mirror->unmatched += take_signed(&value) < 0;
}

/* Format 1 has no upstream tables, and empties a keyless mirror at each snapshot's first row. */
static void decode_format_1(Mirror *mirror, Bytes in)
{
    MirrorTable *unknown = mirror->tables.list[TABLE_UNKNOWN];
    SourceStamp truncated_at = take_stamp(&in);
    unknown->truncate_partition = (int32_t)take_signed(&in);
    unknown->has_event_after_truncate = take_byte(&in);
    if (take_byte(&in))
        *MEM_PUSH(unknown->snapshots, unknown->snapshot_count) =
            (TableSnapshot){ .stamp = truncated_at,
                             .latest_ms = truncated_at.time_ms,
                             .is_complete = true,
                             .is_settled = true };
    else
        unknown->truncated_at = truncated_at;
    take_stamp(&in);
    mirror->delete_marker_count = take_varint(&in);
    for (int64_t least_ms = INT64_MAX; in.len;) {
        MirrorPartition *partition = decode_partition_start(mirror, &in);
        *MEM_PUSH(partition->logs, partition->log_count) = (LogEnd){ .stamp = partition->last };
        if (stamp_precedes(unknown->latest, partition->last) || !unknown->latest.position) {
            unknown->latest = partition->last;
            unknown->latest_partition_index = (uint32_t)(partition - mirror->partitions);
        }
        least_ms = MIN(least_ms, partition->last.time_ms);
        mirror->forgotten_ms = MAX(least_ms, HORIZON_MS) - HORIZON_MS;
    }
    if (mirror->class == &mirror_keyless)
        mirror_for_each(mirror, mirror->rows, count_unmatched, NULL);
}

void mirror_load(Mirror *mirror)
{
    MapKey key = map_key(mirror->saved, bytes_str(MARKERS_KEY));
    Bytes in;
    if (map_get(mirror->saved, &key, &in))
        mirror->stored_marker_count = take_varint(&in);
    key = map_key(mirror->saved, bytes_str(STATE_KEY));
    if (map_get(mirror->saved, &key, &in)) {
        decode(mirror, in);
        pass_load(mirror);
        return;
    }
    mirror->tables.list[TABLE_UNKNOWN]->has_history = map_count(mirror->rows) > 0;
    key = map_key(mirror->saved, bytes_str(""));
    if (map_get(mirror->saved, &key, &in))
        decode_format_1(mirror, in);
}
