/*
 * Partition maintenance, which the catalog calls upkeep: it drops expired partitions, moves old
 * ones to the cold tablespace, and catches up those that are active again. It has its own thread
 * and connection, so that a long copy, or a reader that holds a lock, delays no refresh and no
 * heartbeat.
 */
#pragma once

#include "freshet/sink/target.h"

typedef struct Upkeep Upkeep;

/* The strings are borrowed. Nothing connects before there is a partitioned table. */
Upkeep *upkeep_new(const char *conninfo, const char *worker, const char *instance);

/* Gives the requested rounds a few seconds to finish, and then interrupts them. */
void upkeep_free(Upkeep *upkeep);

/* Requests a round over the report's partitioned tables. It replaces a round that has not begun. */
void upkeep_request_round(Upkeep *upkeep, const StatusReport *report);
