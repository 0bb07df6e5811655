/* Sources take turns, one batch each. */
#include "reader.h"

#include <stdatomic.h>

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/decoder.h"
#include "freshet/cdc/registry.h"

enum { BATCH_COUNT = 32 };

typedef struct Order {
    QueueItem item;
    size_t source;
    uint64_t epoch;
    bool stop;
    bool bounded;
    Offsets from;
    Offsets until;
    Witnesses witnesses;
} Order;

typedef struct TopicFetch {
    const SourceDef *source;
    Consumer *consumer;
    Decoder *decoder; /* NULL for the transaction topic */
    Fetch *fetch;     /* NULL while stopped */
    uint64_t epoch;
    Fetched held; /* the messages from one whose schema is awaited; none if `count` is 0 */
    Error outage; /* of the registry, or a denial by Kafka, as last reported */
} TopicFetch;

struct Reader {
    Consumer **consumers;
    size_t consumer_count;
    Registry *registry;
    TopicFetch *topics;
    size_t topic_count;
    const SourceDef *sources;
    size_t source_count;
    SourceDef transactions; /* only a topic */
    AvroFramer *framer;     /* for that */
    Batch *batches;
    Batch *spare; /* taken from `empty`, and not filled yet */
    Queue orders, empty, full;
    Wakeup wakeup;
    atomic_bool stopping;
    pthread_t thread;
};

void reader_blame(Error *err, const SourceDef *source, int32_t partition, int64_t offset)
{
    error_context(err, "topic \"%s\" partition %d offset %lld", source->topic, partition,
                  (long long)offset);
}

static void stop_feed(TopicFetch *topic)
{
    if (topic->fetch)
        fetch_stop(topic->fetch);
    topic->fetch = NULL;
    topic->held.count = 0;
    error_clear(&topic->held.error);
    error_clear(&topic->outage);
}

static void order_free(Order *order)
{
    offsets_free(&order->from);
    offsets_free(&order->until);
    witnesses_free(&order->witnesses);
    free(order);
}

static void obey_orders(Reader *reader)
{
    for (Order *order; (order = queue_pop(&reader->orders)); order_free(order)) {
        TopicFetch *topic = &reader->topics[order->source];
        stop_feed(topic);
        topic->epoch = order->epoch;
        if (!order->stop)
            topic->fetch = fetch_start(topic->consumer, topic->source->topic, &order->from,
                                       order->bounded ? &order->until : NULL, &order->witnesses);
    }
}

/* Another core received the message, so it is not in this one's cache. */
static void prefetch(const Message *message)
{
    enum { LINE = 64, MOST = 1024 };
    __builtin_prefetch(message->key.data);
    for (size_t at = 0; at < MIN(message->value.len, MOST); at += LINE)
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
    *ARENA_PUSH(&batch->arena, batch->unread, batch->unread_count) =
        (Unread){ batch->count, arena_strdup(&batch->arena, batch->error.message) };
    error_clear(&batch->error);
    return true;
}

/* A bad one is passed over: its transaction then shows as one that cannot complete. */
static bool decode_bracket(const Reader *reader, const Message *message, Batch *batch)
{
    Error *err = &batch->error;
    if (bracket_read(reader->framer, reader->transactions.topic, message, reader->sources,
                     reader->source_count, &batch->arena, &batch->brackets[batch->count], err))
        return true;
    if (registry_is_awaited(err))
        return false;
    reader_blame(err, &reader->transactions, message->partition, message->offset);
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
    witnesses_copy(&batch->witnesses, fetched->witnesses);
    error_clear(&batch->error);
    batch->is_held = false;
    batch->bad_offset = -1;
    batch->unread = NULL;
    batch->unread_count = 0;
    batch->brackets = topic->decoder ? NULL : ARENA_NEW(&batch->arena, Bracket, fetched->count);
    for (batch->count = 0; batch->count < fetched->count; batch->count++) {
        const Message *message = &fetched->messages[batch->count];
        if (batch->count + 2 < fetched->count)
            prefetch(message + 2);
        if (!(topic->decoder ? decode_event(topic, message, batch)
                             : decode_bracket(reader, message, batch))) {
            batch->bad_partition = message->partition;
            batch->bad_offset = message->offset;
            batch->is_held = registry_is_awaited(&batch->error);
            reader_blame(&batch->error, topic->source, message->partition, message->offset);
            return;
        }
    }
    error_copy(&batch->error, &fetched->error);
}

/* Keeps the messages that the batch did not get to. Returns whether the batch has any news. */
static bool hold(TopicFetch *topic, const Batch *batch)
{
    topic->held.messages += batch->count;
    topic->held.count -= batch->count;
    bool known =
        error_is(&batch->error, SQLSTATE_SCHEMA_PENDING) ||
        (error_is_set(&topic->outage) && !strcmp(topic->outage.message, batch->error.message));
    error_copy(&topic->outage, &batch->error);
    return batch->count || !known;
}

/*
 * For a batch that got through its messages, or stops the feed. A fetch that Kafka's ACLs deny goes
 * on trying. Returns whether the batch has any news.
 */
static bool conclude(TopicFetch *topic, Batch *batch)
{
    bool was_denied = error_is(&topic->outage, SQLSTATE_INSUFFICIENT_PRIVILEGE);
    batch->is_held =
        batch->bad_offset < 0 && error_is(&batch->error, SQLSTATE_INSUFFICIENT_PRIVILEGE);
    topic->held.count = 0;
    error_move(&topic->outage, &topic->held.error);
    if (error_is_set(&batch->error) && !batch->is_held)
        stop_feed(topic);
    return batch->count || !(batch->is_held && was_denied);
}

