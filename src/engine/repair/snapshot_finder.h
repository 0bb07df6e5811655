/*
 * Reads a topic ahead of a stopped feed, only to find where a finished snapshot begins. Unless that
 * had a filter, an empty mirror that reads on from there ends up equal to the table, whatever was
 * lost before. Calls block.
 */
#pragma once

#include "freshet/kafka/browser.h"
#include "mirror_replace.h"

typedef struct Scout Scout;

/* The search is copied; the rest must outlive the scout. `stop` may be NULL. */
Scout *scout_new(const Config *config, const SourceDef *source, const Search *search,
                 const atomic_bool *stop, Error *err);
void scout_free(Scout *scout);

/* What the user or the connector knows, and the events cannot show. */
typedef enum Assurance {
    ASSURED_NOTHING,
    ASSURED_FINISHED, /* a snapshot has ended, and Kafka has all of it */
    ASSURED_EMPTY,    /* one has been taken, and had no rows */
    ASSURED_EITHER
} Assurance;

typedef enum Prospect {
    PROSPECT_AWAITED,
    PROSPECT_SETTLING, /* it has ended, but rows may still be on their way to other partitions */
    PROSPECT_FOUND
} Prospect;

typedef struct Sighting {
    Prospect prospect;
    char news[256];       /* while it is awaited: a sentence on what has been seen, or nothing */
    Offsets from;         /* once it is found; the caller frees it */
    bool may_be_filtered; /* likewise: the events give cause to think so */
} Sighting;

/* Reads on to the topic's present end. After a failure it may be called again. */
bool scout_look(Scout *scout, Assurance assurance, Sighting *out, Error *err);
