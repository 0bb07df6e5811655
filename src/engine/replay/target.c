/* What a replay needs PostgreSQL for: tables in full mode, live ids, and a scratch schema. */
#include "freshet/base/bytes.h"
#include "freshet/catalog/name.h"
#include "freshet/sink/scratch.h"
#include "freshet/sql/collate.h"
#include "freshet/types/row.h"
#include "replay_internal.h"

typedef struct Copying {
    Replay *replay;
    Bytes mapping;
} Copying;

static void copy_id(void *context, Bytes value, int64_t id)
{
    const Copying *copying = context;
    replay_note_id(copying->replay, copying->mapping, value, id);
}

bool replay_copy_ids(Replay *replay, Error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && replay->options.keeps && i < replay->mappings.count; i++) {
        const IdMapping *mapping = &replay->mappings.items[i];
        ok = scratch_read_ids(replay->options.scratch, mapping, copy_id,
                              &(Copying){ replay, bytes_str(mapping->name.display) }, err);
    }
    return ok;
}

static const char *temporary_name(Replay *replay, const Result *result)
{
    return arena_printf(&replay->arena, "freshet_result_%zu", (size_t)(result - replay->results));
}

/* The source of which the table is a hidden copy; or NULL. */
static const SourceDef *copied_source(const ProjectTable *table)
{
    return table->hidden && table->read_count == 1 ? table->reads[0] : NULL;
}

static bool stage_result(Replay *replay, const Result *result, Error *err)
{
    const Schema *schema = &result->table->plan->schema;
    Value *row = ARENA_NEW(&replay->arena, Value, schema->count);
    Spool spool = { .dir = replay->options.spool_dir };
    RowCursor rows = { .table = result->table, .index = result->rows };
    for (int64_t weight; row_cursor_next(&rows, row, &weight);
         store_maintain(replay->store, false)) {
        while (weight-- > 0)
            spool_put(&spool, (Bytes){ 0 }, rows.at.payload);
    }
    bool ok = scratch_stage(replay->options.scratch, temporary_name(replay, result), schema,
                            copied_source(result->table), &spool, err);
    spool_free(&spool);
    return ok;
}

static const char *stand_in(void *context, Name relation)
{
    Replay *replay = context;
    for (const Result *result = replay->results; result < replay->results + replay->result_count;
         result++) {
        const SourceDef *source = copied_source(result->table);
        if (source ? name_equal(source->name, relation)
                   : result->table->full && name_equal(result->table->def.name, relation))
            return temporary_name(replay, result);
    }
    return NULL;
}

static bool take_cells(void *context, const char *const *cells, Error *err)
{
    Result *result = context;
    Arena *arena = &result->replay->brief;
    const Schema *schema = &result->shape->plan->schema;
    arena_reset(arena);
    Value *row = ARENA_NEW(arena, Value, schema->count);
    for (size_t i = 0; i < schema->count; i++) {
        row[i].null = true;
        if (cells[i] && !value_parse(schema->columns[i].type, bytes_str(cells[i]),
                                     result->table->def.zone, arena, &row[i], err))
            return false;
    }
    result_add(result, row, 1);
    store_maintain(result->replay->store, false);
    return true;
}

static bool compute_result(Replay *replay, Result *result, Error *err)
{
    Arena *arena = &replay->arena;
    Scratch *scratch = replay->options.scratch;
    const ProjectTable *table = result->table;
    const char *name = temporary_name(replay, result);
    const char *sql = query_collate(arena, replay->options.project, table->def.query, err);
    sql = sql ? query_rename(arena, sql, (Renaming){ stand_in, replay }, err) : NULL;
    PlanNode *plan = ARENA_NEW(arena, PlanNode, 1);
    ProjectTable *shape = ARENA_NEW(arena, ProjectTable, 1);
    *shape = (ProjectTable){ .def = table->def, .plan = plan };
    result->shape = shape;
    bool ok = sql && scratch_compute(scratch, name, table, sql, err) &&
              scratch_describe(scratch, name, arena, &plan->schema, err) &&
              (!result->is_shown || scratch_read(scratch, name, take_cells, result, err));
    if (!ok)
        error_context(err, "table \"%s\"", table->def.name.display);
    return ok;
}

static bool keep_mapping(Replay *replay, size_t index, Error *err)
{
    const IdMapping *mapping = &replay->mappings.items[index];
    Column columns[] = { { .name = mapping->value_column, .type = type_of(TYPE_TEXT) },
                         { .name = mapping->id_column, .type = type_of(TYPE_INT8) } };
    Schema schema = { .columns = columns, .count = COUNT_OF(columns) };
    Map *ids = replay_mapping(replay, bytes_str(mapping->name.display));
    Spool spool = { .dir = replay->options.spool_dir };
    Buf row = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&replay->brief)) {
        MapEntry *entries;
        size_t count = map_scan(ids, &cursor, SLICE_EVENTS, &replay->brief, &entries);
        for (size_t i = 0; i < count; i++) {
            row.len = 0;
            row_encode(&schema,
                       (Value[]){ value_of_bytes(entries[i].key),
                                  value_int(take_signed(&entries[i].value)) },
                       &row);
            spool_put(&spool, (Bytes){ 0 }, buf_bytes(&row));
        }
    }
    const char *name = arena_printf(&replay->arena, "freshet_mapping_%zu", index);
    bool ok = scratch_stage(replay->options.scratch, name, &schema, NULL, &spool, err) &&
              scratch_keep(replay->options.scratch, name, mapping->name, err);
    buf_free(&row);
    spool_free(&spool);
    return ok;
}

bool replay_use_target(Replay *replay, Error *err)
{
    const ReplayOptions *options = &replay->options;
    bool ok = true;
    for (Result *result = replay->results; ok && result < replay->results + replay->result_count;
         result++) {
        bool is_kept = options->keeps && result->is_shown;
        if (result->table->full)
            ok = compute_result(replay, result, err);
        else if (is_kept || result->table->hidden)
            ok = stage_result(replay, result, err);
        ok = ok && (!is_kept || scratch_keep(options->scratch, temporary_name(replay, result),
                                             result->table->def.name, err));
    }
    for (size_t i = 0; ok && options->keeps && i < replay->mappings.count; i++)
        ok = keep_mapping(replay, i, err);
    return ok && replay_check(replay, err) && scratch_commit(options->scratch, err);
}
