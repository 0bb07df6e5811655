/*
 * The messages of one batch are a job of the topic's DecodeQueue. While the topic has no room for
 * batches nothing is taken from its fetch, and librdkafka stops fetching once that queue is full.
 */
#include "topic_reader.h"

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/base/prefetch.h"
#include "freshet/cdc/decode_queue.h"

_Static_assert(BATCH_EVENTS >= JOB_EVENTS + FETCH_BATCH, "a job takes whole results of its fetch");

struct TopicReader {
    const ReadContext *context;
    size_t topic;
    const SourceDef *source; /* NULL for the transaction topic, and so is the decoder */
    Decoder *decoder;
    AvroFramer *framer; /* only for the transaction topic */
    DecodeQueue *jobs;
    bool has_pool;
    Fetch *fetch; /* NULL while stopped */
    uint64_t epoch;
    bool has_fetch_failed;

    /* These are written when a job is finished. */
    Error outage; /* the last failure of the schema registry, or denial by Kafka's ACLs */
    bool has_failed;
};

typedef struct BatchJob {
    DecodeJob job;
    TopicReader *reader;
    Buf messages;
    size_t done_count; /* of the messages that came before one which had to wait for its schema */
    Batch *batch;

    /* As in a Batch. */
    int64_t received_ms;
    int64_t kafka_time_ms;
    Offsets reached;
    TopicFingerprint fingerprint;
    Error error;
} BatchJob;

/* Another core received the message from Kafka, so it is not in this core's cache yet. */
static void prefetch(const Message *message)
{
    enum { MAX_BYTES = 1024 };
    __builtin_prefetch(message->key.data);
    prefetch_to_read(message->value.data, 0, MIN(message->value.len, MAX_BYTES));
}

