/* Works out each source's `topic` option. */
#include "init_internal.h"

#include "freshet/catalog/name.h"

static const char *unrouted_topic(Arena *arena, const Capture *capture, Name table)
{
    const char *delimiter = connector_setting(&capture->connector, "topic.delimiter", ".");
    if (strcmp(delimiter, ".") == 0)
        return topic_of_table(arena, capture->prefix, table);
    return safe_name(arena, arena_printf(arena, "%s%s%s%s%s", capture->prefix, delimiter,
                                         table.schema, delimiter, table.name));
}

const char *capture_topic(Arena *arena, const Capture *capture, Name table)
{
    return connector_route(arena, &capture->connector, unrouted_topic(arena, capture, table));
}

/*
 * Returns NULL if the connector sends nothing under the partitions' names. The table's own topic is
 * left out, since it has only a second copy of the snapshot.
 */
static const char *partitions_topic(Arena *arena, PartitionTopics topics, const Capture *capture,
                                    DiscoveredTable *table)
{
    size_t captured = 0;
    bool is_routed = table->partition_count > 0;
    for (size_t i = 0; i < table->partition_count; i++) {
        Name name = table->partitions[i].name;
        const char *topic = capture_topic(arena, capture, name);
        captured += connector_captures(&capture->connector, name);
        is_routed &= strcmp(topic, unrouted_topic(arena, capture, name)) != 0;
        partition_topics_add(arena, &topics, topic, table->partitions[i].is_listed);
    }
    if (captured < table->partition_count)
        discovered_table_warn(arena, table,
                              "the connector's lists leave out %zu of its partitions, so their "
                              "changes send no events. Include them, or set "
                              "publish.via.partition.root=true",
                              table->partition_count - captured);
    if (table->partition_count && !captured)
        return NULL;
    if (is_routed && topics.own.count == 1 &&
        (table->partition_count > 1 || strcmp(topics.own.items[0], topics.root) == 0))
        return topics.own.items[0];
    return partition_topics_pattern(arena, &topics);
}

static bool same_columns(const DiscoveredTable *a, const DiscoveredTable *b)
{
    bool same = a->column_count == b->column_count;
    for (size_t i = 0; same && i < a->column_count; i++) {
        const DiscoveredColumn *left = &a->columns[i], *right = &b->columns[i];
        same = strcmp(left->name, right->name) == 0 && left->key_ordinal == right->key_ordinal &&
               (left->type.builtin && right->type.builtin
                    ? strcmp(left->type.builtin, right->type.builtin) == 0
                    : left->type.builtin == right->type.builtin);
    }
    return same;
}

/* The column that tells apart the rows of tables that share a topic; NULL if their keys do. */
static const char *shard_column(Arena *arena, const Connector *connector, bool names_differ)
{
    const char *router = connector_transform(arena, connector, "Logical");
    if (router &&
        connector_setting_is(connector, arena_printf(arena, "%skey.enforce.uniqueness", router),
                             "true", "false"))
        return NULL;
    return names_differ || !router ? "__source_table" : "__dbz__physicalTableIdentifier";
}

/* Makes one source of `first` and the later tables that have its topic, and removes those. */
static void merge_shards(Arena *arena, Capture *capture, DiscoveredTable *first)
{
    DiscoveredTables *tables = &capture->found.tables;
    DiscoveredTable *end = tables->items + tables->count, *kept = first + 1;
    bool are_alike = true, names_differ = true;
    TopicNames names = { 0 };
    topic_names_add(arena, &names, first->upstream.name);
    for (DiscoveredTable *table = kept; table < end; table++) {
        if (table->is_skipped || strcmp(table->topic, first->topic) != 0) {
            *kept++ = *table;
            continue;
        }
        are_alike &= same_columns(first, table);
        names_differ &= !topic_names_have(&names, table->upstream.name);
        topic_names_add(arena, &names, table->upstream.name);
    }
    if (kept == end)
        return;
    tables->count = (size_t)(kept - tables->items);
    first->name = name_of(arena, NULL, sql_name_for(arena, name_last_part(first->topic)));
    first->is_skipped = !are_alike;
    const char *column = shard_column(arena, &capture->connector, names_differ);
    if (!are_alike)
        discovered_table_warn(arena, first,
                              "the connector routes tables with different columns to its topic");
    else if (column)
        discovered_table_extend_key(arena, first, column);
}

void capture_choose_topics(Arena *arena, Capture *capture, const TopicNames *existing)
{
    PartitionTopics topics = { 0 };
    TopicNames *others = &topics.others;
    for (size_t i = 0; i < existing->count; i++)
        *ARENA_PUSH(arena, others->items, others->count) = existing->items[i];
    EACH_TABLE (table, capture->all_tables) {
        const char *topic = capture_topic(arena, capture, table->upstream);
        *ARENA_PUSH(arena, others->items, others->count) = topic;
        if (table->sends_by_partition)
            topic_names_add(arena, &topics.other_roots, topic);
        for (size_t i = 0; i < table->partition_count; i++)
            *ARENA_PUSH(arena, others->items, others->count) =
                capture_topic(arena, capture, table->partitions[i].name);
    }
    EACH_TABLE (table, capture->found.tables) {
        topics.root = capture_topic(arena, capture, table->upstream);
        table->topic =
            table->sends_by_partition ? partitions_topic(arena, topics, capture, table) : NULL;
        if (!table->topic)
            table->topic = topics.root;
    }
    EACH_TABLE (table, capture->found.tables) {
        if (!table->is_skipped)
            merge_shards(arena, capture, table);
    }
}
