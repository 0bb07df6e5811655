/*
 * The reader's thread goes round the topics, and starts one batch from each in turn. The engine's
 * thread starts and stops reads through the queue `requests`.
 */
#include "reader.h"

#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/decode_queue.h"
#include "topic_reader.h"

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
    TopicReader *reader; /* NULL until the topic is first read */
    Consumer *consumer;  /* of its fetch */
} TopicFetch;

struct Reader {
    const KafkaConfig *config;
    ReadContext context;
    Consumer **consumers;
    size_t consumer_count;
    TopicFetch *topics;
    size_t topic_count;
    Queue requests;
    Background thread;
};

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
        const Fetch *fetch = topic_reader_fetch(other->reader);
        if (fetch && other->consumer == consumer &&
            share_a_topic(partitions, fetch_partitions(fetch)))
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
    const ReadContext *context = &reader->context;
    Error err = { 0 };
    topic->consumer = find_consumer(reader, &request->partitions, &err);
    if (!topic->consumer) {
        log_error(LOG_ERROR, &err, "cannot read topic \"%s\"",
                  request->topic < context->source_count ? context->sources[request->topic].topic
                                                         : context->transaction_topic);
        error_clear(&err);
        return;
    }
    Fetch *fetch = fetch_start(topic->consumer, &request->partitions, &request->from,
                               request->bounded ? &request->until : NULL, &request->fingerprint);
    topic_reader_start(&topic->reader, context, request->topic, fetch, request->epoch);
}

static void take_requests(Reader *reader)
{
    for (QueuedRequest *request; (request = queue_pop(&reader->requests)); request_free(request)) {
        TopicFetch *topic = &reader->topics[request->topic];
        topic_reader_stop(topic->reader);
        if (!request->stop)
            start_fetch(reader, topic, request);
    }
}

static void reader_main(void *context)
{
    Reader *reader = context;
    size_t next = 0;
    while (!reader->thread.stopping) {
        take_requests(reader);
        bool found = false;
        for (size_t tried = 0; !found && tried < reader->topic_count; tried++) {
            found = topic_reader_poll(reader->topics[next].reader);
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

/* A batch for each decoder, one that is ready, and one that is being applied. */
static size_t read_ahead_bytes(const ThreadPool *pool)
{
    return (decode_queue_width(pool) + 2) * JOB_BYTES;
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
    Wakeup *own_wakeup = &reader->thread.wakeup;
    reader->topic_count = count + 1;
    reader->topics = MEM_NEW(TopicFetch, reader->topic_count);
    reader->context = (ReadContext){
        .sources = sources,
        .source_count = count,
        .transaction_topic = config->transaction_topic,
        .registry = registry_new(
            &(RegistryOptions){ .config = config->registry, .wakeup = own_wakeup, .saves = true }),
        .batches = batch_queues_new(&(BatchQueuesOptions){
            .topic_count = reader->topic_count, .filled = wakeup, .has_room = own_wakeup }),
        .wakeup = own_wakeup,
    };
    reader_use_pool(reader, NULL);
    queue_init(&reader->requests, own_wakeup);
    background_start(&reader->thread, "read", reader_main, reader);
    return reader;
}

void reader_use_pool(Reader *reader, ThreadPool *pool)
{
    reader->context.pool = pool;
    batch_queues_set_budget(reader->context.batches, read_ahead_bytes(pool));
}

void reader_free(Reader *reader)
{
    background_stop(&reader->thread);
    for (QueuedRequest *request; (request = queue_pop(&reader->requests));)
        request_free(request);
    for (size_t i = 0; i < reader->topic_count; i++)
        topic_reader_free(reader->topics[i].reader);
    batch_queues_free(reader->context.batches);
    registry_free(reader->context.registry);
    free_consumers(reader);
    queue_destroy(&reader->requests);
    background_destroy(&reader->thread);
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
        copy->partitions = partition_map_of_topic(reader->context.transaction_topic);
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
    return reader_take_wanted(reader, NULL, NULL);
}

Batch *reader_take_wanted(Reader *reader, TopicFilter *is_wanted, const void *context)
{
    return batch_queues_take(reader->context.batches, is_wanted, context);
}

void reader_give_back(Reader *reader, Batch *batch)
{
    batch_queues_give_back(reader->context.batches, batch);
}
