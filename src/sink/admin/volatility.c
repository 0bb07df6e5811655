/*
 * Asks the target whether the functions that full-mode queries call are immutable. A call is taken
 * to be if every function that it could mean is: those with its name and its number of arguments.
 */
#include "probe_internal.h"

/* The catalog calls every aggregate immutable, so the functions that make one up are asked about.
 */
static const char is_immutable_sql[] =
    "SELECT coalesce(bool_and(part.provolatile = 'i'), false) AS is_immutable "
    "FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace"
    "  LEFT JOIN pg_catalog.pg_aggregate a ON a.aggfnoid = p.oid"
    "  JOIN pg_catalog.pg_proc part ON part.oid IN (p.oid, a.aggtransfn, a.aggfinalfn,"
    "    a.aggcombinefn, a.aggmtransfn, a.aggminvtransfn, a.aggmfinalfn) "
    "WHERE p.proname = $1 AND n.nspname = coalesce($2::name, n.nspname)"
    "  AND (a.aggkind <> 'n' OR p.provariadic <> 0"
    "    OR $3::int BETWEEN p.pronargs - p.pronargdefaults AND p.pronargs)";

/* A hidden table shares the query of the table that it is a copy of. */
static bool is_open(const ProjectTable *table)
{
    const FullQuery *full = table->full;
    return full && table->is_new && !table->hidden && full->varies && full->unknown_call_count;
}

bool volatility_is_open(const Project *project)
{
    for (size_t i = 0; i < project->table_count; i++) {
        if (is_open(&project->tables[i]))
            return true;
    }
    return false;
}

bool volatility_settle(Pg *pg, const Project *project, Error *err)
{
    for (size_t i = 0; i < project->table_count; i++) {
        const FullQuery *full = project->tables[i].full;
        bool is_immutable = is_open(&project->tables[i]);
        for (size_t n = 0; is_immutable && n < full->unknown_call_count; n++) {
            const FunctionUse *call = &full->unknown_calls[n];
            if (!PG_RUN(pg, is_immutable_sql, err, call->name, call->schema,
                        arena_printf(&pg->arena, "%zu", call->argument_count)))
                return false;
            is_immutable = pg_bool(pg, 0, "is_immutable");
        }
        if (is_immutable)
            project_note_immutable(&project->tables[i]);
    }
    return true;
}
