/* SELECT. */
#include "execution.h"

bool execute_query(Execution *run)
{
    const Span *query = &run->statement.query;
    if (execution_select(run, &(Selection){ .sql = query->text }))
        return true;
    return run->err->position ? span_blame(query, run->err) : false;
}

bool explain_query(Execution *run)
{
    const char *sql = arena_printf(&run->arena, "EXPLAIN %s", run->statement.query.text);
    return execution_select(run, &(Selection){ .sql = sql });
}
