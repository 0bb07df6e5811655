/*
 * The reader's thread goes round the topics, and decodes one batch from each in turn.
 *
 * It shares three queues with the engine's thread: `requests` starts and stops reads, `full` has
 * the decoded batches, and `empty` has the batches that the engine has given back.
 */
#include "reader.h"

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/decoder.h"
#include "freshet/cdc/schema_registry.h"

enum { BATCH_COUNT = 32 };

typedef struct QueuedRequest {
    QueueItem item;
    size_t topic;
    uint64_t epoch;
    bool stop;
    bool bounded;
    PartitionMap partitions;
    Offsets from;
    Offsets until;
    TopicFingerprint fingerprint;
} QueuedRequest;

typedef struct TopicFetch {
    const SourceDef *source;
    Consumer *consumer; /* of the fetch */
    Decoder *decoder;   /* NULL for the transaction topic */
    Fetch *fetch;       /* NULL while stopped */
    uint64_t epoch;
    /*
     * Fetched messages that are not decoded yet, because the first of them is waiting for its
     * schema. There are none if `count` is 0.
     */
    Fetched remaining;
    Error outage; /* the last failure of the schema registry, or denial by Kafka's ACLs */
} TopicFetch;

struct Reader {
    const KafkaConfig *config;
    Consumer **consumers;
    size_t consumer_count;
    ThreadPool *pool; /* or NULL */
    Registry *registry;
    TopicFetch *topics;
    size_t topic_count;
    const SourceDef *sources;
    size_t source_count;
    SourceDef transactions; /* stands for the transaction topic; only `topic` is set */
    AvroFramer *framer;     /* for Avro records on the transaction topic */
    Batch *batches;
    Batch *spare; /* taken from `empty`, and not filled yet */
    Batch *passed_over[BATCH_COUNT]; /* taken from `full`, but not wanted yet */
    size_t passed_over_count;
    Queue requests, empty, full;
    Background thread;
};

static void stop_fetch(TopicFetch *topic)
{
    if (topic->fetch)
        fetch_stop(topic->fetch);
    topic->fetch = NULL;
    topic->remaining.count = 0;
    error_clear(&topic->remaining.error);
    error_clear(&topic->outage);
}

static void request_free(QueuedRequest *request)
{
    partition_map_free(&request->partitions);
    offsets_free(&request->from);
    offsets_free(&request->until);
    topic_fingerprint_free(&request->fingerprint);
    free(request);
}

static bool share_a_topic(const PartitionMap *a, const PartitionMap *b)
{
    for (size_t i = 0; i < a->count; i++) {
        if (partition_map_is_live(a, i) && partition_map_has_topic(b, a->list[i].topic))
            return true;
    }
    return a->only_topic && partition_map_has_topic(b, a->only_topic);
}

static bool is_free_for(const Reader *reader, const Consumer *consumer,
                        const PartitionMap *partitions)
{
    for (const TopicFetch *other = reader->topics; other < reader->topics + reader->topic_count;
         other++) {
        if (other->fetch && other->consumer == consumer &&
            share_a_topic(partitions, fetch_partitions(other->fetch)))
            return false;
    }
    return true;
}

static Consumer *add_consumer(Reader *reader, Error *err)
{
    Consumer *consumer = consumer_new(reader->config, &reader->thread.wakeup, err);
    if (consumer)
        *MEM_PUSH(reader->consumers, reader->consumer_count) = consumer;
    return consumer;
}

/*
 * A consumer has only one position in a partition. So a second source on the same topic gets a
 * second consumer.
 */
static Consumer *find_consumer(Reader *reader, const PartitionMap *partitions, Error *err)
{
    for (size_t i = 0; i < reader->consumer_count; i++) {
        if (is_free_for(reader, reader->consumers[i], partitions))
            return reader->consumers[i];
    }
    return add_consumer(reader, err);
}

