/* A group is due when any of its tables is, and ready when all of them are. */
#include "group.h"

#include "flow.h"
#include "freshet/base/clock.h"

void group_init(Group *group, Flow *flow)
{
    *group = (Group){ .flow = flow, .refresh.job = { .kind = JOB_REFRESH, .owner = group } };
}

void group_add(Group *group, Table *table, Arena *arena)
{
    table->group = group;
    *ARENA_PUSH(arena, group->tables, group->table_count) = table;
    *ARENA_PUSH(arena, group->refresh.publications, group->refresh.count) = &table->publication;
}

void group_close(Group *group)
{
    error_clear(&group->refresh.job.error);
    error_clear(&group->refreshing.refusal);
}

static bool is_ready(const Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        if (!table_is_ready(group->tables[i]))
            return false;
    }
    return !group->flow->recovering;
}

int64_t group_due_ms(const Group *group)
{
    if (group->refreshing.in_flight)
        return NEVER_MS;
    int64_t due_ms = group->sealed ? 0 : NEVER_MS;
    for (size_t i = 0; i < group->table_count && !group->sealed; i++) {
        if (table_awaits_ids(group->tables[i]))
            return NEVER_MS;
        due_ms = MIN(due_ms, group->tables[i]->due_ms);
    }
    if (due_ms == NEVER_MS || !(group->sealed || is_ready(group)))
        return NEVER_MS;
    return MAX(due_ms, group->refreshing.retry_ms);
}

bool group_is_stalled(const Group *group)
{
    for (size_t i = 0; group->stalled && i < group->table_count; i++) {
        const Table *lacking = table_without_ids(group->tables[i]);
        if (lacking && attempts_refused(&lacking->allocating))
            return false;
    }
    return group->stalled && is_ready(group);
}

/* The next attempt is for the next news, which for a table that reads the clock is always there. */
static void restart_deadlines(Group *group, int64_t now_ms)
{
    for (size_t i = 0; i < group->table_count; i++) {
        Table *table = group->tables[i];
        table->due_ms = NEVER_MS;
        if (table->ticks && !group->flow->stop_at_end)
            table_note_time(table, now_ms);
    }
}

static void seal(Group *group, int64_t clock_us)
{
    for (size_t i = 0; i < group->table_count; i++) {
        Table *table = group->tables[i];
        table_seal(table, clock_us);
        for (size_t n = 0; n < table->lineage_count; n++) {
            Table *ancestor = table->lineage[n];
            if (ancestor->spec->def.downstream && ancestor->group != group)
                table_hurry(ancestor);
        }
    }
    group->sealed = true;
}

/* The target may be refusing the very rows, so newer ones take their place. */
static bool is_outdated(const Group *group)
{
    for (size_t i = 0; attempts_refused(&group->refreshing) && i < group->table_count; i++) {
        if (group->tables[i]->due_ms != NEVER_MS)
            return true;
    }
    return false;
}

static void withdraw(Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        table_unseal(group->tables[i]);
        group->tables[i]->due_ms = 0;
    }
    group->sealed = false;
}

Job *group_next_job(Group *group, int64_t now_ms)
{
    if (group->sealed && is_outdated(group)) {
        withdraw(group);
        return NULL;
    }
    if (!group->sealed) {
        /* A second attempt keeps its clock, or each could let in rows that need more ids. */
        int64_t clock_us = flow_clock_us(group->flow, !group->stalled);
        bool failing = false;
        group->stalled = false;
        for (size_t i = 0; i < group->table_count; i++) {
            group->stalled |= !table_settle(group->tables[i], clock_us);
            failing |= table_failing(group->tables[i]) != NULL;
        }
        if (group->stalled)
            return NULL;
        restart_deadlines(group, now_ms);
        if (failing)
            return NULL;
        seal(group, clock_us);
    }
    group->refreshing.in_flight = true;
    return &group->refresh.job;
}

const Table *group_failed_query(const Group *group)
{
    const Table *culprit = group->tables[group->refresh.culprit];
    return attempts_refused(&group->refreshing) && culprit->spec->full ? culprit : NULL;
}

bool group_conclude(Group *group, int64_t now_ms, Error *err)
{
    Refresh *refresh = &group->refresh;
    Error *refusal = &group->refreshing.refusal;
    if (attempts_conclude(&group->refreshing, &refresh->job, now_ms)) {
        for (size_t i = 0; i < group->table_count; i++)
            table_confirm(group->tables[i], refresh->job.duration_ms);
        group->sealed = false;
    } else if (error_is(refusal, SQLSTATE_FENCED)) {
        error_move(err, refusal);
        return false;
    } else if (error_is(refusal, SQLSTATE_DIVERGED)) {
        for (size_t i = 0; i < group->table_count; i++) {
            if (i == refresh->culprit)
                table_rebuild(group->tables[i], refusal->message);
            else
                table_unseal(group->tables[i]);
        }
        error_clear(refusal);
        group->sealed = false;
    } else if (group_failed_query(group)) {
        /* The same rows would fail again, so the next attempt takes newer ones. */
        for (size_t i = 0; i < group->table_count; i++) {
            table_unseal(group->tables[i]);
            table_note_input(group->tables[i], now_ms);
        }
        group->sealed = false;
    }
    return true;
}
