/*
 * Counts a source's events, and checks them against the transaction log, one transaction at a time.
 *
 * The state is stored under "census/", after the source's prefix, and is not backed up. That name
 * and the names of the maps are part of the stored format.
 */
#include "transaction_counter.h"

#include "completeness.h"
#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

enum {
    /* A transaction that has been passed is remembered for at least this long. */
    GENERATION_MS = 10 * 60 * 1000,
    /* Compaction may have removed the events of a transaction that is older than this. */
    OLD_TRANSACTION_MS = 24 * 60 * 60 * 1000,
};

static bool contains(Map *map, uint64_t identity)
{
    MapKey key = key_of_number(map, &identity);
    Bytes ignored;
    return map_count(map) && map_get(map, &key, &ignored);
}

static size_t find_presumed(const TransactionCounter *counter, uint64_t identity)
{
    size_t index = 0;
    while (index < counter->presumed_count && counter->presumed[index] != identity)
        index++;
    return index;
}

static void stop_presuming(TransactionCounter *counter, uint64_t identity)
{
    size_t index = find_presumed(counter, identity);
    if (index < counter->presumed_count)
        counter->presumed[index] = counter->presumed[--counter->presumed_count];
}

static const char *counter_prefix(Arena *arena, const char *prefix)
{
    return arena_printf(arena, STATE_NOT_BACKED_UP "%scensus/", prefix);
}

void transaction_counter_open(TransactionCounter *counter, const CounterOptions *options)
{
    *counter = (TransactionCounter){ .log = options->log, .source = options->source };
    Store *store = options->store;
    Arena arena = { 0 };
    const char *own_prefix = counter_prefix(&arena, options->prefix);
    if (!counter->log) {
        store_drop(store, own_prefix);
        arena_free(&arena);
        return;
    }
    counter->open = store_map_under(store, own_prefix, "open");
    topic_tables_init(&counter->tables, options->topic,
                      store_map_under(store, own_prefix, "tables"));
    counter->passed[0] = store_map_under(store, own_prefix, "newer");
    counter->passed[1] = store_map_under(store, own_prefix, "older");
    counter->run_ms = counter->progress_ms = clock_steady_ms();
    Bytes in;
    if (state_get_note(store, own_prefix, "", &in)) {
        counter->generation_ms = take_signed(&in);
        counter->rejected_count = take_varint(&in);
        counter->has_gaps = take_byte(&in);
        offsets_decode(&counter->resume, &in);
        offsets_decode(&counter->history, &in);
        bool is_same_topic = bytes_equal(in, bytes_str(counter->log->topic));
        if (is_same_topic && counter->resume.count)
            counter->stage = COUNTER_RESUMING;
    }
    counter->has_gaps |= options->has_gaps;
    if (counter->stage == COUNTER_NOT_JOINED)
        map_clear(counter->open);
    arena_free(&arena);
}

void transaction_counter_save(TransactionCounter *counter, Store *store, const char *prefix)
{
    if (!counter->log)
        return;
    if (counter->stage == COUNTER_COUNTING)
        transaction_log_offsets_at(counter->log, counter->next, &counter->resume);
    bool has_joined = counter->stage != COUNTER_NOT_JOINED && counter->next >= counter->joined;
    Buf out = { 0 };
    buf_put_signed(&out, counter->generation_ms);
    buf_put_varint(&out, counter->rejected_count);
    buf_put_byte(&out, counter->has_gaps);
    offsets_encode(has_joined ? &counter->resume : &(Offsets){ 0 }, &out);
    offsets_encode(&counter->history, &out);
    buf_put_str(&out, counter->log->topic);
    Arena arena = { 0 };
    state_put_note(store, counter_prefix(&arena, prefix), "", buf_bytes(&out));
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
    counter->stage = COUNTER_NOT_JOINED;
    counter->has_gaps = true;
    counter->history_ms = 0;
    counter->rejected_count = counter->last = 0;
    counter->progress_ms = clock_steady_ms();
}

