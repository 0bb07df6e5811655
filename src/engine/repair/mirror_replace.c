/* A Mend is stored among its mirror's structures, so it is replaced and backed up with them. */
#include "mirror_replace.h"

#include <stdio.h>

#include "engine/graph/graph.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/log.h"
#include "freshet/state/subtree.h"

#define DRAFTS "draft/"

static void save(const Mend *mend, Store *store, const char *prefix)
{
    Buf out = { 0 };
    buf_put_byte(&out, mend->repaired);
    buf_put_byte(&out, mend->provisional);
    buf_put_byte(&out, mend->rereading);
    buf_put_byte(&out, mend->voids_floors);
    buf_put_signed(&out, mend->void_clock_us);
    buf_put_byte(&out, mend->asked);
    offsets_encode(&mend->search.began, &out);
    buf_put_byte(&out, mend->search.older);
    buf_put_varint(&out, mend->lacking_count);
    buf_put_byte(&out, mend->is_bootstrapped);
    buf_put_varint(&out, mend->table_count);
    ledger_put_note(store, prefix, "mend", buf_bytes(&out));
    buf_free(&out);
    sieve_save(mend->sieve);
}

static void load(Mend *mend, Bytes in)
{
    mend->repaired = take_byte(&in);
    mend->provisional = take_byte(&in);
    mend->rereading = take_byte(&in);
    mend->voids_floors = take_byte(&in);
    mend->void_clock_us = take_signed(&in);
    mend->asked = take_byte(&in);
    offsets_decode(&mend->search.began, &in);
    mend->search.older = take_byte(&in);
    mend->lacking_count = take_varint(&in);
    /* Format 1 ends here, and does not say which repair it was. */
    mend->is_bootstrapped = in.len ? take_byte(&in) : mend->repaired;
    mend->table_count = take_varint(&in);
}

void mend_adopt(Feed *feed)
{
    Arena arena = { 0 };
    const char *next = ledger_source_kin(&arena, "next", feed->prefix);
    Bytes in;
    if (ledger_get(feed->store, next, &in)) {
        in = arena_copy(&arena, in);
        const char *prefix = arena_string(&arena, take_sized(&in));
        ledger_remove(feed->store, prefix);
        subtree_move(&(Subtree){ .store = feed->store, .prefix = next }, prefix);
        ledger_put(feed->store, prefix, in);
        ledger_remove(feed->store, next);
        feed->mend.replaced = true;
    }
    arena_free(&arena);
}

static void stop_as_asked(Feed *feed)
{
    const SourceDef *source = feed->source;
    feed->incomplete = true;
    feed_pause(feed);
    if (feed->mend.lacking_count)
        error_fill(&feed->failure, SQLSTATE_WRONG_STATE,
                   "the snapshot on topic \"%s\" left out %llu rows that changed while it ran, and "
                   "their events leave out a large value; waiting for another snapshot",
                   source->topic, (unsigned long long)feed->mend.lacking_count);
    else
        error_fill(&feed->failure, SQLSTATE_WRONG_STATE,
                   "a resync is waiting for a new snapshot on topic \"%s\"", source->topic);
    error_hint(&feed->failure,
               "Have Debezium take one. Then, if it is incremental or has no rows, run freshet "
               "source resync %s with --finished or --empty.%s",
               source->name.display, feed->mend.lacking_count ? "" : " --cancel ends the wait.");
}

void mend_open(Feed *feed)
{
    Bytes in;
    if (ledger_get_note(feed->store, feed->prefix, "mend", &in))
        load(&feed->mend, in);
    feed->mend.sieve = sieve_new(feed->source, feed->store, feed->prefix);
    if (feed->mend.asked)
        stop_as_asked(feed);
}

void mend_save(Feed *feed)
{
    save(&feed->mend, feed->store, feed->prefix);
}

void mend_close(Feed *feed)
{
    sieve_free(feed->mend.sieve);
    offsets_free(&feed->mend.search.began);
    error_clear(&feed->mend.backup_news);
    offsets_free(&feed->mend.backed_up);
}

static void resolve_void_clock(Feed *feed)
{
    Mend *mend = &feed->mend;
    for (size_t i = 0; mend->voids_floors && i < feed->dependant_count; i++)
        mend->void_clock_us = MAX(mend->void_clock_us, feed->dependants[i]->floor_clock_us);
    mend->voids_floors = false;
}

