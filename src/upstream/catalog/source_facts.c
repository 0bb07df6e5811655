/* Turns layouts into TableFacts. */
#include "source_facts.h"

#include <stdlib.h>

#include "declaration.h"
#include "freshet/upstream/table_facts.h"

/* With several databases, a subject names its own. */
static void add_fact(const Layout *layout, const Relation *relation, Fact fact, Facts *facts)
{
    const char *prefix = relation->connection->config->topic_prefix;
    if (prefix &&
        layout->relations[0].connection != layout->relations[layout->relation_count - 1].connection)
        fact.subject = arena_printf(layout->arena, "%s.%s", prefix, fact.subject);
    facts_add(facts, layout->arena, fact.kind, fact.subject, fact.value);
}

static void add_facts(const Layout *layout, const Relation *relation, Facts own, Facts *facts)
{
    for (size_t i = 0; i < own.count; i++)
        add_fact(layout, relation, own.items[i], facts);
}

static void add_column_facts(const Layout *layout, const Relation *relation, size_t index,
                             Facts *facts)
{
    const SourceDef *source = layout->source;
    const CatalogColumn *column = relation->columns[index].upstream;
    const char *subject = arena_printf(layout->arena, "%s.%s",
                                       table_label(layout->arena, table_root(relation->table)),
                                       source->schema.columns[index].name);
    add_fact(layout, relation, (Fact){ FACT_COLUMN, subject, column ? column->version : "" },
             facts);
    if (!column)
        return;
    add_facts(layout, relation, column->facts, facts);
    for (size_t i = 0; column->collation && i < source->key_count; i++) {
        if (source->key[i] == index)
            add_fact(layout, relation, (Fact){ FACT_COLLATION, subject, column->collation }, facts);
    }
}

Bytes layout_fingerprint(const Layout *layout, Arena *arena)
{
    Facts facts = { 0 };
    for (size_t n = 0; n < layout->relation_count; n++) {
        const Relation *relation = &layout->relations[n];
        for (size_t i = 0; i < relation->leaf_count; i++)
            add_facts(layout, relation, relation->leaves[i].table->facts, &facts);
        for (size_t i = 0; i < layout->source->schema.count; i++)
            add_column_facts(layout, relation, i, &facts);
    }
    for (size_t i = 0; i < layout->excluded_count; i++)
        facts_add(&facts, layout->arena, FACT_EXCLUDED, layout->excluded[i], "");
    return fingerprint_encode(&facts, arena);
}

static const char **copy_texts(Arena *arena, const char *const *texts, size_t count)
{
    const char **copies = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        copies[i] = arena_strdup(arena, texts[i]);
    return copies;
}

static void add_table_names(const CatalogTable *table, Arena *arena, TableFacts *facts)
{
    *ARENA_PUSH(arena, facts->tables, facts->table_count) = table_label(arena, table);
    for (size_t i = 0; i < table->partition_count; i++)
        add_table_names(table->partitions[i], arena, facts);
}

static void add_names(const Layout *layout, Arena *arena, TableFacts *facts)
{
    for (size_t n = 0; n < layout->relation_count; n++) {
        const CatalogTable *table = layout->relations[n].table;
        const CatalogTable *previous = n ? layout->relations[n - 1].table : NULL;
        /* Events may name the root, although its partitions are read one by one. */
        if (table->parent && (!previous || table_root(previous) != table_root(table)))
            *ARENA_PUSH(arena, facts->tables, facts->table_count) =
                table_label(arena, table_root(table));
        add_table_names(table, arena, facts);
    }
    facts->excluded = copy_texts(arena, layout->excluded, layout->excluded_count);
    facts->excluded_count = layout->excluded_count;
}

/* Of several shards, the one with the most labels is the first to have been migrated. */
static void add_enums(const Layout *layout, Arena *arena, TableFacts *facts)
{
    for (size_t i = 0; i < layout->source->schema.count; i++) {
        const CatalogColumn *longest = NULL;
        for (size_t n = 0; n < layout->relation_count; n++) {
            const CatalogColumn *column = layout->relations[n].columns[i].upstream;
            if (column && column->label_count > (longest ? longest->label_count : 0))
                longest = column;
        }
        if (longest && type_is_enum(layout->source->schema.columns[i].type.id))
            *ARENA_PUSH(arena, facts->enums, facts->enum_count) =
                (EnumLabels){ i, copy_texts(arena, longest->labels, longest->label_count),
                              longest->label_count };
    }
}

