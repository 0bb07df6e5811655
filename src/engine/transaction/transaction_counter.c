/* See census.h. */
#include "transaction_counter.h"

#include "completeness.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

enum {
    GENERATION_MS = 10 * 60 * 1000,
    OLD_MS =
        24 * 60 * 60 * 1000, /* the rows of an older transaction may have been compacted away */
};

static bool has(Map *map, uint64_t identity)
{
    MapKey key = key_of_number(map, &identity);
    Bytes ignored;
    return map_count(map) && map_get(map, &key, &ignored);
}

static size_t find_presumed(const Census *census, uint64_t identity)
{
    size_t place = 0;
    while (place < census->presumed_count && census->presumed[place] != identity)
        place++;
    return place;
}

static void stop_presuming(Census *census, uint64_t identity)
{
    size_t place = find_presumed(census, identity);
    if (place < census->presumed_count)
        census->presumed[place] = census->presumed[--census->presumed_count];
}

static const char *place_of(Arena *arena, const char *prefix)
{
    return arena_printf(arena, LEDGER_ASIDE "%scensus/", prefix);
}

void census_open(Census *census, Store *store, const char *prefix)
{
    Arena arena = { 0 };
    const char *place = place_of(&arena, prefix);
    if (!census->chronicle) {
        store_drop(store, place);
        arena_free(&arena);
        return;
    }
    census->open = store_map_under(store, place, "open");
    census->tables.known = store_map_under(store, place, "tables");
    census->done[0] = store_map_under(store, place, "newer");
    census->done[1] = store_map_under(store, place, "older");
    census->run_ms = census->moved_ms = clock_steady_ms();
    Bytes in;
    if (ledger_get_note(store, place, "", &in)) {
        census->aged_ms = take_signed(&in);
        census->excused = take_varint(&in);
        census->has_gaps = take_byte(&in);
        offsets_decode(&census->resume, &in);
        offsets_decode(&census->history, &in);
        bool is_same_topic = bytes_equal(in, bytes_str(census->chronicle->topic));
        if (is_same_topic && census->resume.count)
            census->stage = CENSUS_RESUMING;
    }
    if (census->stage == CENSUS_OUT)
        map_clear(census->open);
    arena_free(&arena);
}

void census_save(Census *census, Store *store, const char *prefix)
{
    if (!census->chronicle)
        return;
    if (census->stage == CENSUS_COUNTING)
        chronicle_offsets_at(census->chronicle, census->next, &census->resume);
    bool has_joined = census->stage != CENSUS_OUT && census->next >= census->joined;
    Buf out = { 0 };
    buf_put_signed(&out, census->aged_ms);
    buf_put_varint(&out, census->excused);
    buf_put_byte(&out, census->has_gaps);
    offsets_encode(has_joined ? &census->resume : &(Offsets){ 0 }, &out);
    offsets_encode(&census->history, &out);
    buf_put_str(&out, census->chronicle->topic);
    Arena arena = { 0 };
    ledger_put_note(store, place_of(&arena, prefix), "", buf_bytes(&out));
    arena_free(&arena);
    buf_free(&out);
}

void census_close(Census *census)
{
    offsets_free(&census->resume);
    offsets_free(&census->history);
    offsets_free(&census->settling.end);
}

void census_leave(Census *census)
{
    if (!census->chronicle)
        return;
    map_clear(census->open);
    topic_tables_forget(&census->tables);
    census->presumed_count = 0;
    census->stage = CENSUS_OUT;
    census->has_gaps = true;
    census->surveyed_ms = 0;
    census->excused = census->last = 0;
    census->moved_ms = clock_steady_ms();
}

void census_take_survey(Census *census, const Survey *survey, const Offsets *received)
{
    settling_survey(&census->settling, survey, received);
    if (census->stage != CENSUS_OUT || census->surveyed_ms || survey->state != TOPIC_PRESENT)
        return;
    offsets_copy(&census->history, &survey->high);
    census->surveyed_ms = survey->asked_ms;
    census->has_gaps |= !offsets_reach(&(Offsets){ 0 }, received) ||
                        !offsets_reach(&(Offsets){ 0 }, &survey->low) ||
                        census->chronicle->offsets.count > 1;
}

bool census_ignores(const Census *census, const Event *event)
{
    if (!event->transaction || census->stage == CENSUS_OUT)
        return true;
    uint64_t number = chronicle_find(census->chronicle, event->transaction);
    if (number ? number < census->next
               : event->offset < offsets_get(&census->history, (size_t)event->partition))
        return true;
    return has(census->done[0], event->transaction) || has(census->done[1], event->transaction);
}

