/* A consumer that joins no group may still commit to one. */
#include "freshet/kafka/bookmarks.h"

#include "client.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

struct Bookmarks {
    rd_kafka_t *client;
    rd_kafka_queue_t *answers;
    size_t unanswered;
    bool has_failed;
};

Bookmarks *bookmarks_new(const KafkaConfig *config, const char *group, Error *err)
{
    rd_kafka_t *client = client_new_grouped(config, group, NULL, NULL, err);
    if (!client)
        return NULL;
    Bookmarks *bookmarks = MEM_NEW(Bookmarks, 1);
    *bookmarks = (Bookmarks){ .client = client, .answers = rd_kafka_queue_new(client) };
    return bookmarks;
}

void bookmarks_free(Bookmarks *bookmarks)
{
    rd_kafka_queue_destroy(bookmarks->answers);
    client_free(bookmarks->client);
    free(bookmarks);
}

/* Kafka may take some partitions' offsets and refuse others. */
static bool is_failure(rd_kafka_event_t *answer)
{
    const rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(answer);
    for (int i = 0; list && i < list->cnt; i++) {
        if (list->elems[i].err)
            return true;
    }
    return rd_kafka_event_error(answer) != RD_KAFKA_RESP_ERR_NO_ERROR;
}

bool bookmarks_flush(Bookmarks *bookmarks, int64_t deadline_ms)
{
    rd_kafka_poll(bookmarks->client, 0);
    for (; bookmarks->unanswered; bookmarks->unanswered--) {
        int64_t left_ms = deadline_ms - clock_steady_ms();
        rd_kafka_event_t *answer = rd_kafka_queue_poll(bookmarks->answers, (int)MAX(left_ms, 0));
        if (!answer)
            return false;
        bookmarks->has_failed |= is_failure(answer);
        rd_kafka_event_destroy(answer);
    }
    return true;
}

bool bookmarks_take_failure(Bookmarks *bookmarks)
{
    bool has_failed = bookmarks->has_failed;
    bookmarks->has_failed = false;
    return has_failed;
}

void bookmarks_commit(Bookmarks *bookmarks, const char *topic, const Offsets *offsets)
{
    if (offsets->count == 0)
        return;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)offsets->count);
    for (size_t i = 0; i < offsets->count; i++)
        rd_kafka_topic_partition_list_add(list, topic, (int32_t)i)->offset =
            MAX(offsets->next[i], 0);
    if (rd_kafka_commit_queue(bookmarks->client, list, bookmarks->answers, NULL, NULL))
        bookmarks->has_failed = true;
    else
        bookmarks->unanswered++;
    rd_kafka_topic_partition_list_destroy(list);
}
