/*
 * The reader is a thread that fetches messages from all the topics, and has them decoded into
 * batches for the engine's thread.
 */
#pragma once

#include "batch_queues.h"
#include "freshet/base/thread_pool.h"
#include "topic_read.h"

typedef struct Reader Reader;

/* `wakeup` is signalled when there is a batch to take. */
Reader *reader_new(const KafkaConfig *config, const SourceDef *sources, size_t count,
                   Wakeup *wakeup, Error *err);
void reader_free(Reader *reader);

/* Has batches decoded in the pool, which must outlive the reader. Call it before any request. */
void reader_use_pool(Reader *reader, ThreadPool *pool);

/* The reader reads nothing until it gets a request through this. */
BatchSupplier reader_as_supplier(Reader *reader);

/*
 * Takes the oldest batch of the topic whose turn it is, or returns NULL. Give it back after use: a
 * topic is read only a few batches ahead.
 */
Batch *reader_take(Reader *reader);
void reader_give_back(Reader *reader, Batch *batch);

/*
 * The same as reader_take, but it leaves the batches of topics that are not wanted now, for however
 * long. The other topics go on. The wakeup is not signalled again for a batch that was left.
 */
Batch *reader_take_wanted(Reader *reader, TopicFilter *is_wanted, const void *context);
