/* Runs passes over a mirror's entries, whole or in slices, and stores one that is under way. */
#include "mirror_internal.h"

#define PASS_KEY "pass" /* in the map "marks" */

/* A slice takes a few milliseconds. */
enum { SLICE_ENTRIES = 4096, SLICE_BYTES = 2 << 20 };

size_t map_scan_copies(Map *map, MapCursor *cursor, size_t limit, Arena *arena, MapEntry **entries)
{
    size_t count = map_scan(map, cursor, limit, arena, entries);
    for (MapEntry *entry = *entries; count && entry < *entries + count; entry++)
        *entry = (MapEntry){ arena_copy(arena, entry->key), arena_copy(arena, entry->value) };
    return count;
}

void mirror_visit_slice(Mirror *mirror, Map *map, MapCursor *cursor, EntryVisitor *visitor,
                        void *context)
{
    Arena arena = { 0 };
    for (size_t visited = 0, bytes = 0;
         !cursor->done && visited < SLICE_ENTRIES && bytes < SLICE_BYTES; arena_reset(&arena)) {
        MapEntry *entries;
        size_t count = map_scan_copies(map, cursor, DELTA_ROWS / 2, &arena, &entries);
        for (size_t i = 0; i < count; i++) {
            MapKey key = map_key(map, entries[i].key);
            visitor(mirror, &key, entries[i].value, context);
            bytes += entries[i].key.len + entries[i].value.len;
        }
        visited += count;
        store_maintain(mirror->options.store, false);
    }
    arena_free(&arena);
}

void mirror_for_each(Mirror *mirror, Map *map, EntryVisitor *visitor, void *context)
{
    mirror_finish_pass(mirror);
    for (MapCursor cursor = { 0 }; !cursor.done;)
        mirror_visit_slice(mirror, map, &cursor, visitor, context);
}

static PassSteps steps_of(const Mirror *mirror)
{
    if (mirror->pass.kind == PASS_TRUNCATE)
        return mirror->class->truncate;
    if (mirror->pass.kind == PASS_SETTLE)
        return (PassSteps){ mirror->class->settle, snapshots_close_all };
    return keyed_keep_keys;
}

void mirror_use_slices(Mirror *mirror)
{
    mirror->uses_slices = true;
}

bool mirror_is_busy(const Mirror *mirror)
{
    return mirror->pass.kind != PASS_NONE;
}

void mirror_continue_pass(Mirror *mirror)
{
    MirrorPass *pass = &mirror->pass;
    PassSteps steps = steps_of(mirror);
    mirror_visit_slice(mirror, mirror->rows, &pass->cursor, steps.visit, NULL);
    if (pass->cursor.done) {
        pass->kind = PASS_NONE;
        steps.finish(mirror);
    }
    mirror_flush(mirror);
}

void mirror_finish_pass(Mirror *mirror)
{
    while (mirror_is_busy(mirror))
        mirror_continue_pass(mirror);
}

void pass_begin(Mirror *mirror, MirrorPass pass)
{
    mirror->pass = pass;
    if (mirror->uses_slices)
        mirror_continue_pass(mirror);
    else
        mirror_finish_pass(mirror);
}

static void encode_truncation(const Truncation *truncation, Buf *out)
{
    buf_put_varint(out, truncation->table);
    buf_put_signed(out, truncation->partition);
    buf_put_varint(out, truncation->partition_index);
    buf_put_signed(out, truncation->offset);
    put_stamp(out, truncation->stamp);
    buf_put_byte(out, truncation->rereads);
    buf_put_varint(out, truncation->unknown_count);
}

static void decode_truncation(Truncation *truncation, Bytes in)
{
    truncation->table = (uint32_t)take_varint(&in);
    truncation->partition = (int32_t)take_signed(&in);
    truncation->partition_index = (uint32_t)take_varint(&in);
    truncation->offset = take_signed(&in);
    truncation->stamp = take_stamp(&in);
    truncation->rereads = take_byte(&in);
    truncation->unknown_count = take_varint(&in);
}

/* What settling has decided before its pass, as far as the tables' own record lacks it. */
static void encode_verdicts(const MirrorTables *tables, Buf *out)
{
    for (size_t i = 0; i < tables->count; i++) {
        const MirrorTable *table = tables->list[i];
        buf_put_byte(out, table->needs_scan);
        for (size_t n = 0; n < table->snapshot_count; n++)
            buf_put_byte(out, table->snapshots[n].is_abandoned);
    }
}

static void decode_verdicts(MirrorTables *tables, Bytes in)
{
    for (size_t i = 0; i < tables->count; i++) {
        MirrorTable *table = tables->list[i];
        table->needs_scan = take_byte(&in);
        for (size_t n = 0; n < table->snapshot_count; n++)
            table->snapshots[n].is_abandoned = take_byte(&in);
    }
}

void pass_save(Mirror *mirror)
{
    const MirrorPass *pass = &mirror->pass;
    MapKey key = map_key(mirror->saved, bytes_str(PASS_KEY));
    if (pass->kind == PASS_NONE || pass->kind == PASS_KEEP_KEYS) {
        map_delete(mirror->saved, &key);
        return;
    }
    Buf *out = &mirror->value;
    out->len = 0;
    buf_put_byte(out, pass->kind);
    buf_put_be64(out, pass->cursor.next);
    if (pass->kind == PASS_TRUNCATE)
        encode_truncation(&pass->truncation, out);
    else
        encode_verdicts(&mirror->tables, out);
    map_put(mirror->saved, &key, buf_bytes(out));
}

void pass_load(Mirror *mirror)
{
    MirrorPass *pass = &mirror->pass;
    MapKey key = map_key(mirror->saved, bytes_str(PASS_KEY));
    Bytes in;
    if (!map_get(mirror->saved, &key, &in))
        return;
    pass->kind = take_byte(&in);
    pass->cursor.next = take_be64(&in);
    if (pass->kind == PASS_TRUNCATE)
        decode_truncation(&pass->truncation, in);
    else
        decode_verdicts(&mirror->tables, in);
}