/* The same settings have made a consumer already, so only a lack of resources can fail this. */
static void start_fetch(Reader *reader, TopicFetch *topic, const QueuedRequest *request)
{
    Error err = { 0 };
    topic->consumer = find_consumer(reader, &request->partitions, &err);
    if (topic->consumer)
        topic->fetch =
            fetch_start(topic->consumer, &request->partitions, &request->from,
                        request->bounded ? &request->until : NULL, &request->fingerprint);
    else
        log_error(LOG_ERROR, &err, "cannot read topic \"%s\"", topic->source->topic);
    error_clear(&err);
}

static void take_requests(Reader *reader)
{
    for (QueuedRequest *request; (request = queue_pop(&reader->requests)); request_free(request)) {
        TopicFetch *topic = &reader->topics[request->topic];
        stop_fetch(topic);
        topic->epoch = request->epoch;
        if (!request->stop)
            start_fetch(reader, topic, request);
    }
}

/* Another core received the message from Kafka, so it is not in this core's cache yet. */
static void prefetch(const Message *message)
{
    enum { CACHE_LINE = 64, MAX_BYTES = 1024 };
    __builtin_prefetch(message->key.data);
    for (size_t at = 0; at < MIN(message->value.len, MAX_BYTES); at += CACHE_LINE)
        __builtin_prefetch(message->value.data + at);
}

static bool decode_event(TopicFetch *topic, const Message *message, Batch *batch)
{
    Event *event = &batch->events[batch->count];
    if (decoder_decode(topic->decoder, message, &batch->arena, event, &batch->error))
        return true;
    if (!topic->source->tolerates_errors || registry_is_awaited(&batch->error))
        return false;
    *event = (Event){ .partition = message->partition, .offset = message->offset };
    *ARENA_PUSH(&batch->arena, batch->undecoded, batch->undecoded_count) =
        (Undecoded){ batch->count, arena_strdup(&batch->arena, batch->error.message) };
    error_clear(&batch->error);
    return true;
}

/*
 * Decodes a record of the transaction topic. A bad record is logged and skipped, and its
 * transaction is later reported as one that cannot complete.
 */
static bool decode_boundary(const Reader *reader, const TopicFetch *topic, const Message *message,
                            Batch *batch)
{
    Error *err = &batch->error;
    if (transaction_boundary_read(reader->framer, reader->transactions.topic, message,
                                  reader->sources, reader->source_count, &batch->arena,
                                  &batch->boundaries[batch->count], err))
        return true;
    if (registry_is_awaited(err))
        return false;
    partition_map_locate(fetch_partitions(topic->fetch), message->partition, message->offset, err);
    log_error(LOG_WARNING, err, "ignoring a record of the transaction topic");
    error_clear(err);
    return true;
}

static void decode(const Reader *reader, TopicFetch *topic, Fetched *fetched, Batch *batch)
{
    arena_reset(&batch->arena);
    batch->epoch = topic->epoch;
    batch->received_ms = clock_steady_ms();
    batch->kafka_time_ms = fetched->time_ms;
    offsets_copy(&batch->reached, fetched->reached);
    topic_fingerprint_copy(&batch->fingerprint, fetched->topic_fingerprint);
    error_clear(&batch->error);
    batch->will_retry = false;
    batch->bad_offset = -1;
    batch->undecoded = NULL;
    batch->undecoded_count = 0;
    batch->boundaries =
        topic->decoder ? NULL : ARENA_NEW(&batch->arena, TransactionBoundary, fetched->count);
    for (batch->count = 0; batch->count < fetched->count; batch->count++) {
        const Message *message = &fetched->messages[batch->count];
        if (batch->count + 2 < fetched->count)
            prefetch(message + 2);
        if (!(topic->decoder ? decode_event(topic, message, batch)
                             : decode_boundary(reader, topic, message, batch))) {
            batch->bad_partition = message->partition;
            batch->bad_offset = message->offset;
            batch->will_retry = registry_is_awaited(&batch->error);
            partition_map_locate(fetch_partitions(topic->fetch), message->partition,
                                 message->offset, &batch->error);
            return;
        }
    }
    error_copy(&batch->error, &fetched->error);
}

