/*
 * What time alone does to partitions: dropping the expired, and moving the old to the cold
 * tablespace. It has a thread and a connection of its own, so that a long copy or a reader that is
 * in the way holds up no refresh and no heartbeat.
 */
#pragma once

#include "freshet/sink/target.h"

typedef struct Upkeep Upkeep;

/* The strings are borrowed. Nothing connects before there is a partitioned table. */
Upkeep *upkeep_new(const char *conninfo, const char *worker, const char *instance);

/* Gives the rounds that were asked for a few seconds, and then breaks them off. */
void upkeep_free(Upkeep *upkeep);

/* Asks for a round over the report's partitioned tables, in place of any that has not begun. */
void upkeep_ask(Upkeep *upkeep, const Report *report);
