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

static size_t find_presumed(const TransactionCounter *counter, uint64_t identity)
{
    size_t place = 0;
    while (place < counter->presumed_count && counter->presumed[place] != identity)
        place++;
    return place;
}

static void stop_presuming(TransactionCounter *counter, uint64_t identity)
{
    size_t place = find_presumed(counter, identity);
    if (place < counter->presumed_count)
        counter->presumed[place] = counter->presumed[--counter->presumed_count];
}

static const char *place_of(Arena *arena, const char *prefix)
{
    return arena_printf(arena, STATE_NOT_BACKED_UP "%scensus/", prefix);
}

void transaction_counter_open(TransactionCounter *counter, const CounterOptions *options)
{
    *counter = (TransactionCounter){ .log = options->log, .source = options->source };
    Store *store = options->store;
    Arena arena = { 0 };
    const char *place = place_of(&arena, options->prefix);
    if (!counter->log) {
        store_drop(store, place);
        arena_free(&arena);
        return;
    }
    counter->open = store_map_under(store, place, "open");
    topic_tables_init(&counter->tables, options->topic, store_map_under(store, place, "tables"));
    counter->done[0] = store_map_under(store, place, "newer");
    counter->done[1] = store_map_under(store, place, "older");
    counter->run_ms = counter->moved_ms = clock_steady_ms();
    Bytes in;
    if (state_get_note(store, place, "", &in)) {
        counter->aged_ms = take_signed(&in);
        counter->excused = take_varint(&in);
        counter->has_gaps = take_byte(&in);
        offsets_decode(&counter->resume, &in);
        offsets_decode(&counter->history, &in);
        bool is_same_topic = bytes_equal(in, bytes_str(counter->log->topic));
        if (is_same_topic && counter->resume.count)
            counter->stage = COUNTER_RESUMING;
    }
    counter->has_gaps |= options->has_gaps;
    if (counter->stage == COUNTER_OUT)
        map_clear(counter->open);
    arena_free(&arena);
}

void transaction_counter_save(TransactionCounter *counter, Store *store, const char *prefix)
{
    if (!counter->log)
        return;
    if (counter->stage == COUNTER_COUNTING)
        transaction_log_offsets_at(counter->log, counter->next, &counter->resume);
    bool has_joined = counter->stage != COUNTER_OUT && counter->next >= counter->joined;
    Buf out = { 0 };
    buf_put_signed(&out, counter->aged_ms);
    buf_put_varint(&out, counter->excused);
    buf_put_byte(&out, counter->has_gaps);
    offsets_encode(has_joined ? &counter->resume : &(Offsets){ 0 }, &out);
    offsets_encode(&counter->history, &out);
    buf_put_str(&out, counter->log->topic);
    Arena arena = { 0 };
    state_put_note(store, place_of(&arena, prefix), "", buf_bytes(&out));
    arena_free(&arena);
    buf_free(&out);
}

void transaction_counter_close(TransactionCounter *counter)
{
    offsets_free(&counter->resume);
    offsets_free(&counter->history);
    read_to_end_clear(&counter->read_to_end);
}

void transaction_counter_leave(TransactionCounter *counter)
{
    if (!counter->log)
        return;
    map_clear(counter->open);
    topic_tables_forget(&counter->tables);
    counter->presumed_count = 0;
    counter->stage = COUNTER_OUT;
    counter->has_gaps = true;
    counter->surveyed_ms = 0;
    counter->excused = counter->last = 0;
    counter->moved_ms = clock_steady_ms();
}

void transaction_counter_restart(TransactionCounter *counter)
{
    transaction_counter_leave(counter);
    offsets_free(&counter->resume);
}

void transaction_counter_excuse_event(TransactionCounter *counter)
{
    counter->excused++;
}

void transaction_counter_note_received(TransactionCounter *counter, const Offsets *received)
{
    read_to_end_note_offsets(&counter->read_to_end, received);
}

void transaction_counter_reset_wait(TransactionCounter *counter, int64_t now_ms)
{
    counter->moved_ms = now_ms;
}

void transaction_counter_take_topic_status(TransactionCounter *counter, const TopicStatus *status,
                                           const Offsets *received)
{
    read_to_end_note_topic(&counter->read_to_end, status, received);
    if (counter->stage != COUNTER_OUT || counter->surveyed_ms || status->state != TOPIC_PRESENT)
        return;
    offsets_copy(&counter->history, &status->high);
    counter->surveyed_ms = status->asked_ms;
    counter->has_gaps |= !offsets_reach(&(Offsets){ 0 }, received) ||
                         !offsets_reach(&(Offsets){ 0 }, &status->low) ||
                         counter->log->offsets.count > 1;
}

