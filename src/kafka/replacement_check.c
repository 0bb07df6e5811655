/*
 * Checks a topic's fingerprint after each gap in its timestamps.
 *
 * Replacing a topic takes time, so the first record that a fetch gets from the new topic has a
 * timestamp well apart from the last of the old. After such a gap, one of the fingerprint's records
 * is read again on another connection. If it is unchanged, all that had arrived by then is from the
 * same topic, and so is what arrives sooner than a replacement could be made. A busy topic has no
 * gaps, and costs nothing.
 */
#include "replacement_check.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/consumer.h"

enum { QUICKEST_REPLACEMENT_MS = 50, WATERMARKS_TIMEOUT_MS = 1000 };

struct ReplacementCheck {
    rd_kafka_t *client;
    const PartitionMap *partitions;
    rd_kafka_topic_t **handles; /* by partition; NULL until it is needed */
    size_t handle_count;
    Wakeup *wakeup;
    Offsets times; /* the timestamp of each partition's last message */
    /*
     * The latest check also covers what arrives until `until_ms`, and the next `covered_count`
     * messages.
     */
    int64_t until_ms;
    size_t covered_count;

    rd_kafka_queue_t *answers; /* NULL unless the record below is being read again */
    rd_kafka_topic_t *topic;
    int32_t partition;
    RecordFingerprint remembered;
};

ReplacementCheck *replacement_check_new(rd_kafka_t *client, const PartitionMap *partitions,
                                        Wakeup *wakeup)
{
    ReplacementCheck *check = MEM_NEW(ReplacementCheck, 1);
    check->client = client;
    check->partitions = partitions;
    check->wakeup = wakeup;
    return check;
}

static void stop_waiting(ReplacementCheck *check)
{
    rd_kafka_consume_stop(check->topic, check->partition);
    rd_kafka_queue_cb_event_enable(check->answers, NULL, NULL);
    rd_kafka_queue_destroy(check->answers);
    check->answers = NULL;
    rd_kafka_poll(check->client, 0);
}

void replacement_check_free(ReplacementCheck *check)
{
    if (check->answers)
        stop_waiting(check);
    for (size_t i = 0; i < check->handle_count; i++) {
        if (check->handles[i])
            rd_kafka_topic_destroy(check->handles[i]);
    }
    free(check->handles);
    offsets_free(&check->times);
    free(check);
}

/* The remembered record of that partition, or else of any other of the same topic. */
static size_t choose_record(const ReplacementCheck *check, size_t partition,
                            const TopicFingerprint *topic_fingerprint)
{
    for (size_t i = 0; i < topic_fingerprint->count; i++) {
        size_t other = (partition + i) % topic_fingerprint->count;
        if (topic_fingerprint->list[other].offset >= 0 &&
            partition_map_same_topic(check->partitions, partition, other))
            return other;
    }
    return NO_PARTITION;
}

/* The partition whose remembered record shows whether the first gap matters; or NO_PARTITION. */
static size_t find_gap(ReplacementCheck *check, const ArrivedMessages *arrived)
{
    size_t found = NO_PARTITION;
    for (size_t i = 0; i < arrived->count; i++) {
        const rd_kafka_message_t *message = arrived->messages[i];
        size_t partition = arrived->numbers[i];
        if (message->err || partition == NO_PARTITION)
            continue;
        if (partition >= check->times.count)
            offsets_set(&check->times, partition, 0);
        int64_t *last_ms = &check->times.next[partition];
        int64_t time_ms = MAX(rd_kafka_message_timestamp(message, NULL), 0);
        if (found == NO_PARTITION &&
            (!time_ms || llabs(time_ms - *last_ms) >= QUICKEST_REPLACEMENT_MS) &&
            message->offset > topic_fingerprint_get(arrived->topic_fingerprint, partition).offset)
            found = choose_record(check, partition, arrived->topic_fingerprint);
        *last_ms = time_ms;
    }
    return found;
}

/* The handles are kept, since a new one must wait for the topic's metadata. */
static rd_kafka_topic_t *handle_of(ReplacementCheck *check, size_t partition)
{
    while (check->handle_count <= partition)
        *MEM_PUSH(check->handles, check->handle_count) = NULL;
    if (!check->handles[partition])
        check->handles[partition] = rd_kafka_topic_new(
            check->client, partition_map_get(check->partitions, partition).topic, NULL);
    return check->handles[partition];
}

void replacement_check_note(ReplacementCheck *check, const ArrivedMessages *arrived)
{
    size_t partition = find_gap(check, arrived);
    bool is_covered = arrived->count <= check->covered_count;
    check->covered_count -= MIN(check->covered_count, arrived->count);
    if (partition == NO_PARTITION || is_covered || clock_steady_ms() < check->until_ms)
        return;
    check->topic = handle_of(check, partition);
    check->partition = partition_map_get(check->partitions, partition).partition;
    check->remembered = arrived->topic_fingerprint->list[partition];
    check->covered_count = arrived->queued;
    check->until_ms = clock_steady_ms() + QUICKEST_REPLACEMENT_MS;
    check->answers = rd_kafka_queue_new(check->client);
    rd_kafka_queue_cb_event_enable(check->answers, client_signal_wakeup, check->wakeup);
    rd_kafka_consume_start_queue(check->topic, check->partition, check->remembered.offset,
                                 check->answers);
}

bool replacement_check_is_waiting(const ReplacementCheck *check)
{
    return check->answers != NULL;
}

/*
 * The remembered record may have expired, which proves nothing. But a partition never gets shorter.
 */
static void explain_absence(ReplacementCheck *check, Error *err)
{
    const char *topic = rd_kafka_topic_name(check->topic);
    int64_t low, high;
    if (rd_kafka_query_watermark_offsets(check->client, topic, check->partition, &low, &high,
                                         WATERMARKS_TIMEOUT_MS) != RD_KAFKA_RESP_ERR_NO_ERROR ||
        high > check->remembered.offset)
        return;
    error_fill(err, SQLSTATE_WRONG_STATE,
               "topic \"%s\" partition %d ends at offset %lld, but offset %lld was read there",
               topic, check->partition, (long long)high, (long long)check->remembered.offset);
    consumer_explain_other_topic(err);
}

bool replacement_check_poll(ReplacementCheck *check, Error *err)
{
    rd_kafka_message_t *answer = rd_kafka_consume_queue(check->answers, 0);
    if (!answer)
        return false;
    if (answer->err)
        explain_absence(check, err);
    else
        record_fingerprint_check(check->remembered, answer, err);
    rd_kafka_message_destroy(answer);
    stop_waiting(check);
    return true;
}