void census_count(Census *census, const Event *events, size_t count)
{
    Buf scratch = { 0 };
    for (const Event *event = events, *end = events + count; census->chronicle && event < end;) {
        if (census_ignores(census, event)) {
            if (event->table)
                topic_tables_note(&census->tables, event->table);
            event++;
            continue;
        }
        uint64_t identity = event->transaction;
        census->time_ms = event->time_ms;
        stop_presuming(census, identity);
        CensusCounts so_far = census_counts_load(census->open, identity);
        for (; event < end && event->transaction == identity; event++) {
            if (event->run > census->run) {
                census->run = event->run;
                census->run_ms = clock_steady_ms();
            }
            if (event->table)
                topic_tables_note(&census->tables, event->table);
            census_counts_add(&so_far, event);
        }
        census_counts_store(census->open, identity, &so_far, &scratch);
        census_counts_free(&so_far);
        census->moved_ms = identity == census->awaited ? clock_steady_ms() : census->moved_ms;
    }
    buf_free(&scratch);
}

static bool is_taken_on_trust(const Census *census, const Transaction *transaction)
{
    return transaction->begin_count == 0 ||
           (census->next < census->joined &&
            (census->has_gaps || transaction->time_ms < clock_wall_ms() - OLD_MS));
}

/* A restarted connector's END may leave out a table. Otherwise the names do not match. */
static bool is_misnamed(const Census *census, const Transaction *transaction, const Review *review)
{
    return review->has_unlisted && !census->has_matched && transaction->begin_count <= 1 &&
           !transaction->ended_again;
}

/* The topic has been read to where it ended after the END, so what it lacks is on another. */
static void note_tables_elsewhere(Census *census, const Transaction *transaction)
{
    for (size_t i = 0; i < transaction->due_count; i++) {
        const Due *due = &transaction->dues[i];
        if (due->source == NO_SOURCE &&
            topic_tables_find(&census->tables, due->collection) == PRESENCE_UNKNOWN)
            topic_tables_note_elsewhere(&census->tables, due->collection);
    }
}

static Review review_next(const Census *census, const Transaction *transaction)
{
    CensusCounts counts = census_counts_load(census->open, transaction->identity);
    Review review = review_transaction(transaction, census->source, &counts, &census->tables);
    census_counts_free(&counts);
    return review;
}

static bool is_whole(Census *census, const Transaction *transaction, const Review *review,
                     bool has_all)
{
    census->has_matched |= review->has_matched;
    if (review->is_exact)
        return true;
    if (!has_all ||
        census->settling.settled_ms < MAX(transaction->read_ms, census->run_ms) + IN_FLIGHT_MS)
        return false;
    if (is_taken_on_trust(census, transaction))
        return true;
    if (is_misnamed(census, transaction, review) || review->missing > census->excused)
        return false;
    census->excused -= review->missing;
    if (review->has_unknown && !review->has_unlisted && transaction->begin_count == 1)
        note_tables_elsewhere(census, transaction);
    return true;
}

static void close_transaction(Census *census, uint64_t identity)
{
    MapKey key = key_of_number(census->open, &identity);
    map_delete(census->open, &key);
    stop_presuming(census, identity);
    if (census->time_ms >= census->aged_ms + GENERATION_MS) {
        census->aged_ms = census->time_ms;
        map_swap(census->done[0], census->done[1]);
        map_clear(census->done[0]);
    }
    key = key_of_number(census->done[0], &identity);
    map_put(census->done[0], &key, (Bytes){ 0 });
    census->last = MAX(census->last, census->next);
}

/* By now the chronicle knows every transaction that has an event in the feed's history. */
static bool join(Census *census)
{
    const Chronicle *chronicle = census->chronicle;
    if (!census->surveyed_ms || chronicle->settling.settled_ms < census->surveyed_ms + IN_FLIGHT_MS)
        return false;
    census->stage = CENSUS_COUNTING;
    census->next =
        MAX(chronicle->first + CHRONICLE_LOOK_BACK, chronicle->end) - CHRONICLE_LOOK_BACK;
    census->joined = chronicle->end + (census->has_gaps && chronicle->is_in_transaction);
    census->last = census->joined - 1;
    return true;
}

static bool is_before_resume(const Census *census, const Transaction *transaction)
{
    return transaction->offset < offsets_get(&census->resume, (size_t)transaction->partition);
}

