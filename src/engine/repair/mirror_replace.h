/*
 * What a feed knows of the faults in its history, and how its mirror is replaced.
 *
 * A bootstrap, a resync and a restore all end alike. Each makes a draft of the feed's state under a
 * prefix of its own, and hands it in. The worker then opens its graph again; the feed takes the
 * draft for its state, and the tables that depend on it are built anew. Until then nothing has
 * changed, and from then on nothing is published before a checkpoint holds the new mirror.
 */
#pragma once

#include "freshet/cdc/sieve.h"
#include "freshet/kafka/survey.h"

typedef struct Source Source;
typedef struct Graph Graph;

/* Where to look for a snapshot. */
typedef struct SnapshotSearch {
    Offsets began; /* the topic's end when the wait began; without partitions if none has */
    bool older;    /* one that Kafka held by then will do, if it is whole */
} SnapshotSearch;

typedef struct Mend {
    /* These are checkpointed. */
    bool repaired;        /* the mirror is not what reading the topic from its beginning gives */
    bool is_bootstrapped; /* and has rows of which the topic has no event */
    bool provisional;     /* the last change to these may not be in a checkpoint yet */
    bool rereading;       /* it is reading a snapshot, and has yet to reach the topic's end */
    bool voids_floors;    /* all that the target holds was published before the repair, and so... */
    int64_t void_clock_us; /* ...is whatever has this clock or an earlier one */
    bool asked;            /* to wait for a snapshot, though it could read on */
    SnapshotSearch search;
    uint64_t lacking_count; /* rows that the last snapshot failed to bring */
    size_t table_count; /* of upstream, that the mirror had before it began with this snapshot */

    Sieve *sieve;
    bool replaced; /* the tables' state comes from another mirror */
    bool saving;
    bool restoring;     /* it waits to hear of its backup, or for the backup itself */
    Error backup_news;  /* what a restore is doing, or why the backup fails */
    bool in_backup;     /* its changes are being noted for one */
    Offsets backed_up;  /* what the last round sent */
    int64_t recheck_ms; /* until then it is taken to need none */
} Mend;

/* mend_adopt comes before a feed reads its record, and mend_open after. */
void mend_adopt(Source *source);
void mend_open(Source *source);
void mend_save(Source *source);
void mend_close(Source *source);

/* Whether the tables that depend on the feed must not publish yet. */
static inline bool mend_holds(const Mend *mend)
{
    return mend->provisional || mend->rereading || mend->restoring;
}

/* Holds its tables until a checkpoint has what a user has just done to the feed. */
static inline void mend_note_change(Mend *mend)
{
    mend->provisional = true;
    mend->saving = false;
}

/* At the topic's first survey: forgets the frontiers that were published before a repair. */
void mend_void_floors(Source *source);

/* Stops a feed whose topic has lost events that it has not read. It then waits for a snapshot. */
void mend_miss_events(Source *source, const Survey *survey);

/* Stops the feed until a snapshot passes. */
void mend_ask(Source *source, const Offsets *began, bool older);

/* Call it every turn, before anything is published. */
void mend_steer(Source *source);

enum { DRAFT_PREFIX_SIZE = 24 };

/* A new prefix. Drafts that were never handed in go with mirror_draft_drop_all. */
void mirror_draft_name(char prefix[DRAFT_PREFIX_SIZE]);
void mirror_draft_drop_all(Store *store);

/* Whether a draft can be handed in, or the graph opened again, in this turn. */
bool mend_can_reopen(const Graph *graph);
void mend_reopen(Graph *graph);

/* The draft becomes the state under `prefix`, with that record in the ledger, at the next opening.
 */
void mirror_draft_submit(Store *store, const char *draft, const char *prefix, Bytes record);

/*
 * These hand in and reopen. The first is for a draft that holds the table as of the cut, and has
 * nothing to learn from before `from`. The second starts empty, at a snapshot.
 */
void mend_from_cut(Graph *graph, const Source *source, const char *draft, const Cut *cut,
                   const Offsets *from, bool differs_from_topic);
void mend_from_snapshot(Graph *graph, const Source *source, const Offsets *from);

/*
 * These keep the mirror, pass over what the topic has lost, and reopen. The first goes on at a
 * snapshot that nobody has asked for, which must then show itself to be whole.
 */
void mend_skip_to_snapshot(Graph *graph, Source *source, const Offsets *from, bool may_be_filtered);
void mend_skip_gap(Graph *graph, Source *source);

/* The same as mend_from_snapshot for an empty mirror that simply reads on from there. */
void mend_from_offsets(Graph *graph, const Source *source, const Offsets *from);
