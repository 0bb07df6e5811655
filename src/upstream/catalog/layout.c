/* Reads the catalogs for some sources, binds their columns, and checks that they can be read. */
#include "layout.h"

#include <strings.h>

#include "freshet/catalog/column_history.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"
#include "freshet/upstream/table_facts.h"
#include "match.h"
#include "topic_names.h"

#define ROUTER_COLUMN "__dbz__physicalTableIdentifier"

const CatalogColumn *table_find_column(const CatalogTable *table, const char *name)
{
    const CatalogColumn *found = NULL;
    table = table_root(table);
    for (size_t i = 0; i < table->column_count; i++) {
        const CatalogColumn *column = &table->columns[i];
        if (strcmp(column->name, name) == 0 || (!found && strcasecmp(column->name, name) == 0))
            found = column;
    }
    return found;
}

size_t layout_tables_from(const Layout *layout, size_t first, Arena *arena,
                          const CatalogTable ***tables)
{
    const Relation *relations = layout->relations;
    size_t count = 0;
    *tables = NULL;
    for (size_t i = first;
         i < layout->relation_count && relations[i].connection == relations[first].connection; i++)
        *ARENA_PUSH(arena, *tables, count) = relations[i].table;
    return count;
}

static const UniqueIndex *primary_key(const CatalogTable *table)
{
    for (size_t i = 0; i < table->index_count; i++) {
        if (table->indexes[i].is_primary)
            return &table->indexes[i];
    }
    return NULL;
}

static bool same_columns(const UniqueIndex *a, const UniqueIndex *b)
{
    bool same = a && b && a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = strcmp(a->columns[i], b->columns[i]) == 0;
    return same;
}

static const UniqueIndex *shared_key(const Relation *relation)
{
    const UniqueIndex *key =
        primary_key(relation->leaf_count ? relation->leaves[0].table : relation->table);
    for (size_t i = 1; i < relation->leaf_count; i++) {
        if (!same_columns(key, primary_key(relation->leaves[i].table)))
            return NULL;
    }
    return key;
}

/* A column that the publication leaves out may be secret, so it is not read either. */
static bool is_published(const Relation *relation, const CatalogColumn *column)
{
    const CatalogTable *table = relation->leaf_count ? relation->leaves[0].table : relation->table;
    for (size_t i = 0; i < table->published_column_count; i++) {
        if (strcmp(table->published_columns[i], column->name) == 0)
            return true;
    }
    return !table->published_columns;
}

static ColumnSql origin_sql(const Layout *layout, const Relation *relation, ColumnOrigin origin)
{
    PartitionText *texts = ARENA_NEW(layout->arena, PartitionText, relation->leaf_count);
    for (size_t i = 0; i < relation->leaf_count; i++) {
        const Leaf *leaf = &relation->leaves[i];
        texts[i] = (PartitionText){ leaf->table,
                                    origin == COLUMN_TOPIC ? leaf->topic : leaf->source_table };
    }
    return relation->connection->driver->text_sql(layout->arena, texts, relation->leaf_count);
}

/* A generated column is read if the events have it, or if the worker looks it up. */
static bool is_read_upstream(const SourceDef *source, size_t column, const Driver *driver)
{
    ColumnOptions options = source_column_options(source, column);
    if (!options.generated_as)
        return options.origin == COLUMN_FROM_EVENT;
    return driver->sends_generated_columns ||
           (options.origin == COLUMN_FROM_EVENT && source->key_count);
}

/* A source may be altered before its table is, so the column may still have a former name. */
static const CatalogColumn *find_upstream_column(const SourceDef *source, size_t index,
                                                 const CatalogTable *table)
{
    const CatalogColumn *column = table_find_column(table, source->schema.columns[index].name);
    ColumnHistory history = source_column_history(source, index);
    for (size_t i = history.former_name_count; !column && i-- > 0;)
        column = table_find_column(table, history.former_names[i]);
    return column;
}

/* Later events find a row by its key, or by all its values, so those must stay as they are sent. */
static bool is_read_exactly(const Layout *layout, size_t column)
{
    const SourceDef *source = layout->source;
    for (size_t i = 0; i < source->key_count; i++) {
        if (source->key[i] == column)
            return false;
    }
    return source->key_count && layout->purpose == PURPOSE_REPAIR;
}

static void bind_columns(const Layout *layout, Relation *relation)
{
    const SourceDef *source = layout->source;
    const Connection *connection = relation->connection;
    relation->key = shared_key(relation);
    relation->columns = ARENA_NEW(layout->arena, BoundColumn, source->schema.count);
    for (size_t i = 0; i < source->schema.count; i++) {
        BoundColumn *column = &relation->columns[i];
        ColumnOrigin origin = source_column_options(source, i).origin;
        if (is_read_upstream(source, i, connection->driver))
            column->upstream = find_upstream_column(source, i, relation->table);
        if (column->upstream && !is_published(relation, column->upstream))
            column->upstream = NULL;
        column->is_awaited = !column->upstream && origin == COLUMN_FROM_EVENT &&
                             source_column_history(source, i).is_added;
        column->sql =
            origin == COLUMN_TOPIC || origin == COLUMN_SOURCE_TABLE
                ? origin_sql(layout, relation, origin)
                : connection->driver->column_sql(layout->arena, source, i, column->upstream,
                                                 is_read_exactly(layout, i));
    }
}

