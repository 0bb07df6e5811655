/*
 * Within one run of the connector no event comes twice, so a transaction is whole when the count
 * reaches its END's. After a crash the next run resumes in mid-transaction; it may number the rest
 * from 1 again, and send an END that counts only those. Then only the newest run's events are
 * counted. They must run without a gap up to the END's number, and since all that came before them
 * was acknowledged by Kafka, it is enough to have read each partition to where it then ended.
 */
#include "census.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "ledger.h"

enum {
    IN_FLIGHT_MS = 400, /* by how much the connector's writes to two partitions may cross */
    GENERATION_MS = 10 * 60 * 1000,
    OLD_MS =
        24 * 60 * 60 * 1000, /* the rows of an older transaction may have been compacted away */
};

/* What has come of one transaction, in the newest run that brought any. */
typedef struct Count {
    uint64_t run;
    bool has_repeats;
    uint64_t count, lowest, highest; /* by data_collection_order */
    Offsets orders;                  /* the latest on each partition */
} Count;

static MapKey key_of(const Map *map, const uint64_t *identity)
{
    return map_key(map, bytes_of(identity, sizeof *identity));
}

static bool has(Map *map, uint64_t identity)
{
    MapKey key = key_of(map, &identity);
    Bytes ignored;
    return map_count(map) && map_get(map, &key, &ignored);
}

static Count load_count(const Census *census, uint64_t identity)
{
    Count count = { 0 };
    MapKey key = key_of(census->open, &identity);
    Bytes in;
    if (!census_has_open(census) || !map_get(census->open, &key, &in))
        return count;
    count.run = take_varint(&in);
    count.has_repeats = take_byte(&in);
    count.count = take_varint(&in);
    count.lowest = take_varint(&in);
    count.highest = take_varint(&in);
    offsets_decode(&count.orders, &in);
    return count;
}

static void store_count(Census *census, uint64_t identity, const Count *count, Buf *out)
{
    out->len = 0;
    buf_put_varint(out, count->run);
    buf_put_byte(out, count->has_repeats);
    buf_put_varint(out, count->count);
    buf_put_varint(out, count->lowest);
    buf_put_varint(out, count->highest);
    offsets_encode(&count->orders, out);
    MapKey key = key_of(census->open, &identity);
    map_put(census->open, &key, buf_bytes(out));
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

static void add_event(Count *count, const Event *event)
{
    if (count->count && event->run != count->run)
        count->has_repeats = true;
    if (count->count && event->run < count->run)
        return;
    if (event->run > count->run) {
        count->run = event->run;
        count->count = count->highest = count->orders.count = 0;
    }
    /* Without the run's header, a number that does not rise shows the repeat. */
    uint64_t order = event->collection_order ? event->collection_order : count->highest + 1;
    if ((int64_t)order <= offsets_get(&count->orders, (size_t)event->partition)) {
        count->has_repeats = true;
        return;
    }
    offsets_set(&count->orders, (size_t)event->partition, (int64_t)order);
    count->lowest = count->count++ ? MIN(count->lowest, order) : order;
    count->highest = MAX(count->highest, order);
}

void census_count(Census *census, const Event *events, size_t count)
{
    Buf scratch = { 0 };
    for (const Event *event = events, *end = events + count; census->chronicle && event < end;) {
        if (census_ignores(census, event)) {
            event++;
            continue;
        }
        uint64_t identity = event->transaction;
        census->time_ms = event->time_ms;
        Count so_far = load_count(census, identity);
        for (; event < end && event->transaction == identity; event++) {
            if (event->run > census->run) {
                census->run = event->run;
                census->run_ms = clock_steady_ms();
            }
            add_event(&so_far, event);
        }
        store_count(census, identity, &so_far, &scratch);
        offsets_free(&so_far.orders);
        census->moved_ms = identity == census->awaited ? clock_steady_ms() : census->moved_ms;
    }
    buf_free(&scratch);
}

static bool runs_up_to(const Count *count, uint64_t last)
{
    if (count->run == 0 && count->has_repeats)
        return count->highest >= last;
    return last == 0 ||
           (count->highest == last && count->count == count->highest - count->lowest + 1);
}

static bool is_taken_on_trust(const Census *census, const Transaction *transaction)
{
    return transaction->begin_count == 0 ||
           (census->next < census->joined &&
            (census->has_gaps || transaction->time_ms < clock_wall_ms() - OLD_MS));
}

static bool is_whole(Census *census, const Transaction *transaction, const Count *count,
                     bool has_all)
{
    Due due = transaction_due(transaction, census->source);
    bool is_renumbered = transaction->begin_count > 1;
    if (!is_renumbered && count->count == due.count && count->highest == due.count)
        return true;
    if (!has_all ||
        census->settling.settled_ms < MAX(transaction->read_ms, census->run_ms) + IN_FLIGHT_MS)
        return false;
    if (is_taken_on_trust(census, transaction) || (!is_renumbered && count->count > due.count))
        return true;
    if ((is_renumbered || transaction->ended_again || count->has_repeats) &&
        (runs_up_to(count, due.count) || runs_up_to(count, due.recount)))
        return true;
    if (due.count - count->count > census->excused)
        return false;
    census->excused -= due.count - count->count;
    return true;
}

static void close_transaction(Census *census, uint64_t identity)
{
    MapKey key = key_of(census->open, &identity);
    map_delete(census->open, &key);
    if (census->time_ms >= census->aged_ms + GENERATION_MS) {
        census->aged_ms = census->time_ms;
        map_swap(census->done[0], census->done[1]);
        map_clear(census->done[0]);
    }
    key = key_of(census->done[0], &identity);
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
        if (transaction_due(transaction, census->source).count)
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
    Count count = load_count(census, identity);
    offsets_free(&count.orders);
    bool was_done =
        count.count == 0 && (is_before_resume(census, transaction) ||
                             has(census->done[0], identity) || has(census->done[1], identity));
    if (!was_done && !is_whole(census, transaction, &count, has_all))
        return false;
    if (count.count)
        close_transaction(census, identity);
    census->next++;
    census->moved_ms = now_ms;
    return true;
}

void census_explain(const Census *census, const SourceDef *source, Error *err)
{
    const Chronicle *chronicle = census->chronicle;
    const Transaction *transaction =
        census->stage == CENSUS_COUNTING ? chronicle_at(chronicle, census->next) : NULL;
    if (transaction) {
        Count count = load_count(census, transaction->identity);
        offsets_free(&count.orders);
        error_fill(
            err, SQLSTATE_WRONG_STATE,
            "source transaction %s is not whole: %llu of its %llu events on topic \"%s\" have come",
            transaction->id, (unsigned long long)count.count,
            (unsigned long long)transaction_due(transaction, census->source).count, source->topic);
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
