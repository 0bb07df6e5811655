/* Tables that publish in one transaction. A table without the `group` option is a group of one. */
#pragma once

#include "engine/table/table.h"

typedef struct Group {
    struct Flow *flow;
    Table **tables;
    size_t table_count;
    Refresh refresh;
    Attempts refreshing;
    size_t culprit;  /* of the last refresh that ended; its own is the lane's to write meanwhile */
    bool sealed;     /* the refresh is to be sent until its outcome is known */
    bool stalled;    /* it is due, and its frontier must stand still until it has its ids */
    Table *emptying; /* the refresh in flight only empties this one */

    /*
     * While changed members build, the interim group publishes their predecessors together with the
     * unchanged members. The two groups take turns, until its heir's first refresh ends it.
     */
    struct Group *interim;
    struct Group *heir;
} Group;

void group_init(Group *group, struct Flow *flow);
void group_add(Group *group, Table *table, Arena *arena);
void group_close(Group *group);

/* When it wants group_next_job, on the steady clock; or NEVER_MS. */
int64_t group_due_ms(const Group *group);

/* When it wants its sources to stand between two transactions; or NEVER_MS. */
int64_t group_wanted_ms(const Group *group);

/* The job to submit, whose owner is the group; or NULL, if there is none to submit yet. */
Job *group_next_job(Group *group, int64_t now_ms);

/* Takes the outcome of that job. Fails only if the worker has been fenced off. */
bool group_conclude(Group *group, int64_t now_ms, Error *err);

/* The member whose pause holds the group, or NULL. */
const Table *group_paused_member(const Group *group);

/* Whether it or its interim has a refresh whose outcome is not known. */
bool group_is_busy(const Group *group);

bool group_is_stalled(const Group *group);

/* The table in full mode whose query made the last refresh fail, or NULL. */
const Table *group_failed_query(const Group *group);
