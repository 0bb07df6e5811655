/*
 * Keeps the transactions in a queue, with a hash index by identity. Each chain of the index runs
 * from newer transactions to older ones, so the oldest can be forgotten without updating the index.
 */
#include "transaction_log.h"

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum { MAX_TRANSACTIONS = 256 * 1024, SLOT_COUNT = 64 * 1024 };

void transaction_log_open(TransactionLog *log, const char *topic, BatchSupplier supplier,
                          size_t index)
{
    *log = (TransactionLog){
        .topic = topic, .base = 1, .first = 1, .end = 1, .slots = MEM_NEW(uint64_t, SLOT_COUNT)
    };
    topic_read_init(&log->read, supplier, index);
}

static Transaction *entry(const TransactionLog *log, uint64_t number)
{
    return &log->list[number - log->base];
}

static void forget_before(TransactionLog *log, uint64_t number)
{
    for (; log->first < number; log->first++) {
        free(entry(log, log->first)->id);
        free(entry(log, log->first)->expected);
    }
    size_t count = log->end - log->first;
    if (log->first - log->base <= count)
        return;
    Transaction *kept = NULL;
    for (size_t i = 0; i < count;) {
        Transaction next = *entry(log, log->first + i);
        *MEM_PUSH(kept, i) = next;
    }
    free(log->list);
    log->list = kept;
    log->base = log->first;
}

void transaction_log_close(TransactionLog *log)
{
    forget_before(log, log->end);
    free(log->list);
    free(log->slots);
    offsets_free(&log->start);
    offsets_free(&log->offsets);
    read_to_end_clear(&log->read_to_end);
    topic_read_free(&log->read);
    error_clear(&log->read_error);
    error_clear(&log->denial);
}

static void set_reading(TransactionLog *log, bool is_reading)
{
    if (is_reading)
        topic_read_start(&log->read, NULL, &log->offsets, NULL, &(TopicFingerprint){ 0 });
    else
        topic_read_stop(&log->read);
}

/* Sets the offsets at which the read begins. Each transaction has two records, BEGIN and END. */
static void start(TransactionLog *log, const TopicStatus *topic_status, const Offsets *wanted)
{
    const Offsets *around =
        wanted->count && offsets_reach(&topic_status->high, wanted) ? wanted : &topic_status->high;
    for (size_t i = 0; i < topic_status->high.count; i++)
        offsets_set(&log->start, i,
                    MAX(offsets_get(around, i) - 2 * (int64_t)TRANSACTION_LOG_LOOK_BACK,
                        topic_status->low.next[i]));
    offsets_copy(&log->offsets, &log->start);
    if (topic_status->high.count > 1)
        log_write(LOG_WARNING,
                  "transaction topic \"%s\" has several partitions, so half a transaction may show "
                  "after a connector has crashed",
                  log->topic);
}

bool transaction_log_take_topic_status(TransactionLog *log, TopicStatus *topic_status,
                                       const Offsets *wanted)
{
    Offsets *offsets = &log->offsets;
    bool is_lost = offsets->count && topic_status->state != TOPIC_UNREACHABLE &&
                   !(offsets_reach(&topic_status->high, offsets) &&
                     offsets_reach(offsets, &topic_status->low));
    if (is_lost) {
        log_write(
            LOG_WARNING,
            "transaction topic \"%s\" has lost records that were not read; going on from its end",
            log->topic);
        set_reading(log, false);
        forget_before(log, log->end);
        log->begun_count = offsets->count = log->start.count = 0;
        read_to_end_clear(&log->read_to_end);
    }
    if (topic_status->state == TOPIC_PRESENT && offsets->count == 0)
        start(log, topic_status,
              is_lost                       ? &topic_status->high
              : log->read_to_end.reached_ms ? &topic_status->low
                                            : wanted);
    if (topic_status->state == TOPIC_PRESENT && topic_status->high.count > offsets->count) {
        offsets_set(offsets, topic_status->high.count - 1, 0);
        set_reading(log, false);
    }
    read_to_end_note_topic(&log->read_to_end, topic_status, offsets);
    error_move(&log->read_error, &topic_status->error);
    return is_lost;
}

static uint64_t find_ended(const TransactionLog *log, uint64_t identity)
{
    uint64_t number = log->slots[identity % SLOT_COUNT];
    while (number >= log->first && entry(log, number)->identity != identity)
        number = entry(log, number)->next_in_slot;
    return number >= log->first ? number : 0;
}

static size_t find_begun(const TransactionLog *log, uint64_t identity)
{
    size_t index = 0;
    while (index < log->begun_count && log->begun[index].identity != identity)
        index++;
    return index;
}

uint64_t transaction_log_find(const TransactionLog *log, uint64_t identity)
{
    uint64_t number = find_ended(log, identity);
    return !number && find_begun(log, identity) < log->begun_count ? log->end : number;
}

/*
 * Removes an entry of `begun`, and returns its number of BEGINs. Returns 0 if the index is past the
 * last entry.
 */
static uint8_t remove_begun(TransactionLog *log, size_t index)
{
    if (index == log->begun_count)
        return 0;
    OpenTransaction *begun = &log->begun[index];
    uint8_t count = begun->begin_count;
    memmove(begun, begun + 1, (--log->begun_count - index) * sizeof *begun);
    return count;
}

