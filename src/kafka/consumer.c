/*
 * Fetches ranges of topics. Each fetch has a librdkafka queue of its own, so sources do not wait
 * for each other, and nothing prefetched for one range can turn up in the next.
 */
#include "freshet/kafka/consumer.h"

#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "replacement_check.h"

_Static_assert(OFFSET_BEGINNING == RD_KAFKA_OFFSET_BEGINNING, "passed to librdkafka as it is");

enum { VERSION_WITH_QUEUE_BACKOFF = 0x020200ff };

struct Consumer {
    const KafkaConfig *config;
    rd_kafka_t *client;
    rd_kafka_t *sampler; /* for replacement checks; created with the first one */
    Wakeup *wakeup;
};

typedef enum PartitionState {
    PARTITION_STOPPED,
    PARTITION_CHECKING, /* started at its fingerprint's record, and has delivered nothing yet */
    PARTITION_RUNNING
} PartitionState;

struct Fetch {
    Consumer *consumer;
    PartitionMap partitions;
    rd_kafka_topic_t **topics; /* by number; NULL for a partition that cannot be read */
    size_t last_number;        /* of the last message, which is likely to be that of the next */
    rd_kafka_queue_t *queue;
    Offsets next;
    Offsets until;
    bool bounded;
    TopicFingerprint topic_fingerprint;
    ReplacementCheck *replacement_check; /* or NULL */
    PartitionState *states;
    bool throttled;      /* the queue has been nearly full since the broker threads were woken */
    size_t message_size; /* the average of the last batch */
    rd_kafka_resp_err_t last_warning;
    bool is_denied; /* Kafka has refused a fetch, and has answered none since */
    size_t denied;  /* the partition whose fetch it has refused */
    size_t batch_count;
    rd_kafka_message_t *batch[FETCH_BATCH];
    Message messages[FETCH_BATCH];
};

Consumer *consumer_new(const KafkaConfig *config, Wakeup *wakeup, Error *err)
{
    rd_kafka_t *client = client_new(config, false, err);
    if (!client)
        return NULL;
    Consumer *consumer = MEM_NEW(Consumer, 1);
    *consumer = (Consumer){ .config = config, .client = client, .wakeup = wakeup };
    return consumer;
}

void consumer_free(Consumer *consumer)
{
    if (consumer->sampler)
        client_free(consumer->sampler);
    client_free(consumer->client);
    free(consumer);
}

rd_kafka_t *consumer_client(const Consumer *consumer)
{
    return consumer->client;
}

/* The same settings have made a client already, so only a lack of resources can fail this. */
static ReplacementCheck *start_replacement_check(Consumer *consumer, const PartitionMap *partitions)
{
    Error err = { 0 };
    if (!consumer->sampler && !(consumer->sampler = client_new_sampler(consumer->config, &err))) {
        log_error(LOG_WARNING, &err, "cannot watch for the replacement of topics");
        error_clear(&err);
        return NULL;
    }
    return replacement_check_new(consumer->sampler, partitions, consumer->wakeup);
}

static int32_t kafka_partition(const Fetch *fetch, size_t number)
{
    return partition_map_get(&fetch->partitions, number).partition;
}

/* The number of a message's partition. It is beyond `next.count` if the fetch has no such one. */
static size_t number_of(Fetch *fetch, const rd_kafka_message_t *message)
{
    if (!fetch->partitions.is_set)
        return (size_t)message->partition;
    for (size_t i = 0; message->rkt && i < fetch->next.count; i++) {
        size_t number = (fetch->last_number + i) % fetch->next.count;
        if (fetch->topics[number] == message->rkt &&
            kafka_partition(fetch, number) == message->partition)
            return fetch->last_number = number;
    }
    return NO_PARTITION;
}

static const char *topic_of(const Fetch *fetch, const rd_kafka_message_t *message)
{
    return message->rkt ? rd_kafka_topic_name(message->rkt)
                        : partition_map_get(&fetch->partitions, 0).topic;
}

static bool is_finished(const Fetch *fetch, size_t partition)
{
    return fetch->bounded && fetch->next.next[partition] >= offsets_get(&fetch->until, partition);
}

static void stop_partition(Fetch *fetch, size_t partition)
{
    if (fetch->states[partition] != PARTITION_STOPPED)
        rd_kafka_consume_stop(fetch->topics[partition], kafka_partition(fetch, partition));
    fetch->states[partition] = PARTITION_STOPPED;
}

