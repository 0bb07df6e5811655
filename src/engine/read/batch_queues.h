/*
 * The batches between the reader and the engine: a queue for each topic. The topics that have
 * batches share a budget of bytes equally, and each can always have one. So a topic whose batches
 * are not taken stops only itself.
 */
#pragma once

#include "batch.h"

typedef struct BatchQueues BatchQueues;

typedef struct BatchQueuesOptions {
    size_t topic_count;
    Wakeup *filled;   /* signalled when there is a batch to take */
    Wakeup *has_room; /* signalled when a topic that had no room may have some again */
} BatchQueuesOptions;

BatchQueues *batch_queues_new(const BatchQueuesOptions *options);

/* Call it before the first batch. */
void batch_queues_set_budget(BatchQueues *queues, size_t bytes);

/* Every batch that was taken must have been given back. */
void batch_queues_free(BatchQueues *queues);

/* For the reader. How many bytes the topic's next batch should have at most; 0 if it must wait. */
size_t batch_queues_room(BatchQueues *queues, size_t topic);

/* A batch to fill, which counts as that many bytes until it is given back. */
Batch *batch_queues_get_empty(BatchQueues *queues, size_t topic, size_t bytes);
void batch_queues_push(BatchQueues *queues, Batch *batch);

typedef bool TopicFilter(const void *context, size_t topic);

/*
 * For the engine. The topics that are wanted take turns; without a filter, all are. Returns NULL if
 * none of them has a batch.
 */
Batch *batch_queues_take(BatchQueues *queues, TopicFilter *is_wanted, const void *context);

/* Also for a batch that was never pushed. */
void batch_queues_give_back(BatchQueues *queues, Batch *batch);
