/* Decides when a group publishes, seals its tables, and deals with the outcome of the refresh. */
#include "group.h"

#include "engine/source/source_transactions.h"
#include "engine/table/readiness.h"
#include "engine/table/refresh.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

Group *group_new(bool stops_at_end)
{
    Group *group = MEM_NEW(Group, 1);
    group->stops_at_end = stops_at_end;
    group->refresh.job = (Job){ .kind = JOB_REFRESH, .owner = group };
    return group;
}

Group *group_new_interim(Group *main_group)
{
    Group *interim = main_group->interim = group_new(main_group->stops_at_end);
    interim->clock = main_group->clock;
    interim->main = main_group;
    return interim;
}

void group_move_to_clock(Group *group, FlowClock *clock)
{
    if (group->clock)
        flow_clock_merge(clock, group->clock);
    group->clock = clock;
    if (group->interim)
        group->interim->clock = clock;
}

/* An unchanged member is in the interim group too, but its own group stays the main one. */
void group_add(Group *group, Table *table)
{
    Arena *arena = &group->arena;
    if (!table->group)
        table_set_group(table, group);
    size_t node_count = group->table_count;
    *ARENA_PUSH(arena, group->nodes, node_count) = &table->node;
    *ARENA_PUSH(arena, group->tables, group->table_count) = table;
    ARENA_PUSH(arena, group->refresh.publications, group->refresh.count);
}

/* The tables are as they were before the sealing began. */
static void undo_sealing(Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        table_unseal(group->tables[i]);
        table_schedule_restore_due(&group->tables[i]->schedule);
    }
}

static void cancel_sealing(Group *group)
{
    if (!group->barrier)
        return;
    barrier_cancel(group->barrier);
    group->barrier = NULL;
    undo_sealing(group);
}

void group_free(Group *group)
{
    if (group->barrier)
        barrier_cancel(group->barrier);
    error_clear(&group->refresh.job.error);
    retry_clear_error(&group->retry);
    arena_free(&group->arena);
    free(group);
}

void group_stop(Group *group)
{
    group->is_stopped = true;
    cancel_sealing(group);
    if (group->interim)
        cancel_sealing(group->interim);
}

void group_resume(Group *group)
{
    group->is_stopped = false;
}

bool group_is_stopped(const Group *group)
{
    return (group->main ? group->main : group)->is_stopped;
}

bool group_has_running_job(const Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        if (group->tables[i]->ids.retry.is_running)
            return true;
    }
    return group->retry.is_running || (group->interim && group_has_running_job(group->interim));
}

void group_cancel_jobs(const Group *group, Target *target)
{
    if (group->retry.is_running)
        target_cancel(target, &group->refresh.job);
    for (size_t i = 0; i < group->table_count; i++) {
        if (group->tables[i]->ids.retry.is_running)
            target_cancel(target, &group->tables[i]->ids.allocation.job);
    }
}

bool group_is_far_behind(const Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        if (table_node_is_far_behind(group->nodes[i]))
            return true;
    }
    return false;
}

/*
 * The interim group cannot publish while the main one is sealed. So that waits until the new
 * definitions have been flushed once, and are keeping up.
 */
static bool would_hold_up_interim(const Group *group, const Table *table)
{
    return group->interim && table_is_building(table) && !group->barrier &&
           (table->node.backlog.barrier_count || table_node_is_far_behind(&table->node)) &&
           !group_is_far_behind(group->interim);
}

static bool is_ready(const Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        if (!table_is_ready(group->tables[i]) || would_hold_up_interim(group, group->tables[i]))
            return false;
    }
    return !group->clock->is_stopped;
}

static bool has_open_refresh(const Group *group)
{
    return group->retry.is_running || (group->is_sealed && !retry_is_refused(&group->retry));
}

/* A main group's interim group, or the other way round; or NULL. */
static Group *counterpart(const Group *group)
{
    return group->interim ? group->interim : group->main;
}

bool group_is_refreshing(const Group *group)
{
    const Group *other = counterpart(group);
    return has_open_refresh(group) || (other && has_open_refresh(other));
}