static void start_partition(Fetch *fetch, size_t partition, bool check)
{
    int64_t next = fetch->next.next[partition];
    int64_t remembered = topic_fingerprint_get(&fetch->topic_fingerprint, partition).offset;
    check &= remembered >= 0 && remembered < next;
    fetch->states[partition] = check ? PARTITION_CHECKING : PARTITION_RUNNING;
    rd_kafka_consume_start_queue(fetch->topics[partition], kafka_partition(fetch, partition),
                                 check ? remembered : next, fetch->queue);
}

Fetch *fetch_start(Consumer *consumer, const PartitionMap *partitions, const Offsets *from,
                   const Offsets *until, const TopicFingerprint *topic_fingerprint)
{
    Fetch *fetch = MEM_NEW(Fetch, 1);
    fetch->consumer = consumer;
    partition_map_copy(&fetch->partitions, partitions);
    fetch->queue = rd_kafka_queue_new(consumer->client);
    rd_kafka_queue_cb_event_enable(fetch->queue, client_signal_wakeup, consumer->wakeup);
    offsets_copy(&fetch->next, from);
    if (until)
        offsets_copy(&fetch->until, until);
    fetch->bounded = until != NULL;
    if (topic_fingerprint) {
        topic_fingerprint_copy(&fetch->topic_fingerprint, topic_fingerprint);
        fetch->replacement_check = start_replacement_check(consumer, &fetch->partitions);
    }
    fetch->states = MEM_NEW(PartitionState, from->count);
    fetch->topics = MEM_NEW(rd_kafka_topic_t *, from->count);
    for (size_t i = 0; i < from->count; i++) {
        if (!partition_map_is_live(partitions, i)) {
            fetch->next.next[i] = MAX(fetch->next.next[i], offsets_get(&fetch->until, i));
        } else if (!is_finished(fetch, i)) {
            const char *topic = partition_map_get(partitions, i).topic;
            fetch->topics[i] = rd_kafka_topic_new(consumer->client, topic, NULL);
            start_partition(fetch, i, true);
        }
    }
    return fetch;
}

const PartitionMap *fetch_partitions(const Fetch *fetch)
{
    return &fetch->partitions;
}

static void release_batch(Fetch *fetch)
{
    for (size_t i = 0; i < fetch->batch_count; i++)
        rd_kafka_message_destroy(fetch->batch[i]);
    fetch->batch_count = 0;
}

void fetch_stop(Fetch *fetch)
{
    release_batch(fetch);
    if (fetch->replacement_check)
        replacement_check_free(fetch->replacement_check);
    for (size_t i = 0; i < fetch->next.count; i++)
        stop_partition(fetch, i);
    rd_kafka_queue_cb_event_enable(fetch->queue, NULL, NULL);
    rd_kafka_queue_destroy(fetch->queue);
    for (size_t i = 0; i < fetch->next.count; i++) {
        if (fetch->topics[i])
            rd_kafka_topic_destroy(fetch->topics[i]);
    }
    free(fetch->topics);
    partition_map_free(&fetch->partitions);
    offsets_free(&fetch->next);
    offsets_free(&fetch->until);
    topic_fingerprint_free(&fetch->topic_fingerprint);
    free(fetch->states);
    free(fetch);
}

/*
 * Before 2.2.0, a broker thread that finds the queue full sleeps for a second, and draining the
 * queue does not wake it. Any request does, so once there is room again, one is sent to the leader
 * of each partition. Other topics must not wait for the answers, which rules out
 * rd_kafka_query_watermark_offsets: it ignores its timeout.
 */
static void keep_fetching(Fetch *fetch)
{
    if (rd_kafka_version() >= VERSION_WITH_QUEUE_BACKOFF)
        return;
    size_t full = MIN(QUEUE_MESSAGES, QUEUE_BYTES / (fetch->message_size + 1));
    size_t queued = rd_kafka_queue_length(fetch->queue);
    if (queued + fetch->batch_count >= full * 3 / 4)
        fetch->throttled = true;
    if (!fetch->throttled || queued > full / 2)
        return;
    fetch->throttled = false;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < fetch->next.count; i++) {
        if (fetch->states[i] != PARTITION_STOPPED)
            rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(fetch->topics[i]),
                                              kafka_partition(fetch, i))
                ->offset = RD_KAFKA_OFFSET_END;
    }
    if (list->cnt)
        rd_kafka_offsets_for_times(fetch->consumer->client, list, 1);
    rd_kafka_topic_partition_list_destroy(list);
}

static void advance(Fetch *fetch, size_t partition, int64_t next)
{
    if (fetch->bounded)
        next = MIN(next, offsets_get(&fetch->until, partition));
    fetch->next.next[partition] = MAX(fetch->next.next[partition], next);
    if (is_finished(fetch, partition))
        stop_partition(fetch, partition);
}

