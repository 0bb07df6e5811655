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
    if (!table->group)
        table->group = group;
    *ARENA_PUSH(arena, group->tables, group->table_count) = table;
    ARENA_PUSH(arena, group->refresh.publications, group->refresh.count);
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

static bool has_open_refresh(const Group *group)
{
    return group->refreshing.in_flight || (group->sealed && !retry_is_refused(&group->refreshing));
}

bool group_is_busy(const Group *group)
{
    return has_open_refresh(group) || (group->interim && has_open_refresh(group->interim));
}

const Table *group_paused_member(const Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        const Table *table = group->tables[i];
        if (table->successor ? table->successor->paused : table->paused)
            return table;
    }
    return NULL;
}

static Table *find_demand(const Group *group, bool no_data)
{
    for (size_t i = 0; !group->heir && i < group->table_count; i++) {
        Table *table = group->tables[i];
        if (table->demand.by && table->demand.no_data == no_data)
            return table;
    }
    return NULL;
}

/* A hidden copy is always eager, so it has no say for a table that is not. */
static int64_t members_due_ms(const Group *group)
{
    if (find_demand(group, false))
        return 0;
    int64_t due_ms = NEVER_MS, copies_due_ms = NEVER_MS;
    bool restrained = false;
    for (size_t i = 0; i < group->table_count; i++) {
        const Table *table = group->tables[i];
        restrained |= table_is_suspended(table) || table->unpopulated;
        if (table->spec->hidden)
            copies_due_ms = MIN(copies_due_ms, table->due_ms);
        else if (!table_is_suspended(table))
            due_ms = MIN(due_ms, table->due_ms);
    }
    return group_paused_member(group) ? NEVER_MS : restrained ? due_ms : MIN(due_ms, copies_due_ms);
}

static bool awaits_ids(const Group *group)
{
    for (size_t i = 0; i < group->table_count; i++) {
        if (table_awaits_ids(group->tables[i]))
            return true;
    }
    return false;
}

static int64_t own_due_ms(const Group *group, bool *needs_boundary)
{
    const Group *other = group->interim ? group->interim : group->heir;
    if (group->table_count == 0 || group->tables[0]->is_remote || group->refreshing.in_flight ||
        (other && has_open_refresh(other)))
        return NEVER_MS;
    if (has_open_refresh(group) || find_demand(group, true))
        return group->refreshing.retry_ms;
    if (group->sealed)
        return group_paused_member(group) && !find_demand(group, false)
                   ? NEVER_MS
                   : group->refreshing.retry_ms;
    int64_t due_ms = members_due_ms(group);
    if (due_ms == NEVER_MS || awaits_ids(group) || !is_ready(group))
        return NEVER_MS;
    *needs_boundary = true;
    return MAX(due_ms, group->refreshing.retry_ms);
}

int64_t group_due_ms(const Group *group)
{
    bool needs_boundary = false;
    int64_t due_ms = own_due_ms(group, &needs_boundary);
    return needs_boundary && !gates_are_between(group->tables, group->table_count) ? NEVER_MS
                                                                                   : due_ms;
}

int64_t group_wanted_ms(const Group *group)
{
    bool needs_boundary = false;
    int64_t due_ms = own_due_ms(group, &needs_boundary);
    if (!needs_boundary)
        due_ms = group_is_stalled(group) ? 0 : NEVER_MS;
    return group->interim ? MIN(due_ms, group_wanted_ms(group->interim)) : due_ms;
}

bool group_is_stalled(const Group *group)
{
    for (size_t i = 0; group->stalled && i < group->table_count; i++) {
        const Table *lacking = table_without_ids(group->tables[i]);
        if (lacking && retry_is_refused(&lacking->allocating))
            return false;
    }
    return (group->stalled && is_ready(group) && members_due_ms(group) != NEVER_MS) ||
           (group->interim && group_is_stalled(group->interim));
}