void transaction_counter_restart(TransactionCounter *counter)
{
    transaction_counter_leave(counter);
    offsets_free(&counter->resume);
}

void transaction_counter_note_rejected(TransactionCounter *counter)
{
    counter->rejected_count++;
}

void transaction_counter_note_received(TransactionCounter *counter, const Offsets *received)
{
    read_to_end_note_offsets(&counter->read_to_end, received);
}

void transaction_counter_forget_received(TransactionCounter *counter)
{
    read_to_end_clear(&counter->read_to_end);
}

void transaction_counter_reset_wait(TransactionCounter *counter, int64_t now_ms)
{
    counter->progress_ms = now_ms;
}

void transaction_counter_take_topic_status(TransactionCounter *counter,
                                           const TopicStatus *topic_status, const Offsets *received)
{
    read_to_end_note_topic(&counter->read_to_end, topic_status, received);
    if (counter->stage != COUNTER_NOT_JOINED || counter->history_ms ||
        topic_status->state != TOPIC_PRESENT)
        return;
    offsets_copy(&counter->history, &topic_status->high);
    counter->history_ms = topic_status->asked_ms;
    counter->has_gaps |= !offsets_are_at_start(received) ||
                         !offsets_are_at_start(&topic_status->low) ||
                         counter->log->offsets.count > 1;
}

bool transaction_counter_ignores(const TransactionCounter *counter, const Event *event)
{
    if (!event->transaction || counter->stage == COUNTER_NOT_JOINED)
        return true;
    uint64_t number = transaction_log_find(counter->log, event->transaction);
    if (number ? number < counter->next
               : event->offset < offsets_get(&counter->history, (size_t)event->partition))
        return true;
    return contains(counter->passed[0], event->transaction) ||
           contains(counter->passed[1], event->transaction);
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
        EventCounts counts = event_counts_load(counter->open, identity);
        for (; event < end && event->transaction == identity; event++) {
            if (event->run > counter->run) {
                counter->run = event->run;
                counter->run_ms = clock_steady_ms();
            }
            if (event->table)
                topic_tables_note(&counter->tables, event->table);
            event_counts_add(&counts, event);
        }
        event_counts_store(counter->open, identity, &counts, &scratch);
        event_counts_free(&counts);
        counter->progress_ms =
            identity == counter->awaited ? clock_steady_ms() : counter->progress_ms;
    }
    buf_free(&scratch);
}

/* Whether some events may never arrive, because the transaction began before counting did. */
static bool may_never_complete(const TransactionCounter *counter, const Transaction *transaction)
{
    return transaction->begin_count == 0 ||
           (counter->next < counter->joined &&
            (counter->has_gaps || transaction->time_ms < clock_wall_ms() - OLD_TRANSACTION_MS));
}

/*
 * Whether the END names the events' table in a way that Freshet does not recognise. The END of a
 * restarted connector may leave out a table, so that is no sign of it.
 */
static bool has_unrecognised_name(const TransactionCounter *counter, const Transaction *transaction,
                                  const Completeness *completeness)
{
    return completeness->has_unlisted && !counter->has_matched && transaction->begin_count <= 1 &&
           !transaction->ended_again;
}

/*
 * This topic has been read to where it ended after the END. So the tables that it has had no events
 * of must be on other topics.
 */