static bool is_checking(const Fetch *fetch, size_t partition)
{
    return partition < fetch->next.count && fetch->states[partition] == PARTITION_CHECKING;
}

static bool record_header(const void *record, size_t index, Header *out)
{
    rd_kafka_headers_t *headers;
    const char *name;
    const void *value;
    size_t len;
    if (rd_kafka_message_headers(record, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
        rd_kafka_header_get_all(headers, index, &name, &value, &len) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return false;
    *out = (Header){ bytes_of(name, strlen(name)), bytes_of(value, len) };
    return true;
}

static int64_t record_time_ms(const void *record)
{
    return MAX(rd_kafka_message_timestamp(record, NULL), 0);
}

Message message_of(const rd_kafka_message_t *message)
{
    static const MessageClass class = { record_header, record_time_ms };
    return (Message){
        .class = &class,
        .record = message,
        .partition = message->partition,
        .offset = message->offset,
        .key = bytes_of(message->key, message->key ? message->key_len : 0),
        .value = bytes_of(message->payload, message->payload ? message->len : 0),
    };
}

/* `found` is the first message at or after the remembered offset. */
bool record_fingerprint_check(RecordFingerprint remembered, const rd_kafka_message_t *found,
                              Error *err)
{
    Message message = message_of(found);
    if (found->offset != remembered.offset ||
        record_fingerprint_of(&message).hash == remembered.hash)
        return true;
    error_fill(err, SQLSTATE_WRONG_STATE,
               "topic \"%s\" partition %d offset %lld is not the event that was read there before",
               rd_kafka_topic_name(found->rkt), found->partition, (long long)remembered.offset);
    consumer_explain_other_topic(err);
    return false;
}

/* Checks the first message, or end of partition, that the partition delivers. */
static bool check_fingerprint(Fetch *fetch, size_t partition, const rd_kafka_message_t *first,
                              Error *err)
{
    RecordFingerprint remembered = topic_fingerprint_get(&fetch->topic_fingerprint, partition);
    if (first->err && first->offset <= remembered.offset)
        return true; /* for now, the partition ends before the remembered record */
    fetch->states[partition] = PARTITION_RUNNING;
    return first->err || record_fingerprint_check(remembered, first, err);
}

void consumer_explain_other_topic(Error *err)
{
    error_detail(err, "The topic was created again, or is on another cluster.");
    error_hint(err, "To go on with this topic, run freshet source bootstrap or resync.");
}

/*
 * librdkafka retries most errors by itself. After those handled here it would skip records, or
 * stop.
 */
static void note_error(Fetch *fetch, size_t partition, const rd_kafka_message_t *message,
                       Error *err)
{
    const char *topic = topic_of(fetch, message);
    long long offset = offsets_get(&fetch->next, partition);
    switch (message->err) {
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
        if (is_checking(fetch, partition)) {
            stop_partition(fetch, partition);
            start_partition(fetch, partition, false);
            break;
        }
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "topic \"%s\" partition %d offset %lld is no longer in Kafka", topic,
                   message->partition, offset);
        error_detail(err,
                     "Retention removed events that were not read, or the topic was replaced.");
        break;
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
        error_fill(err, SQLSTATE_DATA_CORRUPTED,
                   "topic \"%s\" partition %d offset %lld: Kafka sent a corrupt batch of records",
                   topic, message->partition, offset);
        error_detail(err, "%s.", rd_kafka_message_errstr(message));
        error_hint(err, "Make a sound replica the partition's leader and restart the worker, or "
                        "run freshet source bootstrap or resync.");
        break;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        /*
         * librdkafka goes on trying by itself. The partition is restarted so that its end is
         * reported again, even if it was reported before, which shows when access is back.
         */
        fetch->denied = partition < fetch->next.count ? partition : 0;
        fetch->is_denied = true;
        if (partition < fetch->next.count) {
            bool check = is_checking(fetch, partition);
            stop_partition(fetch, partition);
            start_partition(fetch, partition, check);
        }
        break;
    default:
        if (fetch->last_warning != message->err)
            log_write(LOG_WARNING, "topic \"%s\": %s; retrying", topic,
                      rd_kafka_message_errstr(message));
        fetch->last_warning = message->err;
    }
}

static void take_message(Fetch *fetch, const rd_kafka_message_t *message, Fetched *out)
{
    size_t partition = number_of(fetch, message);
    if (message->err && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        if (partition >= fetch->next.count || !is_finished(fetch, partition))
            note_error(fetch, partition, message, &out->error);
        return;
    }
    fetch->is_denied &= !partition_map_same_topic(&fetch->partitions, partition, fetch->denied);
    if (is_checking(fetch, partition) && !check_fingerprint(fetch, partition, message, &out->error))
        return;
    if (partition >= fetch->next.count || message->offset < fetch->next.next[partition])
        return;
    if (message->err ||
        (fetch->bounded && message->offset >= offsets_get(&fetch->until, partition))) {
        advance(fetch, partition, message->offset);
        return;
    }
    if (out->count == 0) {
        out->time_ms = record_time_ms(message);
        fetch->last_warning = RD_KAFKA_RESP_ERR_NO_ERROR;
    }
    Message *taken = &fetch->messages[out->count++];
    *taken = message_of(message);
    if (fetch->partitions.is_set) {
        taken->partition = (int32_t)partition;
        taken->topic = rd_kafka_topic_name(message->rkt);
        taken->topic_partition = message->partition;
    }
    advance(fetch, partition, message->offset + 1);
}

/* Remembers each partition's last message in the fingerprint. */
static void update_fingerprint(Fetch *fetch, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Message *message = &fetch->messages[i];
        if (i + 1 == count || message[1].partition != message->partition)
            topic_fingerprint_set(&fetch->topic_fingerprint, (size_t)message->partition,
                                  record_fingerprint_of(message));
    }
}