/* The next attempt is for the next news, which for a table that reads the clock is always there. */
static void restart_deadlines(Group *group, bool failing, int64_t now_ms)
{
    for (size_t i = 0; i < group->table_count; i++) {
        Table *table = group->tables[i];
        if (failing && group->interim && !table->whole)
            continue;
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
        group->refresh.publications[i] = &table->publication;
        for (size_t n = 0; n < table->lineage_count; n++) {
            Table *ancestor = table->lineage[n];
            if (ancestor->spec->def.downstream &&
                !tables_contain(group->tables, group->table_count, ancestor))
                table_hurry(ancestor);
        }
    }
    group->refresh.count = group->table_count;
    group->sealed = true;
}

/* The target may be refusing the very rows, so newer ones take their place. */
static bool is_outdated(const Group *group)
{
    for (size_t i = 0; retry_is_refused(&group->refreshing) && i < group->table_count; i++) {
        if (group->tables[i]->due_ms != NEVER_MS || group->tables[i]->demand.by)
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

/* Whoever waits for the refresh hears of it, and asks no longer. */
static void note_setback(Group *group)
{
    for (size_t i = 0; !group->heir && i < group->table_count; i++) {
        Table *table = group->tables[i];
        table->setbacks++;
        table->meter.refresh_failures++;
        if (table->demand.trigger != TRIGGER_BUILD)
            table_demand(table, NULL);
    }
}

static Job *start_emptying(Group *group, Table *table)
{
    table_prepare_emptying(table);
    group->emptying = table;
    group->refresh.publications[0] = &table->publication;
    group->refresh.count = 1;
    group->refreshing.in_flight = true;
    return &group->refresh.job;
}

Job *group_next_job(Group *group, int64_t now_ms)
{
    Group *other = group->interim ? group->interim : group->heir;
    if (other && other->sealed)
        withdraw(other);
    if (group->sealed && is_outdated(group)) {
        withdraw(group);
        return NULL;
    }
    Table *doomed = group->sealed ? NULL : find_demand(group, true);
    if (doomed)
        return start_emptying(group, doomed);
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
        restart_deadlines(group, failing, now_ms);
        if (failing) {
            note_setback(group);
            return NULL;
        }
        seal(group, clock_us);
    }
    group->refreshing.in_flight = true;
    return &group->refresh.job;
}

const Table *group_failed_query(const Group *group)
{
    const Table *culprit = group->tables[group->culprit];
    return retry_is_refused(&group->refreshing) && culprit->spec->full ? culprit : NULL;
}

static void end_interim(Group *group)
{
    Group *interim = group->interim;
    for (size_t i = 0; i < interim->table_count; i++)
        interim->tables[i]->replaced = interim->tables[i]->group == interim;
    interim->table_count = 0;
    interim->heir = group->interim = NULL;
}

static void conclude_emptying(Group *group, bool ok)
{
    group->culprit = 0;
    if (ok)
        table_confirm_emptying(group->emptying);
    else
        table_drop_publication(group->emptying);
    while (group->tables[group->culprit] != group->emptying)
        group->culprit++;
    group->emptying = NULL;
}

/* Whether the target is known not to have a refresh that failed so, and wants it as it is. */
static bool is_rolled_back(const Error *refusal)
{
    return !error_is(refusal, SQLSTATE_DIVERGED) &&
           (!target_error_is_transient(refusal) || error_is(refusal, "55P03"));
}

bool group_conclude(Group *group, int64_t now_ms, Error *err)
{
    Refresh *refresh = &group->refresh;
    Error *refusal = &group->refreshing.refusal;
    bool ok = attempts_conclude(&group->refreshing, &refresh->job, now_ms);
    group->culprit = refresh->culprit;
    if (error_is(refusal, SQLSTATE_FENCED)) {
        error_move(err, refusal);
        return false;
    }
    if (retry_is_refused(&group->refreshing) && !error_is(refusal, SQLSTATE_DIVERGED))
        note_setback(group);

    if (ok && group->interim)
        end_interim(group);

    if (group->emptying) {
        conclude_emptying(group, ok);
    } else if (ok) {
        for (size_t i = 0; i < group->table_count; i++)
            table_confirm(group->tables[i], refresh->job.duration_ms);
        group->sealed = false;
    } else if (group->interim && is_rolled_back(refusal)) {
        withdraw(group); /* so that the interim can go on until the next attempt */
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
