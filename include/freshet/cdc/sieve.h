/*
 * Stands before a mirror that did not begin with its topic, and takes out the events that must not
 * reach it. They become EVENT_NONE, and so still count towards their transactions.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/cdc/event.h"
#include "freshet/state/map.h"

/* A snapshot of a PostgreSQL server: which transactions it holds. A zeroed one holds none. */
typedef struct Cut {
    uint64_t oldest_lsn; /* nothing before it was still on its way to Kafka */
    uint64_t end_lsn;    /* nothing from here on had been written */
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

/* The mirror holds the table as it was at the cut, so the changes before that are taken out. */
void sieve_follow_cut(Sieve *filter, const Cut *bootstrap);

/*
 * The mirror lacks events, and reads a snapshot that is mixed with live changes. An update that
 * leaves out a value of a row not seen yet is taken out, since the row should follow, or be
 * deleted.
 */
void sieve_follow_snapshot(Sieve *filter);

/* Ends that, and returns how many rows did neither. */
uint64_t sieve_end_snapshot(Sieve *filter);

/* Fails at `events[*count]`, if nothing tells whether a keyless mirror holds that one already. */
bool sieve_sift(Sieve *filter, Event *events, size_t *count, Error *err);
