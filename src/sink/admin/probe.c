/* The queries that commands run in the target without a worker, each over its own connection. */
#include "freshet/pg/short_connection.h"
#include "probe_internal.h"
#include "sink/catalog/catalog.h"
#include "sink/rows/columns.h"

enum { TIMEOUT_S = 2, PREPARE_TIMEOUT_S = 60 };

typedef struct LocaleProbe {
    Arena *arena;
    const DatabaseLocale **out;
} LocaleProbe;

static bool read_locale(Pg *pg, void *context, Error *err)
{
    const LocaleProbe *probe = context;
    return locale_read(pg, probe->arena, probe->out, err);
}

bool probe_locale(const Config *config, int timeout_s, Arena *arena, const DatabaseLocale **out,
                  Error *err)
{
    return pg_with_short_connection(config, "freshet check", timeout_s, read_locale,
                                    &(LocaleProbe){ arena, out }, err);
}

static bool prepare(Pg *pg, void *preparation, Error *err)
{
    return prepare_queries(pg, preparation, err);
}

bool probe_queries(const Config *config, const QueryPreparation *preparation, Error *err)
{
    return pg_with_short_connection(config, "freshet check", PREPARE_TIMEOUT_S, prepare,
                                    (void *)preparation, err);
}

static bool try_types(Pg *pg, void *context, Error *err)
{
    const Project *project = context;
    if (!pg_run(pg, "BEGIN", err))
        return false;
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        const Schema *schema = &table->plan->schema;
        if (table->hidden || schema_is_standard(schema) ||
            columns_definitions(pg, schema, (ColumnRules){ .types = TYPES_TRIAL }, err))
            continue;
        return !target_error_is_transient(err) &&
               span_locate_error(&project_raw_def(project, table->def.name)->place, err);
    }
    return true;
}

bool probe_types(const Config *config, const Project *project, Error *err)
{
    return pg_with_short_connection(config, "freshet check", PREPARE_TIMEOUT_S, try_types,
                                    (void *)project, err);
}

static bool find_bootstrapped(Pg *pg, void *context, Error *err)
{
    const SourceDef *source = context;
    return PG_RUN(pg,
                  "SELECT FROM freshet.source_statuses "
                  "WHERE (source_name, topic) = ($1, $2) AND bootstrapped",
                  err, source->name.display, source->topic) &&
           pg_rows(pg) > 0;
}

bool probe_bootstrapped(const Config *config, const SourceDef *source)
{
    Error ignored = { 0 };
    bool found =
        config->conninfo && pg_with_short_connection(config, "freshet replay", TIMEOUT_S,
                                                     find_bootstrapped, (void *)source, &ignored);
    error_clear(&ignored);
    return found;
}

bool probe_worker(const Config *config, bool *live, Error *err)
{
    if (!pg_check_conninfo(config->conninfo, err))
        return false;
    Pg pg;
    pg_init(&pg, config->conninfo, config->name, "freshet source");
    bool installed;
    *live = false;
    bool ok = pg_connect(&pg, err) && catalog_is_installed(&pg, &installed, err) &&
              (!installed || catalog_find_worker(&pg, NULL, live, err));
    pg_finish(&pg);
    pg_destroy(&pg);
    return ok;
}
