/*
 * Has PostgreSQL compute a table from scratch, in temporary tables. The sources' rows are copied
 * in, and then the query of each table that it depends on is run, ending with its own.
 *
 * An incremental table's query is rewritten to break ties as Freshet does. A full-mode table's is
 * run as the worker runs it. Whatever could still make two correct answers differ is noted as a
 * caveat, and turns a difference into an inconclusive verdict.
 */
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/cast_types.h"
#include "freshet/sql/collate.h"
#include "freshet/sql/verify_sql.h"
#include "freshet/types/zone.h"
#include "session_internal.h"
#include "sink/destination/full_query.h"
#include "sink/rows/columns.h"
#include "sink/rows/temp_table.h"

typedef struct Recomputation {
    VerifySession *verify_session;
    Pg *pg;
    const TableComparison *comparison;
    const char *clock;
    const char *collation; /* the project's override, if this attempt uses it */
    bool break_ties;
    Recomputed *result;
    Error *err;
} Recomputation;

static void add_caveat(Recomputation *recomputation, const ProjectTable *table, const char *cause,
                       const char *detail)
{
    bool is_own = table == recomputation->comparison->spec;
    if (!recomputation->result->caveat)
        recomputation->result->caveat =
            arena_printf(&recomputation->pg->arena, "%s %s%s",
                         is_own ? "the query"
                                : arena_printf(&recomputation->pg->arena, "the query of \"%s\"",
                                               table->def.name.display),
                         cause, detail);
}

/*
 * Whether the query calls an aggregate that may add floats. Without a plan, the types of its
 * arguments are not known.
 */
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

static void add_caveats(Recomputation *recomputation, const ProjectTable *table,
                        const VerifySql *query)
{
    const PlanNode *plan = table->full ? table->full->plan : table->plan;
    Nondeterminism nondeterminism = plan ? plan_nondeterminism(plan) : (Nondeterminism){ 0 };
    recomputation->result->sums_floats |=
        table->full && !plan ? may_sum(&table->full->references) : nondeterminism.sums_floats;
    if (table->full && table->full->varies)
        add_caveat(recomputation, table,
                   "reads the clock, an external relation or a function that may be volatile",
                   ", so its result can have changed since the refresh");
    if (query->unbroken_ties)
        add_caveat(recomputation, table, "may meet tied rows in another order, in ",
                   query->unbroken_ties);
    if (nondeterminism.numbers_duplicates)
        add_caveat(recomputation, table, "may number equal rows in another order", "");
    if (nondeterminism.sums_floats)
        add_caveat(recomputation, table, CAVEAT_FLOATS, "");
    if (nondeterminism.picks_representation)
        add_caveat(recomputation, table,
                   "may go on with another of several equal values, such as 1.0 and 1.00", "");
    if (!table->uses_default_collation || !recomputation->comparison->project->collation_override)
        return;
    if (!recomputation->collation)
        add_caveat(recomputation, table,
                   "depends on the \"collation\" setting, which PostgreSQL could not be given", "");
    if (!table->full && plan_orders_jsonb(plan, true))
        add_caveat(recomputation, table,
                   "orders jsonb, which PostgreSQL does only by the target's default collation",
                   "");
}

static const char *bare_name(Recomputation *recomputation, const StagedRelation *staged)
{
    return arena_printf(&recomputation->pg->arena, "freshet_verify_%zu", staged->number);
}

static const char *staged_name(Recomputation *recomputation, const StagedRelation *staged)
{
    return arena_printf(&recomputation->pg->arena, "pg_temp.%s", bare_name(recomputation, staged));
}

/* The number of columns in the relation's key, or 0 if one is nullable, as no primary key's is. */
static size_t primary_key_count(const SourceDef *relation)
{
    for (size_t i = 0; i < relation->key_count; i++) {
        if (relation->schema.columns[relation->key[i]].nullable)
            return 0;
    }
    return relation->key_count;
}

static bool in_class(const Error *err, const char *class)
{
    return strncmp(err->sqlstate, class, 2) == 0;
}

/*
 * Has PostgreSQL compute a generated column where the mirror has no value. If that fails for some
 * row, the column stays as it is: in a table that reads it, that row fails too.
 */
