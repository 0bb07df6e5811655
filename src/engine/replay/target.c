/* Every result that PostgreSQL needs goes into a temporary table, all in one transaction. */
#include "target.h"

#include "freshet/catalog/name.h"
#include "freshet/sql/collate.h"
#include "freshet/state/map.h"
#include "freshet/types/row.h"
#include "ids.h"

typedef struct TargetUse {
    Steps *steps;
    ReplayTables *connection;
    Store *store;
    Arena *arena;
    const ProjectTable *reader; /* the table whose query is being run */
} TargetUse;

/* Each mapping that a replayed table uses, as the first such table defines it. */
static IdMappings list_mappings(const Steps *steps, Arena *arena)
{
    IdMappings all = { 0 };
    for (size_t t = 0; t < steps->table_count; t++) {
        const IdMappings *own = &steps->tables[t].node.spec->def.mappings;
        for (size_t i = 0; i < own->count; i++) {
            size_t count = all.count;
            id_mappings_add(arena, &all, own->items[i].name);
            if (all.count > count)
                all.items[count] = own->items[i];
        }
    }
    return all;
}

typedef struct IdCopy {
    Store *store;
    Bytes mapping;
} IdCopy;

static void copy_id(void *context, Bytes value, int64_t id)
{
    const IdCopy *copy = context;
    replay_ids_put(copy->store, copy->mapping, value, id);
}

bool replay_copy_live_ids(const Steps *steps, Error *err)
{
    if (!steps->options->keeps)
        return true;
    Arena arena = { 0 };
    IdMappings mappings = list_mappings(steps, &arena);
    bool ok = true;
    for (size_t i = 0; ok && i < mappings.count; i++) {
        IdCopy copy = { steps->dataflow->store, bytes_str(mappings.items[i].name.display) };
        ok = replay_tables_read_ids(steps->options->replay_tables, &mappings.items[i], copy_id,
                                    &copy, err);
    }
    arena_free(&arena);
    return ok;
}

static const char *temporary_name(const TargetUse *use, const ReplayedTable *table)
{
    return arena_printf(use->arena, "freshet_result_%zu", (size_t)(table - use->steps->tables));
}

/* The source or table of which this is a hidden copy; or NULL. */
static const SourceDef *copied_relation(const ProjectTable *spec)
{
    return spec->hidden && spec->read_count == 1 ? spec->reads[0] : NULL;
}

static bool stage_rows(const TargetUse *use, const ReplayedTable *table, Error *err)
{
    const ProjectTable *spec = table->node.spec;
    const Schema *schema = &spec->plan->schema;
    Value *row = ARENA_NEW(use->arena, Value, schema->count);
    Spool spool = { .dir = use->steps->options->spool_dir };
    RowCursor rows = row_cursor_of(&table->output);
    for (int64_t weight; row_cursor_next(&rows, row, &weight);) {
        while (weight-- > 0)
            spool_put(&spool, (Bytes){ 0 }, rows.at.payload);
    }
    bool ok = replay_tables_stage(use->connection, temporary_name(use, table), schema,
                                  copied_relation(spec), &spool, err);
    spool_free(&spool);
    return ok;
}

/* Each table has its own copies, which may lack the columns that it does not read. */
static bool is_own_copy(const TargetUse *use, const ProjectTable *copy)
{
    const ProjectTable *tables = use->steps->options->project->tables;
    for (size_t i = 0; i < use->reader->full_input_count; i++) {
        if (name_equal(tables[use->reader->full_inputs[i]].def.name, copy->def.name))
            return true;
    }
    return false;
}

/* The temporary table that holds the rows of a relation which a query in full mode names. */
static const char *temporary_table_for(void *context, Name relation)
{
    const TargetUse *use = context;
    for (size_t i = 0; i < use->steps->table_count; i++) {
        const ProjectTable *spec = use->steps->tables[i].node.spec;
        const SourceDef *copied = copied_relation(spec);
        if (copied ? name_equal(copied->name, relation) && is_own_copy(use, spec)
                   : spec->full && name_equal(spec->def.name, relation))
            return temporary_name(use, &use->steps->tables[i]);
    }
    return NULL;
}

typedef struct RowReader {
    SortedRows *rows;
    Arena arena;
    Buf encoded;
} RowReader;

static bool take_cells(void *context, const char *const *cells, Error *err)
{
    RowReader *reader = context;
    const ProjectTable *table = reader->rows->table;
    const Schema *schema = &table->plan->schema;
    arena_reset(&reader->arena);
    Value *row = ARENA_NEW(&reader->arena, Value, schema->count);
    for (size_t i = 0; i < schema->count; i++) {
        row[i].null = true;
        if (cells[i] && !value_parse(schema->columns[i].type, bytes_str(cells[i]), table->def.zone,
                                     &reader->arena, &row[i], err))
            return false;
    }
    reader->encoded.len = 0;
    row_encode(schema, row, &reader->encoded);
    Output output = sorted_rows_output(reader->rows);
    output.write(output.context, 0,
                 &(RowChange){ ROW_INSERTED, .after = buf_bytes(&reader->encoded) }, 1);
    return true;
}