static bool check_leaf(const Layout *layout, const CatalogTable *table, Error *err)
{
    const char *label = table_label(layout->arena, table);
    if (layout->purpose == PURPOSE_REPAIR && table->kind == TABLE_VIEW)
        return error_set(err, SQLSTATE_WRONG_OBJECT_TYPE,
                         "%s is not an ordinary table, so no event reports its rows", label);
    if (!(layout->purpose == PURPOSE_REPAIR ? table->may_be_filtered : table->is_filtered))
        return true;
    error_fill(err, SQLSTATE_WRONG_STATE, "table %s is published with a row filter", label);
    if (!table->is_filtered)
        error_hint(err, "If that publication is not the connector's, give the connector's URL in "
                        "the upstream setting.");
    else if (layout->purpose == PURPOSE_BOOTSTRAP)
        error_hint(err, "Use freshet source resync, with a snapshot that has the same filter.");
    return false;
}

static bool check_relation(const Layout *layout, const Relation *relation, Error *err)
{
    if (relation->table->unreadable)
        return error_set(err, SQLSTATE_INSUFFICIENT_PRIVILEGE, "table %s %s", relation->label,
                         relation->table->unreadable);
    if (relation->connection->driver != layout->relations[0].connection->driver)
        return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                         "the source's tables are in both PostgreSQL and MySQL");
    for (size_t i = 0; layout->purpose != PURPOSE_VERIFY && i < relation->leaf_count; i++) {
        if (!check_leaf(layout, relation->leaves[i].table, err))
            return false;
    }
    return true;
}

/* The connector's settings name a partition, or the table whose name its events have. */
static const char *find_alteration(const Layout *layout, const Relation *relation,
                                   const CatalogTable *table)
{
    const Connector *connector = &relation->connection->connector.all;
    Name sender = (table->published_as ? table->published_as : table)->name;
    const char *alteration = connector_alters_table(connector, sender);
    for (size_t i = 0; !alteration && i < layout->source->schema.count; i++) {
        const CatalogColumn *column = relation->columns[i].upstream;
        alteration = column ? connector_alters_column(connector, sender, column->name) : NULL;
    }
    return alteration;
}

/* Call it once the columns are bound, since only those that are read count. */
static bool check_unaltered(const Layout *layout, const Relation *relation, Error *err)
{
    if (layout->purpose != PURPOSE_REPAIR || !relation->connection->connector.all.settings)
        return true;
    for (size_t i = 0; i < relation->leaf_count; i++) {
        const char *alteration = find_alteration(layout, relation, relation->leaves[i].table);
        if (alteration)
            return error_set(err, SQLSTATE_WITHHELD,
                             "the connector %s, and a repair would bring in what it withholds; set "
                             "the source's option reconcile = \"off\"",
                             alteration);
    }
    return true;
}

static bool check_share(const Layout *layout, const Share *share, Error *err)
{
    if (!share->connection || !share->catalog->is_standby || layout->purpose == PURPOSE_VERIFY)
        return true;
    error_fill(err, SQLSTATE_WRONG_STATE, "the source database is a standby");
    error_detail(err, "It may lack changes that Kafka already has.");
    error_hint(err, "Connect to the primary.");
    return false;
}

/* Returns how many of the database's tables have that topic. */
static size_t count_tables_of(const Share *share, const char *topic)
{
    size_t count = 0;
    for (size_t i = 0; share->connection && i < share->catalog->table_count; i++)
        count += share->topics[i] && strcmp(share->topics[i], topic) == 0;
    return count;
}

static bool has_partitions(const Layout *layout)
{
    return table_root(layout->relations[0].table)->kind == TABLE_PARTITIONED;
}

/* A topic without a table must be that of a table which was dropped, and whose rows are gone. */
bool layout_check_topic(const Layout *layout, const UpstreamConfigs *configs, const char *topic,
                        Error *err)
{
    size_t index = config_of_topic(configs, topic);
    const Share *share = index < configs->count ? &layout->shares[index] : NULL;
    size_t table_count = share ? count_tables_of(share, topic) : 0;
    if (table_count == 1 || layout->is_found_by_name)
        return true;
    if (table_count > 1)
        return error_set(err, SQLSTATE_WRONG_STATE, "several upstream tables have the topic \"%s\"",
                         topic);
    Name table = table_of_topic(layout->arena, topic);
    if (!share || !share->prefix || !table.name ||
        strcmp(topic, topic_of_table(layout->arena, share->prefix, table)) != 0) {
        error_fill(err, SQLSTATE_UNDEFINED_TABLE, "no upstream database has the topic \"%s\"",
                   topic);
        error_hint(err, "List each database in the upstream setting, with its topic_prefix.");
        return false;
    }
    if (layout->source->topics && !layout->source->topics->pattern && !has_partitions(layout)) {
        error_fill(err, SQLSTATE_UNDEFINED_TABLE,
                   "the source database has no table for topic \"%s\"", topic);
        error_hint(err, "If its table was dropped, remove the topic from the source's list.");
        return false;
    }
    const Driver *driver = share->connection->driver;
    if (!driver->check_absent)
        return true;
    bool ok = driver->begin(share->connection, PATIENCE_BRIEF, NULL, 0, err) &&
              driver->check_absent(share->connection, table, err);
    driver->end(share->connection);
    return ok;
}

