/*
 * Works out each source's `topic` option.
 *
 * A partitioned table has a topic for each partition, and gets a pattern so that it follows new
 * ones. The pattern is narrow, because another table's rows do more harm than a missing partition,
 * whose rows the worker fetches from the database. It is made from the present partitions' names:
 *
 *   sales_2024_q1, sales_default    sales_[0-9]+_q[0-9]+|sales_default
 *   sales_eu, of a list of values   sales_[a-z]+
 *
 * Other tables that it would match are excluded by name. It leaves out the partitioned table's own
 * topic, which has only a second copy of the snapshot.
 */
#include "init_internal.h"

#include <ctype.h>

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

static bool names_have(const TopicNames *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], name) == 0)
            return true;
    }
    return false;
}

static void names_add(Arena *arena, TopicNames *names, const char *name)
{
    if (!names_have(names, name))
        *ARENA_PUSH(arena, names->items, names->count) = name;
}

static bool starts_with(const char *text, const char *start)
{
    return bytes_starts_with(bytes_str(text), bytes_str(start));
}

typedef struct PatternBuilder {
    Arena *arena;
    const char *root;  /* the topic that the partitioned table itself has */
    size_t head_len;   /* of the start that all the topics share, up to a dot */
    TopicNames own;    /* the partitions' topics */
    TopicNames others; /* the topics of everything else */
    TopicNames other_roots;
    TopicNames shapes, excluded; /* expressions for what follows the head */
} PatternBuilder;

/* From `fixed_len` on, any number stands for a number, and with `words` any word for a word. */
static const char *shape_of(const PatternBuilder *builder, const char *topic, size_t fixed_len,
                            bool words)
{
    Buf shape = { 0 };
    for (size_t at = builder->head_len, run; topic[at]; at += run) {
        const char *class = NULL;
        run = 1;
        if (at >= fixed_len && isdigit((unsigned char)topic[at])) {
            class = "[0-9]+";
            run = strspn(topic + at, "0123456789");
        } else if (at > fixed_len && words && islower((unsigned char)topic[at])) {
            class = "[a-z]+";
            run = strspn(topic + at, "abcdefghijklmnopqrstuvwxyz");
        }
        if (class)
            buf_put_str(&shape, class);
        else
            buf_printf(&shape, topic[at] == '.' ? "\\%c" : "%c", topic[at]);
    }
    const char *text = arena_string(builder->arena, buf_bytes(&shape));
    buf_free(&shape);
    return text;
}

static const char *literal_of(const PatternBuilder *builder, const char *topic)
{
    return shape_of(builder, topic, SIZE_MAX, false);
}

static bool shape_matches(const PatternBuilder *builder, const char *shape, const char *topic)
{
    return strncmp(topic, builder->root, builder->head_len) == 0 &&
           list_matches(shape, topic + builder->head_len);
}

static void add_shape(PatternBuilder *builder, const char *shape)
{
    if (names_have(&builder->shapes, shape))
        return;
    names_add(builder->arena, &builder->shapes, shape);
    for (size_t i = 0; i < builder->others.count; i++) {
        const char *other = builder->others.items[i];
        if (shape_matches(builder, shape, other) && !names_have(&builder->own, other))
            names_add(builder->arena, &builder->excluded, literal_of(builder, other));
    }
}

static void add_partition(PatternBuilder *builder, const char *topic, bool is_listed)
{
    if (starts_with(topic, builder->root)) {
        size_t len = strlen(builder->root);
        add_shape(builder, shape_of(builder, topic, len, is_listed && topic[len] == '_'));
        return;
    }
    /* A name such as p1 does not say whose the next one is, if another table's names are alike. */
    const char *shape =
        shape_of(builder, topic, strlen(topic) - strlen(name_last_part(topic)), false);
    bool is_shared = false;
    for (size_t i = 0; !names_have(&builder->shapes, shape) && i < builder->others.count; i++)
        is_shared |= shape_matches(builder, shape, builder->others.items[i]) &&
                     !names_have(&builder->own, builder->others.items[i]);
    add_shape(builder, is_shared ? literal_of(builder, topic) : shape);
}

/* The later partitions of sales_eu would fit a pattern for sales that allows any word. */
static void exclude_other_roots(PatternBuilder *builder)
{
    for (size_t i = 0; i < builder->other_roots.count; i++) {
        const char *start = arena_printf(builder->arena, "%s_", builder->other_roots.items[i]);
        bool is_apart = starts_with(builder->other_roots.items[i],
                                    arena_printf(builder->arena, "%s_", builder->root));
        for (size_t k = 0; is_apart && k < builder->own.count; k++)
            is_apart = !starts_with(builder->own.items[k], start);
        if (is_apart)
            names_add(builder->arena, &builder->excluded,
                      arena_printf(builder->arena, "%s.*", literal_of(builder, start)));
    }
}

