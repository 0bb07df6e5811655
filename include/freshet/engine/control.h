/*
 * Commands that pause, refresh and wait for the tables of a running service. Any thread but the
 * engine's may call them, and they block. Table names are given as users type them.
 */
#pragma once

#include "freshet/engine/service.h"
#include "freshet/sink/target.h"

/*
 * Pauses, stops or resumes a table. The setting survives restarts. Pausing a paused table, or
 * resuming a running one, does nothing.
 */
bool control_set_hold(Service *service, const char *table, Hold hold, Error *err);

typedef struct RefreshRequest {
    const char *table;
    bool full;                    /* rebuild the table from the mirrors */
    bool no_data;                 /* empty the table, and make reading it an error */
    const char *partition_column; /* the column that the user named, which is checked; or NULL */
    const char *partition;        /* the value of the only partition to refresh; or NULL */
    int64_t timeout_ms;           /* 0 for no limit */
} RefreshRequest;

/*
 * Refreshes a table, even if it is paused. Returns once every event that was in Kafka at the time
 * of the call has been published.
 */
bool control_refresh(Service *service, const RefreshRequest *request, Error *err);

/*
 * Waits until these tables have published every event that was in Kafka at the time of the call. If
 * `count` is 0, it waits for all of this worker's tables that are not dormant. Fails if a table is
 * paused, or cannot get there because of an error. After `timeout_ms`, unless that is 0, it fails
 * with SQLSTATE_CANCELED.
 */
bool control_wait(Service *service, const char *const *tables, size_t count, int64_t timeout_ms,
                  Error *err);

/*
 * Waits until a table that has just been defined has been built and published, if it needs a build.
 * On failure, `refused` says whether the cause is that the target has rejected the table.
 */
bool control_await_build(Service *service, const char *table, int64_t timeout_ms, bool *refused,
                         Error *err);
