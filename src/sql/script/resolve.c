/* Folds inheritance and the script's changes into the definitions that they are about. */
#include <stdlib.h>

#include "alter_source.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "script_internal.h"
#include "sql/ddl/span_builder.h"

typedef struct Resolver {
    Script *script;
    Arena *arena;
    ScriptRelation **by_name; /* all relations, sorted */
    Error *err;
} Resolver;

static int compare_names(Name a, Name b)
{
    int order = strcmp(a.name, b.name);
    return order ? order : strcmp(a.schema, b.schema);
}

static int compare_relations(const void *a, const void *b)
{
    const ScriptRelation *x = *(ScriptRelation *const *)a, *y = *(ScriptRelation *const *)b;
    int order = compare_names(x->raw_def.name, y->raw_def.name);
    return order ? order : (x > y) - (x < y);
}

/*
 * Finds the relation that a statement of a file names. If a dump and another file both define the
 * name, a dump's statements mean the dump's table, and other statements mean the other.
 */
static ScriptRelation *find(const Resolver *resolver, Name name, bool is_dumped)
{
    size_t count = resolver->script->relation_count, low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_names(resolver->by_name[middle]->raw_def.name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    ScriptRelation *found = NULL;
    for (; low < count && name_equal(resolver->by_name[low]->raw_def.name, name); low++) {
        ScriptRelation *relation = resolver->by_name[low];
        if (!relation->raw_def.place.document->is_statement &&
            (!found || (found->is_dumped != is_dumped && relation->is_dumped == is_dumped)))
            found = relation;
    }
    return found;
}

static bool fail_undefined(const Resolver *resolver, Name name, const Span *place)
{
    span_error(place, resolver->err, SQLSTATE_UNDEFINED_TABLE, "no file defines a table \"%s\"",
               name.display);
    Suggestion nearest = { .typed = name.display };
    for (size_t i = 0; i < resolver->script->relation_count; i++) {
        if (!name_equal(resolver->by_name[i]->raw_def.name, name))
            suggestion_offer(&nearest, resolver->by_name[i]->raw_def.name.display);
    }
    suggestion_hint(&nearest, resolver->err);
    return false;
}

/* An error in a table of a dump only keeps that table from being a source. */
static bool contain_error(const Resolver *resolver, ScriptRelation *relation, bool ok)
{
    if (!ok && relation->is_dumped)
        script_set_obstacle(resolver->arena, relation, resolver->err);
    return ok || relation->is_dumped;
}

static ScriptRelation *find_parent(const Resolver *resolver, const ScriptRelation *child, Name name)
{
    ScriptRelation *parent = find(resolver, name, child->is_dumped);
    if (parent && parent->raw_def.kind == DEF_SOURCE)
        return parent;
    fail_undefined(resolver, name, &child->raw_def.place);
    return NULL;
}

/*
 * A query of a parent reads its children's rows too. Debezium's snapshot of the parent has those
 * rows, but their changes go to the children's topics. So the events cannot give the parent's rows.
 */
static bool inherit(const Resolver *resolver, ScriptRelation *child, size_t depth)
{
    Arena *arena = resolver->arena;
    ColumnList *list = column_list_of(arena, child, resolver->err);
    if (!list || list->has_inherited)
        return list != NULL;
    if (depth == SCRIPT_MAX_DEPTH)
        return span_error(&child->raw_def.place, resolver->err, SQLSTATE_INVALID_DEFINITION,
                          "tables inherit in a cycle, or more than %d deep", SCRIPT_MAX_DEPTH);
    ColumnList **parents = ARENA_NEW(arena, ColumnList *, child->inherit_count);
    for (size_t i = 0; i < child->inherit_count; i++) {
        ScriptRelation *parent = find_parent(resolver, child, child->inherits[i]);
        if (!parent)
            return false;
        parent->obstacle = arena_printf(
            arena, "is inherited by \"%s\", and its events do not follow that table's rows",
            child->raw_def.name.display);
        parent->remedy = "Read the tables that inherit from it, with UNION ALL.";
        if (!inherit(resolver, parent, depth + 1))
            return false;
        parents[i] = parent->columns;
    }
    column_list_inherit(arena, list, parents, child->inherit_count);
    return true;
}

static bool link_to_parents(const Resolver *resolver, ScriptRelation *relation)
{
    if (relation->partition_of.name)
        return (relation->parent = find_parent(resolver, relation, relation->partition_of)) != NULL;
    return !relation->inherit_count || inherit(resolver, relation, 0);
}

static bool use_index(const Resolver *resolver, const Change *change, ColumnList *list)
{
    const Script *script = resolver->script;
    for (const Change *other = script->changes; other < script->changes + script->change_count;
         other++) {
        if ((other->kind == CHANGE_ADD_INDEX || other->kind == CHANGE_ADD_KEY) &&
            other->name.text && strcmp(other->name.text, change->name.text) == 0 &&
            name_equal(other->object, change->object)) {
            list->key = other->key;
            return true;
        }
    }
    span_error(&change->name, resolver->err, SQLSTATE_UNDEFINED_OBJECT,
               "no file defines a unique index \"%s\" on plain columns of \"%s\"",
               change->name.text, change->object.display);
    return false;
}

static bool change_column(const Resolver *resolver, const Change *change, ColumnList *list)
{
    ListEntry *column = column_list_find(list, change->name.text);
    if (!column) /* the user may have removed it from the dump */
        return change->is_dumped ||
               span_error(&change->name, resolver->err, SQLSTATE_UNDEFINED_COLUMN,
                          "column \"%s\" of \"%s\" does not exist", change->name.text,
                          change->object.display);
    if (change->kind == CHANGE_SET_NOT_NULL) {
        column->adds_not_null = true;
    } else {
        column->default_value = change->text;
        column->adds_default = true;
    }
    return true;
}

static bool change_table(const Resolver *resolver, const Change *change, ScriptRelation *table)
{
    if (change->kind == CHANGE_COLUMNS)
        return script_change_source(resolver->arena, change->columns, table, &(bool){ false },
                                    resolver->err);
    if (change->kind == CHANGE_FULL_IDENTITY)
        table->has_full_identity = true;
    if (change->kind == CHANGE_ATTACH) {
        ScriptRelation *partition = find(resolver, change->partition, change->is_dumped);
        if (!partition || partition->raw_def.kind != DEF_SOURCE)
            return fail_undefined(resolver, change->partition, &change->name);
        partition->parent = table;
        partition->is_default = change->is_default;
    }
    bool sets_key = change->kind == CHANGE_ADD_KEY || change->kind == CHANGE_KEY_BY_INDEX;
    bool sets_column = change->kind == CHANGE_SET_DEFAULT || change->kind == CHANGE_SET_NOT_NULL;
    if (table->obstacle || !(sets_key || (sets_column && !table->parent)))
        return true;
    ColumnList *list = column_list_of(resolver->arena, table, resolver->err);
    if (!list)
        return false;
    if (sets_column)
        return change_column(resolver, change, list);
    if (change->kind == CHANGE_KEY_BY_INDEX)
        return use_index(resolver, change, list);
    return (change->is_dumped && list->key.count) ||
           column_list_add_key(list, &change->key, change->object, resolver->err);
}

static bool add_check(const Resolver *resolver, const Change *change)
{
    const Script *script = resolver->script;
    for (size_t i = 0; i < script->type_count; i++) {
        RawType *domain = &script->types[i];
        if (domain->kind != RAW_DOMAIN || !name_equal(domain->name, change->object))
            continue;
        SpanBuilder body = { .home = domain->body };
        span_builder_add(&body, &domain->body);
        span_builder_add_text(&body, " ", &change->text);
        span_builder_add(&body, &change->text);
        domain->body = span_builder_finish(&body, resolver->arena);
        domain->has_check = true;
        return true;
    }
    return change->is_dumped ||
           span_error(&change->place, resolver->err, SQLSTATE_UNDEFINED_OBJECT,
                      "no file defines a domain \"%s\"", change->object.display);
}

static bool apply(const Resolver *resolver, const Change *change)
{
    if (change->kind == CHANGE_ADD_CHECK)
        return add_check(resolver, change);
    ScriptRelation *relation = find(resolver, change->object, change->is_dumped);
    if (!relation)
        return change->is_dumped || change->if_exists || change->kind == CHANGE_NOTHING ||
               fail_undefined(resolver, change->object, &change->place);
    if (relation->raw_def.kind == DEF_TABLE && !change->is_dumped) {
        span_error(&change->place, resolver->err, SQLSTATE_WRONG_OBJECT_TYPE,
                   "\"%s\" is a dynamic table, which a file cannot change with this statement",
                   change->object.display);
        error_hint(resolver->err, TABLE_EXTRAS_HINT);
        return false;
    }
    bool ok = relation->raw_def.kind == DEF_TABLE || change_table(resolver, change, relation);
    return change->is_dumped ? contain_error(resolver, relation, ok) : ok;
}

/* With the whole old row in its events, a table whose key is deferrable does without that key. */
static void store_columns(Arena *arena, ScriptRelation *relation)
{
    if (relation->columns && relation->columns->key.is_deferrable && relation->has_full_identity)
        relation->columns->key = (KeyColumns){ 0 };
    column_list_store(arena, relation);
}

/* A source that takes the place of a dump's partitioned table still reads its partitions. */
static void hand_over_topics(Arena *arena, const ScriptRelation *dumped, RawDef *other)
{
    const RawOption *topic = raw_def_option(&dumped->raw_def, "topic");
    if (topic && dumped->partition_key.text && !raw_def_option(other, "topic"))
        raw_def_add_option(arena, other, topic->name, topic->value);
}

static void remove_replaced_relations(const Resolver *resolver)
{
    Script *script = resolver->script;
    bool *is_replaced = ARENA_NEW(resolver->arena, bool, script->relation_count);
    for (size_t i = 0; i < script->relation_count; i++) {
        const ScriptRelation *relation = &script->relations[i];
        ScriptRelation *other = find(resolver, relation->raw_def.name, false);
        is_replaced[i] = relation->is_dumped && !other->is_dumped;
        if (is_replaced[i] && other->raw_def.kind == DEF_SOURCE)
            hand_over_topics(resolver->arena, relation, &other->raw_def);
        else if (is_replaced[i] && !relation->obstacle)
            span_notice(&other->raw_def.place,
                        "dynamic table \"%s\" hides the dump's table of that name",
                        other->raw_def.name.display);
    }
    size_t kept = 0;
    for (size_t i = 0; i < script->relation_count; i++) {
        if (!is_replaced[i])
            script->relations[kept++] = script->relations[i];
    }
    script->relation_count = kept;
}

static bool is_type_replaced(const Script *script, const RawType *type)
{
    for (size_t i = 0; type->is_dumped && i < script->type_count; i++) {
        const RawType *other = &script->types[i];
        if (!other->is_dumped && !other->place.document->is_statement &&
            (other->kind == RAW_COLLATION) == (type->kind == RAW_COLLATION) &&
            name_equal(other->name, type->name))
            return true;
    }
    return false;
}

static void remove_replaced_types(Script *script)
{
    size_t kept = 0;
    for (size_t i = 0; i < script->type_count; i++) {
        if (!is_type_replaced(script, &script->types[i]))
            script->types[kept++] = script->types[i];
    }
    script->type_count = kept;
}

bool script_resolve(Script *script, const char *topic_prefix, Error *err)
{
    size_t count = script->relation_count;
    Resolver resolver = { script, script->arena,
                          ARENA_NEW(script->arena, ScriptRelation *, count + 1), err };
    for (size_t i = 0; i < count; i++)
        resolver.by_name[i] = &script->relations[i];
    qsort(resolver.by_name, count, sizeof(ScriptRelation *), compare_relations);

    for (size_t i = 0; i < count; i++) {
        ScriptRelation *relation = &script->relations[i];
        if (!contain_error(&resolver, relation, link_to_parents(&resolver, relation)))
            return false;
    }
    for (size_t i = 0; i < script->change_count; i++) {
        if (!apply(&resolver, &script->changes[i]))
            return false;
    }
    if (!partitions_merge(script, topic_prefix, err))
        return false;
    for (size_t i = 0; i < count; i++)
        store_columns(script->arena, &script->relations[i]);
    remove_replaced_relations(&resolver);
    remove_replaced_types(script);
    return true;
}
