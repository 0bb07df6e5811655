/* What the files that make up a Service share. */
#pragma once

#include "errand.h"
#include "freshet/sink/admin.h"

struct Service {
    ServiceOptions options;
    Bell bell;
    atomic_bool stop;
    Store *store;
    Errands *errands;

    pthread_mutex_t reading; /* guards the next three, for a moment at a time */
    Project *project;
    Admin **lent;
    size_t lent_count;

    pthread_mutex_t changing; /* one change at a time; it guards the rest */
    Admin *admin;
    bool has_stored;   /* the stored definitions have been read */
    Stored *set_aside; /* those that do not fit the project */
    size_t set_aside_count;
    Arena set_aside_arena;
};

/* Takes `changing`, once the worker is at work. */
bool service_lock(Service *service, Error *err);
void service_unlock(Service *service);

/* control.c. Waits a moment for the catalog to show what has just happened. */
void service_await_report(Service *service);

/*
 * As control_wait, for a table that has just been defined, and only if it must be built. If it
 * fails, `refused` says whether the target will not have the table.
 */
bool control_await_build(Service *service, Name table, int64_t timeout_ms, bool *refused,
                         Error *err);

/* service.c. A connection of one's own, which service_stop interrupts. */
Admin *service_lend_admin(Service *service, Error *err);
void service_take_back_admin(Service *service, Admin *admin);
