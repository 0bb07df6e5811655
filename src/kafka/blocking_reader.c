/* Wraps a consumer, and waits on its wakeup until messages arrive. */
#include "freshet/kafka/blocking_reader.h"

#include "client.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "topic_list.h"
#include "topic_settings.h"

enum { WAIT_SLICE_MS = 100, REQUEST_TIMEOUT_MS = 3000, IDLE_TIMEOUT_MS = 30000 };

struct BlockingReader {
    Consumer *consumer;
    Wakeup wakeup;
    const atomic_bool *stop;
};

BlockingReader *blocking_reader_new(const KafkaConfig *config, const atomic_bool *stop, Error *err)
{
    BlockingReader *reader = MEM_NEW(BlockingReader, 1);
    reader->stop = stop;
    wakeup_init(&reader->wakeup);
    reader->consumer = consumer_new(config, &reader->wakeup, err);
    if (reader->consumer)
        return reader;
    blocking_reader_free(reader);
    return NULL;
}

void blocking_reader_free(BlockingReader *reader)
{
    if (!reader)
        return;
    if (reader->consumer)
        consumer_free(reader->consumer);
    wakeup_destroy(&reader->wakeup);
    free(reader);
}

void watermarks_free(Watermarks *watermarks)
{
    offsets_free(&watermarks->low);
    offsets_free(&watermarks->high);
}

static bool may_wait(const BlockingReader *reader, Error *err)
{
    return !(reader->stop && *reader->stop) ||
           error_set(err, SQLSTATE_SHUTTING_DOWN, "stopped while waiting for Kafka");
}

static bool check_result(BlockingReader *reader, rd_kafka_resp_err_t code, const char *topic,
                         Error *err)
{
    return login_check(consumer_client(reader->consumer), code, topic, err);
}

/* `name` stands for the topics in an error. */
static bool query_watermarks(BlockingReader *reader, const PartitionMap *partitions, size_t count,
                             const char *name, Watermarks *out, Error *err)
{
    rd_kafka_t *client = consumer_client(reader->consumer);
    return count == 0 ||
           check_result(reader,
                        client_query_watermarks(client, partitions, count, &out->low, &out->high),
                        name, err);
}

bool blocking_reader_watermarks(BlockingReader *reader, const char *topic, Watermarks *out,
                                Error *err)
{
    rd_kafka_t *client = consumer_client(reader->consumer);
    watermarks_free(out);
    PartitionMap partitions = partition_map_of_topic(topic);
    size_t count = 0;
    bool ok = may_wait(reader, err) &&
              check_result(reader, topic_count_partitions(client, topic, &count), topic, err) &&
              query_watermarks(reader, &partitions, count, topic, out, err);
    partition_map_free(&partitions);
    return ok;
}

bool blocking_reader_source_watermarks(BlockingReader *reader, const SourceDef *source,
                                       PartitionMap *partitions, Watermarks *out, Error *err)
{
    *partitions = partition_map_new(source);
    if (!source->topics)
        return blocking_reader_watermarks(reader, source->topic, out, err);
    rd_kafka_t *client = consumer_client(reader->consumer);
    watermarks_free(out);
    TopicList *list;
    if (!may_wait(reader, err) || !check_result(reader, topic_list_fetch(client, &list), NULL, err))
        return false;
    bool ok = topic_list_find_partitions(client, list, source, NULL, partitions, err);
    rd_kafka_metadata_destroy(list);
    return ok && query_watermarks(reader, partitions, partitions->count, source->topic, out, err);
}

bool blocking_reader_mapped_watermarks(BlockingReader *reader, const PartitionMap *partitions,
                                       const Offsets *if_missing, Watermarks *out, Error *err)
{
    if (!partitions->is_set)
        return blocking_reader_watermarks(reader, partitions->only_topic, out, err);
    watermarks_free(out);
    Watermarks own = { 0 }; /* of one topic */
    const char *asked = NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < MAX(partitions->count, if_missing->count); i++) {
        TopicPartition place = partition_map_get(partitions, i);
        bool is_live = partition_map_is_live(partitions, i);
        if (is_live && (!asked || strcmp(place.topic, asked) != 0)) {
            asked = place.topic;
            ok = blocking_reader_watermarks(reader, asked, &own, err);
        }
        size_t partition = (size_t)place.partition;
        bool exists = is_live && partition < own.high.count;
        int64_t missing_at = offsets_get(if_missing, i);
        offsets_set(&out->low, i, exists ? offsets_get(&own.low, partition) : missing_at);
        offsets_set(&out->high, i, exists ? offsets_get(&own.high, partition) : missing_at);
    }
    watermarks_free(&own);
    return ok;
}

static bool check_policy_result(BlockingReader *reader, rd_kafka_resp_err_t code, const char *topic,
                                Error *err)
{
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           check_result(reader, code, topic, err);
}

bool blocking_reader_cleanup_policy(BlockingReader *reader, const char *topic, CleanupPolicy *out,
                                    Error *err)
{
    if (!may_wait(reader, err))
        return false;
    TopicSettings settings = { .topic = topic };
    topic_settings_fetch(consumer_client(reader->consumer), &settings, 1);
    *out = settings.cleanup;
    return check_policy_result(reader, settings.code, topic, err);
}

