/*
 * Finds a source's tables. A table belongs to the source if the source reads its topic, and so do
 * its partitions. Only if no table does is the source's own name tried.
 *
 * A source that reads the topics of partitions and is named after their table stands for that whole
 * table. It then includes a partition whose topic it does not read, and excludes a table that is no
 * longer a partition.
 */
#include "match.h"

#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"
#include "topic_names.h"

static const char *topic_of(const Share *share, const CatalogTable *table)
{
    return share->topics[table - share->catalog->tables];
}

/* The topic that the connector gives the table, whether or not the source reads it. */
static const char *own_topic(const Layout *layout, const Share *share, const CatalogTable *table)
{
    return topic_of_table(layout->arena, share->prefix ? share->prefix : "", table->name);
}

static bool reads_a_partition(const Share *share, const CatalogTable *table)
{
    for (size_t i = 0; i < table->partition_count; i++) {
        if (topic_of(share, table->partitions[i]) || reads_a_partition(share, table->partitions[i]))
            return true;
    }
    return false;
}

static bool is_named_after(const Layout *layout, const Share *share, const CatalogTable *table)
{
    Name name = layout->source->name;
    if (table->kind != TABLE_PARTITIONED || table->parent || !layout->source->topics ||
        strcmp(table->name.name, name.name) != 0)
        return false;
    return reads_a_partition(share, table) ||
           (!topic_of(share, table) && strcmp(table->name.schema, name.schema) == 0);
}

static void want_with_partitions(CatalogTable *table)
{
    table->is_wanted = true;
    for (size_t i = 0; i < table->partition_count; i++)
        want_with_partitions(table->partitions[i]);
}

static void want_tree(CatalogTable *table)
{
    while (table->parent)
        table = table->parent;
    if (!table->is_wanted)
        want_with_partitions(table);
}

static bool may_be_read(const Layout *layout, const CatalogTable *table)
{
    return table->kind != TABLE_VIEW || layout->purpose == PURPOSE_VERIFY;
}

/* Takes the table of that name for the source's only one. */
static bool choose_by_name(Layout *layout, Share *share, Catalog *catalog, Name name)
{
    const SourceDef *source = layout->source;
    for (size_t i = 0; name.schema && i < catalog->table_count; i++) {
        CatalogTable *table = &catalog->tables[i];
        if (!name_equal(table->name, name) || !may_be_read(layout, table))
            continue;
        share->topics[i] =
            source->topic && !source->topics ? source->topic : own_topic(layout, share, table);
        want_tree(table);
        layout->is_found_by_name = true;
        return true;
    }
    return false;
}

/* Whether the topic is PREFIX.SCHEMA.TABLE with another schema, as if its table were gone. */
static bool topic_names_other_schema(const Layout *layout, const char *schema)
{
    const char *topic = layout->source->topic;
    return strchr(topic, '.') != strrchr(topic, '.') &&
           strcmp(table_of_topic(layout->arena, topic).schema, schema) != 0;
}

static void try_source_name(Layout *layout, Share *share, Catalog *catalog)
{
    const SourceDef *source = layout->source;
    Name name = source->name;
    if (strcmp(name.schema, "public") == 0)
        name.schema = catalog->default_schema;
    size_t database_count = 0;
    for (size_t i = 0; i < layout->share_count; i++)
        database_count += layout->shares[i].connection != NULL;
    bool is_unsure = source->topics || (source->topic && name.schema &&
                                        topic_names_other_schema(layout, name.schema));
    if (database_count == 1 && !(is_unsure && layout->purpose == PURPOSE_REPAIR))
        choose_by_name(layout, share, catalog, name);
}

static void choose_named(Layout *layout, Share *share, Catalog *catalog, const char *named)
{
    Name name;
    if (share->connection->driver->parse_name(catalog, named, &name, &layout->obstacle) &&
        !choose_by_name(layout, share, catalog, name))
        error_fill(&layout->obstacle, SQLSTATE_UNDEFINED_TABLE,
                   "the source database has no table %s", named);
}

void match_want_tables(Layout *layout, Share *share, Catalog *catalog, const char *named)
{
    share->catalog = catalog;
    share->topics = ARENA_NEW(layout->arena, const char *, catalog->table_count);
    share->prefix = share->connection->config->topic_prefix;
    if (!share->prefix)
        share->prefix = guess_topic_prefix(catalog, layout->source);
    if (named) {
        choose_named(layout, share, catalog, named);
        return;
    }
    for (size_t i = 0; share->prefix && i < catalog->table_count; i++) {
        if (may_be_read(layout, &catalog->tables[i]))
            share->topics[i] = table_topic_in_source(layout->arena, share->prefix,
                                                     &catalog->tables[i], layout->source);
    }
    bool is_found = false;
    for (size_t i = 0; i < catalog->table_count; i++) {
        if (share->topics[i] || is_named_after(layout, share, &catalog->tables[i])) {
            want_tree(&catalog->tables[i]);
            is_found = true;
        }
    }
    if (!is_found)
        try_source_name(layout, share, catalog);
}

