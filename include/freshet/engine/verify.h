/* Checks live tables against PostgreSQL, from a process of its own that no worker notices. */
#pragma once

#include "freshet/sink/verify_session.h"

typedef struct VerifyOptions {
    const Config *config;
    const Project *project;
    const bool *chosen;  /* for each of the project's tables */
    bool repair;         /* have the tables that differ built again, and check them once more */
    const char *against; /* the source database's conninfo; or NULL */
    int64_t timeout_ms;  /* of each wait for Kafka or for the worker */
    int64_t settle_ms;   /* how long a change may take from the source database to Kafka */
} VerifyOptions;

typedef enum Repair {
    REPAIR_NONE,
    REPAIR_DONE,
    REPAIR_FAILED,    /* it was built again, and is still not right */
    REPAIR_UNDER_WAY, /* the wait for the build timed out */
    REPAIR_DEFERRED   /* to the next start of a worker */
} Repair;

typedef struct Outcome {
    Name name;
    VerifyFinding finding; /* from before any repair */
    Repair repair;
} Outcome;

typedef struct Verification {
    Outcome *tables;
    size_t table_count;
    Outcome *sources; /* those that the tables depend on, with `against` */
    size_t source_count;
} Verification;

/* A table or source that cannot be checked is an outcome, and no error. All lives in `arena`. */
bool verify_run(const VerifyOptions *options, Arena *arena, Verification *out, Error *err);