static void note_tables_elsewhere(TransactionCounter *counter, const Transaction *transaction)
{
    for (size_t i = 0; i < transaction->expected_count; i++) {
        const ExpectedEvents *expected = &transaction->expected[i];
        if (expected->source == NO_SOURCE &&
            topic_tables_find(&counter->tables, expected->collection) == LOCATION_UNKNOWN)
            topic_tables_note_elsewhere(&counter->tables, expected->collection);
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
                     const Completeness *completeness, bool has_all_events)
{
    counter->has_matched |= completeness->has_matched;
    if (completeness->is_exact)
        return true;
    if (!has_all_events ||
        counter->read_to_end.reached_ms < MAX(transaction->read_ms, counter->run_ms) + IN_FLIGHT_MS)
        return false;
    if (may_never_complete(counter, transaction))
        return true;
    if (has_unrecognised_name(counter, transaction, completeness) ||
        completeness->missing > counter->rejected_count)
        return false;
    counter->rejected_count -= completeness->missing;
    if (completeness->has_unknown && !completeness->has_unlisted && transaction->begin_count == 1)
        note_tables_elsewhere(counter, transaction);
    return true;
}

static void close_transaction(TransactionCounter *counter, uint64_t identity)
{
    MapKey key = key_of_number(counter->open, &identity);
    map_delete(counter->open, &key);
    stop_presuming(counter, identity);
    if (counter->time_ms >= counter->generation_ms + GENERATION_MS) {
        counter->generation_ms = counter->time_ms;
        map_swap(counter->passed[0], counter->passed[1]);
        map_clear(counter->passed[0]);
    }
    key = key_of_number(counter->passed[0], &identity);
    map_put(counter->passed[0], &key, (Bytes){ 0 });
    counter->last = MAX(counter->last, counter->next);
}

/*
 * Starts counting near the end of the log. It first waits until the log has been read far enough to
 * know every transaction that has an event before `history`.
 */
static bool join(TransactionCounter *counter)
{
    const TransactionLog *log = counter->log;
    if (!counter->history_ms || log->read_to_end.reached_ms < counter->history_ms + IN_FLIGHT_MS)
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

/*
 * After a restart, skips the transactions that had been passed before it. If the transaction topic
 * no longer has the offsets to resume at, the counter leaves the log.
 */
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

bool transaction_counter_step(TransactionCounter *counter, int64_t now_ms, bool has_all_events)
{
    if (counter->stage != COUNTER_COUNTING)
        return counter->stage == COUNTER_NOT_JOINED ? join(counter) : resume(counter);
    const Transaction *transaction = transaction_log_at(counter->log, counter->next);
    if (!transaction)
        return false;
    uint64_t identity = counter->awaited = transaction->identity;
    Completeness completeness = check_transaction(counter, transaction);
    bool was_passed = completeness.seen == 0 && (is_before_resume(counter, transaction) ||
                                                 contains(counter->passed[0], identity) ||
                                                 contains(counter->passed[1], identity));
    if (!was_passed && !is_whole(counter, transaction, &completeness, has_all_events))
        return false;
    if (completeness.seen)
        close_transaction(counter, identity);
    counter->next++;
    counter->progress_ms = now_ms;
    return true;
}

bool transaction_counter_awaits_end(const TransactionCounter *counter, uint64_t identity)
{
    return counter->last >= counter->log->end ||
           (contains(counter->open, identity) &&
            find_presumed(counter, identity) == counter->presumed_count);
}

ReceivedEvents transaction_counter_received(const TransactionCounter *counter, uint64_t identity)
{
    ReceivedEvents received = { 0 };
    uint64_t missing = 0;
    EventCounts counts = event_counts_load(counter->open, identity);
    for (size_t i = 0; i < counts.table_count; i++) {
        const TableCount *count = &counts.tables[i];
        /* After a restart of the connector, only the events that it has sent since are counted. */
        uint64_t numbers = count->highest - (count->has_repeats ? count->lowest - 1 : 0);
        missing += numbers - MIN(numbers, count->count);
        received.events += count->highest;
        received.highest_total = MAX(received.highest_total, count->highest_total);
    }
    event_counts_free(&counts);
    bool has_joined_since = counter->has_gaps && counter->joined > counter->log->end;
    received.has_gap = missing > counter->rejected_count && !has_joined_since;
    return received;
}

void transaction_counter_presume_whole(TransactionCounter *counter, const OpenTransaction *begun)
{
    counter->last = MAX(MIN(counter->last, counter->log->end - 1), begun->previous);
    if (transaction_counter_awaits_end(counter, begun->identity) &&
        counter->presumed_count < TRANSACTION_LOG_MAX_OPEN)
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
    if (transaction && has_unrecognised_name(counter, transaction, &completeness)) {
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
    } else if (error_is_set(&log->read_error)) {
        error_copy(err, &log->read_error);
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
