/* The thread that fetches messages from Kafka and decodes them, a batch at a time, for all topics.
 */
#pragma once

#include "topic_read.h"

typedef struct Reader Reader;

/* `wakeup` is signalled when there is a batch to take. */
Reader *reader_new(const KafkaConfig *config, const SourceDef *sources, size_t count,
                   Wakeup *wakeup, Error *err);
void reader_free(Reader *reader);

/* The reader reads nothing until it gets a request through this. */
BatchSupplier reader_as_supplier(Reader *reader);

/* The oldest batch, or NULL. There are only a few batches, so reading waits for their return. */
Batch *reader_take(Reader *reader);
void reader_give_back(Reader *reader, Batch *batch);
