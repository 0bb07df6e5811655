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

typedef struct Feed {
    const SourceDef *source;
    Consumer *consumer;
    Decoder *decoder; /* NULL for the transaction topic */
    Fetch *fetch;     /* NULL while stopped */
    uint64_t epoch;
    Fetched held; /* the messages from one whose schema is awaited; none if `count` is 0 */
    Error outage; /* of the registry, or a denial by Kafka, as last reported */
} Feed;

struct Reader {
    Consumer **consumers;
    size_t consumer_count;
    Registry *registry;
    Feed *feeds;
    size_t feed_count;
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

static void stop_feed(Feed *feed)
{
    if (feed->fetch)
        fetch_stop(feed->fetch);
    feed->fetch = NULL;
    feed->held.count = 0;
    error_clear(&feed->held.error);
    error_clear(&feed->outage);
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
        Feed *feed = &reader->feeds[order->source];
        stop_feed(feed);
        feed->epoch = order->epoch;
        if (!order->stop)
            feed->fetch = fetch_start(feed->consumer, feed->source->topic, &order->from,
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

static bool decode_event(Feed *feed, const Message *message, Batch *batch)
{
    Event *event = &batch->events[batch->count];
    if (decoder_decode(feed->decoder, message, &batch->arena, event, &batch->error))
        return true;
    if (!feed->source->tolerates_errors || registry_is_awaited(&batch->error))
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

static void decode(const Reader *reader, Feed *feed, Fetched *fetched, Batch *batch)
{
    arena_reset(&batch->arena);
    batch->epoch = feed->epoch;
    batch->received_ms = clock_steady_ms();
    batch->kafka_time_ms = fetched->time_ms;
    offsets_copy(&batch->reached, fetched->reached);
    witnesses_copy(&batch->witnesses, fetched->witnesses);
    error_clear(&batch->error);
    batch->is_held = false;
    batch->bad_offset = -1;
    batch->unread = NULL;
    batch->unread_count = 0;
    batch->brackets = feed->decoder ? NULL : ARENA_NEW(&batch->arena, Bracket, fetched->count);
    for (batch->count = 0; batch->count < fetched->count; batch->count++) {
        const Message *message = &fetched->messages[batch->count];
        if (batch->count + 2 < fetched->count)
            prefetch(message + 2);
        if (!(feed->decoder ? decode_event(feed, message, batch)
                            : decode_bracket(reader, message, batch))) {
            batch->bad_partition = message->partition;
            batch->bad_offset = message->offset;
            batch->is_held = registry_is_awaited(&batch->error);
            reader_blame(&batch->error, feed->source, message->partition, message->offset);
            return;
        }
    }
    error_copy(&batch->error, &fetched->error);
}

/* Keeps the messages that the batch did not get to. Returns whether the batch has any news. */
static bool hold(Feed *feed, const Batch *batch)
{
    feed->held.messages += batch->count;
    feed->held.count -= batch->count;
    bool known =
        error_is(&batch->error, SQLSTATE_SCHEMA_PENDING) ||
        (error_is_set(&feed->outage) && !strcmp(feed->outage.message, batch->error.message));
    error_copy(&feed->outage, &batch->error);
    return batch->count || !known;
}

/*
 * For a batch that got through its messages, or stops the feed. A fetch that Kafka's ACLs deny goes
 * on trying. Returns whether the batch has any news.
 */
static bool conclude(Feed *feed, Batch *batch)
{
    bool was_denied = error_is(&feed->outage, SQLSTATE_INSUFFICIENT_PRIVILEGE);
    batch->is_held =
        batch->bad_offset < 0 && error_is(&batch->error, SQLSTATE_INSUFFICIENT_PRIVILEGE);
    feed->held.count = 0;
    error_move(&feed->outage, &feed->held.error);
    if (error_is_set(&batch->error) && !batch->is_held)
        stop_feed(feed);
    return batch->count || !(batch->is_held && was_denied);
}

/* Returns whether there was both something to read and a batch to put it in. */
static bool read_feed(Reader *reader, size_t index)
{
    Feed *feed = &reader->feeds[index];
    if (!reader->spare)
        reader->spare = queue_pop(&reader->empty);
    Batch *batch = reader->spare;
    if (!batch || !feed->fetch || (!feed->held.count && !fetch_next(feed->fetch, &feed->held)))
        return false;
    batch->source = index;
    decode(reader, feed, &feed->held, batch);
    if (batch->is_held && !hold(feed, batch))
        return false;
    if (!batch->is_held && !conclude(feed, batch))
        return true;
    const char *drift = feed->decoder ? decoder_drift(feed->decoder) : NULL;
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
        for (size_t tried = 0; !found && tried < reader->feed_count; tried++) {
            found = read_feed(reader, next);
            next = (next + 1) % reader->feed_count;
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
static bool assign_consumer(Reader *reader, Feed *feed, const KafkaConfig *config, Error *err)
{
    const char *topic = feed->source->topic;
    size_t earlier = 0;
    for (const Feed *other = reader->feeds; topic && other < feed; other++)
        earlier += other->source->topic && strcmp(other->source->topic, topic) == 0;
    if (earlier == reader->consumer_count) {
        Consumer *consumer = consumer_new(config, &reader->wakeup, err);
        if (!consumer)
            return false;
        *MEM_PUSH(reader->consumers, reader->consumer_count) = consumer;
    }
    feed->consumer = reader->consumers[earlier];
    return true;
}

Reader *reader_new(const KafkaConfig *config, const SourceDef *sources, size_t count,
                   Wakeup *wakeup, Error *err)
{
    Reader *reader = MEM_NEW(Reader, 1);
    wakeup_init(&reader->wakeup);
    reader->transactions.topic = config->transaction_topic;
    reader->feed_count = count + 1;
    reader->feeds = MEM_NEW(Feed, reader->feed_count);
    for (size_t i = 0; i < reader->feed_count; i++) {
        reader->feeds[i].source = i < count ? &sources[i] : &reader->transactions;
        if (!assign_consumer(reader, &reader->feeds[i], config, err)) {
            free_consumers(reader);
            free(reader->feeds);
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
        reader->feeds[i].decoder =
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
    for (size_t i = 0; i < reader->feed_count; i++) {
        stop_feed(&reader->feeds[i]);
        if (reader->feeds[i].decoder)
            decoder_free(reader->feeds[i].decoder);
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
    free(reader->feeds);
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