/* They may be offsets of another topic, which this one will never reach. */
void mend_void_floors(Feed *feed)
{
    resolve_void_clock(feed);
    for (size_t i = 0; feed->mend.repaired && i < feed->dependant_count; i++) {
        Table *table = feed->dependants[i];
        for (size_t n = 0; n < table->target.source_count; n++) {
            if (table->feeds[n] == feed && table->floor_clock_us <= feed->mend.void_clock_us)
                offsets_free(&table->floors[n]);
        }
    }
}

/* The earlier the wait is known to have begun, the more snapshots can be proved whole. */
static const Offsets *earliest_kept_end(const Feed *feed, const Survey *survey)
{
    for (size_t i = 0; i < feed->dependant_count; i++) {
        const Offsets *floor = table_floor(feed->dependants[i], feed);
        if (offsets_reach(floor, &survey->low) && offsets_reach(&survey->high, floor))
            return floor;
    }
    return &survey->high;
}

static void explain_gap(Feed *feed, size_t partition)
{
    error_fill(&feed->failure, SQLSTATE_WRONG_STATE,
               "topic \"%s\" partition %zu offset %lld is no longer in Kafka", feed->source->topic,
               partition, (long long)offsets_get(&feed->offsets, partition));
    error_detail(&feed->failure,
                 "Retention removed events that were not read, or the topic was replaced.");
    error_hint(
        &feed->failure,
        "Run freshet source bootstrap %s --from CONNINFO, or have Debezium take a new snapshot.",
        feed->source->name.display);
}

void mend_miss_events(Feed *feed, const Survey *survey)
{
    Search *search = &feed->mend.search;
    if (search->began.count == 0)
        offsets_copy(&search->began, earliest_kept_end(feed, survey));
    search->older = true;
    feed->incomplete = true;
    feed_pause(feed);
    int gap = feed_first_gap(feed, &survey->low);
    if (feed_has_state(feed) && gap >= 0) {
        explain_gap(feed, (size_t)gap);
        return;
    }
    error_fill(&feed->failure, SQLSTATE_WRONG_STATE,
               "the history of topic \"%s\" is incomplete: its beginning is gone from Kafka",
               feed->source->topic);
    error_detail(&feed->failure, "Rows that last changed before the oldest remaining event would "
                                 "be missing, so the tables that read it are left as they are.");
    error_hint(&feed->failure,
               "Run freshet source bootstrap %s --from CONNINFO; or have Debezium take a new "
               "snapshot; or set history = \"partial\" on the source to accept what is left.",
               feed->source->name.display);
}

void mend_ask(Feed *feed, const Offsets *began, bool older)
{
    Mend *mend = &feed->mend;
    offsets_copy(&mend->search.began, began);
    mend->search.older = older;
    mend->asked = true;
    mend_note_change(mend);
    stop_as_asked(feed);
}

/* No event will say that a table without a topic has caught up, but its bootstrap has. */
static void do_without_topic(Feed *feed)
{
    int64_t zero = 0;
    Survey empty = { .state = TOPIC_PRESENT,
                     .asked_ms = clock_steady_ms(),
                     .low = { &zero, 1 },
                     .high = { &zero, 1 } };
    Survey missing = { .state = TOPIC_MISSING };
    error_move(&missing.error, &feed->outage);
    feed_take_survey(feed, &empty);
    feed_take_survey(feed, &missing);
    error_clear(&missing.error);
}

void mend_steer(Feed *feed)
{
    Mend *mend = &feed->mend;
    resolve_void_clock(feed);
    if (mend->repaired && feed->topic_state == TOPIC_MISSING && feed->partitions == 0 &&
        !error_is_set(&feed->failure) && offsets_reach(&(Offsets){ 0 }, &feed->offsets))
        do_without_topic(feed);
    if (!mend->rereading || !feed->caught_up)
        return;
    mend->rereading = false;
    mirror_expect_tables(feed->mirror, mend->table_count);
    mend->lacking_count = sieve_end_snapshot(mend->sieve);
    if (mend->lacking_count)
        mend_ask(feed, &feed->offsets, false);
}