bool transaction_counter_ignores(const TransactionCounter *counter, const Event *event)
{
    if (!event->transaction || counter->stage == COUNTER_OUT)
        return true;
    uint64_t number = transaction_log_find(counter->log, event->transaction);
    if (number ? number < counter->next
               : event->offset < offsets_get(&counter->history, (size_t)event->partition))
        return true;
    return has(counter->done[0], event->transaction) || has(counter->done[1], event->transaction);
}

void transaction_counter_count(TransactionCounter *counter, const Event *events, size_t count)
{
    Buf scratch = { 0 };
    for (const Event *event = events, *end = events + count; counter->log && event < end;) {
        if (transaction_counter_ignores(counter, event)) {
            if (event->table)
                topic_tables_note(&counter->tables, event->table);
            event++;
            continue;
        }
        uint64_t identity = event->transaction;
        counter->time_ms = event->time_ms;
        stop_presuming(counter, identity);
        EventCounts so_far = event_counts_load(counter->open, identity);
        for (; event < end && event->transaction == identity; event++) {
            if (event->run > counter->run) {
                counter->run = event->run;
                counter->run_ms = clock_steady_ms();
            }
            if (event->table)
                topic_tables_note(&counter->tables, event->table);
            event_counts_add(&so_far, event);
        }
        event_counts_store(counter->open, identity, &so_far, &scratch);
        event_counts_free(&so_far);
        counter->moved_ms = identity == counter->awaited ? clock_steady_ms() : counter->moved_ms;
    }
    buf_free(&scratch);
}

static bool is_taken_on_trust(const TransactionCounter *counter, const Transaction *transaction)
{
    return transaction->begin_count == 0 ||
           (counter->next < counter->joined &&
            (counter->has_gaps || transaction->time_ms < clock_wall_ms() - OLD_MS));
}

/* A restarted connector's END may leave out a table. Otherwise the names do not match. */
static bool is_misnamed(const TransactionCounter *counter, const Transaction *transaction,
                        const Completeness *completeness)
{
    return completeness->has_unlisted && !counter->has_matched && transaction->begin_count <= 1 &&
           !transaction->ended_again;
}

/* The topic has been read to where it ended after the END, so what it lacks is on another. */
static void note_tables_elsewhere(TransactionCounter *counter, const Transaction *transaction)
{
    for (size_t i = 0; i < transaction->expected_count; i++) {
        const ExpectedEvents *due = &transaction->expected[i];
        if (due->source == NO_SOURCE &&
            topic_tables_find(&counter->tables, due->collection) == PRESENCE_UNKNOWN)
            topic_tables_note_elsewhere(&counter->tables, due->collection);
    }
}

static Completeness check_transaction(const TransactionCounter *counter,
                                      const Transaction *transaction)
{
    EventCounts counts = event_counts_load(counter->open, transaction->identity);
    Completeness completeness =
        completeness_of(transaction, counter->source, &counts, &counter->tables);
    event_counts_free(&counts);
    return completeness;
}

static bool is_whole(TransactionCounter *counter, const Transaction *transaction,
                     const Completeness *completeness, bool has_all)
{
    counter->has_matched |= completeness->has_matched;
    if (completeness->is_exact)
        return true;
    if (!has_all ||
        counter->read_to_end.reached_ms < MAX(transaction->read_ms, counter->run_ms) + IN_FLIGHT_MS)
        return false;
    if (is_taken_on_trust(counter, transaction))
        return true;
    if (is_misnamed(counter, transaction, completeness) || completeness->missing > counter->excused)
        return false;
    counter->excused -= completeness->missing;
    if (completeness->has_unknown && !completeness->has_unlisted && transaction->begin_count == 1)
        note_tables_elsewhere(counter, transaction);
    return true;
}

static void close_transaction(TransactionCounter *counter, uint64_t identity)
{
    MapKey key = key_of_number(counter->open, &identity);
    map_delete(counter->open, &key);
    stop_presuming(counter, identity);
    if (counter->time_ms >= counter->aged_ms + GENERATION_MS) {
        counter->aged_ms = counter->time_ms;
        map_swap(counter->done[0], counter->done[1]);
        map_clear(counter->done[0]);
    }
    key = key_of_number(counter->done[0], &identity);
    map_put(counter->done[0], &key, (Bytes){ 0 });
    counter->last = MAX(counter->last, counter->next);
}

/* By now the chronicle knows every transaction that has an event in the feed's history. */
static bool join(TransactionCounter *counter)
{
    const TransactionLog *log = counter->log;
    if (!counter->surveyed_ms || log->read_to_end.reached_ms < counter->surveyed_ms + IN_FLIGHT_MS)
        return false;
    counter->stage = COUNTER_COUNTING;
    counter->next =
        MAX(log->first + TRANSACTION_LOG_LOOK_BACK, log->end) - TRANSACTION_LOG_LOOK_BACK;
    counter->joined = log->end + (counter->has_gaps && log->is_in_transaction);
    counter->last = counter->joined - 1;
    return true;
}

