/* Raises and explains the doubts that follow from a deleted or a compacted topic. */
#include "freshet/cdc/mirror_topics.h"

#include "keyed_origins.h"

void mirror_set_partition_map(Mirror *mirror, const PartitionMap *partitions)
{
    mirror->partition_map = partitions->is_set ? partitions : NULL;
}

typedef struct DeletedTopic {
    const bool *is_deleted;
    size_t partition_count;
    uint64_t untraced_count; /* rows that no event has brought */
} DeletedTopic;

static void doubt_if_of_topic(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    DeletedTopic *topic = context;
    KeyedEntry entry = entry_decode(value);
    if (!entry_has_values(&entry))
        return;
    if (!stamp_is_known(entry.stamp) && entry_table(mirror, &entry) == TABLE_UNKNOWN) {
        topic->untraced_count++;
    } else if ((size_t)entry.partition < topic->partition_count &&
               topic->is_deleted[entry.partition]) {
        MapKey omission = map_key(mirror->omitted, key->bytes);
        map_put(mirror->omitted, &omission, (Bytes){ 0 });
    }
}

void mirror_doubt_deleted_topic(Mirror *mirror, const char *topic, const bool *is_deleted,
                                size_t partition_count)
{
    DeletedTopic deleted = { is_deleted, partition_count, 0 };
    if (mirror->class == &mirror_keyed)
        mirror_for_each(mirror, mirror->rows, doubt_if_of_topic, &deleted);
    else
        deleted.untraced_count = map_count(mirror->rows);
    if (deleted.untraced_count)
        mirror_raise_doubt(mirror, NULL,
                           "topic \"%s\" has been deleted, and no event says whether its table's "
                           "rows are gone too",
                           topic);
}

bool keyed_explain_deleted_topic(Mirror *mirror, Bytes key_bytes, Error *err)
{
    if (!mirror->partition_map || mirror->class != &mirror_keyed)
        return false;
    MapKey key = map_key(mirror->rows, arena_copy(&mirror->scratch, key_bytes));
    TopicPartition place =
        partition_map_get(mirror->partition_map, (size_t)entry_find(mirror, &key).partition);
    if (!place.is_deleted)
        return false;
    const char *name = mirror->options.source->name.display;
    error_fill(err, SQLSTATE_WRONG_STATE,
               "topic \"%s\" has been deleted, and no event says whether its rows are gone too",
               place.topic);
    error_detail(err, "Rows in doubt: %llu.", (unsigned long long)map_count(mirror->omitted));
    error_hint(err,
               "If its table was dropped or detached, freshet source resync %s --finished removes "
               "them. freshet source accept %s keeps them.",
               name, name);
    return true;
}

void mirror_doubt_unread_topic(Mirror *mirror, const char *topic)
{
    mirror_raise_doubt(mirror, NULL, "topic \"%s\" was deleted before it had been read to its end",
                       topic);
}

void mirror_doubt_compacted_keys(Mirror *mirror)
{
    mirror_raise_doubt(
        mirror, NULL,
        "the topic is compacted by a Kafka key that is not the source's primary key, "
        "so the only event of a row may have been removed in favour of another row's");
}
