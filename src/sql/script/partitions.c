/*
 * Makes one source of a partitioned table. Debezium writes the table's changes either to its own
 * topic or to a topic for each partition, as the publication says. So the source reads all of them.
 */
#include "freshet/catalog/name.h"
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

static void set_topics(Arena *arena, ScriptRelation *root, const char *prefix)
{
    RawDef *raw_def = &root->raw_def;
    if (!prefix || raw_def_option(raw_def, "topic"))
        return;
    Buf topics = { 0 };
    buf_put_str(&topics, topic_of_table(arena, prefix, raw_def->name));
    for (size_t i = 0; i < root->partition_count; i++)
        buf_printf(&topics, ", %s",
                   topic_of_table(arena, prefix, root->partitions[i]->raw_def.name));
    Span name = raw_def->place, value = raw_def->place;
    name.text = "topic";
    value.text = arena_string(arena, buf_bytes(&topics));
    raw_def_add_option(arena, raw_def, name, value);
    buf_free(&topics);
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
 * a row's partition, two partitions may have equal keys, and then the topic tells the rows apart.
 */
static bool take_key_of_partitions(Arena *arena, ScriptRelation *root, Error *err)
{
    const KeyColumns *key = NULL;
    bool is_shared = true;
    root->has_full_identity = true;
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
    own->key = *key;
    bool is_unique = root->partition_key.text && divides_by_key(root, key);
    for (size_t i = 0; i < root->partition_count; i++)
        is_unique &= divides_by_key(root->partitions[i], key);
    if (!is_unique)
        add_topic_to_key(arena, own, root->raw_def.place);
    return true;
}

bool partitions_merge(Script *script, const char *topic_prefix, Error *err)
{
    Arena *arena = script->arena;
    for (size_t i = 0; i < script->relation_count; i++) {
        if (script->relations[i].parent && !add_to_root(arena, &script->relations[i], err))
            return false;
    }
    for (size_t i = 0; i < script->relation_count; i++) {
        ScriptRelation *root = &script->relations[i];
        if (!root->partition_count) {
            if (root->partition_key.text && !root->obstacle && !root->is_dumped)
                span_notice(&root->partition_key, NO_PARTITIONS_NOTICE);
            continue;
        }
        set_topics(arena, root, topic_prefix);
        if (root->obstacle || take_key_of_partitions(arena, root, err))
            continue;
        if (!root->is_dumped)
            return false;
        script_set_obstacle(arena, root, err);
    }
    return true;
}
