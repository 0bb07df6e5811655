/*
 * What the worker knows about a table in the target. It is first read by the claim, and is not
 * saved in checkpoints.
 */
#pragma once

#include "freshet/dataflow/result.h"
#include "freshet/sink/target.h"

typedef struct PublishedState {
    /*
     * The frontier that the target has, or that a refresh on its way there has. The table never
     * publishes an earlier one.
     */
    Offsets *offsets; /* for each of the table's sources */
    size_t source_count;
    int64_t clock_us;
    int64_t refresh_id;

    /* The target is ahead of the state. At `offsets`, the result should have this checksum. */
    bool is_recovering;
    Checksum expected;

    bool is_outdated;          /* the target does not hold the rows of this definition */
    bool is_lost;              /* because it has lost or changed rows that were published */
    bool is_unpopulated;       /* WITH NO DATA, and not refreshed since */
    bool lacks_indexes_grants; /* the next refresh must add comments, indexes or grants */
} PublishedState;

void published_init(PublishedState *state, size_t source_count, Arena *arena);
void published_free(PublishedState *state);

/* Takes what the claim has found in the target. */
void published_take_claim(PublishedState *state, const StoredTableState *claimed);

/* Decides whether the target is outdated, or ahead of the result. */
void published_compare(PublishedState *state, const StoredTableState *claimed, bool is_same_build,
                       const Result *result);
void published_end_recovery(PublishedState *state);

/*
 * Call published_note_sealed before a publication is sent, and published_confirm after it commits.
 */
void published_note_sealed(PublishedState *state, const Publication *publication);
void published_confirm(PublishedState *state, const Publication *publication);

/* The table's previous definition has published under its name. */
void published_set_refresh_id(PublishedState *state, int64_t refresh_id);

void published_note_lost(PublishedState *state);

/* Forgets the offsets in one source, which were published before a repair and no longer apply. */
void published_forget_offsets(PublishedState *state, size_t source);