static bool has_many_rows(const Layout *layout)
{
    for (size_t n = 0; n < layout->relation_count; n++) {
        for (size_t i = 0; i < layout->relations[n].leaf_count; i++) {
            if (layout->relations[n].leaves[i].table->has_many_rows)
                return true;
        }
    }
    return false;
}

static void fill_facts(Layout *layout, Arena *arena, TableFacts *facts)
{
    if (error_is_set(&layout->obstacle)) {
        error_move(&facts->obstacle, &layout->obstacle);
        return;
    }
    if (declaration_check(layout, &facts->mismatch))
        declaration_check_units(layout, &facts->mismatch_if_bare);
    facts->fingerprint = layout_fingerprint(layout, arena);
    facts->is_found_by_name = layout->is_found_by_name;
    facts->is_empty = !has_many_rows(layout);
    if (layout->unreported_writes)
        facts->unreported_writes = arena_strdup(arena, layout->unreported_writes);
    add_names(layout, arena, facts);
    add_enums(layout, arena, facts);
}

/* Appends a SELECT that gives `number` if the source has a row in that database. */
static void put_probes(const Layout *layout, const Connection *connection, size_t number, Buf *sql)
{
    for (size_t i = 0; i < layout->relation_count; i++) {
        if (layout->relations[i].connection == connection)
            buf_printf(sql, "%s(SELECT %zu FROM %s t LIMIT 1)", sql->len ? " UNION ALL " : "",
                       number,
                       connection->driver->table_sql(layout->arena, layout->relations[i].table));
    }
}

static bool run_probes(Connection *connection, const char *sql, TableFacts *facts, Error *err)
{
    const Driver *driver = connection->driver;
    const Bytes *fields = NULL;
    bool ok = driver->begin(connection, PATIENCE_BRIEF, NULL, 0, err) &&
              driver->query(connection, sql, err);
    while (ok && (ok = driver->next(connection, &fields, err)) && fields)
        facts[strtoul((const char *)fields[0].data, NULL, 10)].is_empty = false;
    driver->end(connection);
    return ok;
}

/* If a table is locked or was just dropped, no source in its database is known to be empty. */
static void find_empty(Connection *connection, size_t index, const Layout *layouts, size_t count,
                       TableFacts *facts)
{
    Buf sql = { 0 };
    Error ignored = { 0 };
    for (size_t i = 0; i < count; i++) {
        if (facts[i].is_empty)
            put_probes(&layouts[i], connection, i, &sql);
    }
    if (sql.len && !run_probes(connection, buf_str(&sql), facts, &ignored)) {
        for (size_t i = 0; i < count; i++)
            facts[i].is_empty &= !layouts[i].shares[index].connection;
    }
    error_clear(&ignored);
    buf_free(&sql);
}

bool table_facts_read(Databases *databases, const SourceDef *const *sources, size_t count,
                      Arena *arena, TableFacts *facts, Error *err)
{
    Arena scratch = { 0 };
    Layout *layouts = ARENA_NEW(&scratch, Layout, count);
    LayoutRequest request = { PURPOSE_REPAIR, sources, count, NULL };
    bool ok = layouts_read(databases, &request, &scratch, layouts, err);
    for (size_t i = 0; i < count; i++) {
        facts[i] = (TableFacts){ 0 };
        if (ok)
            fill_facts(&layouts[i], arena, &facts[i]);
    }
    for (size_t i = 0; ok && i < databases->configs->count; i++)
        find_empty(databases->connections[i], i, layouts, count, facts);
    arena_free(&scratch);
    return ok;
}

void table_facts_clear(TableFacts *facts)
{
    error_clear(&facts->obstacle);
    error_clear(&facts->mismatch);
    error_clear(&facts->mismatch_if_bare);
}
