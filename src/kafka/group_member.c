/*
 * Keeps a group membership alive. To confirm its assignment, the member commits an offset, which
 * the coordinator refuses if it has expelled the member.
 */
#include "freshet/kafka/group_member.h"

#include <stdatomic.h>

#include "client.h"
#include "freshet/base/background.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/producer.h"

typedef rd_kafka_topic_partition_list_t PartitionList;

struct GroupMember {
    const KafkaConfig *config;
    rd_kafka_t *client;
    Wakeup *wakeup;
    Background thread;
    _Atomic uint64_t epoch, requested, confirmed;
    PartitionList *subscribed;
    bool has_warned;

    pthread_mutex_t mutex; /* guards the two lists */
    PartitionList *wanted; /* the topics to subscribe to next; NULL if that is done */
    PartitionList *assigned;
};

static void rebalance(rd_kafka_t *client, rd_kafka_resp_err_t code, PartitionList *list,
                      void *opaque)
{
    GroupMember *member = login_owner(opaque);
    bool gained = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    pthread_mutex_lock(&member->mutex);
    for (int i = 0; i < list->cnt; i++) {
        rd_kafka_topic_partition_t *topic = &list->elems[i];
        topic->offset = RD_KAFKA_OFFSET_END;
        rd_kafka_topic_partition_list_del(member->assigned, topic->topic, topic->partition);
        if (gained)
            rd_kafka_topic_partition_list_add(member->assigned, topic->topic, topic->partition)
                ->offset = 0;
    }
    member->epoch++;
    pthread_mutex_unlock(&member->mutex);
    rd_kafka_error_destroy(
        (gained ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(client, list));
    wakeup_signal(member->wakeup);
}

static bool create_topics(GroupMember *member, const PartitionList *topics, Error *err)
{
    Producer *producer = NULL;
    bool ok = true;
    for (int i = 0; ok && i < topics->cnt; i++) {
        const char *topic = topics->elems[i].topic;
        if (rd_kafka_topic_partition_list_find(member->subscribed, topic, RD_KAFKA_PARTITION_UA))
            continue;
        if (!producer)
            producer = producer_new(
                &(ProducerOptions){ .kafka = member->config, .stop = &member->thread.stopping },
                err);
        ok = producer &&
             producer_create_topic(producer, &(TopicSpec){ .name = topic, .partitions = 1 }, err);
    }
    if (producer)
        producer_free(producer);
    return ok;
}

static bool is_subscribed(const GroupMember *member, const PartitionList *topics)
{
    bool same = topics->cnt == member->subscribed->cnt;
    for (int i = 0; same && i < topics->cnt; i++)
        same = rd_kafka_topic_partition_list_find(member->subscribed, topics->elems[i].topic,
                                                  RD_KAFKA_PARTITION_UA);
    return same;
}

static bool request_subscription(GroupMember *member, const PartitionList *topics, Error *err)
{
    rd_kafka_resp_err_t code = topics->cnt ? rd_kafka_subscribe(member->client, topics)
                                           : rd_kafka_unsubscribe(member->client);
    return !code || error_set(err, SQLSTATE_CONNECTION_FAILURE, "%s", rd_kafka_err2str(code));
}

static void subscribe(GroupMember *member)
{
    pthread_mutex_lock(&member->mutex);
    PartitionList *topics = member->wanted;
    member->wanted = NULL;
    pthread_mutex_unlock(&member->mutex);

    Error err = { 0 };
    if (topics && !is_subscribed(member, topics) && create_topics(member, topics, &err) &&
        request_subscription(member, topics, &err)) {
        rd_kafka_topic_partition_list_destroy(member->subscribed);
        member->subscribed = topics;
        member->has_warned = false;
        return;
    }
    pthread_mutex_lock(&member->mutex);
    if (error_is_set(&err) && !member->wanted)
        member->wanted = topics;
    else if (topics)
        rd_kafka_topic_partition_list_destroy(topics);
    pthread_mutex_unlock(&member->mutex);
    if (error_is_set(&err) && !member->has_warned && !member->thread.stopping)
        log_error(LOG_WARNING, &err, "cannot join the cluster; retrying");
    member->has_warned |= error_is_set(&err);
    error_clear(&err);
}

/* Only this thread changes `assigned`, so it may read that without the mutex. */
static void confirm_assignment(GroupMember *member)
{
    uint64_t ticket = member->requested;
    if (ticket == member->confirmed)
        return;
    PartitionList *assigned = rd_kafka_topic_partition_list_copy(member->assigned);
    bool ok = assigned->cnt == 0 ||
              rd_kafka_commit(member->client, assigned, 0) == RD_KAFKA_RESP_ERR_NO_ERROR;
    rd_kafka_topic_partition_list_destroy(assigned);
    if (!ok)
        return;
    member->confirmed = ticket;
    wakeup_signal(member->wakeup);
}

static void member_main(void *context)
{
    GroupMember *member = context;
    while (!member->thread.stopping) {
        subscribe(member);
        rd_kafka_message_t *message = rd_kafka_consumer_poll(member->client, POLL_SLICE_MS);
        if (message)
            rd_kafka_message_destroy(message);
        confirm_assignment(member);
    }
    rd_kafka_consumer_close(member->client);
}

GroupMember *member_new(const KafkaConfig *config, const char *group, Wakeup *wakeup, Error *err)
{
    GroupMember *member = MEM_NEW(GroupMember, 1);
    member->client = client_new_grouped(config, group, rebalance, member, err);
    if (!member->client) {
        free(member);
        return NULL;
    }
    rd_kafka_poll_set_consumer(member->client);
    member->config = config;
    member->wakeup = wakeup;
    member->subscribed = rd_kafka_topic_partition_list_new(0);
    member->assigned = rd_kafka_topic_partition_list_new(0);
    pthread_mutex_init(&member->mutex, NULL);
    background_init(&member->thread);
    background_start(&member->thread, "member", member_main, member);
    return member;
}

static void interrupt_poll(const GroupMember *member)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(member->client);
    rd_kafka_queue_yield(queue);
    rd_kafka_queue_destroy(queue);
}

