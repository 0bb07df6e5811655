/* The repair state is stored under the mirror's prefix, so it is replaced and backed up with it. */
#include "repair_state.h"

#include "engine/state/state_directory.h"

/* This name is part of the stored format. */
#define NOTE "mend"

void repair_state_save(const RepairState *repair, Store *store, const char *prefix)
{
    Buf out = { 0 };
    buf_put_byte(&out, repair->is_repaired);
    buf_put_byte(&out, repair->is_unsaved);
    buf_put_byte(&out, repair->is_rereading);
    buf_put_byte(&out, repair->needs_stale_clock);
    buf_put_signed(&out, repair->stale_clock_us);
    buf_put_byte(&out, repair->wants_resync);
    offsets_encode(&repair->search.began, &out);
    buf_put_byte(&out, repair->search.accepts_older);
    buf_put_varint(&out, repair->missing_row_count);
    buf_put_byte(&out, repair->is_bootstrapped);
    buf_put_varint(&out, repair->table_count);
    state_put_note(store, prefix, NOTE, buf_bytes(&out));
    buf_free(&out);
    snapshot_filter_save(repair->snapshot_filter);
}

static void load(RepairState *repair, Bytes in)
{
    repair->is_repaired = take_byte(&in);
    repair->is_unsaved = take_byte(&in);
    repair->is_rereading = take_byte(&in);
    repair->needs_stale_clock = take_byte(&in);
    repair->stale_clock_us = take_signed(&in);
    repair->wants_resync = take_byte(&in);
    offsets_decode(&repair->search.began, &in);
    repair->search.accepts_older = take_byte(&in);
    repair->missing_row_count = take_varint(&in);
    /* Format 1 ends here, and does not say which kind of repair was made. */
    repair->is_bootstrapped = in.len ? take_byte(&in) : repair->is_repaired;
    repair->table_count = take_varint(&in);
}

void repair_state_open(RepairState *repair, const SourceDef *def, Store *store, const char *prefix,
                       bool is_replaced)
{
    *repair = (RepairState){ .is_replaced = is_replaced };
    Bytes in;
    if (state_get_note(store, prefix, NOTE, &in))
        load(repair, in);
    repair->snapshot_filter = snapshot_filter_new(def, store, prefix);
}

void repair_state_close(RepairState *repair)
{
    snapshot_filter_free(repair->snapshot_filter);
    offsets_free(&repair->search.began);
}

static RepairState begin_draft(const SourceDef *def, Store *store, const char *draft_prefix)
{
    return (RepairState){ .is_repaired = true,
                          .is_unsaved = true,
                          .needs_stale_clock = true,
                          .snapshot_filter = snapshot_filter_new(def, store, draft_prefix) };
}

void repair_state_draft_from_bootstrap(const SourceDef *def, Store *store, const char *draft_prefix,
                                       const BootstrapSnapshot *snapshot, bool differs_from_topic)
{
    RepairState repair = begin_draft(def, store, draft_prefix);
    repair.is_bootstrapped = differs_from_topic;
    snapshot_filter_set_bootstrap(repair.snapshot_filter, snapshot);
    repair_state_save(&repair, store, draft_prefix);
    repair_state_close(&repair);
}

void repair_state_draft_from_snapshot(const SourceDef *def, Store *store, const char *draft_prefix,
                                      size_t table_count)
{
    RepairState repair = begin_draft(def, store, draft_prefix);
    repair.is_rereading = true;
    repair.table_count = table_count;
    snapshot_filter_begin_snapshot(repair.snapshot_filter);
    repair_state_save(&repair, store, draft_prefix);
    repair_state_close(&repair);
}

void repair_state_note_change(RepairState *repair)
{
    repair->is_unsaved = true;
    repair->is_saving = false;
}

void repair_state_note_upstream_rows(RepairState *repair)
{
    repair->is_repaired = repair->is_bootstrapped = true;
}

void repair_state_note_checkpoint_start(RepairState *repair, bool is_caught_up_or_stuck)
{
    repair->is_saving = repair->is_unsaved && is_caught_up_or_stuck;
}

bool repair_state_note_checkpoint_end(RepairState *repair)
{
    if (!repair->is_saving)
        return false;
    repair->is_unsaved = repair->is_saving = false;
    return true;
}

void repair_state_set_stale_clock(RepairState *repair, int64_t clock_us)
{
    repair->stale_clock_us = MAX(repair->stale_clock_us, clock_us);
    repair->needs_stale_clock = false;
}

void repair_state_await_any_snapshot(RepairState *repair, const Offsets *began)
{
    if (repair->search.began.count == 0)
        offsets_copy(&repair->search.began, began);
    repair->search.accepts_older = true;
}

void repair_state_await_new_snapshot(RepairState *repair, const Offsets *began)
{
    offsets_copy(&repair->search.began, began);
    repair->search.accepts_older = false;
    repair->wants_resync = true;
    repair_state_note_change(repair);
}

void repair_state_cancel_resync(RepairState *repair)
{
    repair->wants_resync = false;
    offsets_free(&repair->search.began);
    repair_state_note_change(repair);
}

void repair_state_note_seek(RepairState *repair, bool is_to_snapshot)
{
    if (is_to_snapshot) {
        repair->is_rereading = true;
        snapshot_filter_begin_snapshot(repair->snapshot_filter);
    }
    repair->is_repaired = repair->needs_stale_clock = true;
    repair->table_count = 0;
    offsets_free(&repair->search.began);
}

void repair_state_end_rereading(RepairState *repair)
{
    repair->is_rereading = false;
    repair->missing_row_count = snapshot_filter_end_snapshot(repair->snapshot_filter);
}
