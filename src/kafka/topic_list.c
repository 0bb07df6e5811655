/* Matches the names in Kafka's metadata with the topics of sources. */
#include "topic_list.h"

#include <strings.h>

#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"

enum { REQUEST_TIMEOUT_MS = 3000 };

rd_kafka_resp_err_t topic_list_fetch(rd_kafka_t *client, TopicList **out)
{
    return rd_kafka_metadata(client, 1, NULL, out, 3 * REQUEST_TIMEOUT_MS);
}

rd_kafka_resp_err_t topic_count_partitions(rd_kafka_t *client, const char *topic, size_t *count)
{
    *count = 0;
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, topic, NULL);
    if (!handle)
        return RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, handle, &metadata, REQUEST_TIMEOUT_MS);
    rd_kafka_topic_destroy(handle);
    if (code)
        return code;
    code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
    *count = code ? 0 : (size_t)metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
}

static void add_topic(PartitionMap *map, const char *topic, size_t partition_count)
{
    for (size_t i = 0; i < partition_count; i++)
        partition_map_add(map, topic, (int32_t)i);
}

static bool add_by_name(rd_kafka_t *client, const char *topic, PartitionMap *map, Error *err)
{
    size_t count = 0;
    if (!partition_map_has_topic(map, topic) &&
        !login_check(client, topic_count_partitions(client, topic, &count), topic, err))
        return false;
    add_topic(map, topic, count);
    return true;
}

bool topic_list_find_partitions(rd_kafka_t *client, TopicList *list, const SourceDef *source,
                                const PartitionMap *known, PartitionMap *out, Error *err)
{
    *out = partition_map_new(source);
    bool ok = true;
    for (int i = 0; ok && i < list->topic_cnt; i++) {
        const struct rd_kafka_metadata_topic *topic = &list->topics[i];
        if (topic->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
            !source_has_topic(source, topic->topic))
            continue;
        ok = login_check(client, topic->err, topic->topic, err);
        add_topic(out, topic->topic, (size_t)topic->partition_cnt);
    }
    for (size_t i = 0; ok && i < source->topics->name_count; i++)
        ok = add_by_name(client, source->topics->names[i], out, err);
    for (size_t i = 0; ok && known && i < known->count; i++) {
        if (known->list[i].partition == 0)
            ok = add_by_name(client, known->list[i].topic, out, err);
    }
    return ok;
}

/* Either the table's name is nearly the same, or it is the same in another schema. */
static bool is_similar(const char *missing, const char *other)
{
    const char *table = name_last_part(missing), *other_table = name_last_part(other);
    if (strcasecmp(table, other_table) == 0)
        return strncasecmp(missing, other, strcspn(missing, ".") + 1) == 0;
    Suggestion suggestion = { .typed = table };
    if (table - missing == other_table - other &&
        strncasecmp(missing, other, (size_t)(table - missing)) == 0)
        suggestion_offer(&suggestion, other_table);
    return suggestion.best != NULL;
}

static bool is_read(const char *topic, const SourceDef *sources, size_t source_count)
{
    for (size_t i = 0; i < source_count; i++) {
        if (source_has_topic(&sources[i], topic))
            return true;
    }
    return false;
}

const char *topic_list_find_similar(TopicList *list, const char *missing, const SourceDef *sources,
                                    size_t source_count)
{
    for (int i = 0; i < list->topic_cnt; i++) {
        const char *topic = list->topics[i].topic;
        if (is_similar(missing, topic) && !is_read(topic, sources, source_count))
            return topic;
    }
    return NULL;
}