static void note_begin(TransactionLog *log, const TransactionBoundary *boundary, int64_t now_ms)
{
    uint8_t earlier = remove_begun(log, find_begun(log, boundary->identity));
    if (log->begun_count == TRANSACTION_LOG_MAX_OPEN)
        remove_begun(log, 0);
    log->begun[log->begun_count++] = (OpenTransaction){ .identity = boundary->identity,
                                                        .begin_count = earlier ? 2 : 1,
                                                        .ends_late = boundary->ends_late,
                                                        .previous = log->end - 1,
                                                        .active_ms = now_ms };
}

void transaction_log_note_events(TransactionLog *log, const Batch *batch)
{
    for (OpenTransaction *begun = log->begun; begun < log->begun + log->begun_count; begun++) {
        for (size_t i = batch->count; begun->ends_late && i-- > 0;) {
            if (batch->events[i].transaction == begun->identity) {
                begun->active_ms = batch->received_ms;
                break;
            }
        }
    }
}

void transaction_log_note_heartbeat(TransactionLog *log, HeartbeatStatus heartbeats)
{
    log->has_heartbeat = heartbeats.has_heartbeat;
    log->heartbeat_ms = clock_steady_ms() - (clock_wall_ms() - heartbeats.since_ms);
}

static void note_repeated_end(Transaction *transaction, const TransactionBoundary *boundary)
{
    transaction->ended_again = true;
    for (size_t i = 0; i < transaction->expected_count; i++) {
        ExpectedEvents *expected = &transaction->expected[i];
        expected->latest_count = 0;
        for (size_t n = 0; n < boundary->data_collection_count; n++) {
            if (boundary->data_collections[n].collection == expected->collection)
                expected->latest_count = boundary->data_collections[n].count;
        }
    }
}

static void note_end(TransactionLog *log, const TransactionBoundary *boundary, int64_t now_ms)
{
    uint8_t begin_count = remove_begun(log, find_begun(log, boundary->identity));
    uint64_t number = find_ended(log, boundary->identity);
    if (number) {
        note_repeated_end(entry(log, number), boundary);
        entry(log, number)->read_ms = now_ms;
        return;
    }
    uint64_t *slot = &log->slots[boundary->identity % SLOT_COUNT];
    size_t count = log->end - log->base;
    Transaction *transaction = MEM_PUSH(log->list, count);
    *transaction = (Transaction){ .identity = boundary->identity,
                                  .next_in_slot = *slot,
                                  .id = mem_strdup(boundary->id),
                                  .offset = boundary->offset,
                                  .partition = boundary->partition,
                                  .begin_count = log->offsets.count > 1 ? 1 : begin_count,
                                  .time_ms = boundary->time_ms,
                                  .read_ms = now_ms };
    *slot = log->end++;
    for (size_t i = 0; i < boundary->data_collection_count; i++) {
        DataCollection data_collection = boundary->data_collections[i];
        *MEM_PUSH(transaction->expected, transaction->expected_count) =
            (ExpectedEvents){ data_collection.source, data_collection.collection,
                              data_collection.count, data_collection.count };
        log->has_unread_tables |= data_collection.source == NO_SOURCE;
    }
}

void transaction_log_take_batch(TransactionLog *log, Batch *batch)
{
    if (!topic_read_owns(&log->read, batch))
        return;
    for (const TransactionBoundary *boundary = batch->boundaries;
         boundary < batch->boundaries + batch->count; boundary++) {
        log->offsets.next[boundary->partition] = boundary->offset + 1;
        if (!boundary->identity)
            continue;
        log->is_in_transaction = !boundary->is_end && log->offsets.count == 1;
        if (boundary->is_end)
            note_end(log, boundary, batch->received_ms);
        else
            note_begin(log, boundary, batch->received_ms);
    }
    /* After an error, the read starts again when Kafka next answers about the topic. */
    if (!error_is_set(&batch->error))
        offsets_copy(&log->offsets, &batch->reached);
    else if (!batch->will_retry)
        set_reading(log, false);
    error_clear(&log->denial);
    if (error_is(&batch->error, SQLSTATE_INSUFFICIENT_PRIVILEGE))
        error_copy(&log->denial, &batch->error);
    error_move(&log->read_error, &batch->error);
    read_to_end_note_offsets(&log->read_to_end, &log->offsets);
}

const Error *transaction_log_denial(const TransactionLog *log)
{
    if (log && error_is(&log->read_error, SQLSTATE_INSUFFICIENT_PRIVILEGE))
        return &log->read_error;
    return log && error_is_set(&log->denial) ? &log->denial : NULL;
}

bool transaction_log_is_full(const TransactionLog *log)
{
    uint64_t limit = log->read.is_running ? MAX_TRANSACTIONS : MAX_TRANSACTIONS / 2;
    return log->end - log->first >= limit;
}

void transaction_log_poll(TransactionLog *log, uint64_t needed)
{
    if (needed > TRANSACTION_LOG_LOOK_BACK)
        forget_before(log, MIN(needed, log->end) - TRANSACTION_LOG_LOOK_BACK);
    set_reading(log, log->offsets.count && !transaction_log_is_full(log) &&
                         (log->read.is_running || !error_is_set(&log->read_error)));
}

void transaction_log_offsets_at(const TransactionLog *log, uint64_t number, Offsets *out)
{
    offsets_copy(out, &log->offsets);
    for (uint64_t later = log->end; later-- > MAX(number, log->first);)
        out->next[entry(log, later)->partition] = entry(log, later)->offset;
}
