/* Works out a table's deadlines. */
#include "schedule.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/schedule.h"
#include "freshet/types/datetime.h"

void table_schedule_init(TableSchedule *schedule, const TableDef *def, const TableNode *node,
                         const PublishedState *published)
{
    *schedule =
        (TableSchedule){ .def = def, .node = node, .published = published, .due_ms = NEVER_MS };
}

void table_schedule_free(TableSchedule *schedule)
{
    table_schedule_request(schedule, NULL);
}

/* Both times are by the wall clock. A schedule of intervals counts from the last refresh. */
static int64_t firing_after_ms(const TableSchedule *schedule, int64_t after_ms)
{
    const TableDef *def = schedule->def;
    int64_t last_us = schedule->published->clock_us;
    int64_t start_ms = last_us ? (last_us + UNIX_EPOCH_US) / 1000 : after_ms;
    return schedule_next_aligned_ms(def->schedule, def->zone, start_ms, after_ms);
}

int64_t table_schedule_next_firing_ms(const TableSchedule *schedule)
{
    return firing_after_ms(schedule, clock_wall_ms());
}

int64_t table_schedule_promised_ms(const TableSchedule *schedule, int64_t changed_ms)
{
    /* A change that came this shortly before a firing may not have been read in time for it. */
    enum { READING_MS = 5000 };
    const TableDef *def = schedule->def;
    if (!def->schedule)
        return def->freshness_ms ? changed_ms + def->freshness_ms : NEVER_MS;
    int64_t to_wall_ms = clock_wall_ms() - clock_steady_ms();
    return firing_after_ms(schedule, changed_ms + READING_MS + to_wall_ms) - to_wall_ms;
}

/*
 * Freshness promises when a change is in the target. So the refresh starts earlier, by the time
 * that the event took to get here and the time that publishing takes.
 */
static int64_t deadline_ms(const TableSchedule *schedule, int64_t received_ms)
{
    const TableDef *def = schedule->def;
    if (def->schedule) {
        int64_t now_ms = clock_wall_ms();
        return clock_steady_ms() + firing_after_ms(schedule, now_ms) - now_ms;
    }
    int64_t lead_ms = def->freshness_ms / 4 + 2 * schedule->usual_duration_ms;
    return received_ms + MAX(def->freshness_ms - lead_ms, def->freshness_ms / 10);
}

void table_schedule_make_due(TableSchedule *schedule)
{
    schedule->due_ms = 0;
}

void table_schedule_clear_due(TableSchedule *schedule)
{
    schedule->due_ms = NEVER_MS;
}

void table_schedule_set_due_aside(TableSchedule *schedule)
{
    schedule->former_due_ms = schedule->due_ms;
    schedule->due_ms = NEVER_MS;
}

void table_schedule_restore_due(TableSchedule *schedule)
{
    schedule->due_ms = MIN(schedule->due_ms, schedule->former_due_ms);
}

void table_schedule_note_change(TableSchedule *schedule, int64_t received_ms)
{
    if (schedule->due_ms == NEVER_MS && !schedule->def->downstream)
        schedule->due_ms = deadline_ms(schedule, received_ms);
}

void table_schedule_note_input(TableSchedule *schedule, int64_t received_ms)
{
    const Result *result = &schedule->node->result;
    if (result->awaits_first_refresh && !result->is_sealed && !schedule->published->is_unpopulated)
        schedule->due_ms = MIN(schedule->due_ms, received_ms);
    else
        table_schedule_note_change(schedule, received_ms);
}

/* A slow refresh counts at once, and is forgotten gradually. */
void table_schedule_note_duration(TableSchedule *schedule, int64_t duration_ms)
{
    schedule->usual_duration_ms = MAX(duration_ms, schedule->usual_duration_ms * 7 / 8);
}

void table_schedule_set_hold(TableSchedule *schedule, Hold hold)
{
    schedule->hold = hold;
}

void table_schedule_request(TableSchedule *schedule, const RequestedRefresh *request)
{
    free(schedule->request.partition);
    schedule->request = request ? *request : (RequestedRefresh){ 0 };
    if (schedule->request.partition)
        schedule->request.partition = mem_strdup(schedule->request.partition);
}

void table_schedule_note_sealed(TableSchedule *schedule)
{
    schedule->request.is_sealed = true;
}

void table_schedule_confirm(TableSchedule *schedule)
{
    if (schedule->request.is_sealed)
        table_schedule_request(schedule, NULL);
}

/* The request that CREATE ... WITH NO DATA makes has nobody waiting for it, so it is kept. */
void table_schedule_note_failure(TableSchedule *schedule)
{
    schedule->failure_count++;
    if (schedule->request.trigger != TRIGGER_BUILD)
        table_schedule_request(schedule, NULL);
}

/* A stored deadline counts only if the freshness and the schedule are still the same. */
static uint64_t hash_timing(const TableDef *def)
{
    return hash_bytes(bytes_str(def->schedule_text ? def->schedule_text : ""),
                      (uint64_t)def->freshness_ms);
}

void table_schedule_redefine(TableSchedule *schedule, const TableDef *def)
{
    if (hash_timing(def) != hash_timing(schedule->def))
        table_schedule_clear_due(schedule);
    schedule->def = def;
}

void table_schedule_save(const TableSchedule *schedule, Buf *out)
{
    bool is_set = schedule->due_ms != NEVER_MS;
    buf_put_be64(out, hash_timing(schedule->def));
    buf_put_signed(out, is_set ? clock_wall_ms() + schedule->due_ms - clock_steady_ms() : NEVER_MS);
}

/*
 * The wall clock may have been set back, so the loaded deadline is capped at that of a new change.
 */
void table_schedule_load(TableSchedule *schedule, Bytes *in)
{
    bool has_same_timing = take_be64(in) == hash_timing(schedule->def);
    int64_t wall_ms = take_signed(in);
    if (has_same_timing && wall_ms != NEVER_MS)
        schedule->due_ms = MIN(clock_steady_ms() + MAX(wall_ms - clock_wall_ms(), 0),
                               deadline_ms(schedule, clock_steady_ms()));
}
