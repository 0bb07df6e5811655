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
    rd_kafka_topic_t *topic;
    Wakeup *wakeup;
    Offsets times; /* the timestamp of each partition's last message */
    /*
     * The latest check also covers what arrives until `until_ms`, and the next `covered_count`
     * messages.
     */
    int64_t until_ms;
    size_t covered_count;

    rd_kafka_queue_t *answers; /* NULL unless the record below is being read again */
    int32_t partition;
    RecordFingerprint remembered;
};

ReplacementCheck *replacement_check_new(rd_kafka_t *client, const char *topic, Wakeup *wakeup)
{
    ReplacementCheck *check = MEM_NEW(ReplacementCheck, 1);
    check->client = client;
    check->topic = rd_kafka_topic_new(client, topic, NULL);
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
    rd_kafka_topic_destroy(check->topic);
    offsets_free(&check->times);
    free(check);
}

/* The first partition with a gap, or -1. */
static int32_t find_gap(ReplacementCheck *check, const ArrivedMessages *arrived)
{
    int32_t found = -1;
    for (size_t i = 0; i < arrived->count; i++) {
        const rd_kafka_message_t *message = arrived->messages[i];
        if (message->err)
            continue;
        size_t partition = (size_t)message->partition;
        if (partition >= check->times.count)
            offsets_set(&check->times, partition, 0);
        int64_t *last_ms = &check->times.next[partition];
        int64_t time_ms = MAX(rd_kafka_message_timestamp(message, NULL), 0);
        if (found < 0 && (!time_ms || llabs(time_ms - *last_ms) >= QUICKEST_REPLACEMENT_MS) &&
            message->offset > topic_fingerprint_get(arrived->topic_fingerprint, partition).offset)
            found = message->partition;
        *last_ms = time_ms;
    }
    return found;
}

/* Chooses the remembered record of that partition, or else of any other. */
static bool choose_record(ReplacementCheck *check, int32_t partition,
                          const TopicFingerprint *topic_fingerprint)
{
    for (size_t i = 0; i < topic_fingerprint->count; i++) {
        check->partition = (int32_t)(((size_t)partition + i) % topic_fingerprint->count);
        check->remembered = topic_fingerprint->list[check->partition];
        if (check->remembered.offset >= 0)
            return true;
    }
    return false;
}

void replacement_check_note(ReplacementCheck *check, const ArrivedMessages *arrived)
{
    int32_t partition = find_gap(check, arrived);
    bool is_covered = arrived->count <= check->covered_count;
    check->covered_count -= MIN(check->covered_count, arrived->count);
    if (partition < 0 || is_covered || clock_steady_ms() < check->until_ms ||
        !choose_record(check, partition, arrived->topic_fingerprint))
        return;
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