static bool check_layout(const Layout *layout, const UpstreamConfigs *configs, Error *err)
{
    const Schema *schema = &layout->source->schema;
    for (size_t i = 0; i < schema->count; i++) {
        if (strcasecmp(schema->columns[i].name, ROUTER_COLUMN) == 0 ||
            (layout->is_found_by_name && layout->purpose == PURPOSE_REPAIR &&
             !has_partitions(layout) &&
             source_column_options(layout->source, i).origin == COLUMN_SOURCE_TABLE))
            return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                             "nothing tells which tables are routed to the source's topic");
    }
    const char *const *topics;
    size_t topic_count = source_named_topics(layout->source, &topics);
    bool ok = true;
    for (size_t i = 0; ok && i < layout->share_count; i++)
        ok = check_share(layout, &layout->shares[i], err);
    for (size_t i = 0; ok && i < topic_count; i++)
        ok = layout_check_topic(layout, configs, topics[i], err);
    for (size_t i = 0; ok && i < layout->relation_count; i++)
        ok = check_relation(layout, &layout->relations[i], err);
    return ok;
}

static bool read_catalog(const LayoutRequest *request, Layout *layouts, size_t index,
                         Connection *connection, Arena *arena, Error *err)
{
    Catalog *catalog = ARENA_NEW(arena, Catalog, 1);
    catalog->arena = arena;
    if (!connection->driver->list_tables(connection, catalog, err))
        return false;
    for (size_t i = 0; i < catalog->table_count; i++)
        catalog->tables[i].topic_suffix = topic_of_table(arena, "", catalog->tables[i].name);
    for (size_t i = 0; i < request->count; i++) {
        if (layouts[i].shares[index].connection)
            match_want_tables(&layouts[i], &layouts[i].shares[index], catalog, request->table);
    }
    return connection->driver->describe_tables(connection, catalog, err);
}

static bool read_database(const LayoutRequest *request, Layout *layouts, size_t index, Arena *arena,
                          Error *err)
{
    Connection *connection = NULL;
    for (size_t i = 0; !connection && i < request->count; i++)
        connection = layouts[i].shares[index].connection;
    if (!connection)
        return true;
    Patience patience = request->purpose == PURPOSE_REPAIR ? PATIENCE_BRIEF : PATIENCE_COMMAND;
    bool ok = connection->driver->begin(connection, patience, NULL, 0, err) &&
              read_catalog(request, layouts, index, connection, arena, err);
    connection->driver->end(connection);
    return ok;
}

static void clear_error(void *err)
{
    error_clear(err);
}

static bool start_layout(Databases *databases, const SourceDef *source, Purpose purpose,
                         Arena *arena, Layout *layout, Error *err)
{
    size_t count = databases->configs->count;
    *layout = (Layout){ .source = source,
                        .purpose = purpose,
                        .arena = arena,
                        .shares = ARENA_NEW(arena, Share, count),
                        .share_count = count };
    arena_defer(arena, clear_error, &layout->obstacle);
    for (size_t i = 0; i < count; i++) {
        if (config_fits_source(databases->configs, i, source) &&
            !(layout->shares[i].connection = databases_connection(databases, i, err)))
            return false;
    }
    return true;
}

bool layouts_read(Databases *databases, const LayoutRequest *request, Arena *arena, Layout *layouts,
                  Error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < request->count; i++)
        ok =
            start_layout(databases, request->sources[i], request->purpose, arena, &layouts[i], err);
    for (size_t i = 0; ok && i < databases->configs->count; i++)
        ok = read_database(request, layouts, i, arena, err);
    for (Layout *layout = layouts; ok && layout < layouts + request->count; layout++) {
        if (!error_is_set(&layout->obstacle))
            match_add_relations(layout);
        if (error_is_set(&layout->obstacle) ||
            !check_layout(layout, databases->configs, &layout->obstacle))
            continue;
        for (size_t i = 0; i < layout->relation_count && !error_is_set(&layout->obstacle); i++) {
            bind_columns(layout, &layout->relations[i]);
            check_unaltered(layout, &layout->relations[i], &layout->obstacle);
        }
    }
    return ok;
}

Layout *layout_read(Databases *databases, const SourceDef *source, Purpose purpose,
                    const char *table, Arena *arena, Error *err)
{
    Layout *layout = ARENA_NEW(arena, Layout, 1);
    if (!layouts_read(databases, &(LayoutRequest){ purpose, &source, 1, table }, arena, layout,
                      err))
        return NULL;
    if (!error_is_set(&layout->obstacle))
        return layout;
    error_move(err, &layout->obstacle);
    return NULL;
}
