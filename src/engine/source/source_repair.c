/* Carries out the repairs that keep a source's mirror. repair/mirror_replace.h has the others. */
#include "source_repair.h"

#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"

void source_note_repair(Source *source)
{
    repair_state_note_change(&source->repair);
    backup_status_note_repair(&source->backup);
    source_note_urgent(source);
}

static void note_upstream_rows(Source *source)
{
    if (!source->repair.is_repaired)
        backup_status_note_unnecessary(&source->backup, 0);
    repair_state_note_upstream_rows(&source->repair);
}

void source_note_upstream_repair(Source *source)
{
    note_upstream_rows(source);
    source_note_input(source, 0, clock_steady_ms());
    source_note_repair(source);
}

void source_note_changed_values(Source *source, int64_t now_ms)
{
    note_upstream_rows(source);
    source_note_input(source, 0, now_ms);
    backup_status_note_repair(&source->backup);
}

bool source_has_stopped_at_label(const Source *source)
{
    const Error *failure = &source->errors.failure;
    return source->errors.bad_event.offset >= 0 && error_is(failure, SQLSTATE_INVALID_TEXT) &&
           strstr(failure->message, "invalid input value for enum ");
}

bool source_has_stopped_for_good(const Source *source)
{
    if (!error_is_set(&source->errors.failure) || source->backup.is_restoring)
        return false;
    bool is_repairable = (source->errors.is_incomplete && !source->repair.wants_resync) ||
                         source_has_stopped_at_label(source);
    return !is_repairable || source->hold || !upstream_status_will_repair(&source->upstream) ||
           error_is_set(&source->upstream.problem);
}

const char *source_temporary_prefix(const Source *source, Arena *arena)
{
    return arena_printf(arena, STATE_TEMPORARY "%s", source->node.prefix);
}

bool source_poll(Source *source)
{
    Mirror *mirror = source->node.mirror;
    mirror_use_slices(mirror);
    if (source_has_work(source))
        mirror_continue_pass(mirror);
    if (source->position.partition_count == 0 || source->is_remote)
        return false;
    source_update_topic_facts(source);
    position_poll(&source->position);
    if (compaction_poll(&source->compaction, source->repair.is_bootstrapped))
        source_note_repair(source);
    doubt_poll(&source->doubts);
    /* Events at the gate could be let through at any time, so they are read again later. */
    if (mirror_is_busy(mirror) && gate_has_events(&source->gate, &source->read))
        source_stop_read(source);
    return source_is_checking(source) || source->upstream.awaits_topic_end;
}

bool source_settle(Source *source)
{
    mirror_begin_settling(source->node.mirror);
    return !mirror_is_busy(source->node.mirror);
}

void source_start_resync(Source *source, const Offsets *began)
{
    repair_state_await_new_snapshot(&source->repair, began);
    source_stop_read(source);
    source_errors_fail_for_resync(&source->errors, source->def, source->repair.missing_row_count);
}

void source_poll_rereading(Source *source)
{
    RepairState *repair = &source->repair;
    if (!repair->is_rereading || !source->position.caught_up)
        return;
    mirror_expect_tables(source->node.mirror, repair->table_count);
    repair_state_end_rereading(repair);
    if (repair->missing_row_count)
        source_start_resync(source, &source->position.offsets);
}

static void seek(Source *source, const Offsets *to, bool is_to_snapshot)
{
    repair_state_note_seek(&source->repair, is_to_snapshot);
    position_seek(&source->position, to);
    compaction_note_seek(&source->compaction);
    transaction_counter_leave(&source->counter);
    source_note_repair(source);
}

void source_skip_to_snapshot(Source *source, const Offsets *from, bool may_be_filtered)
{
    log_write(LOG_INFO, "source \"%s\": a snapshot has passed; going on from there",
              source->def->name.display);
    mirror_skip_to_snapshot(source->node.mirror, may_be_filtered);
    seek(source, from, true);
}

void source_skip_gap(Source *source)
{
    const Offsets *low = &source->topic.low;
    Offsets to = { 0 };
    for (size_t i = 0; i < low->count; i++)
        offsets_set(&to, i, MAX(offsets_get(&source->position.offsets, i), low->next[i]));
    seek(source, &to, false);
    offsets_free(&to);
}

void source_skip_to_end(Source *source)
{
    note_upstream_rows(source);
    seek(source, &source->topic.high, false);
}
