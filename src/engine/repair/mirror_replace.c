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
    state_put_note(store, prefix, "mend", buf_bytes(&out));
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

void mend_adopt(Source *source)
{
    Arena arena = { 0 };
    const char *next = state_source_family(&arena, "next", source->prefix);
    Bytes in;
    if (state_get_record(source->store, next, &in)) {
        in = arena_copy(&arena, in);
        const char *prefix = arena_string(&arena, take_sized(&in));
        state_remove(source->store, prefix);
        subtree_move(&(Subtree){ .store = source->store, .prefix = next }, prefix);
        state_put_record(source->store, prefix, in);
        state_remove(source->store, next);
        source->mend.replaced = true;
    }
    arena_free(&arena);
}

static void stop_as_asked(Source *source)
{
    const SourceDef *def = source->def;
    source->incomplete = true;
    source_pause(source);
    if (source->mend.lacking_count)
        error_fill(&source->failure, SQLSTATE_WRONG_STATE,
                   "the snapshot on topic \"%s\" left out %llu rows that changed while it ran, and "
                   "their events leave out a large value; waiting for another snapshot",
                   def->topic, (unsigned long long)source->mend.lacking_count);
    else
        error_fill(&source->failure, SQLSTATE_WRONG_STATE,
                   "a resync is waiting for a new snapshot on topic \"%s\"", def->topic);
    error_hint(&source->failure,
               "Have Debezium take one. Then, if it is incremental or has no rows, run freshet "
               "source resync %s with --finished or --empty.%s",
               def->name.display, source->mend.lacking_count ? "" : " --cancel ends the wait.");
}

void mend_open(Source *source)
{
    Bytes in;
    if (state_get_note(source->store, source->prefix, "mend", &in))
        load(&source->mend, in);
    source->mend.sieve = sieve_new(source->def, source->store, source->prefix);
    if (source->mend.asked)
        stop_as_asked(source);
}

void mend_save(Source *source)
{
    save(&source->mend, source->store, source->prefix);
}

void mend_close(Source *source)
{
    sieve_free(source->mend.sieve);
    offsets_free(&source->mend.search.began);
    error_clear(&source->mend.backup_news);
    offsets_free(&source->mend.backed_up);
}

static void resolve_void_clock(Source *source)
{
    Mend *mend = &source->mend;
    for (size_t i = 0; mend->voids_floors && i < source->dependant_count; i++)
        mend->void_clock_us = MAX(mend->void_clock_us, source->dependants[i]->floor_clock_us);
    mend->voids_floors = false;
}

/* They may be offsets of another topic, which this one will never reach. */
void mend_void_floors(Source *source)
{
    resolve_void_clock(source);
    for (size_t i = 0; source->mend.repaired && i < source->dependant_count; i++) {
        Table *table = source->dependants[i];
        for (size_t n = 0; n < table->target.source_count; n++) {
            if (table->sources[n] == source && table->floor_clock_us <= source->mend.void_clock_us)
                offsets_free(&table->floors[n]);
        }
    }
}

/* The earlier the wait is known to have begun, the more snapshots can be proved whole. */
static const Offsets *earliest_kept_end(const Source *source, const Survey *survey)
{
    for (size_t i = 0; i < source->dependant_count; i++) {
        const Offsets *floor = table_floor(source->dependants[i], source);
        if (offsets_reach(floor, &survey->low) && offsets_reach(&survey->high, floor))
            return floor;
    }
    return &survey->high;
}

static void explain_gap(Source *source, size_t partition)
{
    error_fill(&source->failure, SQLSTATE_WRONG_STATE,
               "topic \"%s\" partition %zu offset %lld is no longer in Kafka", source->def->topic,
               partition, (long long)offsets_get(&source->offsets, partition));
    error_detail(&source->failure,
                 "Retention removed events that were not read, or the topic was replaced.");
    error_hint(
        &source->failure,
        "Run freshet source bootstrap %s --from CONNINFO, or have Debezium take a new snapshot.",
        source->def->name.display);
}

void mend_miss_events(Source *source, const Survey *survey)
{
    SnapshotSearch *search = &source->mend.search;
    if (search->began.count == 0)
        offsets_copy(&search->began, earliest_kept_end(source, survey));
    search->older = true;
    source->incomplete = true;
    source_pause(source);
    int gap = source_first_gap(source, &survey->low);
    if (source_has_state(source) && gap >= 0) {
        explain_gap(source, (size_t)gap);
        return;
    }
    error_fill(&source->failure, SQLSTATE_WRONG_STATE,
               "the history of topic \"%s\" is incomplete: its beginning is gone from Kafka",
               source->def->topic);
    error_detail(&source->failure, "Rows that last changed before the oldest remaining event would "
                                   "be missing, so the tables that read it are left as they are.");
    error_hint(&source->failure,
               "Run freshet source bootstrap %s --from CONNINFO; or have Debezium take a new "
               "snapshot; or set history = \"partial\" on the source to accept what is left.",
               source->def->name.display);
}

void mend_ask(Source *source, const Offsets *began, bool older)
{
    Mend *mend = &source->mend;
    offsets_copy(&mend->search.began, began);
    mend->search.older = older;
    mend->asked = true;
    mend_note_change(mend);
    stop_as_asked(source);
}

