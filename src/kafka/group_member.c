/* The coordinator refuses an offset from a member that it has given up on: that is the test. */
#include "freshet/kafka/member.h"

#include <stdatomic.h>

#include "client.h"
#include "freshet/base/background.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "freshet/kafka/producer.h"

typedef rd_kafka_topic_partition_list_t List;

struct Membership {
    const KafkaConfig *config;
    rd_kafka_t *client;
    Wakeup *wakeup;
    Background thread;
    _Atomic uint64_t epoch, asked, confirmed;
    List *subscribed;
    bool has_warned;

    pthread_mutex_t mutex; /* guards the two lists */
    List *wanted;          /* NULL if it is subscribed to them already */
    List *held;
};

static void rebalance(rd_kafka_t *client, rd_kafka_resp_err_t code, List *list, void *opaque)
{
    Membership *member = login_owner(opaque);
    bool gained = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    pthread_mutex_lock(&member->mutex);
    for (int i = 0; i < list->cnt; i++) {
        rd_kafka_topic_partition_t *token = &list->elems[i];
        token->offset = RD_KAFKA_OFFSET_END;
        rd_kafka_topic_partition_list_del(member->held, token->topic, token->partition);
        if (gained)
            rd_kafka_topic_partition_list_add(member->held, token->topic, token->partition)
                ->offset = 0;
    }
    member->epoch++;
    pthread_mutex_unlock(&member->mutex);
    rd_kafka_error_destroy(
        (gained ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(client, list));
    wakeup_signal(member->wakeup);
}

static bool create_topics(Membership *member, const List *tokens, Error *err)
{
    Producer *producer = NULL;
    bool ok = true;
    for (int i = 0; ok && i < tokens->cnt; i++) {
        const char *topic = tokens->elems[i].topic;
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

static bool is_subscribed(const Membership *member, const List *tokens)
{
    bool same = tokens->cnt == member->subscribed->cnt;
    for (int i = 0; same && i < tokens->cnt; i++)
        same = rd_kafka_topic_partition_list_find(member->subscribed, tokens->elems[i].topic,
                                                  RD_KAFKA_PARTITION_UA);
    return same;
}

static bool ask_for(Membership *member, const List *tokens, Error *err)
{
    rd_kafka_resp_err_t code = tokens->cnt ? rd_kafka_subscribe(member->client, tokens)
                                           : rd_kafka_unsubscribe(member->client);
    return !code || error_set(err, SQLSTATE_CONNECTION_FAILURE, "%s", rd_kafka_err2str(code));
}

static void subscribe(Membership *member)
{
    pthread_mutex_lock(&member->mutex);
    List *tokens = member->wanted;
    member->wanted = NULL;
    pthread_mutex_unlock(&member->mutex);

    Error err = { 0 };
    if (tokens && !is_subscribed(member, tokens) && create_topics(member, tokens, &err) &&
        ask_for(member, tokens, &err)) {
        rd_kafka_topic_partition_list_destroy(member->subscribed);
        member->subscribed = tokens;
        member->has_warned = false;
        return;
    }
    pthread_mutex_lock(&member->mutex);
    if (error_is_set(&err) && !member->wanted)
        member->wanted = tokens;
    else if (tokens)
        rd_kafka_topic_partition_list_destroy(tokens);
    pthread_mutex_unlock(&member->mutex);
    if (error_is_set(&err) && !member->has_warned && !member->thread.stopping)
        log_error(LOG_WARNING, &err, "cannot join the cluster; retrying");
    member->has_warned |= error_is_set(&err);
    error_clear(&err);
}

/* Only this thread changes `held`, so it may read that without the mutex. */
static void confirm(Membership *member)
{
    uint64_t ticket = member->asked;
    if (ticket == member->confirmed)
        return;
    List *held = rd_kafka_topic_partition_list_copy(member->held);
    bool ok =
        held->cnt == 0 || rd_kafka_commit(member->client, held, 0) == RD_KAFKA_RESP_ERR_NO_ERROR;
    rd_kafka_topic_partition_list_destroy(held);
    if (!ok)
        return;
    member->confirmed = ticket;
    wakeup_signal(member->wakeup);
}

static void member_main(void *context)
{
    Membership *member = context;
    while (!member->thread.stopping) {
        subscribe(member);
        rd_kafka_message_t *message = rd_kafka_consumer_poll(member->client, SLICE_MS);
        if (message)
            rd_kafka_message_destroy(message);
        confirm(member);
    }
    rd_kafka_consumer_close(member->client);
}

Membership *member_new(const KafkaConfig *config, const char *group, Wakeup *wakeup, Error *err)
{
    Membership *member = MEM_NEW(Membership, 1);
    member->client = client_new_grouped(config, group, rebalance, member, err);
    if (!member->client) {
        free(member);
        return NULL;
    }
    rd_kafka_poll_set_consumer(member->client);
    member->config = config;
    member->wakeup = wakeup;
    member->subscribed = rd_kafka_topic_partition_list_new(0);
    member->held = rd_kafka_topic_partition_list_new(0);
    pthread_mutex_init(&member->mutex, NULL);
    background_init(&member->thread);
    background_start(&member->thread, "member", member_main, member);
    return member;
}

static void interrupt_poll(const Membership *member)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(member->client);
    rd_kafka_queue_yield(queue);
    rd_kafka_queue_destroy(queue);
}

void member_free(Membership *member)
{
    background_destroy(&member->thread);
    client_free(member->client);
    if (member->wanted)
        rd_kafka_topic_partition_list_destroy(member->wanted);
    rd_kafka_topic_partition_list_destroy(member->subscribed);
    rd_kafka_topic_partition_list_destroy(member->held);
    pthread_mutex_destroy(&member->mutex);
    free(member);
}

void member_want(Membership *member, const char *const *tokens, size_t count)
{
    List *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++) {
        if (!rd_kafka_topic_partition_list_find(list, tokens[i], RD_KAFKA_PARTITION_UA))
            rd_kafka_topic_partition_list_add(list, tokens[i], RD_KAFKA_PARTITION_UA);
    }
    pthread_mutex_lock(&member->mutex);
    if (member->wanted)
        rd_kafka_topic_partition_list_destroy(member->wanted);
    member->wanted = list;
    pthread_mutex_unlock(&member->mutex);
    interrupt_poll(member);
}

bool member_holds(Membership *member, const char *token)
{
    pthread_mutex_lock(&member->mutex);
    bool holds = rd_kafka_topic_partition_list_find(member->held, token, 0) != NULL;
    pthread_mutex_unlock(&member->mutex);
    return holds;
}

uint64_t member_epoch(const Membership *member)
{
    return member->epoch;
}

uint64_t member_ask(Membership *member)
{
    uint64_t ticket = ++member->asked;
    interrupt_poll(member);
    return ticket;
}

bool member_is_confirmed(const Membership *member, uint64_t ticket)
{
    return member->confirmed >= ticket;
}