static bool resume(Census *census)
{
    const Chronicle *chronicle = census->chronicle;
    census->next = MAX(census->next, chronicle->first);
    if (!chronicle->settling.asked_ms)
        return false;
    if (!offsets_reach(&census->resume, &chronicle->start) ||
        (chronicle->settling.settled_ms && !offsets_reach(&chronicle->offsets, &census->resume))) {
        census_leave(census);
        return false;
    }
    for (const Transaction *transaction; (transaction = chronicle_at(chronicle, census->next)) &&
                                         is_before_resume(census, transaction);
         census->next++) {
        if (review_next(census, transaction).expected)
            census->last = census->next;
    }
    if (offsets_reach(&chronicle->offsets, &census->resume))
        census->stage = CENSUS_COUNTING;
    return census->stage == CENSUS_COUNTING;
}

bool census_step(Census *census, int64_t now_ms, bool has_all)
{
    if (census->stage != CENSUS_COUNTING)
        return census->stage == CENSUS_OUT ? join(census) : resume(census);
    const Transaction *transaction = chronicle_at(census->chronicle, census->next);
    if (!transaction)
        return false;
    uint64_t identity = census->awaited = transaction->identity;
    Review review = review_next(census, transaction);
    bool was_done =
        review.seen == 0 && (is_before_resume(census, transaction) ||
                             has(census->done[0], identity) || has(census->done[1], identity));
    if (!was_done && !is_whole(census, transaction, &review, has_all))
        return false;
    if (review.seen)
        close_transaction(census, identity);
    census->next++;
    census->moved_ms = now_ms;
    return true;
}

bool census_awaits_end(const Census *census, uint64_t identity)
{
    return census->last >= census->chronicle->end ||
           (has(census->open, identity) &&
            find_presumed(census, identity) == census->presumed_count);
}

Received census_received(const Census *census, uint64_t identity)
{
    Received received = { 0 };
    uint64_t missing = 0;
    CensusCounts counts = census_counts_load(census->open, identity);
    for (size_t i = 0; i < counts.table_count; i++) {
        const Count *count = &counts.tables[i];
        /* After a restart of the connector, only what it has sent since is counted. */
        uint64_t numbers = count->highest - (count->has_repeats ? count->lowest - 1 : 0);
        missing += numbers - MIN(numbers, count->count);
        received.events += count->highest;
        received.highest_total = MAX(received.highest_total, count->highest_total);
    }
    census_counts_free(&counts);
    bool has_joined_since = census->has_gaps && census->joined > census->chronicle->end;
    received.has_gap = missing > census->excused && !has_joined_since;
    return received;
}

void census_presume_whole(Census *census, const Begun *begun)
{
    census->last = MAX(MIN(census->last, census->chronicle->end - 1), begun->previous);
    if (census_awaits_end(census, begun->identity) && census->presumed_count < CHRONICLE_OPEN)
        census->presumed[census->presumed_count++] = begun->identity;
}

void census_explain(const Census *census, const SourceDef *source, Error *err)
{
    const Chronicle *chronicle = census->chronicle;
    const Transaction *transaction =
        census->stage == CENSUS_COUNTING ? chronicle_at(chronicle, census->next) : NULL;
    Review review = transaction ? review_next(census, transaction) : (Review){ 0 };
    if (transaction && is_misnamed(census, transaction, &review)) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "source transaction %s has events on topic \"%s\", but its END names no table "
                   "that is known to be theirs",
                   transaction->id, source->topic);
        error_hint(err,
                   "Set the source's transaction_collection to the table's name in the "
                   "data_collections of topic \"%s\", or to '' to do without whole transactions.",
                   chronicle->topic);
        return;
    }
    if (transaction) {
        error_fill(
            err, SQLSTATE_WRONG_STATE,
            "source transaction %s is not whole: %llu of its %llu events on topic \"%s\" have come",
            transaction->id, (unsigned long long)review.seen, (unsigned long long)review.expected,
            source->topic);
    } else if (error_is_set(&chronicle->trouble)) {
        error_copy(err, &chronicle->trouble);
        error_context(err, "cannot tell where source transactions end");
    } else {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "a source transaction with events on topic \"%s\" has no END on topic \"%s\"",
                   source->topic, chronicle->topic);
    }
    error_hint(err,
               "See that the connector runs, with provide.transaction.metadata. If the rest will "
               "never come, run freshet source skip %s transaction.",
               source->name.display);
}
