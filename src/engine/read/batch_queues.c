/* One mutex guards all the queues. The topics with batches to take are in a list, in their turn. */
#include "batch_queues.h"

#include "freshet/base/memory.h"

enum {
    TOPIC_BATCHES = 12, /* so that fewer events are read ahead than NULL_PROOFS_WANTED */
    SPARE_BATCHES = 16,
};

typedef struct TopicQueue {
    struct TopicQueue *next_in_turn;
    QueueItem *first, *last;
    size_t batch_count, bytes; /* also of the batches that are being filled or applied */
    bool awaits_room;
} TopicQueue;

struct BatchQueues {
    BatchQueuesOptions options;
    size_t budget_bytes;
    pthread_mutex_t mutex;
    TopicQueue *topics;
    size_t busy_count; /* of the topics that have batches */
    TopicQueue *first_in_turn, **end_of_turns;
    Batch *spares[SPARE_BATCHES];
    size_t spare_count;
};

BatchQueues *batch_queues_new(const BatchQueuesOptions *options)
{
    BatchQueues *queues = MEM_NEW(BatchQueues, 1);
    queues->options = *options;
    queues->topics = MEM_NEW(TopicQueue, options->topic_count);
    queues->end_of_turns = &queues->first_in_turn;
    pthread_mutex_init(&queues->mutex, NULL);
    return queues;
}

void batch_queues_set_budget(BatchQueues *queues, size_t bytes)
{
    queues->budget_bytes = bytes;
}

/* The events are not zeroed, so that a batch of few takes little memory. */
static Batch *batch_new(void)
{
    return memset(mem_alloc(sizeof(Batch)), 0, offsetof(Batch, events));
}

static void batch_free(Batch *batch)
{
    offsets_free(&batch->reached);
    topic_fingerprint_free(&batch->fingerprint);
    error_clear(&batch->error);
    arena_free(&batch->arena);
    free(batch);
}

void batch_queues_free(BatchQueues *queues)
{
    for (Batch *batch; (batch = batch_queues_take(queues, NULL, NULL));)
        batch_free(batch);
    for (size_t i = 0; i < queues->spare_count; i++)
        batch_free(queues->spares[i]);
    pthread_mutex_destroy(&queues->mutex);
    free(queues->topics);
    free(queues);
}

size_t batch_queues_room(BatchQueues *queues, size_t topic)
{
    TopicQueue *queue = &queues->topics[topic];
    pthread_mutex_lock(&queues->mutex);
    size_t share = queues->budget_bytes / (queues->busy_count + !queue->batch_count);
    bool is_full = queue->awaits_room = queue->batch_count >= TOPIC_BATCHES || queue->bytes > share;
    pthread_mutex_unlock(&queues->mutex);
    return is_full ? 0 : share / 2 + 1;
}

Batch *batch_queues_get_empty(BatchQueues *queues, size_t topic, size_t bytes)
{
    TopicQueue *queue = &queues->topics[topic];
    pthread_mutex_lock(&queues->mutex);
    queues->busy_count += queue->batch_count++ == 0;
    queue->bytes += bytes;
    Batch *batch = queues->spare_count ? queues->spares[--queues->spare_count] : NULL;
    pthread_mutex_unlock(&queues->mutex);
    if (!batch)
        batch = batch_new();
    batch->topic = topic;
    batch->bytes = bytes;
    return batch;
}

static void wait_for_turn(BatchQueues *queues, TopicQueue *queue)
{
    queue->next_in_turn = NULL;
    *queues->end_of_turns = queue;
    queues->end_of_turns = &queue->next_in_turn;
}

void batch_queues_push(BatchQueues *queues, Batch *batch)
{
    TopicQueue *queue = &queues->topics[batch->topic];
    batch->item.next = NULL;
    pthread_mutex_lock(&queues->mutex);
    if (!queue->first)
        wait_for_turn(queues, queue);
    *(queue->first ? &queue->last->next : &queue->first) = &batch->item;
    queue->last = &batch->item;
    pthread_mutex_unlock(&queues->mutex);
    wakeup_signal(queues->options.filled);
}

Batch *batch_queues_take(BatchQueues *queues, TopicFilter *is_wanted, const void *context)
{
    pthread_mutex_lock(&queues->mutex);
    TopicQueue **link = &queues->first_in_turn;
    while (*link && is_wanted && !is_wanted(context, (size_t)(*link - queues->topics)))
        link = &(*link)->next_in_turn;
    TopicQueue *queue = *link;
    Batch *batch = queue ? (Batch *)queue->first : NULL;
    if (batch) {
        *link = queue->next_in_turn;
        if (!*link)
            queues->end_of_turns = link;
        queue->first = batch->item.next;
        if (queue->first)
            wait_for_turn(queues, queue);
    }
    pthread_mutex_unlock(&queues->mutex);
    return batch;
}

void batch_queues_give_back(BatchQueues *queues, Batch *batch)
{
    TopicQueue *queue = &queues->topics[batch->topic];
    pthread_mutex_lock(&queues->mutex);
    queues->busy_count -= --queue->batch_count == 0;
    queue->bytes -= batch->bytes;
    bool awaits_room = queue->awaits_room;
    queue->awaits_room = false;
    bool is_kept = queues->spare_count < SPARE_BATCHES;
    if (is_kept)
        queues->spares[queues->spare_count++] = batch;
    pthread_mutex_unlock(&queues->mutex);
    if (!is_kept)
        batch_free(batch);
    if (awaits_room)
        wakeup_signal(queues->options.has_room);
}