/*
 * For a batch that ended early because a schema is not available. Keeps the remaining messages for
 * the next attempt. Returns whether the engine needs the batch, because it has events or an error
 * that has not been reported yet.
 */
static bool keep_remaining_messages(TopicFetch *topic, const Batch *batch)
{
    topic->remaining.messages += batch->count;
    topic->remaining.count -= batch->count;
    bool is_reported =
        error_is(&batch->error, SQLSTATE_SCHEMA_PENDING) ||
        (error_is_set(&topic->outage) && !strcmp(topic->outage.message, batch->error.message));
    error_copy(&topic->outage, &batch->error);
    return batch->count || !is_reported;
}

/*
 * For a batch that has all its messages, or an error that stops the source. A fetch that Kafka's
 * ACLs deny is not stopped, and keeps trying. Returns whether the engine needs the batch, which it
 * does unless the batch only repeats that denial.
 */
static bool finish_batch(TopicFetch *topic, Batch *batch)
{
    bool was_denied = error_is(&topic->outage, SQLSTATE_INSUFFICIENT_PRIVILEGE);
    batch->will_retry =
        batch->bad_offset < 0 && error_is(&batch->error, SQLSTATE_INSUFFICIENT_PRIVILEGE);
    topic->remaining.count = 0;
    error_move(&topic->outage, &topic->remaining.error);
    if (error_is_set(&batch->error) && !batch->will_retry)
        stop_fetch(topic);
    return batch->count || !(batch->will_retry && was_denied);
}

/* Returns whether there was both something to read and a batch to put it in. */
static bool read_topic(Reader *reader, size_t index)
{
    TopicFetch *topic = &reader->topics[index];
    if (!reader->spare)
        reader->spare = queue_pop(&reader->empty);
    Batch *batch = reader->spare;
    if (!batch || !topic->fetch ||
        (!topic->remaining.count && !fetch_next(topic->fetch, &topic->remaining)))
        return false;
    batch->topic = index;
    decode(reader, topic, &topic->remaining, batch);
    if (batch->will_retry && !keep_remaining_messages(topic, batch))
        return false;
    if (!batch->will_retry && !finish_batch(topic, batch))
        return true;
    const char *drift = topic->decoder ? decoder_drift(topic->decoder) : NULL;
    batch->drift = drift ? arena_strdup(&batch->arena, drift) : NULL;
    reader->spare = NULL;
    queue_push(&reader->full, &batch->item);
    return true;
}

static void reader_main(void *context)
{
    Reader *reader = context;
    size_t next = 0;
    while (!reader->thread.stopping) {
        take_requests(reader);
        bool found = false;
        for (size_t tried = 0; !found && tried < reader->topic_count; tried++) {
            found = read_topic(reader, next);
            next = (next + 1) % reader->topic_count;
        }
        if (!found)
            background_wait(&reader->thread, NEVER_MS);
    }
}

static void free_consumers(Reader *reader)
{
    for (size_t i = 0; i < reader->consumer_count; i++)
        consumer_free(reader->consumers[i]);
    free(reader->consumers);
}