/* An old definition that cannot keep up must not keep the new one from taking its place. */
static bool waits_for_counterpart(const Group *group)
{
    const Group *other = counterpart(group);
    return other && (has_open_refresh(other) ||
                     (other->barrier && !(other->main && group_is_far_behind(other))));
}

bool group_is_busy(const Group *group)
{
    return has_open_refresh(group) || group->barrier || waits_for_counterpart(group);
}

bool group_seals_slowly(const Group *group)
{
    const Group *other = counterpart(group);
    return (group->barrier && group_is_far_behind(group)) ||
           (other && other->barrier && group_is_far_behind(other));
}

const Table *group_paused_member(const Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        const Table *table = group->tables[i];
        if ((table->successor ? table->successor : table)->schedule.hold)
            return table;
    }
    return NULL;
}

/* A member that is asked to refresh, or to be emptied. Only a main group serves requests. */
static Table *find_request(const Group *group, bool no_data)
{
    for (size_t i = 0; !group->main && i < group->table_count; i++) {
        Table *table = group->tables[i];
        if (table->schedule.request.by && table->schedule.request.no_data == no_data)
            return table;
    }
    return NULL;
}

/*
 * A hidden copy is due whenever its source changes. That must not make a table refresh which is
 * suspended or unpopulated, so then the copies' deadlines are ignored.
 */
static int64_t members_due_ms(const Group *group)
{
    if (find_request(group, false))
        return 0;
    if (group_paused_member(group))
        return NEVER_MS;
    int64_t due_ms = NEVER_MS, copies_due_ms = NEVER_MS;
    bool ignores_copies = false;
    for (size_t i = 0; i < group->table_count; i++) {
        const Table *table = group->tables[i];
        ignores_copies |= table_is_suspended(table) || table->published.is_unpopulated;
        if (table->spec->hidden)
            copies_due_ms = MIN(copies_due_ms, table->schedule.due_ms);
        else if (!table_is_suspended(table))
            due_ms = MIN(due_ms, table->schedule.due_ms);
    }
    return ignores_copies ? due_ms : MIN(due_ms, copies_due_ms);
}

static bool any_awaits_ids(const Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        if (table_awaits_ids(group->tables[i]))
            return true;
    }
    return false;
}

/* Sets `is_new` if the job would seal a new refresh, rather than repeat one or empty a table. */
static int64_t next_job_ms(const Group *group, bool *is_new)
{
    if (group->tables[0]->is_remote || group->tables[0]->awaits_claim || group_is_stopped(group) ||
        group->retry.is_running || group->barrier || waits_for_counterpart(group))
        return NEVER_MS;
    if (has_open_refresh(group) || find_request(group, true))
        return group->retry.next_ms;
    if (group->is_sealed)
        return group_paused_member(group) && !find_request(group, false) ? NEVER_MS
                                                                         : group->retry.next_ms;
    int64_t due_ms = members_due_ms(group);
    if (due_ms == NEVER_MS || any_awaits_ids(group) || !is_ready(group))
        return NEVER_MS;
    *is_new = true;
    return MAX(due_ms, group->retry.next_ms);
}

int64_t group_due_ms(const Group *group)
{
    bool is_new = false;
    int64_t due_ms = next_job_ms(group, &is_new);
    return is_new && !sources_are_between_transactions(group->nodes, group->table_count) ? NEVER_MS
                                                                                         : due_ms;
}

/* Whether it would publish now if it had its ids, and can expect them. */
static bool lacks_only_ids(const Group *group)
{
    for (size_t i = 0; group->awaits_ids && i < group->table_count; i++) {
        if (table_is_refused_ids(group->tables[i]))
            return false;
    }
    bool is_due = group->awaits_ids && (group->barrier || members_due_ms(group) != NEVER_MS);
    return is_due && is_ready(group) && !group_is_far_behind(group);
}