static bool is_before_resume(const TransactionCounter *counter, const Transaction *transaction)
{
    return transaction->offset < offsets_get(&counter->resume, (size_t)transaction->partition);
}

static bool resume(TransactionCounter *counter)
{
    const TransactionLog *log = counter->log;
    counter->next = MAX(counter->next, log->first);
    if (!log->read_to_end.asked_ms)
        return false;
    if (!offsets_reach(&counter->resume, &log->start) ||
        (log->read_to_end.reached_ms && !offsets_reach(&log->offsets, &counter->resume))) {
        transaction_counter_leave(counter);
        return false;
    }
    for (const Transaction *transaction; (transaction = transaction_log_at(log, counter->next)) &&
                                         is_before_resume(counter, transaction);
         counter->next++) {
        if (check_transaction(counter, transaction).expected)
            counter->last = counter->next;
    }
    if (offsets_reach(&log->offsets, &counter->resume))
        counter->stage = COUNTER_COUNTING;
    return counter->stage == COUNTER_COUNTING;
}

bool transaction_counter_step(TransactionCounter *counter, int64_t now_ms, bool has_all)
{
    if (counter->stage != COUNTER_COUNTING)
        return counter->stage == COUNTER_OUT ? join(counter) : resume(counter);
    const Transaction *transaction = transaction_log_at(counter->log, counter->next);
    if (!transaction)
        return false;
    uint64_t identity = counter->awaited = transaction->identity;
    Completeness completeness = check_transaction(counter, transaction);
    bool was_done = completeness.seen == 0 &&
                    (is_before_resume(counter, transaction) || has(counter->done[0], identity) ||
                     has(counter->done[1], identity));
    if (!was_done && !is_whole(counter, transaction, &completeness, has_all))
        return false;
    if (completeness.seen)
        close_transaction(counter, identity);
    counter->next++;
    counter->moved_ms = now_ms;
    return true;
}

bool transaction_counter_awaits_end(const TransactionCounter *counter, uint64_t identity)
{
    return counter->last >= counter->log->end ||
           (has(counter->open, identity) &&
            find_presumed(counter, identity) == counter->presumed_count);
}

ReceivedEvents transaction_counter_received(const TransactionCounter *counter, uint64_t identity)
{
    ReceivedEvents received = { 0 };
    uint64_t missing = 0;
    EventCounts counts = event_counts_load(counter->open, identity);
    for (size_t i = 0; i < counts.table_count; i++) {
        const TableCount *count = &counts.tables[i];
        /* After a restart of the connector, only what it has sent since is counted. */
        uint64_t numbers = count->highest - (count->has_repeats ? count->lowest - 1 : 0);
        missing += numbers - MIN(numbers, count->count);
        received.events += count->highest;
        received.highest_total = MAX(received.highest_total, count->highest_total);
    }
    event_counts_free(&counts);
    bool has_joined_since = counter->has_gaps && counter->joined > counter->log->end;
    received.has_gap = missing > counter->excused && !has_joined_since;
    return received;
}

void transaction_counter_presume_whole(TransactionCounter *counter, const OpenTransaction *begun)
{
    counter->last = MAX(MIN(counter->last, counter->log->end - 1), begun->previous);
    if (transaction_counter_awaits_end(counter, begun->identity) &&
        counter->presumed_count < TRANSACTION_LOG_OPEN)
        counter->presumed[counter->presumed_count++] = begun->identity;
}

void transaction_counter_explain(const TransactionCounter *counter, const SourceDef *source,
                                 Error *err)
{
    const TransactionLog *log = counter->log;
    const Transaction *transaction =
        counter->stage == COUNTER_COUNTING ? transaction_log_at(log, counter->next) : NULL;
    Completeness completeness =
        transaction ? check_transaction(counter, transaction) : (Completeness){ 0 };
    if (transaction && is_misnamed(counter, transaction, &completeness)) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "source transaction %s has events on topic \"%s\", but its END names no table "
                   "that is known to be theirs",
                   transaction->id, source->topic);
        error_hint(err,
                   "Set the source's transaction_collection to the table's name in the "
                   "data_collections of topic \"%s\", or to '' to do without whole transactions.",
                   log->topic);
        return;
    }
    if (transaction) {
        error_fill(
            err, SQLSTATE_WRONG_STATE,
            "source transaction %s is not whole: %llu of its %llu events on topic \"%s\" have come",
            transaction->id, (unsigned long long)completeness.seen,
            (unsigned long long)completeness.expected, source->topic);
    } else if (error_is_set(&log->trouble)) {
        error_copy(err, &log->trouble);
        error_context(err, "cannot tell where source transactions end");
    } else {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "a source transaction with events on topic \"%s\" has no END on topic \"%s\"",
                   source->topic, log->topic);
    }
    error_hint(err,
               "See that the connector runs, with provide.transaction.metadata. If the rest will "
               "never come, run freshet source skip %s transaction.",
               source->name.display);
}
