/*
 * Makes one source of a partitioned table. Debezium writes the table's changes either to its own
 * topic or to a topic for each partition, as the publication says. Its snapshot has the rows in
 * both.
 */
#include "freshet/catalog/name.h"
#include "freshet/catalog/partition_topics.h"
#include "script_internal.h"

static bool add_to_root(Arena *arena, ScriptRelation *partition, Error *err)
{
    ScriptRelation *root = partition;
    for (size_t depth = 0; root->parent; root = root->parent) {
        if (depth++ == SCRIPT_MAX_DEPTH)
            return span_error(&partition->raw_def.place, err, SQLSTATE_INVALID_DEFINITION,
                              "partitions form a cycle, or are nested more than %d deep",
                              SCRIPT_MAX_DEPTH);
    }
    *ARENA_PUSH(arena, root->partitions, root->partition_count) = partition;
    const char *root_name = root->raw_def.name.display;
    if (partition->obstacle && !root->obstacle) {
        root->obstacle = arena_printf(arena, "has the partition \"%s\", which %s",
                                      partition->raw_def.name.display, partition->obstacle);
        root->remedy = partition->remedy;
    }
    partition->obstacle = arena_printf(arena, "is a partition of \"%s\"", root_name);
    partition->remedy = arena_printf(arena, "Read \"%s\", with a WHERE clause.", root_name);
    return true;
}

static bool key_has(const KeyColumns *key, const char *column)
{
    for (size_t i = 0; column && i < key->count; i++) {
        if (strcmp(key->names[i].text, column) == 0)
            return true;
    }
    return false;
}

static bool same_columns(const KeyColumns *a, const KeyColumns *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = key_has(b, a->names[i].text);
    return same;
}

/* Whether the table is partitioned, if at all, only by plain columns of the key. */
static bool divides_by_key(const ScriptRelation *table, const KeyColumns *key)
{
    Arena arena = { 0 };
    SqlTokens tokens = { 0 };
    Error ignored = { 0 };
    const char *text = table->partition_key.text;
    bool by_key = !text || parse_tokens(&arena, bytes_str(text), &tokens, &ignored);
    for (size_t i = 0; by_key && i < tokens.count; i++) {
        by_key = token_is(&tokens.items[i], ",") ||
                 key_has(key, ddl_token_name(&arena, &tokens.items[i], &ignored));
    }
    error_clear(&ignored);
    arena_free(&arena);
    return by_key;
}

static void add_topic_to_key(Arena *arena, ColumnList *list, Span place)
{
    KeyColumns own = list->key;
    list->key.names = NULL;
    list->key.count = 0;
    for (size_t i = 0; i < own.count; i++)
        *ARENA_PUSH(arena, list->key.names, list->key.count) = own.names[i];
    place.text = "__topic";
    *ARENA_PUSH(arena, list->key.names, list->key.count) = place;
    if (column_list_find(list, "__topic"))
        return;
    place.text = "__topic text";
    *ARENA_PUSH(arena, list->entries, list->count) =
        (ListEntry){ .name = "__topic", .before_key = place };
}

/*
 * A table without a primary key takes the one that all its partitions have. Unless that key decides
 * a row's partition, two partitions may have equal keys, and then the topic tells the rows apart,
 * unless all the events go to one.
 */
static bool take_key_of_partitions(const Script *script, ScriptRelation *root, Error *err)
{
    Arena *arena = script->arena;
    const KeyColumns *key = NULL;
    bool is_shared = true;
    root->has_full_identity = root->partition_count > 0;
    for (size_t i = 0; i < root->partition_count; i++) {
        ScriptRelation *partition = root->partitions[i];
        if (partition->partition_key.text)
            continue;
        const ColumnList *list = column_list_of(arena, partition, err);
        if (!list)
            return false;
        key = key ? key : &list->key;
        is_shared &= same_columns(key, &list->key) && !list->key.is_deferrable;
        root->has_full_identity &= partition->has_full_identity;
    }
    ColumnList *own = column_list_of(arena, root, err);
    if (!own || own->key.count || !key || !key->count || !is_shared)
        return own != NULL;
    bool is_unique = root->partition_key.text && divides_by_key(root, key);
    for (size_t i = 0; i < root->partition_count; i++)
        is_unique &= divides_by_key(root->partitions[i], key);
    if (!is_unique && script->publishes_via_root)
        return true;
    own->key = *key;
    if (!is_unique)
        add_topic_to_key(arena, own, root->raw_def.place);
    return true;
}