static bool compute_column(Recomputation *recomputation, const char *table, const SourceDef *source,
                           size_t column)
{
    Pg *pg = recomputation->pg;
    Error *err = recomputation->err;
    const char *name = pg_identifier(pg, source->schema.columns[column].name);
    const char *value = source->column_options[column].generated_as;
    const char *update =
        arena_printf(&pg->arena, "UPDATE pg_temp.%s AS %s SET %s = (%s) WHERE %s IS NULL", table,
                     pg_identifier(pg, source->name.name), name, value, name);
    const TypeSet *casts = query_cast_types(&pg->arena, &recomputation->comparison->project->types,
                                            arena_printf(&pg->arena, "SELECT (%s)", value));
    if (!target_types_provide(pg, casts, TYPES_TRIAL, err) ||
        !pg_run(pg, "SAVEPOINT generating", err))
        return false;
    if (pg_run_with(pg, update, NULL, 0, err))
        return pg_run(pg, "RELEASE generating", err);
    if (!in_class(err, "22"))
        return false;
    error_clear(err);
    return pg_run(pg, "ROLLBACK TO generating; RELEASE generating", err);
}

static bool fill_from_source(Recomputation *recomputation, const StagedRelation *staged,
                             const SourceDef *source)
{
    const TableComparison *comparison = recomputation->comparison;
    StagedTable table = { .name = bare_name(recomputation, staged),
                          .schema = &source->schema,
                          .key = source->key,
                          .key_count = primary_key_count(source),
                          .rows.dir = comparison->spool_dir,
                          .collation = staged->collation,
                          .is_trial = true };
    bool ok =
        comparison->spool_source(comparison->context, source, &table.rows, recomputation->err) &&
        temp_table_stage(recomputation->pg, &table, recomputation->err);
    spool_free(&table.rows);
    for (size_t i = 0; ok && i < source->schema.count; i++)
        ok = source_column_options(source, i).origin != COLUMN_GENERATED ||
             compute_column(recomputation, table.name, source, i);
    return ok;
}

static const char *stage(Recomputation *recomputation, Name name, const char *collation);

static const char *stage_input(void *context, Name name)
{
    Recomputation *recomputation = context;
    return error_is_set(recomputation->err) ? NULL
                                            : stage(recomputation, name, recomputation->collation);
}

/* The worker runs a full-mode query with the server's own formats, and not with Freshet's. */
static bool run_full(Recomputation *recomputation, const StagedRelation *staged,
                     const ProjectTable *table, const char *sql)
{
    static const char reset_formats[] =
        "RESET datestyle; RESET intervalstyle; RESET extra_float_digits; RESET bytea_output";
    return pg_run(recomputation->pg, reset_formats, recomputation->err) &&
           full_query_run_into(recomputation->pg, staged_name(recomputation, staged), table, sql,
                               recomputation->err);
}

static bool run_incremental(Recomputation *recomputation, const StagedRelation *staged,
                            const ProjectTable *table, const char *sql)
{
    Pg *pg = recomputation->pg;
    const char *name = bare_name(recomputation, staged);
    const SourceDef *relation = table->relation;
    sql = arena_printf(&pg->arena, "INSERT INTO pg_temp.%s SELECT * FROM (%s) query", name, sql);
    return PG_RUN(pg, "SELECT set_config('timezone', $1, true)", recomputation->err,
                  zone_name(table->def.zone)) &&
           temp_table_create(pg, name, &table->plan->schema, staged->collation,
                             recomputation->err) &&
           pg_use_plain_formats(pg, recomputation->err) &&
           pg_runf(pg, recomputation->err, "SET LOCAL search_path = freshet, pg_catalog%s",
                   recomputation->comparison->project->types.count ? ", public" : "") &&
           target_types_find_operators(pg, recomputation->err) &&
           pg_run_with(pg, sql, NULL, 0, recomputation->err) &&
           pg_restore_search_path(pg, recomputation->err) &&
           (table == recomputation->comparison->spec ||
            temp_table_add_key(pg, name, &relation->schema, relation->key,
                               primary_key_count(relation), recomputation->err));
}

static bool fill_from_query(Recomputation *recomputation, const StagedRelation *staged,
                            const ProjectTable *table)
{
    Pg *pg = recomputation->pg;
    VerifySqlOptions options = { .text = table->def.query,
                                 .renaming = { stage_input, recomputation },
                                 .clock = recomputation->clock,
                                 .break_ties = recomputation->break_ties && !table->full };
    VerifySql query;
    if (recomputation->collation)
        options.text = query_collate(&pg->arena, recomputation->comparison->project, options.text,
                                     recomputation->err);
    if (!options.text || !verify_sql_build(&pg->arena, &options, &query, recomputation->err) ||
        error_is_set(recomputation->err))
        return false;
    add_caveats(recomputation, table, &query);
    const TypeSet *casts =
        query_cast_types(&pg->arena, &recomputation->comparison->project->types, table->def.query);
    if (!target_types_provide(pg, casts, TYPES_TRIAL, recomputation->err))
        return false;
    /* Statistics help only the queries that go on to read this table. */
    return (table->full ? run_full : run_incremental)(recomputation, staged, table, query.sql) &&
           (table == recomputation->comparison->spec ||
            pg_runf(pg, recomputation->err, "ANALYZE %s", staged_name(recomputation, staged)));
}