Reader *reader_new(const KafkaConfig *config, const SourceDef *sources, size_t count,
                   Wakeup *wakeup, Error *err)
{
    Reader *reader = MEM_NEW(Reader, 1);
    background_init(&reader->thread);
    reader->config = config;
    if (!add_consumer(reader, err)) {
        background_destroy(&reader->thread);
        free(reader);
        return NULL;
    }
    reader->transactions.topic = config->transaction_topic;
    reader->topic_count = count + 1;
    reader->topics = MEM_NEW(TopicFetch, reader->topic_count);
    for (size_t i = 0; i < reader->topic_count; i++)
        reader->topics[i].source = i < count ? &sources[i] : &reader->transactions;
    reader->registry = registry_new(&(RegistryOptions){
        .config = config->registry, .wakeup = &reader->thread.wakeup, .saves = true });
    queue_init(&reader->requests, &reader->thread.wakeup);
    queue_init(&reader->empty, &reader->thread.wakeup);
    queue_init(&reader->full, wakeup);
    reader->sources = sources;
    reader->source_count = count;
    reader->framer = avro_framer_new(reader->registry, config->transaction_topic);
    for (size_t i = 0; i < count; i++)
        reader->topics[i].decoder =
            decoder_new(&sources[i], (DecoderOptions){ .registry = reader->registry });
    reader->batches = MEM_NEW(Batch, BATCH_COUNT);
    for (size_t i = 0; i < BATCH_COUNT; i++)
        queue_push(&reader->empty, &reader->batches[i].item);
    background_start(&reader->thread, "read", reader_main, reader);
    return reader;
}

void reader_free(Reader *reader)
{
    background_stop(&reader->thread);
    for (QueuedRequest *request; (request = queue_pop(&reader->requests));)
        request_free(request);
    for (size_t i = 0; i < reader->topic_count; i++) {
        stop_fetch(&reader->topics[i]);
        if (reader->topics[i].decoder)
            decoder_free(reader->topics[i].decoder);
    }
    avro_framer_free(reader->framer);
    registry_free(reader->registry);
    free_consumers(reader);
    for (Batch *batch = reader->batches; batch < reader->batches + BATCH_COUNT; batch++) {
        offsets_free(&batch->reached);
        topic_fingerprint_free(&batch->fingerprint);
        error_clear(&batch->error);
        arena_free(&batch->arena);
    }
    queue_destroy(&reader->requests);
    queue_destroy(&reader->empty);
    queue_destroy(&reader->full);
    background_destroy(&reader->thread);
    free(reader->batches);
    free(reader->topics);
    free(reader);
}

static void queue_request(void *context, const ReadRequest *request)
{
    Reader *reader = context;
    QueuedRequest *copy = MEM_NEW(QueuedRequest, 1);
    *copy = (QueuedRequest){ .topic = request->topic,
                             .epoch = request->epoch,
                             .stop = !request->from,
                             .bounded = request->until != NULL };
    if (request->partitions)
        partition_map_copy(&copy->partitions, request->partitions);
    else
        copy->partitions = partition_map_of_topic(reader->transactions.topic);
    if (request->from) {
        offsets_copy(&copy->from, request->from);
        topic_fingerprint_copy(&copy->fingerprint, request->fingerprint);
    }
    if (request->until)
        offsets_copy(&copy->until, request->until);
    queue_push(&reader->requests, &copy->item);
}

BatchSupplier reader_as_supplier(Reader *reader)
{
    return (BatchSupplier){ queue_request, reader };
}

Batch *reader_take(Reader *reader)
{
    return queue_pop(&reader->full);
}

void reader_give_back(Reader *reader, Batch *batch)
{
    queue_push(&reader->empty, &batch->item);
}

void reader_use_pool(Reader *reader, ThreadPool *pool)
{
    reader->pool = pool;
}

Batch *reader_take_wanted(Reader *reader, TopicFilter *is_wanted, const void *context)
{
    Batch **kept = reader->passed_over;
    for (Batch *batch; (batch = queue_pop(&reader->full));)
        kept[reader->passed_over_count++] = batch;
    for (size_t i = 0; i < reader->passed_over_count; i++) {
        Batch *batch = kept[i];
        if (!is_wanted(context, batch->topic))
            continue;
        memmove(kept + i, kept + i + 1, (--reader->passed_over_count - i) * sizeof *kept);
        return batch;
    }
    return NULL;
}