static bool decode_event(const TopicReader *reader, Decoder *decoder, const Message *message,
                         Batch *batch)
{
    Event *event = &batch->events[batch->count];
    if (decoder_decode(decoder, message, &batch->arena, event, &batch->error))
        return true;
    if (!reader->source->tolerates_errors || registry_is_awaited(&batch->error))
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
static bool decode_boundary(const TopicReader *reader, const Message *message, Batch *batch)
{
    const ReadContext *context = reader->context;
    Error *err = &batch->error;
    if (transaction_boundary_read(reader->framer, context->transaction_topic, message,
                                  context->sources, context->source_count, &batch->arena,
                                  &batch->boundaries[batch->count], err))
        return true;
    if (registry_is_awaited(err))
        return false;
    partition_map_locate(fetch_partitions(reader->fetch), message->partition, message->offset, err);
    log_error(LOG_WARNING, err, "ignoring a record of the transaction topic");
    error_clear(err);
    return true;
}

static void start_batch(const BatchJob *job, Batch *batch)
{
    arena_reset(&batch->arena);
    batch->epoch = job->reader->epoch;
    batch->received_ms = job->received_ms;
    batch->kafka_time_ms = job->kafka_time_ms;
    offsets_copy(&batch->reached, &job->reached);
    topic_fingerprint_copy(&batch->fingerprint, &job->fingerprint);
    error_clear(&batch->error);
    batch->will_retry = false;
    batch->bad_offset = -1;
    batch->undecoded = NULL;
    batch->undecoded_count = 0;
}

static void decode_batch(DecodeJob *decode_job, Decoder *decoder, bool is_ahead)
{
    const BatchJob *job = (BatchJob *)decode_job;
    const TopicReader *reader = job->reader;
    const Message *messages = (const Message *)job->messages.data;
    size_t count = job->messages.len / sizeof(Message) - job->done_count;
    Batch *batch = job->batch;
    (void)is_ahead;
    start_batch(job, batch);
    batch->boundaries = decoder ? NULL : ARENA_NEW(&batch->arena, TransactionBoundary, count);
    for (batch->count = 0; batch->count < count; batch->count++) {
        const Message *message = &messages[job->done_count + batch->count];
        if (batch->count + 2 < count)
            prefetch(message + 2);
        if (!(decoder ? decode_event(reader, decoder, message, batch)
                      : decode_boundary(reader, message, batch))) {
            batch->bad_partition = message->partition;
            batch->bad_offset = message->offset;
            batch->will_retry = registry_is_awaited(&batch->error);
            partition_map_locate(fetch_partitions(reader->fetch), message->partition,
                                 message->offset, &batch->error);
            return;
        }
    }
    error_copy(&batch->error, &job->error);
}

static bool has_all_messages(const DecodeJob *job)
{
    return ((const BatchJob *)job)->batch->bad_offset < 0;
}

static void job_free(DecodeJob *decode_job)
{
    BatchJob *job = (BatchJob *)decode_job;
    if (job->batch)
        batch_queues_give_back(job->reader->context->batches, job->batch);
    fetch_release(&job->messages);
    buf_free(&job->messages);
    offsets_free(&job->reached);
    topic_fingerprint_free(&job->fingerprint);
    error_clear(&job->error);
    free(job);
}

static void deliver(BatchJob *job)
{
    const TopicReader *reader = job->reader;
    const char *drift = reader->decoder ? decoder_drift(reader->decoder) : NULL;
    job->batch->drift = drift ? arena_strdup(&job->batch->arena, drift) : NULL;
    batch_queues_push(reader->context->batches, job->batch);
    job->batch = NULL;
}

/*
 * For a batch that ended early because a schema is not available. The engine needs it if it has
 * events, or an error that has not been reported yet. The remaining messages then get another.
 */
static void wait_for_schema(BatchJob *job)
{
    TopicReader *reader = job->reader;
    const Batch *batch = job->batch;
    bool is_reported =
        error_is(&batch->error, SQLSTATE_SCHEMA_PENDING) ||
        (error_is_set(&reader->outage) && !strcmp(reader->outage.message, batch->error.message));
    error_copy(&reader->outage, &batch->error);
    if (batch->count == 0 && is_reported)
        return;
    Batch *next = batch_queues_get_empty(reader->context->batches, reader->topic, batch->bytes);
    job->done_count += batch->count;
    deliver(job);
    job->batch = next;
}

/*
 * A fetch that Kafka's ACLs deny is not stopped, and keeps trying. The engine does not need a batch
 * that only repeats that denial.
 */
static JobOutcome finish_batch(DecodeJob *decode_job)
{
    BatchJob *job = (BatchJob *)decode_job;
    TopicReader *reader = job->reader;
    Batch *batch = job->batch;
    if (batch->will_retry) {
        wait_for_schema(job);
        return JOB_WAITS;
    }
    bool was_denied = error_is(&reader->outage, SQLSTATE_INSUFFICIENT_PRIVILEGE);
    batch->will_retry =
        batch->bad_offset < 0 && error_is(&batch->error, SQLSTATE_INSUFFICIENT_PRIVILEGE);
    error_move(&reader->outage, &job->error);
    reader->has_failed = error_is_set(&batch->error) && !batch->will_retry;
    if (batch->count || !(batch->will_retry && was_denied))
        deliver(job);
    job_free(decode_job);
    return reader->has_failed ? JOB_LAST : JOB_DONE;
}

static TopicReader *topic_reader_new(const ReadContext *context, size_t topic)
{
    static const DecodeJobClass class = { decode_batch, has_all_messages, finish_batch, job_free };
    TopicReader *reader = MEM_NEW(TopicReader, 1);
    *reader = (TopicReader){ .context = context, .topic = topic };
    if (topic < context->source_count) {
        reader->source = &context->sources[topic];
        reader->decoder =
            decoder_new(reader->source, (DecoderOptions){ .registry = context->registry });
        reader->has_pool = decode_queue_width(context->pool) > 1;
    } else {
        reader->framer = avro_framer_new(context->registry, context->transaction_topic);
    }
    reader->jobs =
        decode_queue_new(&(DecodeQueueOptions){ .class = &class,
                                                .decoder = reader->decoder,
                                                .pool = reader->has_pool ? context->pool : NULL,
                                                .paused = context->wakeup });
    return reader;
}

void topic_reader_start(TopicReader **reader, const ReadContext *context, size_t topic,
                        Fetch *fetch, uint64_t epoch)
{
    if (!*reader)
        *reader = topic_reader_new(context, topic);
    (*reader)->fetch = fetch;
    (*reader)->epoch = epoch;
}

void topic_reader_stop(TopicReader *reader)
{
    if (!topic_reader_fetch(reader))
        return;
    decode_queue_clear(reader->jobs);
    fetch_stop(reader->fetch);
    reader->fetch = NULL;
    reader->has_fetch_failed = reader->has_failed = false;
    error_clear(&reader->outage);
}

void topic_reader_free(TopicReader *reader)
{
    if (!reader)
        return;
    topic_reader_stop(reader);
    decode_queue_free(reader->jobs);
    decoder_free(reader->decoder);
    avro_framer_free(reader->framer);
    free(reader);
}

const Fetch *topic_reader_fetch(const TopicReader *reader)
{
    return reader ? reader->fetch : NULL;
}

/* With a pool, the job also takes what else has arrived. Returns its size in bytes. */
static size_t fill_job(BatchJob *job, Fetched *fetched, size_t max_bytes)
{
    const TopicReader *reader = job->reader;
    size_t count = 0, bytes = 0;
    do {
        count += fetched->count;
        bytes +=
            fetch_keep(reader->fetch, fetched, &job->messages) + fetched->count * sizeof(Event);
        job->kafka_time_ms = MAX(job->kafka_time_ms, fetched->time_ms);
        error_move(&job->error, &fetched->error);
    } while (reader->has_pool && count < JOB_EVENTS && bytes < max_bytes &&
             !error_is_set(&job->error) && fetch_next(reader->fetch, fetched));
    offsets_copy(&job->reached, fetched->reached);
    topic_fingerprint_copy(&job->fingerprint, fetched->topic_fingerprint);
    return bytes;
}

static bool start_job(TopicReader *reader)
{
    BatchQueues *batches = reader->context->batches;
    size_t room = batch_queues_room(batches, reader->topic);
    Fetched fetched;
    if (!room || !fetch_next(reader->fetch, &fetched))
        return false;
    BatchJob *job = MEM_NEW(BatchJob, 1);
    job->reader = reader;
    job->received_ms = clock_steady_ms();
    size_t bytes = fill_job(job, &fetched, MIN(room, JOB_BYTES));
    job->batch = batch_queues_get_empty(batches, reader->topic, bytes);
    reader->has_fetch_failed =
        error_is_set(&job->error) && !error_is(&job->error, SQLSTATE_INSUFFICIENT_PRIVILEGE);
    decode_queue_push(reader->jobs, &job->job, bytes < SMALL_JOB_BYTES);
    return true;
}

bool topic_reader_poll(TopicReader *reader)
{
    if (!topic_reader_fetch(reader))
        return false;
    if (decode_queue_is_paused(reader->jobs)) {
        if (!reader->has_failed)
            decode_queue_resume(reader->jobs);
        if (!decode_queue_is_paused(reader->jobs))
            return true;
        if (reader->has_failed)
            topic_reader_stop(reader);
        return false;
    }
    return !reader->has_fetch_failed && start_job(reader);
}
