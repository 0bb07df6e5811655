/*
 * Tables that publish in one transaction. A table without the `group` option is a group of one.
 * A group is due when any of its tables is, and ready when all of them are.
 */
#pragma once

#include "engine/table/table.h"
#include "flow_clock.h"

typedef struct Group Group;

struct Group {
    Arena arena;
    FlowClock *clock;
    bool stops_at_end; /* the worker runs --until-caught-up */
    Table **tables;
    TableNode **nodes; /* of the same tables */
    size_t table_count;

    Barrier *barrier;   /* while the next refresh is being sealed; otherwise NULL */
    int64_t sealing_ms; /* when that began, and afterwards how long it took */
    Refresh refresh;    /* a publishing thread writes to this while the job runs */
    Retry retry;
    size_t culprit;  /* the table that was being written when the last refresh failed */
    bool is_sealed;  /* the refresh must be sent until its outcome is known */
    bool awaits_ids; /* it is due, and its sources must stop reading until it has its ids */
    bool is_stopped; /* by a change of the definitions */
    Table *emptying; /* if set, the running refresh only empties this table */

    /*
     * While some members' new definitions are built, an *interim* group publishes their
     * predecessors together with the unchanged members. The two groups never run a refresh at the
     * same time, and the first refresh of the main group ends the interim one.
     */
    Group *interim; /* set in the main group */
    Group *main;    /* set in the interim group */
};

/* A main group has no clock until group_move_to_clock, which also moves its interim group. */
Group *group_new(bool stops_at_end);
Group *group_new_interim(Group *main_group);
void group_add(Group *group, Table *table);
void group_move_to_clock(Group *group, FlowClock *clock);

/* It leaves the tables alone, which may be closed. If they are to go on, call group_stop first. */
void group_free(Group *group);

/* Keeps a main group and its interim group from starting any job, until it is resumed. */
void group_stop(Group *group);
void group_resume(Group *group);
bool group_is_stopped(const Group *group);

/* Whether it or its interim group has a refresh, or a request for ids, in the target. */
bool group_has_running_job(const Group *group);
void group_cancel_jobs(const Group *group, Target *target);

/* When group_next_job should be called, by the steady clock; or NEVER_MS. */
int64_t group_due_ms(const Group *group);

/* From when it needs its sources to stand between two transactions; or NEVER_MS. */
int64_t group_wants_boundary_ms(const Group *group);

/*
 * Returns a refresh to submit, whose owner is the group. Returns NULL if there is none yet, because
 * it has only begun to seal one.
 */
Job *group_next_job(Group *group, int64_t now_ms);

/*
 * Call it every turn. Returns the refresh to submit, if one has been sealed since. Sealing can also
 * end without one, because ids are missing or rows fail.
 */
Job *group_take_sealed(Group *group, int64_t now_ms);

/* Takes the outcome of that job. Fails only if the worker has been fenced off. */
bool group_finish_job(Group *group, int64_t now_ms, Error *err);

/* Gives up a refresh that is being sealed or was refused. It must not be refreshing. */
void group_drop_refresh(Group *group);

/* The member whose pause holds the group, or NULL. */
const Table *group_paused_member(const Group *group);

/*
 * A main group and its interim group count as one here. The first says whether there is a refresh
 * whose outcome is not known. The second also counts one that is being sealed, unless it would give
 * way to a new one. The third says whether sealing waits for a member that is far behind.
 */
bool group_is_refreshing(const Group *group);
bool group_is_busy(const Group *group);
bool group_seals_slowly(const Group *group);

/* Whether one of its tables is so far behind that nobody should wait for it. */
bool group_is_far_behind(const Group *group);

/* Whether its sources must stand still, so that it or its interim group can get all its ids. */
bool group_is_stalled(const Group *group);

/* The table in full mode whose query made the last refresh fail, or NULL. */
const Table *group_failed_query(const Group *group);