/* Only PostgreSQL knows the columns of a table in full mode, so its output is set up anew. */
static bool read_rows(const TargetUse *use, ReplayedTable *table, const char *name, Error *err)
{
    PlanNode *plan = ARENA_NEW(use->arena, PlanNode, 1);
    ProjectTable *described = ARENA_NEW(use->arena, ProjectTable, 1);
    *described = (ProjectTable){ .def = table->node.spec->def, .plan = plan };
    if (!replay_tables_describe(use->connection, name, use->arena, &plan->schema, err))
        return false;
    sorted_rows_close(&table->output);
    sorted_rows_open(&table->output, described, use->store, name, 1);

    RowReader reader = { .rows = &table->output };
    bool ok =
        !table->is_shown || replay_tables_read(use->connection, name, take_cells, &reader, err);
    arena_free(&reader.arena);
    buf_free(&reader.encoded);
    return ok;
}

static bool run_full_query(TargetUse *use, ReplayedTable *table, Error *err)
{
    const ProjectTable *spec = table->node.spec;
    const char *name = temporary_name(use, table);
    use->reader = spec;
    const char *sql = query_collate(use->arena, use->steps->options->project, spec->def.query, err);
    sql = sql ? query_rename_relations(use->arena, sql,
                                       (RelationRenaming){ temporary_table_for, use }, err)
              : NULL;
    bool ok = sql && replay_tables_compute(use->connection, name, spec, sql, err) &&
              read_rows(use, table, name, err);
    if (!ok)
        error_context(err, "table \"%s\"", spec->def.name.display);
    return ok;
}

static void spool_mapping(const TargetUse *use, const IdMapping *mapping, const Schema *schema,
                          Spool *spool)
{
    Map *ids = replay_ids_mapping(use->store, bytes_str(mapping->name.display));
    Arena scratch = { 0 };
    Buf row = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&scratch)) {
        MapEntry *entries;
        size_t count = map_scan(ids, &cursor, DELTA_ROWS, &scratch, &entries);
        for (size_t i = 0; i < count; i++) {
            Value values[] = { value_of_bytes(entries[i].key),
                               value_int(take_signed(&entries[i].value)) };
            row.len = 0;
            row_encode(schema, values, &row);
            spool_put(spool, (Bytes){ 0 }, buf_bytes(&row));
        }
    }
    buf_free(&row);
    arena_free(&scratch);
}

static bool keep_mapping(const TargetUse *use, const IdMapping *mapping, size_t number, Error *err)
{
    Column columns[] = { { .name = mapping->value_column, .type = type_of(TYPE_TEXT) },
                         { .name = mapping->id_column, .type = type_of(TYPE_INT8) } };
    Schema schema = { .columns = columns, .count = COUNT_OF(columns) };
    Spool spool = { .dir = use->steps->options->spool_dir };
    spool_mapping(use, mapping, &schema, &spool);
    const char *name = arena_printf(use->arena, "freshet_mapping_%zu", number);
    bool ok = replay_tables_stage(use->connection, name, &schema, NULL, &spool, err) &&
              replay_tables_keep(use->connection, name, mapping->name, err);
    spool_free(&spool);
    return ok;
}

static bool write_table(TargetUse *use, ReplayedTable *table, Error *err)
{
    const ProjectTable *spec = table->node.spec;
    bool is_kept = use->steps->options->keeps && table->is_shown;
    bool ok = true;
    if (spec->full)
        ok = run_full_query(use, table, err);
    else if (is_kept || spec->hidden)
        ok = stage_rows(use, table, err);
    return ok && (!is_kept || replay_tables_keep(use->connection, temporary_name(use, table),
                                                 spec->def.name, err));
}

bool replay_use_target(Steps *steps, Arena *arena, Error *err)
{
    TargetUse use = { steps, steps->options->replay_tables, steps->dataflow->store, arena, NULL };
    bool ok = true;
    for (size_t i = 0; ok && i < steps->table_count; i++)
        ok = write_table(&use, &steps->tables[i], err);
    IdMappings mappings = list_mappings(steps, arena);
    for (size_t i = 0; ok && steps->options->keeps && i < mappings.count; i++)
        ok = keep_mapping(&use, &mappings.items[i], i, err);
    return ok && store_check(use.store, err) && replay_tables_commit(use.connection, err);
}