static void put_alternatives(Buf *out, const TopicNames *names)
{
    for (size_t i = 0; i < names->count; i++)
        buf_printf(out, "%s%s", i ? "|" : "(?:", names->items[i]);
    buf_put_str(out, ")$");
}

static size_t shared_head_len(const char *root, const TopicNames *topics)
{
    size_t len = strlen(root);
    for (size_t i = 0; i < topics->count; i++) {
        while (strncmp(root, topics->items[i], len) != 0)
            len--;
    }
    while (len && root[len - 1] != '.')
        len--;
    return len;
}

static const char *build_pattern(PatternBuilder *builder, const Capture *capture,
                                 const DiscoveredTable *table)
{
    Arena *arena = builder->arena;
    const char *head =
        arena_string(arena, bytes_of(builder->root, shared_head_len(builder->root, &builder->own)));
    Buf out = { 0 };
    buf_printf(&out, "^%s", literal_of(builder, head));
    builder->head_len = strlen(head);
    for (size_t i = 0; i < table->partition_count; i++) {
        const DiscoveredPartition *partition = &table->partitions[i];
        add_partition(builder, capture_topic(arena, capture, partition->name),
                      partition->is_listed);
    }
    bool is_open = false;
    for (size_t i = 0; i < builder->shapes.count; i++)
        is_open |= strchr(builder->shapes.items[i], '+') != NULL;
    if (!is_open)
        add_shape(builder,
                  arena_printf(arena, "%s_[a-z]?[0-9][0-9_]*", literal_of(builder, builder->root)));
    add_shape(builder, arena_printf(arena, "%s_default", literal_of(builder, builder->root)));
    exclude_other_roots(builder);
    if (builder->excluded.count) {
        buf_put_str(&out, "(?!");
        put_alternatives(&out, &builder->excluded);
        buf_put_byte(&out, ')');
    }
    put_alternatives(&out, &builder->shapes);
    const char *pattern = arena_string(arena, buf_bytes(&out));
    buf_free(&out);
    return pattern;
}

/* Returns NULL if the connector sends nothing under the partitions' names. */
static const char *partitions_topic(PatternBuilder builder, const Capture *capture,
                                    DiscoveredTable *table)
{
    Arena *arena = builder.arena;
    size_t captured = 0;
    bool is_routed = table->partition_count > 0;
    for (size_t i = 0; i < table->partition_count; i++) {
        Name name = table->partitions[i].name;
        const char *topic = capture_topic(arena, capture, name);
        captured += connector_captures(&capture->connector, name);
        is_routed &= strcmp(topic, unrouted_topic(arena, capture, name)) != 0;
        names_add(arena, &builder.own, topic);
    }
    if (captured < table->partition_count)
        discovered_table_warn(arena, table,
                              "the connector's lists leave out %zu of its partitions, so their "
                              "changes send no events. Include them, or set "
                              "publish.via.partition.root=true",
                              table->partition_count - captured);
    if (table->partition_count && !captured)
        return NULL;
    if (is_routed && builder.own.count == 1 &&
        (table->partition_count > 1 || strcmp(builder.own.items[0], builder.root) == 0))
        return builder.own.items[0];
    return build_pattern(&builder, capture, table);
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
    names_add(arena, &names, first->upstream.name);
    for (DiscoveredTable *table = kept; table < end; table++) {
        if (table->is_skipped || strcmp(table->topic, first->topic) != 0) {
            *kept++ = *table;
            continue;
        }
        are_alike &= same_columns(first, table);
        names_differ &= !names_have(&names, table->upstream.name);
        names_add(arena, &names, table->upstream.name);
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
    PatternBuilder builder = { .arena = arena };
    TopicNames *others = &builder.others;
    for (size_t i = 0; i < existing->count; i++)
        *ARENA_PUSH(arena, others->items, others->count) = existing->items[i];
    EACH_TABLE (table, capture->all_tables) {
        const char *topic = capture_topic(arena, capture, table->upstream);
        *ARENA_PUSH(arena, others->items, others->count) = topic;
        if (table->sends_by_partition)
            names_add(arena, &builder.other_roots, topic);
        for (size_t i = 0; i < table->partition_count; i++)
            *ARENA_PUSH(arena, others->items, others->count) =
                capture_topic(arena, capture, table->partitions[i].name);
    }
    EACH_TABLE (table, capture->found.tables) {
        builder.root = capture_topic(arena, capture, table->upstream);
        table->topic = table->sends_by_partition ? partitions_topic(builder, capture, table) : NULL;
        if (!table->topic)
            table->topic = builder.root;
    }
    EACH_TABLE (table, capture->found.tables) {
        if (!table->is_skipped)
            merge_shards(arena, capture, table);
    }
}
