/* Copies the topics' names on the engine's thread, and asks the database on the caller's. */
#include "topic_check.h"

typedef struct ListTopicsCall {
    SourceCall call;
    PartitionMap partitions;
} ListTopicsCall;

static void step_list_topics(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    (void)engine, (void)err;
    partition_map_copy(&((ListTopicsCall *)call)->partitions, &source->topic.partitions);
}

bool topics_check_compared(const SourceCall *source, Comparison *comparison, Error *err)
{
    if (!source->def->topics)
        return true;
    ListTopicsCall list = { .call = *source };
    bool ok = source_call_run(&list.call, step_list_topics, err);
    for (size_t i = 0; ok && i < list.partitions.count; i++) {
        TopicPartition partition = list.partitions.list[i];
        if (partition.topic && partition.partition == 0 && !partition.is_deleted)
            ok = comparison_check_topic(comparison, partition.topic, err);
    }
    partition_map_free(&list.partitions);
    return ok;
}
