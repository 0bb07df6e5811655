/* Fetches one topic's messages, and has them decoded into batches. It is for the reader's thread.
 */
#pragma once

#include "batch_queues.h"
#include "freshet/base/thread_pool.h"
#include "freshet/cdc/schema_registry.h"

/* What the readers of all topics share. */
typedef struct ReadContext {
    const SourceDef *sources;
    size_t source_count;
    const char *transaction_topic; /* its number is `source_count` */
    Registry *registry;
    ThreadPool *pool; /* or NULL */
    BatchQueues *batches;
    Wakeup *wakeup; /* of the reader's thread */
} ReadContext;

typedef struct TopicReader TopicReader;

/* Starts on the fetch, which it takes over. `*reader` is NULL the first time. */
void topic_reader_start(TopicReader **reader, const ReadContext *context, size_t topic,
                        Fetch *fetch, uint64_t epoch);

/* The rest accept NULL. Batches that are ready stay in their queue. */
void topic_reader_stop(TopicReader *reader);
void topic_reader_free(TopicReader *reader);

/* NULL while it is stopped. */
const Fetch *topic_reader_fetch(const TopicReader *reader);

/* Starts on one more batch, if there are messages and room. Returns whether to call again soon. */
bool topic_reader_poll(TopicReader *reader);
