/*
 * Inspects and reads topics with calls that block, so the engine's thread must never use it. A
 * reader belongs to one thread.
 */
#pragma once

#include <stdatomic.h>

#include "freshet/base/arena.h"
#include "freshet/kafka/cleanup_policy.h"
#include "freshet/kafka/consumer.h"

typedef struct BlockingReader BlockingReader;

/* When `stop` turns true, calls fail soon. It may be NULL. */
BlockingReader *blocking_reader_new(const KafkaConfig *config, const atomic_bool *stop, Error *err);
void blocking_reader_free(BlockingReader *reader);

/* The range of offsets that a topic holds now. A topic that does not exist has no partitions. */
typedef struct Watermarks {
    Offsets low;
    Offsets high; /* the end of what is committed */
} Watermarks;

void watermarks_free(Watermarks *watermarks);

/* Fails with SQLSTATE_INSUFFICIENT_PRIVILEGE if Kafka's ACLs hide the topic. */
bool blocking_reader_watermarks(BlockingReader *reader, const char *topic, Watermarks *out,
                                Error *err);

/*
 * The same for a source. `partitions` receives a new map of the partitions that its topics have
 * now, even if the call fails.
 */
bool blocking_reader_source_watermarks(BlockingReader *reader, const SourceDef *source,
                                       PartitionMap *partitions, Watermarks *out, Error *err);

/*
 * The same for the partitions of a map. In a set, one that does not exist begins and ends at its
 * offset in `if_missing`.
 */
bool blocking_reader_mapped_watermarks(BlockingReader *reader, const PartitionMap *partitions,
                                       const Offsets *if_missing, Watermarks *out, Error *err);

/* `out->known` is false if the topic does not exist, or if its settings may not be read. */
bool blocking_reader_cleanup_policy(BlockingReader *reader, const char *topic, CleanupPolicy *out,
                                    Error *err);

/* The same for all the topics of a map together. */
bool blocking_reader_mapped_policy(BlockingReader *reader, const PartitionMap *partitions,
                                   CleanupPolicy *out, Error *err);

/* NULL if Kafka does not say. */
const char *blocking_reader_cluster_id(BlockingReader *reader, Arena *arena);

/* The names of all topics, in no order. */
bool blocking_reader_list_topics(BlockingReader *reader, Arena *arena, const char ***names,
                                 size_t *count, Error *err);

/* The first offset whose record has that timestamp or a later one; or -1. */
bool blocking_reader_offset_for_time(BlockingReader *reader, const char *topic, int32_t partition,
                                     int64_t time_ms, int64_t *offset, Error *err);

/* The message is valid only during the call. Returning false ends the read, which then fails. */
typedef bool MessageVisitor(void *context, const Message *message, Error *err);

/* These read the partitions that `until` has, from `from` on. */
bool blocking_reader_read_mapped(BlockingReader *reader, const PartitionMap *partitions,
                                 const Offsets *from, const Offsets *until, MessageVisitor *visitor,
                                 void *context, Error *err);
bool blocking_reader_read(BlockingReader *reader, const char *topic, const Offsets *from,
                          const Offsets *until, MessageVisitor *visitor, void *context, Error *err);

/* Gets each batch of messages, and an empty one before each wait for more. See fetch_keep. */
typedef bool BatchVisitor(void *context, Fetch *fetch, const Fetched *fetched, Error *err);

bool blocking_reader_read_batches(BlockingReader *reader, const PartitionMap *partitions,
                                  const Offsets *from, const Offsets *until, BatchVisitor *visitor,
                                  void *context, Error *err);