/*
 * A row's key shows that its copy in the snapshot of the table itself is the same row. Without a
 * key the copies raise a doubt, which is still better than missing the events. With __topic in the
 * key, they would pass for other rows.
 */
static bool reads_own_topic(const Script *script, const ScriptRelation *root)
{
    KeyColumns key = root->columns ? root->columns->key : (KeyColumns){ 0 };
    return script->publishes_via_root ||
           (key.count ? !key_has(&key, "__topic") : !script->has_publication);
}

static bool holds_listed_values(const ScriptRelation *partition)
{
    bool is_listed = false;
    for (const ScriptRelation *above = partition->parent; above; above = above->parent)
        is_listed |= above->is_by_list;
    return is_listed && !partition->is_default;
}

/* `topics` has the other tables' topics. */
static void set_topics(const Script *script, ScriptRelation *root, const char *prefix,
                       PartitionTopics topics)
{
    Arena *arena = script->arena;
    RawDef *raw_def = &root->raw_def;
    topics.root = topic_of_table(arena, prefix, raw_def->name);
    topics.reads_root = reads_own_topic(script, root);
    for (size_t i = 0; i < root->partition_count; i++) {
        const ScriptRelation *partition = root->partitions[i];
        if (!partition->partition_key.text)
            partition_topics_add(arena, &topics,
                                 topic_of_table(arena, prefix, partition->raw_def.name),
                                 holds_listed_values(partition));
    }
    Span name = raw_def->place, value = raw_def->place;
    name.text = "topic";
    value.text = partition_topics_pattern(arena, &topics);
    raw_def_add_option(arena, raw_def, name, value);
}

static PartitionTopics list_all_topics(const Script *script, const char *prefix)
{
    PartitionTopics all = { 0 };
    for (size_t i = 0; prefix && i < script->relation_count; i++) {
        const ScriptRelation *table = &script->relations[i];
        if (table->raw_def.kind != DEF_SOURCE)
            continue;
        const char *topic = topic_of_table(script->arena, prefix, table->raw_def.name);
        *ARENA_PUSH(script->arena, all.others.items, all.others.count) = topic;
        if (table->partition_key.text && !table->parent)
            topic_names_add(script->arena, &all.other_roots, topic);
    }
    return all;
}

bool partitions_merge(Script *script, const char *topic_prefix, Error *err)
{
    Arena *arena = script->arena;
    for (size_t i = 0; i < script->relation_count; i++) {
        if (script->relations[i].parent && !add_to_root(arena, &script->relations[i], err))
            return false;
    }
    PartitionTopics all = list_all_topics(script, topic_prefix);
    for (size_t i = 0; i < script->relation_count; i++) {
        ScriptRelation *root = &script->relations[i];
        if (root->parent || !(root->partition_count || root->partition_key.text))
            continue;
        if (!root->partition_count && !root->is_dumped) {
            if (!root->obstacle)
                span_notice(&root->partition_key, NO_PARTITIONS_NOTICE);
            continue;
        }
        if (!root->obstacle && !take_key_of_partitions(script, root, err)) {
            if (!root->is_dumped)
                return false;
            script_set_obstacle(arena, root, err);
        }
        if (topic_prefix && !raw_def_option(&root->raw_def, "topic"))
            set_topics(script, root, topic_prefix, all);
    }
    return true;
}