/* Returns whether there was both something to read and a batch to put it in. */
static bool read_feed(Reader *reader, size_t index)
{
    TopicFetch *topic = &reader->topics[index];
    if (!reader->spare)
        reader->spare = queue_pop(&reader->empty);
    Batch *batch = reader->spare;
    if (!batch || !topic->fetch || (!topic->held.count && !fetch_next(topic->fetch, &topic->held)))
        return false;
    batch->source = index;
    decode(reader, topic, &topic->held, batch);
    if (batch->is_held && !hold(topic, batch))
        return false;
    if (!batch->is_held && !conclude(topic, batch))
        return true;
    const char *drift = topic->decoder ? decoder_drift(topic->decoder) : NULL;
    batch->drift = drift ? arena_strdup(&batch->arena, drift) : NULL;
    reader->spare = NULL;
    queue_push(&reader->full, &batch->item);
    return true;
}

static void *reader_main(void *context)
{
    Reader *reader = context;
    size_t next = 0;
    while (!reader->stopping) {
        obey_orders(reader);
        bool found = false;
        for (size_t tried = 0; !found && tried < reader->topic_count; tried++) {
            found = read_feed(reader, next);
            next = (next + 1) % reader->topic_count;
        }
        if (!found)
            wakeup_wait(&reader->wakeup, NEVER_MS);
    }
    return NULL;
}

static void free_consumers(Reader *reader)
{
    for (size_t i = 0; i < reader->consumer_count; i++)
        consumer_free(reader->consumers[i]);
    free(reader->consumers);
}

/* A consumer has one position in a partition, so a topic's second reader gets a second consumer. */
static bool assign_consumer(Reader *reader, TopicFetch *topic, const KafkaConfig *config,
                            Error *err)
{
    const char *name = topic->source->topic;
    size_t earlier = 0;
    for (const TopicFetch *other = reader->topics; name && other < topic; other++)
        earlier += other->source->topic && strcmp(other->source->topic, name) == 0;
    if (earlier == reader->consumer_count) {
        Consumer *consumer = consumer_new(config, &reader->wakeup, err);
        if (!consumer)
            return false;
        *MEM_PUSH(reader->consumers, reader->consumer_count) = consumer;
    }
    topic->consumer = reader->consumers[earlier];
    return true;
}

Reader *reader_new(const KafkaConfig *config, const SourceDef *sources, size_t count,
                   Wakeup *wakeup, Error *err)
{
    Reader *reader = MEM_NEW(Reader, 1);
    wakeup_init(&reader->wakeup);
    reader->transactions.topic = config->transaction_topic;
    reader->topic_count = count + 1;
    reader->topics = MEM_NEW(TopicFetch, reader->topic_count);
    for (size_t i = 0; i < reader->topic_count; i++) {
        reader->topics[i].source = i < count ? &sources[i] : &reader->transactions;
        if (!assign_consumer(reader, &reader->topics[i], config, err)) {
            free_consumers(reader);
            free(reader->topics);
            free(reader);
            return NULL;
        }
    }
    reader->registry = registry_new(
        &(RegistryOptions){ .config = config->registry, .wakeup = &reader->wakeup, .saves = true });
    queue_init(&reader->orders, &reader->wakeup);
    queue_init(&reader->empty, &reader->wakeup);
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
    reader->thread = thread_start("read", reader_main, reader);
    return reader;
}

void reader_free(Reader *reader)
{
    reader->stopping = true;
    wakeup_signal(&reader->wakeup);
    pthread_join(reader->thread, NULL);
    for (Order *order; (order = queue_pop(&reader->orders));)
        order_free(order);
    for (size_t i = 0; i < reader->topic_count; i++) {
        stop_feed(&reader->topics[i]);
        if (reader->topics[i].decoder)
            decoder_free(reader->topics[i].decoder);
    }
    avro_framer_free(reader->framer);
    registry_free(reader->registry);
    free_consumers(reader);
    for (Batch *batch = reader->batches; batch < reader->batches + BATCH_COUNT; batch++) {
        offsets_free(&batch->reached);
        witnesses_free(&batch->witnesses);
        error_clear(&batch->error);
        arena_free(&batch->arena);
    }
    queue_destroy(&reader->orders);
    queue_destroy(&reader->empty);
    queue_destroy(&reader->full);
    wakeup_destroy(&reader->wakeup);
    free(reader->batches);
    free(reader->topics);
    free(reader);
}

void reader_read(Reader *reader, size_t source, uint64_t epoch, const Offsets *from,
                 const Offsets *until, const Witnesses *witnesses)
{
    Order *order = MEM_NEW(Order, 1);
    *order = (Order){ .source = source, .epoch = epoch, .stop = !from, .bounded = until != NULL };
    if (from) {
        offsets_copy(&order->from, from);
        witnesses_copy(&order->witnesses, witnesses);
    }
    if (until)
        offsets_copy(&order->until, until);
    queue_push(&reader->orders, &order->item);
}

Batch *reader_take(Reader *reader)
{
    return queue_pop(&reader->full);
}

void reader_give_back(Reader *reader, Batch *batch)
{
    queue_push(&reader->empty, &batch->item);
}
