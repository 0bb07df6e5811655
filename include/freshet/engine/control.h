/* What other threads ask of a running service's tables. Names are as users type them. */
#pragma once

#include "freshet/engine/service.h"

/* A pause outlasts restarts. Pausing what is paused, or resuming what runs, does nothing. */
bool control_pause(Service *service, const char *table, bool paused, Error *err);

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
