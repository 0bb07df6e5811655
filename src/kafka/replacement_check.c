/*
 * Replacing a topic takes time, so the first record that a fetch gets from the new one is stamped
 * well apart from the last of the old. After such a gap, a witness is read again on another
 * connection. If it is unchanged, all that had arrived by then is of the same topic, and so is what
 * arrives sooner than a replacement could be made. A busy topic has no gaps, and costs nothing.
 */
#include "replacement_check.h"

#include "freshet/base/clock.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/consumer.h"

enum { QUICKEST_REPLACEMENT_MS = 50, ENDS_TIMEOUT_MS = 1000 };

struct Recheck {
    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
    Wakeup *wakeup;
    Offsets times; /* the timestamp of each partition's last message */
    /* What the last answer vouches for, or the awaited one will. */
    int64_t until_ms;
    size_t messages;

    rd_kafka_queue_t *answers; /* NULL unless waiting, for... */
    int32_t partition;
    Witness witness;
};

Recheck *recheck_new(rd_kafka_t *client, const char *topic, Wakeup *wakeup)
{
    Recheck *recheck = MEM_NEW(Recheck, 1);
    recheck->client = client;
    recheck->topic = rd_kafka_topic_new(client, topic, NULL);
    recheck->wakeup = wakeup;
    return recheck;
}

static void stop_waiting(Recheck *recheck)
{
    rd_kafka_consume_stop(recheck->topic, recheck->partition);
    rd_kafka_queue_cb_event_enable(recheck->answers, NULL, NULL);
    rd_kafka_queue_destroy(recheck->answers);
    recheck->answers = NULL;
    rd_kafka_poll(recheck->client, 0);
}

void recheck_free(Recheck *recheck)
{
    if (recheck->answers)
        stop_waiting(recheck);
    rd_kafka_topic_destroy(recheck->topic);
    offsets_free(&recheck->times);
    free(recheck);
}

/* The first partition with a gap, or -1. */
static int32_t find_gap(Recheck *recheck, const Arrival *arrival)
{
    int32_t found = -1;
    for (size_t i = 0; i < arrival->count; i++) {
        const rd_kafka_message_t *message = arrival->messages[i];
        if (message->err)
            continue;
        size_t partition = (size_t)message->partition;
        if (partition >= recheck->times.count)
            offsets_set(&recheck->times, partition, 0);
        int64_t *last_ms = &recheck->times.next[partition];
        int64_t time_ms = MAX(rd_kafka_message_timestamp(message, NULL), 0);
        if (found < 0 && (!time_ms || llabs(time_ms - *last_ms) >= QUICKEST_REPLACEMENT_MS) &&
            message->offset > witnesses_get(arrival->witnesses, partition).offset)
            found = message->partition;
        *last_ms = time_ms;
    }
    return found;
}

/* That partition's witness, or else any. */
static bool choose_witness(Recheck *recheck, int32_t partition, const Witnesses *witnesses)
{
    for (size_t i = 0; i < witnesses->count; i++) {
        recheck->partition = (int32_t)(((size_t)partition + i) % witnesses->count);
        recheck->witness = witnesses->list[recheck->partition];
        if (recheck->witness.offset >= 0)
            return true;
    }
    return false;
}

void recheck_note(Recheck *recheck, const Arrival *arrival)
{
    int32_t partition = find_gap(recheck, arrival);
    bool vouched = arrival->count <= recheck->messages;
    recheck->messages -= MIN(recheck->messages, arrival->count);
    if (partition < 0 || vouched || clock_steady_ms() < recheck->until_ms ||
        !choose_witness(recheck, partition, arrival->witnesses))
        return;
    recheck->messages = arrival->queued;
    recheck->until_ms = clock_steady_ms() + QUICKEST_REPLACEMENT_MS;
    recheck->answers = rd_kafka_queue_new(recheck->client);
    rd_kafka_queue_cb_event_enable(recheck->answers, client_ring, recheck->wakeup);
    rd_kafka_consume_start_queue(recheck->topic, recheck->partition, recheck->witness.offset,
                                 recheck->answers);
}

bool recheck_is_waiting(const Recheck *recheck)
{
    return recheck->answers != NULL;
}

/* The witness may have expired, which proves nothing; but a partition never gets shorter. */
static void explain_absence(Recheck *recheck, Error *err)
{
    const char *topic = rd_kafka_topic_name(recheck->topic);
    int64_t low, high;
    if (rd_kafka_query_watermark_offsets(recheck->client, topic, recheck->partition, &low, &high,
                                         ENDS_TIMEOUT_MS) != RD_KAFKA_RESP_ERR_NO_ERROR ||
        high > recheck->witness.offset)
        return;
    error_fill(err, SQLSTATE_WRONG_STATE,
               "topic \"%s\" partition %d ends at offset %lld, but offset %lld was read there",
               topic, recheck->partition, (long long)high, (long long)recheck->witness.offset);
    consumer_explain_other_topic(err);
}

bool recheck_poll(Recheck *recheck, Error *err)
{
    rd_kafka_message_t *answer = rd_kafka_consume_queue(recheck->answers, 0);
    if (!answer)
        return false;
    if (answer->err)
        explain_absence(recheck, err);
    else
        witness_confirm(recheck->witness, answer, err);
    rd_kafka_message_destroy(answer);
    stop_waiting(recheck);
    return true;
}
