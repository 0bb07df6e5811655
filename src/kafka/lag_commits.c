/* Commits offsets through a consumer that never joins the group, which Kafka allows. */
#include "freshet/kafka/lag_commits.h"

#include "client.h"
#include "freshet/base/clock.h"
#include "freshet/base/memory.h"

struct LagCommits {
    rd_kafka_t *client;
    rd_kafka_queue_t *answers;
    size_t unanswered;
    bool has_failed;
};

LagCommits *lag_commits_new(const KafkaConfig *config, const char *group, Error *err)
{
    rd_kafka_t *client = client_new_grouped(config, group, NULL, NULL, err);
    if (!client)
        return NULL;
    LagCommits *commits = MEM_NEW(LagCommits, 1);
    *commits = (LagCommits){ .client = client, .answers = rd_kafka_queue_new(client) };
    return commits;
}

void lag_commits_free(LagCommits *commits)
{
    rd_kafka_queue_destroy(commits->answers);
    client_free(commits->client);
    free(commits);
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

bool lag_commits_flush(LagCommits *commits, int64_t deadline_ms)
{
    rd_kafka_poll(commits->client, 0);
    for (; commits->unanswered; commits->unanswered--) {
        int64_t left_ms = deadline_ms - clock_steady_ms();
        rd_kafka_event_t *answer = rd_kafka_queue_poll(commits->answers, (int)MAX(left_ms, 0));
        if (!answer)
            return false;
        commits->has_failed |= is_failure(answer);
        rd_kafka_event_destroy(answer);
    }
    return true;
}

bool lag_commits_take_failure(LagCommits *commits)
{
    bool has_failed = commits->has_failed;
    commits->has_failed = false;
    return has_failed;
}

void lag_commits_send(LagCommits *commits, const PartitionMap *partitions, const Offsets *offsets)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)offsets->count);
    for (size_t i = 0; i < offsets->count; i++) {
        TopicPartition place = partition_map_get(partitions, i);
        if (partition_map_is_live(partitions, i))
            rd_kafka_topic_partition_list_add(list, place.topic, place.partition)->offset =
                MAX(offsets->next[i], 0);
    }
    if (list->cnt && rd_kafka_commit_queue(commits->client, list, commits->answers, NULL, NULL))
        commits->has_failed = true;
    else if (list->cnt)
        commits->unanswered++;
    rd_kafka_topic_partition_list_destroy(list);
}
