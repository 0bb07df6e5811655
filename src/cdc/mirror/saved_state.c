/*
 * What a mirror keeps beside its rows, as one record of the map "marks". Format 1 has a shorter
 * one, under the empty key, which is read once and then removed.
 */
#include "freshet/base/memory.h"
#include "keyless_counts.h"

#define STATE_KEY "state"

static void encode_lane(const Lane *lane, Buf *out)
{
    buf_put_signed(out, lane->partition);
    put_stamp(out, lane->last);
    buf_put_varint(out, lane->deleted);
    buf_put_varint(out, lane->place);
    buf_put_varint(out, lane->order);
    buf_put_varint(out, lane->visit);

    buf_put_signed(out, lane->next_offset);
    put_stamp(out, lane->repeated);
    buf_put_byte(out, lane->has_gap);
    put_stamp(out, lane->before_gap);
    buf_put_signed(out, lane->sent_ms);
    buf_put_varint(out, lane->row);
    buf_put_varint(out, lane->rows_passed);
    buf_put_byte(out, lane->has_dropped);
    buf_put_varint(out, lane->log_count);
    for (size_t i = 0; i < lane->log_count; i++) {
        buf_put_be64(out, lane->logs[i].database);
        put_stamp(out, lane->logs[i].stamp);
    }
}

/* As much of a lane as format 1 has. */
static Lane *decode_lane_start(Mirror *mirror, Bytes *in)
{
    Lane *lane = MEM_PUSH(mirror->lanes, mirror->lane_count);
    *lane = (Lane){ .partition = (int32_t)take_signed(in) };
    lane->last = take_stamp(in);
    lane->deleted = take_varint(in);
    lane->place = take_varint(in);
    lane->order = take_varint(in);
    lane->visit = take_varint(in);
    return lane;
}

static void decode_lane(Mirror *mirror, Bytes *in)
{
    Lane *lane = decode_lane_start(mirror, in);
    lane->next_offset = take_signed(in);
    lane->repeated = take_stamp(in);
    lane->has_gap = take_byte(in);
    lane->before_gap = take_stamp(in);
    lane->sent_ms = take_signed(in);
    lane->row = take_varint(in);
    lane->rows_passed = take_varint(in);
    lane->has_dropped = take_byte(in);
    for (uint64_t left = take_varint(in); left; left--) {
        LogEnd *log = MEM_PUSH(lane->logs, lane->log_count);
        log->database = take_be64(in);
        log->stamp = take_stamp(in);
    }
}

void mirror_save(Mirror *mirror)
{
    Buf *out = &mirror->value;
    out->len = 0;
    buf_put_varint(out, mirror->graves);
    buf_put_signed(out, mirror->forgotten_ms);
    buf_put_varint(out, mirror->unmatched);
    buf_put_byte(out, mirror->allows_overlap);
    buf_put_byte(out, mirror->is_compressed);
    buf_put_byte(out, mirror->has_missed);
    buf_put_byte(out, mirror->may_be_filtered);
    buf_put_sized(out, bytes_str(mirror->doubt ? mirror->doubt : ""));
    buf_put_sized(out, bytes_of(mirror->ignored, mirror->ignored ? mirror->suspects.width : 0));
    tables_encode(&mirror->tables, out);
    suspects_encode(&mirror->suspects, out);
    for (size_t i = 0; i < mirror->lane_count; i++)
        encode_lane(&mirror->lanes[i], out);
    MapKey key = map_key(mirror->saved, bytes_str(STATE_KEY));
    map_put(mirror->saved, &key, buf_bytes(out));
    map_forget(mirror->saved, bytes_str(""));
}

static void decode(Mirror *mirror, Bytes in)
{
    mirror->graves = take_varint(&in);
    mirror->forgotten_ms = take_signed(&in);
    mirror->unmatched = take_varint(&in);
    mirror->allows_overlap = take_byte(&in);
    mirror->is_compressed = take_byte(&in);
    mirror->has_missed = take_byte(&in);
    mirror->may_be_filtered = take_byte(&in);
    Bytes doubt = take_sized(&in), ignored = take_sized(&in);
    mirror->doubt = doubt.len ? mem_string(doubt) : NULL;
    mirror->ignored = ignored.len ? (bool *)mem_string(ignored) : NULL;
    tables_decode(&mirror->tables, &in);
    suspects_decode(&mirror->suspects, &in);
    while (in.len)
        decode_lane(mirror, &in);
    if (mirror->ignored)
        keyless_open_index(mirror);
}

static void count_unmatched(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)key, (void)context;
    mirror->unmatched += take_signed(&value) < 0;
}

/* Format 1 knows no tables. It emptied a keyless mirror at the first row of each snapshot. */
static void decode_format_1(Mirror *mirror, Bytes in)
{
    MirrorTable *unknown = mirror->tables.list[TABLE_UNKNOWN];
    Stamp emptied = take_stamp(&in);
    unknown->emptied_partition = (int32_t)take_signed(&in);
    unknown->emptied_is_past = take_byte(&in);
    if (take_byte(&in))
        *MEM_PUSH(unknown->snapshots, unknown->snapshot_count) = (SnapshotRun){
            .stamp = emptied, .latest_ms = emptied.time_ms, .is_whole = true, .is_settled = true
        };
    else
        unknown->emptied = emptied;
    take_stamp(&in);
    mirror->graves = take_varint(&in);
    for (int64_t least_ms = INT64_MAX; in.len;) {
        Lane *lane = decode_lane_start(mirror, &in);
        *MEM_PUSH(lane->logs, lane->log_count) = (LogEnd){ .stamp = lane->last };
        if (stamp_precedes(unknown->latest, lane->last) || !unknown->latest.position) {
            unknown->latest = lane->last;
            unknown->latest_lane = (uint32_t)(lane - mirror->lanes);
        }
        least_ms = MIN(least_ms, lane->last.time_ms);
        mirror->forgotten_ms = MAX(least_ms, HORIZON_MS) - HORIZON_MS;
    }
    if (mirror->class == &mirror_keyless)
        mirror_visit(mirror, mirror->rows, count_unmatched, NULL);
}

void mirror_load(Mirror *mirror)
{
    MapKey key = map_key(mirror->saved, bytes_str(STATE_KEY));
    Bytes in;
    if (map_get(mirror->saved, &key, &in)) {
        decode(mirror, in);
        return;
    }
    mirror->tables.list[TABLE_UNKNOWN]->has_history = map_count(mirror->rows) > 0;
    key = map_key(mirror->saved, bytes_str(""));
    if (map_get(mirror->saved, &key, &in))
        decode_format_1(mirror, in);
}
