/*
 * A snapshot filter stands before a mirror that was filled by a bootstrap or a new snapshot,
 * instead of from the start of its topic. It removes the events that must not reach the mirror.
 * They become EVENT_NONE, and so still count towards their transactions.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/state/map.h"

/* Which transactions a bootstrap's PostgreSQL snapshot includes. A zeroed one includes none. */
typedef struct Cut {
    uint64_t oldest_lsn; /* everything before this position had already reached Kafka */
    uint64_t end_lsn;    /* nothing from this position on had been written yet */
    int64_t time_ms;
    uint32_t next_xid;
    uint32_t *running;
    size_t running_count;
} Cut;

typedef struct Sieve Sieve;

/* Resumes from the state under `prefix`. Without any, it lets everything through. */
Sieve *sieve_new(const SourceDef *source, Store *store, const char *prefix);
void sieve_free(Sieve *filter);
void sieve_save(Sieve *filter);

/* The mirror holds the table as of that snapshot, so the changes that it includes are removed. */
void sieve_follow_cut(Sieve *filter, const Cut *bootstrap);

/*
 * The mirror lacks events, and is about to read a snapshot that is mixed with live changes. An
 * update is removed if it leaves out a value of a row that has not been seen yet, since the row
 * should either follow in the snapshot or be deleted.
 */
void sieve_follow_snapshot(Sieve *filter);

/* Ends that mode, and returns how many such rows neither followed nor were deleted. */
uint64_t sieve_end_snapshot(Sieve *filter);

/*
 * Filters `*count` events in place. If nothing tells whether a keyless mirror already includes an
 * event, it fails and sets `*count` to that event's index.
 */
bool sieve_sift(Sieve *filter, Event *events, size_t *count, Error *err);