int64_t group_wants_boundary_ms(const Group *group)
{
    bool is_new = false;
    int64_t due_ms = next_job_ms(group, &is_new);
    if (!is_new)
        due_ms = lacks_only_ids(group) ? 0 : NEVER_MS;
    return group->interim ? MIN(due_ms, group_wants_boundary_ms(group->interim)) : due_ms;
}

/* The sources have gone on since it began to seal, and may be inside a transaction by now. */
bool group_is_stalled(const Group *group)
{
    return (lacks_only_ids(group) &&
            sources_are_between_transactions(group->nodes, group->table_count)) ||
           (group->interim && group_is_stalled(group->interim));
}

/* A table whose schedule is "downstream" refreshes whenever a table that reads it does. */
static void make_downstream_inputs_due(const Group *group, const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        Table *input = table->lineage[i];
        if (input->spec->def.downstream &&
            !tables_contain(group->tables, group->table_count, input))
            table_make_due_if_behind(input);
    }
}

/* Whether the target refuses the sealed rows, and there are newer ones that it may accept. */
static bool should_reseal(const Group *group)
{
    for (size_t i = 0; retry_is_refused(&group->retry) && i < group->table_count; i++) {
        const TableSchedule *schedule = &group->tables[i]->schedule;
        if (schedule->due_ms != NEVER_MS || schedule->request.by)
            return true;
    }
    return false;
}

static void unseal_and_make_due(Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        table_unseal(group->tables[i]);
        table_schedule_make_due(&group->tables[i]->schedule);
    }
    group->is_sealed = false;
}

void group_drop_refresh(Group *group)
{
    Group *both[] = { group, counterpart(group) };
    for (size_t i = 0; i < COUNT_OF(both) && both[i]; i++) {
        cancel_sealing(both[i]);
        if (both[i]->is_sealed)
            unseal_and_make_due(both[i]);
    }
}

static void note_failure(Group *group)
{
    for (size_t i = 0; !group->main && i < group->table_count; i++)
        table_note_failure(group->tables[i]);
}

/*
 * The tables are next due after their next change, and one that depends on the time always has a
 * change. After a wait for ids the clock is not moved, since a later time could add rows that need
 * more.
 */
static void begin_sealing(Group *group, int64_t now_ms)
{
    if (!group->awaits_ids)
        flow_clock_advance(group->clock);
    Output *outputs = MEM_NEW(Output, group->table_count);
    for (size_t i = 0; i < group->table_count; i++) {
        Table *table = group->tables[i];
        outputs[i] = table_begin_seal(table, group->clock->now_us);
        table_schedule_set_due_aside(&table->schedule);
        if (table->node.depends_on_time && !group->stops_at_end)
            table_schedule_note_change(&table->schedule, now_ms);
        make_downstream_inputs_due(group, table);
    }
    group->sealing_ms = now_ms;
    group->barrier = barrier_seal(&(SealOptions){ .tables = group->nodes,
                                                  .count = group->table_count,
                                                  .outputs = outputs,
                                                  .clock_us = group->clock->now_us,
                                                  .stops_at_failing_rows = true });
    free(outputs);
}

/* The tables wait for their next change. Unchanged members stay due, for the interim group. */
static void note_failing_rows(Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        Table *table = group->tables[i];
        table_unseal(table);
        if (group->interim && !table_is_building(table))
            table_schedule_restore_due(&table->schedule);
    }
    note_failure(group);
}

static Job *start_job(Group *group)
{
    retry_start(&group->retry);
    return &group->refresh.job;
}

Job *group_take_sealed(Group *group, int64_t now_ms)
{
    if (group->barrier && group_paused_member(group) && !find_request(group, false))
        cancel_sealing(group);
    if (!group->barrier || barrier_outcome(group->barrier) == BARRIER_RUNNING)
        return NULL;
    BarrierOutcome outcome = barrier_end(group->barrier);
    group->barrier = NULL;
    group->sealing_ms = now_ms - group->sealing_ms;
    group->awaits_ids = outcome == BARRIER_WANTS_IDS;
    if (outcome != BARRIER_PASSED) {
        (outcome == BARRIER_FAILING ? note_failing_rows : undo_sealing)(group);
        return NULL;
    }
    for (size_t i = 0; i < group->table_count; i++)
        group->refresh.publications[i] = table_end_seal(group->tables[i]);
    group->refresh.count = group->table_count;
    group->is_sealed = true;
    return start_job(group);
}

