/*
 * PostgreSQL computes a table afresh, in temporary tables: the sources' rows are copied in, and
 * then the query of each table on the way is run over those before it.
 *
 * An incremental table's query is given Freshet's order of ties. A full table's is run as the
 * worker runs it. Whatever could still make two right answers differ is noted as a doubt.
 */
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/collate.h"
#include "freshet/sql/restate.h"
#include "freshet/types/zone.h"
#include "session_internal.h"

typedef struct Recomputation {
    Audit *audit;
    Pg *pg;
    const Comparison *comparison;
    const char *clock;
    const char *collation; /* the project's override, if this attempt uses it */
    bool break_ties;
    Recomputed *result;
    Error *err;
} Recomputation;

static void doubt(Recomputation *c, const ProjectTable *table, const char *cause,
                  const char *detail)
{
    bool is_own = table == c->comparison->spec;
    if (!c->result->doubt)
        c->result->doubt = arena_printf(
            &c->pg->arena, "%s %s%s",
            is_own ? "the query"
                   : arena_printf(&c->pg->arena, "the query of \"%s\"", table->def.name.display),
            cause, detail);
}

/* Without a plan, the arguments' types are not known. */
static bool may_sum(const References *references)
{
    for (size_t i = 0; i < references->function_count; i++) {
        const char *name = references->functions[i].name;
        const Aggregate *aggregate;
        for (size_t n = 0; (aggregate = aggregate_at(n)); n++) {
            if (aggregate->kind == AGGREGATE_FOLD && aggregate->result == TYPE_FLOAT8 &&
                strcmp(aggregate->name, name) == 0)
                return true;
        }
    }
    return false;
}

static void add_caveats(Recomputation *c, const ProjectTable *table, const Restated *query)
{
    const PlanNode *plan = table->full ? table->full->plan : table->plan;
    Leeway leeway = plan ? plan_leeway(plan) : (Leeway){ 0 };
    c->result->sums_floats |=
        table->full && !plan ? may_sum(&table->full->references) : leeway.sums_floats;
    if (table->full && table->full->varies)
        doubt(c, table, "reads the clock, an external relation or a function that may be volatile",
              ", so its result can have changed since the refresh");
    if (query->loose_ties)
        doubt(c, table, "may meet tied rows in another order, in ", query->loose_ties);
    if (leeway.numbers_copies)
        doubt(c, table, "may number equal rows in another order", "");
    if (leeway.sums_floats)
        doubt(c, table, CAVEAT_FLOATS, "");
    if (leeway.picks_spellings)
        doubt(c, table, "may go on with another of several equal values, such as 1.0 and 1.00", "");
    if (!table->uses_default_collation || !c->comparison->project->collation_override)
        return;
    if (!c->collation)
        doubt(c, table, "depends on the \"collation\" setting, which PostgreSQL could not be given",
              "");
    if (!table->full && plan_orders_jsonb(plan, true))
        doubt(c, table,
              "orders jsonb, which PostgreSQL does only by the target's default collation", "");
}

static const char *staged_name(Recomputation *c, const StagedRelation *staged)
{
    return arena_printf(&c->pg->arena, "pg_temp.freshet_verify_%zu", staged->number);
}

static const char *create_table(Recomputation *c, const char *relation, const Schema *schema,
                                const char *collation)
{
    const char *columns = columns_definitions(c->pg, schema, collation, c->err);
    return columns ? arena_printf(&c->pg->arena, "CREATE TEMP TABLE %s (%s)", relation, columns)
                   : NULL;
}

static const char *drop_row_key(Pg *pg, const char *relation)
{
    return arena_printf(&pg->arena, "ALTER TABLE %s DROP freshet_key", relation);
}

/* `SELECT id, name ... GROUP BY id` needs the primary key. */
static bool add_key(Recomputation *c, const char *relation, const SourceDef *def)
{
    Pg *pg = c->pg;
    const char *key = NULL;
    for (size_t i = 0; i < def->key_count; i++) {
        const Column *column = &def->schema.columns[def->key[i]];
        if (column->nullable)
            return true;
        const char *name = pg_identifier(pg, column->name);
        key = key ? arena_printf(&pg->arena, "%s, %s", key, name) : name;
    }
    return !key ||
           pg_run(pg,
                  arena_printf(&pg->arena, "ALTER TABLE %s ADD PRIMARY KEY (%s)", relation, key),
                  c->err);
}