void mend_name_draft(char prefix[DRAFT_PREFIX_SIZE])
{
    snprintf(prefix, DRAFT_PREFIX_SIZE, DRAFTS "%016llx/", (unsigned long long)random_u64());
}

void mend_drop_drafts(Store *store)
{
    store_drop(store, DRAFTS);
}

/* Reopening breaks off the jobs that are running, as a crash would. */
bool mend_can_reopen(const Graph *graph)
{
    return !graph->held && !graph->next;
}

void mend_reopen(Graph *graph)
{
    graph->next = project_hold(graph->project);
}

void mend_hand_in(Store *store, const char *draft, const char *prefix, Bytes record)
{
    Arena arena = { 0 };
    const char *next = ledger_source_kin(&arena, "next", prefix);
    subtree_move(&(Subtree){ .store = store, .prefix = draft }, next);
    Buf order = { 0 };
    buf_put_sized(&order, bytes_str(prefix));
    buf_put_bytes(&order, record);
    ledger_put(store, next, buf_bytes(&order));
    buf_free(&order);
    arena_free(&arena);
}

static void hand_in_repair(Graph *graph, const Feed *feed, const char *draft, const Cut *cut,
                           const Offsets *from, Mend mend)
{
    mend.repaired = mend.provisional = mend.voids_floors = true;
    mend.sieve = sieve_new(feed->source, feed->store, draft);
    if (cut)
        sieve_follow_cut(mend.sieve, cut);
    else
        sieve_follow_snapshot(mend.sieve);
    save(&mend, feed->store, draft);
    sieve_free(mend.sieve);

    /* A feed's record begins with its offsets, and what is left out of it reads as zeros. */
    Buf record = { 0 };
    offsets_encode(from, &record);
    mend_hand_in(feed->store, draft, feed->prefix, buf_bytes(&record));
    buf_free(&record);
    mend_reopen(graph);
}

void mend_from_cut(Graph *graph, const Feed *feed, const char *draft, const Cut *cut,
                   const Offsets *from, bool differs_from_topic)
{
    hand_in_repair(graph, feed, draft, cut, from, (Mend){ .is_bootstrapped = differs_from_topic });
}

void mend_from_snapshot(Graph *graph, const Feed *feed, const Offsets *from)
{
    log_write(LOG_INFO, "source \"%s\": a whole snapshot has passed; starting over from it",
              feed->source->name.display);
    char draft[DRAFT_PREFIX_SIZE];
    mend_name_draft(draft);
    hand_in_repair(graph, feed, draft, NULL, from,
                   (Mend){ .rereading = true, .table_count = mirror_table_count(feed->mirror) });
}

static void go_on_at(Graph *graph, Feed *feed, const Offsets *from)
{
    Mend *mend = &feed->mend;
    mend->repaired = mend->voids_floors = true;
    mend->table_count = 0;
    offsets_free(&mend->search.began);
    offsets_copy(&feed->offsets, from);
    witnesses_free(&feed->witnesses);
    feed->partial = false;
    feed->compaction.current_ms = 0;
    census_leave(&feed->census);
    feed_note_repair(feed);
    mend_reopen(graph);
}

void mend_skip_to_snapshot(Graph *graph, Feed *feed, const Offsets *from, bool may_be_filtered)
{
    log_write(LOG_INFO, "source \"%s\": a snapshot has passed; going on from there",
              feed->source->name.display);
    feed->mend.rereading = true;
    sieve_follow_snapshot(feed->mend.sieve);
    mirror_skip_to_snapshot(feed->mirror, may_be_filtered);
    go_on_at(graph, feed, from);
}

void mend_skip_gap(Graph *graph, Feed *feed)
{
    const Offsets *low = &feed->compaction.low;
    Offsets from = { 0 };
    for (size_t i = 0; i < low->count; i++)
        offsets_set(&from, i, MAX(offsets_get(&feed->offsets, i), low->next[i]));
    go_on_at(graph, feed, &from);
    offsets_free(&from);
}

void mend_from_offsets(Graph *graph, const Feed *feed, const Offsets *from)
{
    char draft[DRAFT_PREFIX_SIZE];
    mend_name_draft(draft);
    hand_in_repair(graph, feed, draft, &(Cut){ 0 }, from, (Mend){ 0 });
}