/* The temporary table that stands for a relation. NULL for an external one, and on failure. */
static const char *stage(Recomputation *recomputation, Name name, const char *collation)
{
    for (size_t i = 0; i < recomputation->verify_session->staged_count; i++) {
        if (name_equal(recomputation->verify_session->staged[i].name, name) &&
            recomputation->verify_session->staged[i].collation == collation)
            return staged_name(recomputation, &recomputation->verify_session->staged[i]);
    }
    const Project *project = recomputation->comparison->project;
    const SourceDef *source = project_source_named(project, name);
    const ProjectTable *table = project_table_named(project, name);
    if (!source && !table)
        return NULL;

    StagedRelation staged = { name, collation, recomputation->verify_session->staged_count };
    *MEM_PUSH(recomputation->verify_session->staged, recomputation->verify_session->staged_count) =
        staged;
    bool ok = source ? fill_from_source(recomputation, &staged, source)
                     : fill_from_query(recomputation, &staged, table);
    return ok ? staged_name(recomputation, &staged) : NULL;
}

/* Leaves the collation NULL if there is no override, or the target lacks it. */
static bool find_override(Recomputation *recomputation)
{
    const Collation *override = recomputation->comparison->project->collation_override;
    const char *found = NULL;
    if (override &&
        !columns_find_collation(recomputation->pg, override, &found, recomputation->err))
        return false;
    recomputation->collation = found ? collation_canonical_name(override) : NULL;
    return true;
}

bool verify_stage_sources(VerifySession *verify_session, const TableComparison *comparison,
                          Error *err)
{
    const TargetTable *table = comparison->table;
    Recomputation recomputation = { .verify_session = verify_session,
                                    .pg = &verify_session->pg,
                                    .comparison = comparison,
                                    .err = err };
    verify_session->staged_count = verify_session->kept_count;
    bool ok = find_override(&recomputation);
    for (size_t i = 0; ok && i < table->source_count; i++)
        ok = stage(&recomputation, table->sources[i]->name, recomputation.collation);
    verify_session->kept_count = verify_session->staged_count;
    return ok;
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

static const char *explain_failure(Recomputation *recomputation)
{
    const Project *project = recomputation->comparison->project;
    bool skips = false;
    for (size_t i = 0; i < project->table_count; i++) {
        for (size_t n = 0; n < recomputation->verify_session->staged_count; n++)
            skips |= project->tables[i].def.on_error == ON_ERROR_SKIP &&
                     name_equal(project->tables[i].def.name,
                                recomputation->verify_session->staged[n].name);
    }
    return arena_printf(&recomputation->pg->arena, "the query fails in %s%s",
                        recomputation->err->message,
                        skips && in_class(recomputation->err, "22")
                            ? "; on_error = \"skip\" leaves such rows out, which PostgreSQL cannot"
                            : "");
}

/*
 * PostgreSQL may refuse what was added to the query: a collation can clash with another column's,
 * and json has no order to break ties by. So there are up to four attempts: with both, without the
 * tie-breaks, without the collation, and with neither.
 */
bool verify_recompute(VerifySession *verify_session, const TableComparison *comparison,
                      int64_t clock_us, Recomputed *out, Error *err)
{
    Pg *pg = &verify_session->pg;
    Recomputation recomputation = { .verify_session = verify_session,
                                    .pg = pg,
                                    .comparison = comparison,
                                    .result = out,
                                    .err = err };
    recomputation.clock =
        arena_printf(&pg->arena, "timestamptz '2000-01-01 UTC' + interval '%lld microseconds'",
                     (long long)clock_us);
    if (!find_override(&recomputation) ||
        !pg_run(pg, "SET LOCAL freshet.add_ids = off; SAVEPOINT attempt", err))
        return false;
    const char *override = recomputation.collation;
    for (int attempt = 0; attempt < (override ? 4 : 2); attempt++) {
        *out = (Recomputed){ .caveat = comparison->doubt };
        recomputation.collation = attempt < 2 ? override : NULL;
        recomputation.break_ties = attempt % 2 == 0;
        verify_session->staged_count = verify_session->kept_count;
        out->relation = stage(&recomputation, comparison->spec->def.name, recomputation.collation);
        if (out->relation || !is_query_error(err))
            return out->relation != NULL;
        out->caveat = explain_failure(&recomputation);
        bool is_final = !in_class(err, "42");
        error_clear(err);
        if (!pg_run(pg, "ROLLBACK TO attempt", err))
            return false;
        if (is_final)
            break;
    }
    return true;
}
