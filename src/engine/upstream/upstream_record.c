/* The record is a note under the mirror's prefix. Fields that are missing from its end are 0. */
#include "upstream_record.h"

#include "engine/state/state_directory.h"
#include "freshet/base/memory.h"

/* This name is part of the stored format. */
#define NOTE "upstream"

static void put_text(Buf *out, const char *text)
{
    buf_put_sized(out, bytes_str(text ? text : ""));
}

static char *take_text(Bytes *in)
{
    Bytes text = take_sized(in);
    return text.len ? mem_string(text) : NULL;
}

void upstream_record_load(UpstreamRecord *record, Store *store, const char *prefix)
{
    *record = (UpstreamRecord){ 0 };
    Bytes in;
    if (!state_get_note(store, prefix, NOTE, &in))
        return;
    buf_put_bytes(&record->fingerprint, take_sized(&in));
    buf_put_bytes(&record->excluded_tables, take_sized(&in));
    record->columns_hash = take_varint(&in);
    record->change = take_text(&in);
    record->compared_at_ms = take_signed(&in);
    record->proven_at_ms = take_signed(&in);
    record->read_through_at_ms = take_signed(&in);
    record->checked_table_count = take_varint(&in);
    record->has_bare_events = take_byte(&in);
    record->accepted_mismatch = take_varint(&in);
    record->repaired_rows = take_varint(&in);
    record->corrected_values = take_varint(&in);
    LastRepair *repair = &record->last_repair;
    repair->at_ms = take_signed(&in);
    repair->rows.inserted = take_varint(&in);
    repair->rows.updated = take_varint(&in);
    repair->rows.deleted = take_varint(&in);
    repair->cause = take_text(&in);
}

void upstream_record_save(const UpstreamRecord *record, Store *store, const char *prefix)
{
    Bytes stored;
    if (record->fingerprint.len == 0 && !state_get_note(store, prefix, NOTE, &stored))
        return;
    Buf out = { 0 };
    buf_put_sized(&out, buf_bytes(&record->fingerprint));
    buf_put_sized(&out, buf_bytes(&record->excluded_tables));
    buf_put_varint(&out, record->columns_hash);
    put_text(&out, record->change);
    buf_put_signed(&out, record->compared_at_ms);
    buf_put_signed(&out, record->proven_at_ms);
    buf_put_signed(&out, record->read_through_at_ms);
    buf_put_varint(&out, record->checked_table_count);
    buf_put_byte(&out, record->has_bare_events);
    buf_put_varint(&out, record->accepted_mismatch);
    buf_put_varint(&out, record->repaired_rows);
    buf_put_varint(&out, record->corrected_values);
    const LastRepair *repair = &record->last_repair;
    buf_put_signed(&out, repair->at_ms);
    buf_put_varint(&out, repair->rows.inserted);
    buf_put_varint(&out, repair->rows.updated);
    buf_put_varint(&out, repair->rows.deleted);
    put_text(&out, repair->cause);
    state_put_note(store, prefix, NOTE, buf_bytes(&out));
    buf_free(&out);
}

void upstream_record_free(UpstreamRecord *record)
{
    buf_free(&record->fingerprint);
    buf_free(&record->excluded_tables);
    free(record->change);
    free(record->last_repair.cause);
}