void member_free(GroupMember *member)
{
    background_destroy(&member->thread);
    client_free(member->client);
    if (member->wanted)
        rd_kafka_topic_partition_list_destroy(member->wanted);
    rd_kafka_topic_partition_list_destroy(member->subscribed);
    rd_kafka_topic_partition_list_destroy(member->assigned);
    pthread_mutex_destroy(&member->mutex);
    free(member);
}

void member_subscribe(GroupMember *member, const char *const *topics, size_t count)
{
    PartitionList *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++) {
        if (!rd_kafka_topic_partition_list_find(list, topics[i], RD_KAFKA_PARTITION_UA))
            rd_kafka_topic_partition_list_add(list, topics[i], RD_KAFKA_PARTITION_UA);
    }
    pthread_mutex_lock(&member->mutex);
    if (member->wanted)
        rd_kafka_topic_partition_list_destroy(member->wanted);
    member->wanted = list;
    pthread_mutex_unlock(&member->mutex);
    interrupt_poll(member);
}

bool member_is_assigned(GroupMember *member, const char *topic)
{
    pthread_mutex_lock(&member->mutex);
    bool is_assigned = rd_kafka_topic_partition_list_find(member->assigned, topic, 0) != NULL;
    pthread_mutex_unlock(&member->mutex);
    return is_assigned;
}

uint64_t member_epoch(const GroupMember *member)
{
    return member->epoch;
}

uint64_t member_request_confirmation(GroupMember *member)
{
    uint64_t ticket = ++member->requested;
    interrupt_poll(member);
    return ticket;
}

bool member_is_confirmed(const GroupMember *member, uint64_t ticket)
{
    return member->confirmed >= ticket;
}