/* No event will say that a table without a topic has caught up, but its bootstrap has. */
static void do_without_topic(Source *source)
{
    int64_t zero = 0;
    Survey empty = { .state = TOPIC_PRESENT,
                     .asked_ms = clock_steady_ms(),
                     .low = { &zero, 1 },
                     .high = { &zero, 1 } };
    Survey missing = { .state = TOPIC_MISSING };
    error_move(&missing.error, &source->outage);
    source_take_survey(source, &empty);
    source_take_survey(source, &missing);
    error_clear(&missing.error);
}

void mend_steer(Source *source)
{
    Mend *mend = &source->mend;
    resolve_void_clock(source);
    if (mend->repaired && source->topic_state == TOPIC_MISSING && source->partitions == 0 &&
        !error_is_set(&source->failure) && offsets_reach(&(Offsets){ 0 }, &source->offsets))
        do_without_topic(source);
    if (!mend->rereading || !source->caught_up)
        return;
    mend->rereading = false;
    mirror_expect_tables(source->mirror, mend->table_count);
    mend->lacking_count = sieve_end_snapshot(mend->sieve);
    if (mend->lacking_count)
        mend_ask(source, &source->offsets, false);
}

void mirror_draft_name(char prefix[DRAFT_PREFIX_SIZE])
{
    snprintf(prefix, DRAFT_PREFIX_SIZE, DRAFTS "%016llx/", (unsigned long long)random_u64());
}

void mirror_draft_drop_all(Store *store)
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

void mirror_draft_submit(Store *store, const char *draft, const char *prefix, Bytes record)
{
    Arena arena = { 0 };
    const char *next = state_source_family(&arena, "next", prefix);
    subtree_move(&(Subtree){ .store = store, .prefix = draft }, next);
    Buf order = { 0 };
    buf_put_sized(&order, bytes_str(prefix));
    buf_put_bytes(&order, record);
    state_put_record(store, next, buf_bytes(&order));
    buf_free(&order);
    arena_free(&arena);
}

static void hand_in_repair(Graph *graph, const Source *source, const char *draft, const Cut *cut,
                           const Offsets *from, Mend mend)
{
    mend.repaired = mend.provisional = mend.voids_floors = true;
    mend.sieve = sieve_new(source->def, source->store, draft);
    if (cut)
        sieve_follow_cut(mend.sieve, cut);
    else
        sieve_follow_snapshot(mend.sieve);
    save(&mend, source->store, draft);
    sieve_free(mend.sieve);

    /* A feed's record begins with its offsets, and what is left out of it reads as zeros. */
    Buf record = { 0 };
    offsets_encode(from, &record);
    mirror_draft_submit(source->store, draft, source->prefix, buf_bytes(&record));
    buf_free(&record);
    mend_reopen(graph);
}

void mend_from_cut(Graph *graph, const Source *source, const char *draft, const Cut *cut,
                   const Offsets *from, bool differs_from_topic)
{
    hand_in_repair(graph, source, draft, cut, from,
                   (Mend){ .is_bootstrapped = differs_from_topic });
}

void mend_from_snapshot(Graph *graph, const Source *source, const Offsets *from)
{
    log_write(LOG_INFO, "source \"%s\": a whole snapshot has passed; starting over from it",
              source->def->name.display);
    char draft[DRAFT_PREFIX_SIZE];
    mirror_draft_name(draft);
    hand_in_repair(graph, source, draft, NULL, from,
                   (Mend){ .rereading = true, .table_count = mirror_table_count(source->mirror) });
}

static void go_on_at(Graph *graph, Source *source, const Offsets *from)
{
    Mend *mend = &source->mend;
    mend->repaired = mend->voids_floors = true;
    mend->table_count = 0;
    offsets_free(&mend->search.began);
    offsets_copy(&source->offsets, from);
    witnesses_free(&source->witnesses);
    source->partial = false;
    source->compaction.current_ms = 0;
    transaction_counter_leave(&source->counter);
    source_note_repair(source);
    mend_reopen(graph);
}

void mend_skip_to_snapshot(Graph *graph, Source *source, const Offsets *from, bool may_be_filtered)
{
    log_write(LOG_INFO, "source \"%s\": a snapshot has passed; going on from there",
              source->def->name.display);
    source->mend.rereading = true;
    sieve_follow_snapshot(source->mend.sieve);
    mirror_skip_to_snapshot(source->mirror, may_be_filtered);
    go_on_at(graph, source, from);
}

void mend_skip_gap(Graph *graph, Source *source)
{
    const Offsets *low = &source->compaction.low;
    Offsets from = { 0 };
    for (size_t i = 0; i < low->count; i++)
        offsets_set(&from, i, MAX(offsets_get(&source->offsets, i), low->next[i]));
    go_on_at(graph, source, &from);
    offsets_free(&from);
}

void mend_from_offsets(Graph *graph, const Source *source, const Offsets *from)
{
    char draft[DRAFT_PREFIX_SIZE];
    mirror_draft_name(draft);
    hand_in_repair(graph, source, draft, &(Cut){ 0 }, from, (Mend){ 0 });
}