Job *group_next_job(Group *group, int64_t now_ms)
{
    Group *other = counterpart(group);
    if (other)
        cancel_sealing(other);
    if (other && other->is_sealed)
        unseal_and_make_due(other);
    if (group->is_sealed && should_reseal(group)) {
        unseal_and_make_due(group);
        return NULL;
    }

    group->emptying = group->is_sealed ? NULL : find_request(group, true);
    if (group->emptying) {
        group->refresh.publications[0] = table_begin_emptying(group->emptying);
        group->refresh.count = 1;
    } else if (!group->is_sealed) {
        begin_sealing(group, now_ms);
        return NULL;
    }
    return start_job(group);
}

const Table *group_failed_query(const Group *group)
{
    const Table *culprit = group->tables[group->culprit];
    return retry_is_refused(&group->retry) && culprit->spec->full ? culprit : NULL;
}

static void end_interim(Group *group)
{
    Group *interim = group->interim;
    for (size_t i = 0; i < interim->table_count; i++) {
        if (interim->tables[i]->group == interim)
            table_mark_replaced(interim->tables[i]);
    }
    interim->main = group->interim = NULL;
}

static void finish_emptying(Group *group, bool has_committed)
{
    table_end_emptying(group->emptying, has_committed);
    group->culprit = 0;
    while (group->tables[group->culprit] != group->emptying)
        group->culprit++;
    group->emptying = NULL;
}

/* Whether a refresh with this error is known not to have committed, and needs no rebuild. */
static bool is_rolled_back(const Error *err)
{
    const char *lock_not_available = "55P03";
    return !error_is(err, SQLSTATE_DIVERGED) &&
           (!target_error_is_transient(err) || error_is(err, lock_not_available));
}

/* The target does not hold what one table last published. */
static void rebuild_culprit(Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        if (i == group->culprit)
            table_rebuild(group->tables[i], group->retry.error.message);
        else
            table_unseal(group->tables[i]);
    }
    retry_clear_error(&group->retry);
    group->is_sealed = false;
}

/* In any other case the refresh stays sealed, and is sent again. */
static void handle_failure(Group *group, int64_t now_ms)
{
    if (group->interim && is_rolled_back(&group->retry.error)) {
        unseal_and_make_due(group); /* so that the interim group can go on meanwhile */
    } else if (error_is(&group->retry.error, SQLSTATE_DIVERGED)) {
        rebuild_culprit(group);
    } else if (group_failed_query(group)) {
        /* The same rows would fail again, so the next attempt takes newer ones. */
        for (size_t i = 0; i < group->table_count; i++) {
            table_unseal(group->tables[i]);
            table_note_input(group->tables[i], now_ms);
        }
        group->is_sealed = false;
    }
}

bool group_finish_job(Group *group, int64_t now_ms, Error *err)
{
    const Error *failure = &group->retry.error;
    bool has_committed = retry_finish(&group->retry, &group->refresh.job, now_ms);
    group->culprit = group->refresh.culprit;
    if (error_is(failure, SQLSTATE_FENCED)) {
        error_copy(err, failure);
        retry_clear_error(&group->retry);
        return false;
    }
    if (retry_is_refused(&group->retry) && !error_is(failure, SQLSTATE_DIVERGED))
        note_failure(group);
    if (has_committed && group->interim)
        end_interim(group);

    if (group->emptying) {
        finish_emptying(group, has_committed);
    } else if (has_committed) {
        for (size_t i = 0; i < group->table_count; i++)
            table_confirm(group->tables[i], group->sealing_ms, group->refresh.job.duration_ms);
        group->is_sealed = false;
    } else {
        handle_failure(group, now_ms);
    }
    return true;
}
