/* When a table is due to publish. */
#include "freshet/catalog/schedule.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/types/datetime.h"
#include "table.h"

static int64_t next_firing_ms(const Table *table, int64_t now_ms)
{
    const TableDef *def = &table->spec->def;
    int64_t started_ms = (table->floor_clock_us + UNIX_EPOCH_US) / 1000;
    return schedule_next_in_step_ms(def->schedule, def->zone,
                                    table->floor_clock_us ? started_ms : now_ms, now_ms);
}

int64_t table_next_run_ms(const Table *table)
{
    if (!table->spec->def.schedule || table_is_suspended(table))
        return 0;
    return next_firing_ms(table, clock_wall_ms());
}

/* A change that came just before a firing may not have been read in time for it. */
int64_t table_promised_ms(const Table *table, int64_t changed_ms)
{
    enum { READING_MS = 5000 };
    const TableDef *def = &table->spec->def;
    if (!def->schedule)
        return def->freshness_ms ? changed_ms + def->freshness_ms : NEVER_MS;
    int64_t to_wall_ms = clock_wall_ms() - clock_steady_ms();
    return next_firing_ms(table, changed_ms + READING_MS + to_wall_ms) - to_wall_ms;
}

/* Freshness is a deadline: leave time to publish, and for the event's way here. */
static int64_t deadline_ms(const Table *table, int64_t received_ms)
{
    const TableDef *def = &table->spec->def;
    if (def->schedule) {
        int64_t now_ms = clock_wall_ms();
        return clock_steady_ms() + next_firing_ms(table, now_ms) - now_ms;
    }
    int64_t lead_ms = def->freshness_ms / 4 + 2 * table->publish_ms;
    return received_ms + MAX(def->freshness_ms - lead_ms, def->freshness_ms / 10);
}

void table_note_time(Table *table, int64_t now_ms)
{
    if (table->due_ms == NEVER_MS && !table->spec->def.downstream)
        table->due_ms = deadline_ms(table, now_ms);
}

void table_note_input(Table *table, int64_t received_ms)
{
    lag_note_input(table, received_ms);
    if (table->whole && !table->sealed && !table->unpopulated)
        table->due_ms = MIN(table->due_ms, received_ms);
    else
        table_note_time(table, received_ms);
}

void table_hurry(Table *table)
{
    if (!table->unpopulated && (table->ticks || table_is_behind(table)))
        table->due_ms = 0;
}

bool table_is_suspended(const Table *table)
{
    const Table *defined = table->successor ? table->successor : table;
    return defined->paused || (defined->spec->def.manual && !table->outdated);
}

bool table_is_dormant(const Table *table)
{
    return !table->is_remote && (table->unpopulated || table->demand.no_data ||
                                 (table->spec->def.manual && !table->outdated));
}

void table_demand(Table *table, const Demand *demand)
{
    free(table->demand.partition);
    table->demand = demand ? *demand : (Demand){ 0 };
    if (table->demand.partition)
        table->demand.partition = mem_strdup(table->demand.partition);
}

/* A deadline that was set under another freshness or schedule does not count. */
static uint64_t hash_timing(const TableDef *def)
{
    return hash_bytes(bytes_str(def->schedule_text ? def->schedule_text : ""),
                      (uint64_t)def->freshness_ms);
}

void table_put_due(const Table *table, Buf *out)
{
    bool is_set = table->due_ms != NEVER_MS;
    buf_put_be64(out, hash_timing(&table->spec->def));
    buf_put_signed(out, is_set ? clock_wall_ms() + table->due_ms - clock_steady_ms() : NEVER_MS);
}

/* The wall clock may have been set back meanwhile, so it is no later than a new deadline. */
void table_take_due(Table *table, Bytes *in)
{
    bool same_timing = take_be64(in) == hash_timing(&table->spec->def);
    int64_t wall_ms = take_signed(in);
    if (same_timing && wall_ms != NEVER_MS)
        table->due_ms = MIN(clock_steady_ms() + MAX(wall_ms - clock_wall_ms(), 0),
                            deadline_ms(table, clock_steady_ms()));
}