static bool awaits_replacement_check(const Fetch *fetch)
{
    return fetch->replacement_check && replacement_check_is_waiting(fetch->replacement_check);
}

/* Many batches are in memory at once, so a batch of large messages is kept short. */
static void take_next_batch(Fetch *fetch)
{
    enum { BATCH_BYTES = 512 << 10 };
    release_batch(fetch);
    size_t max_count = MIN(FETCH_BATCH, BATCH_BYTES / (fetch->message_size + 1) + 1);
    ssize_t count = rd_kafka_consume_batch_queue(fetch->queue, 0, fetch->batch, max_count);
    fetch->batch_count = count > 0 ? (size_t)count : 0;
    if (!fetch->replacement_check || fetch->batch_count == 0)
        return;
    size_t numbers[FETCH_BATCH];
    for (size_t i = 0; i < fetch->batch_count; i++)
        numbers[i] = number_of(fetch, fetch->batch[i]);
    replacement_check_note(fetch->replacement_check,
                           &(ArrivedMessages){ fetch->batch, numbers, fetch->batch_count,
                                               rd_kafka_queue_length(fetch->queue),
                                               &fetch->topic_fingerprint });
}

bool fetch_next(Fetch *fetch, Fetched *out)
{
    *out = (Fetched){ .messages = fetch->messages,
                      .reached = &fetch->next,
                      .topic_fingerprint = &fetch->topic_fingerprint };
    if (!awaits_replacement_check(fetch))
        take_next_batch(fetch);
    if (awaits_replacement_check(fetch) &&
        !replacement_check_poll(fetch->replacement_check, &out->error))
        return false;
    size_t bytes = 0;
    for (size_t i = 0; i < fetch->batch_count && !error_is_set(&out->error); i++) {
        take_message(fetch, fetch->batch[i], out);
        bytes += fetch->batch[i]->len;
    }
    if (fetch->is_denied && fetch->batch_count && !error_is_set(&out->error))
        login_explain_denial(partition_map_get(&fetch->partitions, fetch->denied).topic, "Read",
                             &out->error);
    if (out->count)
        fetch->message_size = bytes / out->count;
    update_fingerprint(fetch, out->count);
    keep_fetching(fetch);
    if (fetch->batch_count == 0)
        rd_kafka_poll(fetch->consumer->client, 0);
    return fetch->batch_count > 0;
}

size_t fetch_keep(Fetch *fetch, const Fetched *fetched, Buf *messages)
{
    size_t kept = 0, left = 0, bytes = 0;
    for (size_t i = 0; i < fetch->batch_count; i++) {
        const Message *message = &fetched->messages[kept];
        if (kept < fetched->count && message->record == fetch->batch[i]) {
            bytes += message->key.len + message->value.len;
            kept++;
        } else {
            fetch->batch[left++] = fetch->batch[i];
        }
    }
    fetch->batch_count = left;
    buf_put(messages, fetched->messages, kept * sizeof(Message));
    return bytes;
}

void fetch_release(Buf *messages)
{
    const Message *list = (const Message *)messages->data;
    for (size_t i = 0; i < messages->len / sizeof(Message); i++)
        rd_kafka_message_destroy((rd_kafka_message_t *)list[i].record);
    messages->len = 0;
}