static bool fill_from_source(Recomputation *c, const StagedRelation *staged,
                             const SourceDef *source)
{
    const Comparison *comparison = c->comparison;
    const char *create =
        create_table(c, staged_name(c, staged), &source->schema, staged->collation);
    Spool rows = { .dir = comparison->spool_dir };
    bool ok = create && pg_run(c->pg, create, c->err) &&
              comparison->spool_source(comparison->context, source, &rows, c->err) &&
              rows_copy(c->pg, staged_name(c, staged), &source->schema, &rows, c->err);
    spool_free(&rows);
    return ok && pg_run(c->pg, drop_row_key(c->pg, staged_name(c, staged)), c->err) &&
           add_key(c, staged_name(c, staged), source);
}

static const char *stage(Recomputation *c, Name name, const char *collation);

static const char *stage_input(void *context, Name name)
{
    Recomputation *c = context;
    return error_is_set(c->err) ? NULL : stage(c, name, c->collation);
}

static bool run_full(Recomputation *c, const char *relation, const ProjectTable *table,
                     const char *sql)
{
    static const char defaults[] =
        "RESET datestyle; RESET intervalstyle; RESET extra_float_digits; RESET bytea_output;"
        "SET LOCAL search_path TO DEFAULT;"
        "SELECT pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ',"
        "  nullif(pg_catalog.current_setting('search_path'), ''), 'freshet'), true)";
    Pg *pg = c->pg;
    sql = arena_printf(&pg->arena, "CREATE TEMP TABLE %s %s AS SELECT * FROM (%s) query", relation,
                       full_query_column_list(pg, table->full), sql);
    return pg_run(pg, defaults, c->err) && pg_run_with(pg, sql, NULL, 0, c->err);
}

static bool run_incremental(Recomputation *c, const StagedRelation *staged,
                            const ProjectTable *table, const char *sql)
{
    Pg *pg = c->pg;
    const char *create =
        create_table(c, staged_name(c, staged), &table->plan->schema, staged->collation);
    sql = arena_printf(&pg->arena, "INSERT INTO %s SELECT * FROM (%s) query",
                       staged_name(c, staged), sql);
    return create && pg_run(pg, create, c->err) &&
           pg_run(pg, drop_row_key(pg, staged_name(c, staged)), c->err) &&
           pg_use_plain_formats(pg, c->err) &&
           pg_run(pg, "SET LOCAL search_path = freshet, pg_catalog", c->err) &&
           pg_run_with(pg, sql, NULL, 0, c->err) &&
           (table == c->comparison->spec || add_key(c, staged_name(c, staged), table->relation));
}

static bool fill_from_query(Recomputation *c, const StagedRelation *staged,
                            const ProjectTable *table)
{
    Pg *pg = c->pg;
    RestateOptions options = { .text = table->def.query,
                               .renaming = { stage_input, c },
                               .clock = c->clock,
                               .break_ties = c->break_ties && !table->full };
    Restated query;
    if (c->collation)
        options.text = query_collate(&pg->arena, c->comparison->project, options.text, c->err);
    if (!options.text || !query_restate(&pg->arena, &options, &query, c->err) ||
        error_is_set(c->err))
        return false;
    add_caveats(c, table, &query);
    return PG_RUN(pg, "SELECT set_config('timezone', $1, true)", c->err,
                  zone_name(table->def.zone)) &&
           (table->full ? run_full(c, staged_name(c, staged), table, query.sql)
                        : run_incremental(c, staged, table, query.sql)) &&
           pg_run(pg, "SET LOCAL search_path = pg_catalog", c->err);
}

