/*
 * Checks published tables against PostgreSQL's own answer to their queries. It runs in a separate
 * process, and does not disturb the worker.
 */
#pragma once

#include "freshet/sink/verify_session.h"

typedef struct VerifyOptions {
    const Config *config;
    const Project *project;
    const bool *chosen;  /* for each of the project's tables, whether to check it */
    bool repair;         /* have the worker rebuild the tables that differ, then recheck */
    const char *against; /* the upstream database's conninfo, to check mirrors too; or NULL */
    int64_t timeout_ms;  /* for each wait for Kafka or for the worker */
    int64_t settle_ms;   /* how long a change may take from the upstream database to Kafka */
} VerifyOptions;

typedef enum RepairResult {
    REPAIR_NONE,
    REPAIR_DONE,
    REPAIR_FAILED,    /* the table was rebuilt, and still does not pass */
    REPAIR_UNDER_WAY, /* the wait for the build timed out */
    REPAIR_DEFERRED   /* no worker is running, so the next one to start will rebuild the table */
} RepairResult;

/* The result of verifying one table or source. */
typedef struct VerifyOutcome {
    Name name;
    VerifyFinding finding; /* from before any repair */
    RepairResult repair;
} VerifyOutcome;

typedef struct Verification {
    VerifyOutcome *tables;
    size_t table_count;
    VerifyOutcome *sources; /* the sources of those tables; only if `against` is set */
    size_t source_count;
} Verification;

/*
 * Runs the checks. If a table or source cannot be checked, its outcome says so, and this still
 * succeeds. The results are allocated in `arena`.
 */
bool verify_run(const VerifyOptions *options, Arena *arena, Verification *out, Error *err);
