/* Reads and writes the counts of a keyless mirror's rows, and of the rows that snapshots omit. */
#include "keyless_counts.h"

static const TableSnapshot *snapshot_of(const Mirror *mirror, const CountPart *part)
{
    return table_open_snapshot(mirror->tables.list[part->table], part->snapshot);
}

void counts_add(Mirror *mirror, RowCounts *counts, CountPart part)
{
    for (CountPart *old = counts->parts; old && old < counts->parts + counts->count; old++) {
        if (old->table == part.table && old->snapshot == part.snapshot && old->kind == part.kind) {
            old->count += part.count;
            return;
        }
    }
    mirror->parts.len = counts->count++ * sizeof part;
    buf_put(&mirror->parts, &part, sizeof part);
    counts->parts = (CountPart *)mirror->parts.data;
}

int64_t counts_of_table(const Mirror *mirror, const RowCounts *counts, uint32_t table)
{
    int64_t sum = 0;
    for (size_t i = 0; i < counts->count; i++) {
        const CountPart *part = &counts->parts[i];
        if (part->table == table &&
            !(part->kind == COUNT_SNAPSHOT_ROWS && snapshot_of(mirror, part)->is_compared))
            sum += part->count;
    }
    return sum;
}

void counts_clear(RowCounts *counts, uint32_t table)
{
    size_t kept = 0;
    for (size_t i = 0; i < counts->count; i++) {
        if (counts->parts[i].table != table)
            counts->parts[kept++] = counts->parts[i];
    }
    counts->count = kept;
}

static bool is_first_of_table(const RowCounts *counts, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (counts->parts[i].table == counts->parts[index].table)
            return false;
    }
    return true;
}

/* A delete can be read before its insert, so a table's count can be below zero. */
static int64_t count_visible(const Mirror *mirror, const RowCounts *counts, bool *is_unmatched)
{
    int64_t visible = 0;
    *is_unmatched = false;
    for (size_t i = 0; i < counts->count; i++) {
        int64_t count = is_first_of_table(counts, i)
                            ? counts_of_table(mirror, counts, counts->parts[i].table)
                            : 0;
        visible += MAX(count, 0);
        *is_unmatched |= count < 0;
    }
    return visible;
}

RowCounts counts_decode(Mirror *mirror, const MapKey *key, Bytes value)
{
    RowCounts counts = { .key = key };
    int64_t default_count = take_signed(&value);
    if (default_count)
        counts_add(mirror, &counts,
                   (CountPart){ .table = mirror->tables.default_table, .count = default_count });
    counts.marks = counts.stored_marks = take_sized(&value);
    while (value.len) {
        CountPart part = { .table = (uint32_t)take_varint(&value) };
        part.snapshot = (uint32_t)take_varint(&value);
        part.kind = take_byte(&value);
        part.count = take_signed(&value);
        counts_add(mirror, &counts,
                   snapshot_of(mirror, &part)
                       ? part
                       : (CountPart){ .table = part.table, .count = part.count });
    }
    counts.visible = count_visible(mirror, &counts, &counts.is_unmatched);
    return counts;
}

RowCounts counts_find(Mirror *mirror, const MapKey *key)
{
    Bytes value;
    return map_get(mirror->rows, key, &value) ? counts_decode(mirror, key, value)
                                              : (RowCounts){ .key = key };
}

static bool is_default_part(const Mirror *mirror, const CountPart *part)
{
    return part->table == mirror->tables.default_table && !part->snapshot;
}

/* Leaves `out` empty if there is nothing to store. Returns the marks that it has kept. */
static Bytes encode(const Mirror *mirror, const RowCounts *counts, Buf *out)
{
    int64_t default_count = 0;
    bool has_more = false;
    for (size_t i = 0; i < counts->count; i++) {
        const CountPart *part = &counts->parts[i];
        default_count += is_default_part(mirror, part) ? part->count : 0;
        has_more |= part->count && !is_default_part(mirror, part);
    }
    out->len = 0;
    if (!default_count && !has_more)
        return (Bytes){ 0 };
    buf_put_signed(out, default_count);
    if (has_more || counts->marks.len)
        buf_put_sized(out, counts->marks);
    for (size_t i = 0; i < counts->count; i++) {
        const CountPart *part = &counts->parts[i];
        if (!part->count || is_default_part(mirror, part))
            continue;
        buf_put_varint(out, part->table);
        buf_put_varint(out, part->snapshot);
        buf_put_byte(out, part->kind);
        buf_put_signed(out, part->count);
    }
    return counts->marks;
}

void counts_store(Mirror *mirror, const RowCounts *counts)
{
    const MapKey *key = counts->key;
    bool is_unmatched;
    int64_t visible = count_visible(mirror, counts, &is_unmatched);
    mirror->unmatched += (uint64_t)is_unmatched - counts->is_unmatched;
    suspects_count(&mirror->suspects, counts->stored_marks, -1);
    suspects_count(&mirror->suspects, encode(mirror, counts, &mirror->value), 1);
    if (mirror->value.len)
        map_put(mirror->rows, key, buf_bytes(&mirror->value));
    else
        map_delete(mirror->rows, key);
    mirror_note_change(mirror, key->bytes, visible && counts->marks.len);
    if (mirror->difference.lists_new_copies && counts->visible && visible > counts->visible) {
        MapKey candidate = map_key(mirror->difference.candidates, key->bytes);
        map_put(mirror->difference.candidates, &candidate, (Bytes){ 0 });
    }
    if (mirror->similar_rows && (visible > 0) != (counts->visible > 0))
        keyless_index_row(mirror, key->bytes, visible > 0 ? 1 : -1);
    if (visible != counts->visible)
        mirror_emit(mirror, key, key->bytes, visible - counts->visible);
}

static MapKey omission_key(Mirror *mirror, Bytes row, uint32_t table, Buf *room)
{
    buf_put_varint(room, table);
    buf_put_bytes(room, row);
    return map_key(mirror->omitted, buf_bytes(room));
}

int64_t omitted_get(Mirror *mirror, Bytes row, uint32_t table)
{
    if (map_count(mirror->omitted) == 0)
        return 0;
    Buf room = { 0 };
    MapKey key = omission_key(mirror, row, table, &room);
    Bytes in;
    int64_t count = map_get(mirror->omitted, &key, &in) ? take_signed(&in) : 0;
    buf_free(&room);
    return count;
}

void omitted_set(Mirror *mirror, Bytes row, uint32_t table, int64_t count)
{
    if (count <= 0 && map_count(mirror->omitted) == 0)
        return;
    Buf room = { 0 };
    MapKey key = omission_key(mirror, row, table, &room);
    mirror->value.len = 0;
    buf_put_signed(&mirror->value, count);
    if (count > 0)
        map_put(mirror->omitted, &key, buf_bytes(&mirror->value));
    else
        map_delete(mirror->omitted, &key);
    buf_free(&room);
}