/* The temporary table that stands for a relation. NULL for an external one, and on failure. */
static const char *stage(Recomputation *c, Name name, const char *collation)
{
    for (size_t i = 0; i < c->audit->staged_count; i++) {
        if (name_equal(c->audit->staged[i].name, name) &&
            c->audit->staged[i].collation == collation)
            return staged_name(c, &c->audit->staged[i]);
    }
    const Project *project = c->comparison->project;
    const SourceDef *source = project_source_named(project, name);
    const ProjectTable *table = project_table_named(project, name);
    if (!source && !table)
        return NULL;

    Arena *arena = &c->pg->arena;
    StagedRelation staged = { name, collation, c->audit->staged_count };
    *MEM_PUSH(c->audit->staged, c->audit->staged_count) = staged;
    bool ok =
        (source ? fill_from_source(c, &staged, source) : fill_from_query(c, &staged, table)) &&
        (table == c->comparison->spec ||
         pg_run(c->pg, arena_printf(arena, "ANALYZE %s", staged_name(c, &staged)), c->err));
    return ok ? staged_name(c, &staged) : NULL;
}

/* Leaves the collation NULL if there is no override, or the target lacks it. */
static bool find_override(Recomputation *c)
{
    const Collation *override = c->comparison->project->collation_override;
    const char *found = NULL;
    if (override && !columns_find_collation(c->pg, override, &found, c->err))
        return false;
    c->collation = found ? collation_usual_name(override) : NULL;
    return true;
}

bool verify_stage_sources(Audit *audit, const Comparison *comparison, Error *err)
{
    const TargetTable *table = comparison->table;
    Recomputation c = { .audit = audit, .pg = &audit->pg, .comparison = comparison, .err = err };
    audit->staged_count = audit->kept_count;
    bool ok = find_override(&c);
    for (size_t i = 0; ok && i < table->source_count; i++)
        ok = stage(&c, table->sources[i]->name, c.collation);
    audit->kept_count = audit->staged_count;
    return ok;
}

static bool in_class(const Error *err, const char *class)
{
    return strncmp(err->sqlstate, class, 2) == 0;
}

/* Whether the error is the query's own, and not one of the server, the connection or the role. */
static bool is_query_error(const Error *err)
{
    static const char *const classes[] = { "0A", "21", "22", "23", "42", "54", "P0" };
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (in_class(err, classes[i]))
            return !error_is(err, "42501");
    }
    return false;
}

static const char *explain_failure(Recomputation *c)
{
    const Project *project = c->comparison->project;
    bool skips = false;
    for (size_t i = 0; i < project->table_count; i++) {
        for (size_t n = 0; n < c->audit->staged_count; n++)
            skips |= project->tables[i].def.on_error == ON_ERROR_SKIP &&
                     name_equal(project->tables[i].def.name, c->audit->staged[n].name);
    }
    return arena_printf(&c->pg->arena, "the query fails in %s%s", c->err->message,
                        skips && in_class(c->err, "22")
                            ? "; on_error = \"skip\" leaves such rows out, which PostgreSQL cannot"
                            : "");
}

/*
 * PostgreSQL may refuse what was added to the query: a collation can clash with another column's,
 * and json has no order. So there are up to four attempts, each with less.
 */
bool verify_recompute(Audit *audit, const Comparison *comparison, int64_t clock_us, Recomputed *out,
                      Error *err)
{
    Pg *pg = &audit->pg;
    Recomputation c = {
        .audit = audit, .pg = pg, .comparison = comparison, .result = out, .err = err
    };
    c.clock =
        arena_printf(&pg->arena, "timestamptz '2000-01-01 UTC' + interval '%lld microseconds'",
                     (long long)clock_us);
    if (!find_override(&c) ||
        !pg_run(pg, "SET LOCAL freshet.add_ids = off; SAVEPOINT attempt", err))
        return false;
    const char *override = c.collation;
    for (int attempt = 0; attempt < (override ? 4 : 2); attempt++) {
        *out = (Recomputed){ .doubt = comparison->doubt };
        c.collation = attempt < 2 ? override : NULL;
        c.break_ties = attempt % 2 == 0;
        audit->staged_count = audit->kept_count;
        out->relation = stage(&c, comparison->spec->def.name, c.collation);
        if (out->relation || !is_query_error(err))
            return out->relation != NULL;
        out->doubt = explain_failure(&c);
        bool is_final = !in_class(err, "42");
        error_clear(err);
        if (!pg_run(pg, "ROLLBACK TO attempt", err))
            return false;
        if (is_final)
            break;
    }
    return true;
}