bool blocking_reader_mapped_policy(BlockingReader *reader, const PartitionMap *partitions,
                                   CleanupPolicy *out, Error *err)
{
    if (!partitions->is_set)
        return blocking_reader_cleanup_policy(reader, partitions->only_topic, out, err);
    *out = (CleanupPolicy){ 0 };
    rd_kafka_t *client = consumer_client(reader->consumer);
    return partitions->count == 0 ||
           (may_wait(reader, err) &&
            check_policy_result(reader, topic_settings_fetch_merged(client, partitions, out), NULL,
                                err));
}

const char *blocking_reader_cluster_id(BlockingReader *reader, Arena *arena)
{
    rd_kafka_t *client = consumer_client(reader->consumer);
    const struct rd_kafka_metadata *metadata;
    if (rd_kafka_metadata(client, 0, NULL, &metadata, REQUEST_TIMEOUT_MS))
        return NULL;
    rd_kafka_metadata_destroy(metadata);
    char *id = rd_kafka_clusterid(client, REQUEST_TIMEOUT_MS);
    const char *copy = id ? arena_strdup(arena, id) : NULL;
    rd_kafka_mem_free(client, id);
    return copy;
}

bool blocking_reader_list_topics(BlockingReader *reader, Arena *arena, const char ***names,
                                 size_t *count, Error *err)
{
    TopicList *metadata;
    rd_kafka_resp_err_t code = topic_list_fetch(consumer_client(reader->consumer), &metadata);
    if (code)
        return check_result(reader, code, NULL, err);
    *count = (size_t)metadata->topic_cnt;
    *names = ARENA_NEW(arena, const char *, *count);
    for (size_t i = 0; i < *count; i++)
        (*names)[i] = arena_strdup(arena, metadata->topics[i].topic);
    rd_kafka_metadata_destroy(metadata);
    return true;
}

bool blocking_reader_offset_for_time(BlockingReader *reader, const char *topic, int32_t partition,
                                     int64_t time_ms, int64_t *offset, Error *err)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic, partition)->offset = time_ms;
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(consumer_client(reader->consumer), list, REQUEST_TIMEOUT_MS);
    bool ok = check_result(reader, code ? code : list->elems[0].err, topic, err);
    *offset = MAX(list->elems[0].offset, -1);
    rd_kafka_topic_partition_list_destroy(list);
    return ok;
}

static bool read_until(BlockingReader *reader, Fetch *fetch, const char *topic,
                       const Offsets *until, BatchVisitor *visitor, void *context, Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + IDLE_TIMEOUT_MS;
    while (may_wait(reader, err)) {
        Fetched fetched;
        if (!fetch_next(fetch, &fetched)) {
            if (clock_steady_ms() >= deadline_ms)
                return check_result(reader, RD_KAFKA_RESP_ERR__TIMED_OUT, topic, err);
            if (!visitor(context, fetch, &fetched, err))
                return false;
            wakeup_wait(&reader->wakeup, clock_steady_ms() + WAIT_SLICE_MS);
            continue;
        }
        if (error_is_set(&fetched.error)) {
            error_move(err, &fetched.error);
            return false;
        }
        if (fetched.count && !visitor(context, fetch, &fetched, err))
            return false;
        if (offsets_reach(fetched.reached, until))
            return true;
        if (fetched.count)
            deadline_ms = clock_steady_ms() + IDLE_TIMEOUT_MS;
    }
    return false;
}

bool blocking_reader_read_batches(BlockingReader *reader, const PartitionMap *partitions,
                                  const Offsets *from, const Offsets *until, BatchVisitor *visitor,
                                  void *context, Error *err)
{
    Offsets start = { 0 };
    for (size_t i = 0; i < until->count; i++)
        offsets_set(&start, i, offsets_get(partition_map_is_live(partitions, i) ? from : until, i));
    bool ok = true;
    if (!offsets_reach(&start, until)) {
        Fetch *fetch =
            fetch_start(reader->consumer, partitions, &start, until, &(TopicFingerprint){ 0 });
        ok = read_until(reader, fetch, partitions->only_topic, until, visitor, context, err);
        fetch_stop(fetch);
    }
    offsets_free(&start);
    return ok;
}

typedef struct MessageVisit {
    MessageVisitor *visitor;
    void *context;
} MessageVisit;

static bool visit_messages(void *context, Fetch *fetch, const Fetched *fetched, Error *err)
{
    const MessageVisit *visit = context;
    (void)fetch;
    for (size_t i = 0; i < fetched->count; i++) {
        if (!visit->visitor(visit->context, &fetched->messages[i], err))
            return false;
    }
    return true;
}

bool blocking_reader_read_mapped(BlockingReader *reader, const PartitionMap *partitions,
                                 const Offsets *from, const Offsets *until, MessageVisitor *visitor,
                                 void *context, Error *err)
{
    return blocking_reader_read_batches(reader, partitions, from, until, visit_messages,
                                        &(MessageVisit){ visitor, context }, err);
}

bool blocking_reader_read(BlockingReader *reader, const char *topic, const Offsets *from,
                          const Offsets *until, MessageVisitor *visitor, void *context, Error *err)
{
    PartitionMap partitions = partition_map_of_topic(topic);
    bool ok = blocking_reader_read_mapped(reader, &partitions, from, until, visitor, context, err);
    partition_map_free(&partitions);
    return ok;
}
