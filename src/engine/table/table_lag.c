/* Moves forward the time up to which a table is known to be complete. */
#include "table_lag.h"

#include "freshet/base/bytes.h"
#include "freshet/base/clock.h"

void table_lag_start(TableLag *lag, int64_t lag_ms)
{
    int64_t recorded_ms = clock_steady_ms() - lag_ms;
    if (!lag->is_started)
        *lag =
            (TableLag){ .is_started = true, .current_ms = recorded_ms, .resumed_ms = recorded_ms };
    lag->current_ms = MAX(lag->current_ms, recorded_ms);
    lag->has_changes = true;
    lag->is_unconfirmed = false;
    lag->due_ms = NEVER_MS;
}

/* Until the first change came, what the table had published or sealed was still complete. */
void table_lag_note_input(TableLag *lag, bool depends_on_time, int64_t received_ms,
                          int64_t sources_ms)
{
    if (!lag->has_changes && !depends_on_time) {
        int64_t *complete_ms = lag->is_unconfirmed ? &lag->sealed_ms : &lag->current_ms;
        *complete_ms = MAX(*complete_ms, MIN(received_ms, sources_ms));
    }
    lag->has_changes = true;
}

int64_t table_lag_note_sealed(TableLag *lag, int64_t sources_ms)
{
    int64_t now_ms = clock_steady_ms();
    if (lag->is_current && !lag->has_changes)
        lag->current_ms = now_ms;
    lag->sealed_ms = MAX(lag->current_ms, MIN(now_ms, sources_ms));
    lag->is_unconfirmed = true;
    lag->has_changes = false;
    return lag->sealed_ms;
}

void table_lag_note_due(TableLag *lag, int64_t now_ms)
{
    lag->due_ms = MIN(lag->due_ms, now_ms);
}

void table_lag_confirm(TableLag *lag)
{
    lag->current_ms = MAX(lag->current_ms, lag->sealed_ms);
    lag->is_unconfirmed = false;
    lag->due_ms = NEVER_MS;
}

void table_lag_note_published(TableLag *lag, int64_t proved_ms, bool is_current)
{
    lag->is_current = is_current;
    lag->current_ms = MAX(lag->current_ms, proved_ms);
    lag->has_changes = lag->was_held = false;
    lag->due_ms = NEVER_MS;
}

void table_lag_note_behind(TableLag *lag, bool is_sealed)
{
    lag->is_current = false;
    lag->has_changes |= !is_sealed;
}

void table_lag_note_paused(TableLag *lag, int64_t now_ms)
{
    lag->resumed_ms = now_ms;
    lag->due_ms = NEVER_MS;
}

void table_lag_set_held(TableLag *lag, bool is_held)
{
    lag->was_held = is_held;
}
