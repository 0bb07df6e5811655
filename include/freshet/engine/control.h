/* What other threads ask of a running service's tables. Names are as users type them. */
#pragma once

#include "freshet/engine/service.h"
#include "freshet/sink/target.h"

/* A pause outlasts restarts. Pausing what is paused, or resuming what runs, does nothing. */
bool control_hold(Service *service, const char *table, Hold hold, Error *err);

typedef struct RefreshRequest {
    const char *table;
    bool full;                    /* build it again */
    bool no_data;                 /* empty it, and make reading it an error */
    const char *partition_column; /* NULL, or as the user named it, to be checked */
    const char *partition;        /* NULL, or the value of the one partition to bring up to date */
    int64_t timeout_ms;           /* 0 for none */
} RefreshRequest;

/* Returns once all that Kafka held at the call is published. Works on a paused table too. */
bool control_refresh(Service *service, const RefreshRequest *request, Error *err);

/*
 * The same for these tables, or for all if `count` is 0, but fails on one that is paused or unwell.
 * After `timeout_ms`, unless that is 0, it fails with SQLSTATE_CANCELED.
 */
bool control_wait(Service *service, const char *const *tables, size_t count, int64_t timeout_ms,
                  Error *err);

/*
 * The same for a table that has just been defined, and only if it must be built. If it fails,
 * `refused` says whether the target will not have the table.
 */
bool control_await_build(Service *service, const char *table, int64_t timeout_ms, bool *refused,
                         Error *err);