static void note_unreported(Layout *layout, const CatalogTable *table, const char *clause)
{
    if (clause && !layout->unreported_writes)
        layout->unreported_writes =
            arena_printf(layout->arena, "%s %s %s", table->parent ? "partition" : "table",
                         table_label(layout->arena, table), clause);
}

/*
 * A source's only topic may be a router's, which gets the events of all partitions. Otherwise each
 * leaf's events go to the topic of the table that they name.
 */
static Leaf make_leaf(Layout *layout, const Share *share, const CatalogTable *table)
{
    const CatalogTable *named = table->published_as ? table->published_as : table, *matched = table;
    while (matched && !topic_of(share, matched))
        matched = matched->parent;
    const char *topic = topic_of(share, named);
    bool may_be_routed = matched && matched != table && !layout->source->topics;
    note_unreported(layout, table, table->unreported_writes);
    if (!topic && table->published_as && !may_be_routed && !layout->is_found_by_name)
        note_unreported(layout, table,
                        "sends its changes to a topic that the source does not read");
    if (!topic)
        topic = matched ? topic_of(share, matched) : own_topic(layout, share, named);
    return (Leaf){ .table = table, .topic = topic, .source_table = named->name.name };
}

static void add_leaves(Layout *layout, const Share *share, const CatalogTable *table,
                       Relation *relation)
{
    if (table->kind != TABLE_PARTITIONED)
        *ARENA_PUSH(layout->arena, relation->leaves, relation->leaf_count) =
            make_leaf(layout, share, table);
    for (size_t i = 0; i < table->partition_count; i++)
        add_leaves(layout, share, table->partitions[i], relation);
}

static bool reads_whole(const Share *share, const CatalogTable *table)
{
    if (topic_of(share, table))
        return true;
    for (size_t i = 0; i < table->partition_count; i++) {
        if (!reads_whole(share, table->partitions[i]))
            return false;
    }
    return table->partition_count > 0;
}

/* A partitioned table is read as one if the source has all of it, and the user may read it. */
static void add_tree(Layout *layout, const Share *share, const CatalogTable *table, bool is_whole)
{
    is_whole = is_whole || reads_whole(share, table);
    if (!is_whole || (table->unreadable && table->partition_count)) {
        for (size_t i = 0; i < table->partition_count; i++)
            add_tree(layout, share, table->partitions[i], is_whole);
        return;
    }
    Relation *relation = ARENA_PUSH(layout->arena, layout->relations, layout->relation_count);
    *relation = (Relation){ .connection = share->connection,
                            .table = table,
                            .label = table_label(layout->arena, table) };
    add_leaves(layout, share, table, relation);
}

static void add_share(Layout *layout, const Share *share)
{
    const CatalogTable *tables = share->catalog->tables;
    const CatalogTable *end = tables + share->catalog->table_count, **wholes = NULL;
    size_t whole_count = 0;
    for (const CatalogTable *table = tables; table < end; table++) {
        if (!layout->is_found_by_name && is_named_after(layout, share, table)) {
            *ARENA_PUSH(layout->arena, wholes, whole_count) = table;
            add_tree(layout, share, table, true);
        }
    }
    for (const CatalogTable *table = tables; table < end; table++) {
        const CatalogTable *whole = NULL;
        for (size_t i = 0; i < whole_count; i++) {
            if (strcmp(wholes[i]->name.schema, table_root(table)->name.schema) == 0)
                whole = wholes[i];
        }
        if (!whole && !table->parent && table->is_wanted)
            add_tree(layout, share, table, false);
        else if (whole && whole != table_root(table) && topic_of(share, table))
            *ARENA_PUSH(layout->arena, layout->excluded, layout->excluded_count) =
                table_label(layout->arena, table);
    }
}

static void refuse_missing(Layout *layout)
{
    const SourceDef *source = layout->source;
    Error *obstacle = &layout->obstacle;
    error_fill(obstacle, SQLSTATE_UNDEFINED_TABLE, "the source database has no table for %s \"%s\"",
               source->topic ? "topic" : "source",
               source->topic ? source->topic : source->name.display);
    if (layout->purpose == PURPOSE_BOOTSTRAP)
        error_hint(obstacle, "Name it with --table SCHEMA.TABLE.");
    else if (layout->purpose == PURPOSE_REPAIR)
        error_hint(obstacle, "Check the upstream setting's database and topic_prefix, and the "
                             "user's privileges. Name a source of a routed topic after its table.");
}

void match_add_relations(Layout *layout)
{
    for (size_t i = 0; i < layout->share_count; i++) {
        if (layout->shares[i].connection)
            add_share(layout, &layout->shares[i]);
    }
    if (layout->relation_count == 0)
        refuse_missing(layout);
}
