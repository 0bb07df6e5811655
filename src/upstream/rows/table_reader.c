/* Reads a source's upstream tables whole, for `freshet source bootstrap` and `verify --against`. */
#include "freshet/upstream/table_reader.h"

#include "events.h"
#include "freshet/base/memory.h"
#include "upstream/catalog/declaration.h"

enum { SLICE_ROWS = 2048, SLICE_BYTES = 4 << 20 };

struct UpstreamReader {
    UpstreamConfig given;
    UpstreamConfigs configs;
    Databases *databases;
    Arena arena;
    Layout *layout;
    const char **other_columns;
    size_t other_column_count;
    size_t relation; /* the one that is being read */
    bool is_selected;
    EventMaker maker;
};

static bool is_declared(const SourceDef *source, const Relation *relation,
                        const CatalogColumn *column)
{
    for (size_t i = 0; i < source->schema.count; i++) {
        if (relation->columns[i].upstream == column ||
            table_find_column(relation->table, source->schema.columns[i].name) == column)
            return true;
    }
    return false;
}

static void find_other_columns(UpstreamReader *reader)
{
    const Layout *layout = reader->layout;
    for (size_t n = 0; n < layout->relation_count; n++) {
        const Relation *relation = &layout->relations[n];
        const CatalogTable *root = table_root(relation->table);
        bool is_repeated = n && table_root(relation[-1].table) == root;
        for (size_t i = 0; !is_repeated && i < root->column_count; i++) {
            if (!is_declared(layout->source, relation, &root->columns[i]))
                *ARENA_PUSH(&reader->arena, reader->other_columns, reader->other_column_count) =
                    root->columns[i].name;
        }
    }
}

static bool has_several_databases(const Layout *layout)
{
    return layout->relations[0].connection !=
           layout->relations[layout->relation_count - 1].connection;
}

static bool open_databases(UpstreamReader *reader, const UpstreamOptions *options, Error *err)
{
    const UpstreamConfigs *configs = options->configs;
    if (options->conninfo) {
        reader->given =
            (UpstreamConfig){ .conninfo = options->conninfo, .password = options->password };
        reader->configs = (UpstreamConfigs){ &reader->given, 1 };
    } else if (configs && upstream_config_of(configs, options->source)) {
        reader->configs = *configs;
    } else {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "no upstream database is set for source \"%s\"",
                   options->source->name.display);
        error_hint(err, "Give it with --from CONNINFO, or in the worker file's upstream setting.");
        return false;
    }
    reader->databases = databases_new(&reader->configs);
    reader->databases->untrusted = options->conninfo && options->untrusted;
    return true;
}

UpstreamReader *upstream_open(const UpstreamOptions *options, Error *err)
{
    UpstreamReader *reader = MEM_NEW(UpstreamReader, 1);
    reader->maker.source = options->source;
    if (open_databases(reader, options, err))
        reader->layout = layout_read(reader->databases, options->source,
                                     options->only_compares ? PURPOSE_VERIFY : PURPOSE_BOOTSTRAP,
                                     options->table, &reader->arena, err);
    if (reader->layout && declaration_check_columns(reader->layout, err)) {
        find_other_columns(reader);
        return reader;
    }
    if (error_is(err, SQLSTATE_CONNECTION_FAILURE))
        error_context(err, "cannot connect to the source database");
    upstream_close(reader);
    return NULL;
}

void upstream_close(UpstreamReader *reader)
{
    if (!reader)
        return;
    databases_free(reader->databases);
    event_maker_free(&reader->maker);
    arena_free(&reader->arena);
    free(reader);
}

bool upstream_check_connection(const char *conninfo, Error *err)
{
    UpstreamConfigs configs = { &(UpstreamConfig){ .conninfo = conninfo }, 1 };
    Databases *databases = databases_new(&configs);
    Connection *connection = databases_connection(databases, 0, err);
    bool ok = connection && connection->driver->begin(connection, PATIENCE_BRIEF, NULL, 0, err);
    databases_free(databases);
    if (!ok && error_is(err, SQLSTATE_INVALID_PARAMETER))
        memcpy(err->sqlstate, SQLSTATE_CONFIG_FILE_ERROR, sizeof err->sqlstate);
    else if (!ok)
        error_context(err, "cannot connect to the source database");
    return ok;
}

bool upstream_check_topic(UpstreamReader *reader, const char *topic, Error *err)
{
    return layout_check_topic(reader->layout, &reader->configs, topic, err);
}

/*
 * One BootstrapSnapshot cannot describe several logs. A source with a primary key then takes all
 * the events that follow, which leave each row as its last event has it.
 */
bool upstream_begin(UpstreamReader *reader, Arena *arena, BootstrapSnapshot *snapshot, Error *err)
{
    const Layout *layout = reader->layout;
    bool is_bootstrap = layout->purpose == PURPOSE_BOOTSTRAP;
    bool needs_position = is_bootstrap && layout->source->key_count == 0;
    if (needs_position && has_several_databases(layout)) {
        error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "a source without a primary key cannot be bootstrapped from several databases");
        error_hint(err, "Use freshet source resync.");
        return false;
    }
    bool ok = true;
    for (size_t next = 0, count; ok && next < layout->relation_count; next += count) {
        Connection *connection = layout->relations[next].connection;
        const Driver *driver = connection->driver;
        const CatalogTable **tables;
        count = layout_tables_from(layout, next, &reader->arena, &tables);
        ok = is_bootstrap ? driver->begin_bootstrap(connection, tables, count, needs_position,
                                                    arena, snapshot, err)
                          : driver->begin(connection, PATIENCE_COMMAND, tables, count, err);
    }
    if (is_bootstrap && has_several_databases(layout))
        *snapshot = (BootstrapSnapshot){ 0 };
    return ok;
}

size_t upstream_other_columns(const UpstreamReader *reader, const char *const **names)
{
    *names = reader->other_columns;
    return reader->other_column_count;
}

bool upstream_sends_column(const UpstreamReader *reader, size_t column)
{
    const SourceDef *source = reader->layout->source;
    const Relation *relation = &reader->layout->relations[0];
    if (source_column_options(source, column).generated_as)
        return relation->connection->driver->sends_generated_columns;
    return !relation->columns[column].sql.may_be_unsent &&
           source->schema.columns[column].type.id != TYPE_VARBIT;
}

bool upstream_read(UpstreamReader *reader, Arena *arena, Event **events, size_t *count, Error *err)
{
    const Layout *layout = reader->layout;
    *events = ARENA_NEW(arena, Event, SLICE_ROWS);
    *count = 0;
    for (size_t byte_count = 0; reader->relation < layout->relation_count && *count < SLICE_ROWS &&
                                byte_count < SLICE_BYTES;) {
        const Relation *relation = &layout->relations[reader->relation];
        Connection *connection = relation->connection;
        const Bytes *fields;
        if (!reader->is_selected &&
            !connection->driver->query(connection,
                                       select_rows_sql(arena, layout->source, relation, NULL), err))
            return false;
        if (!connection->driver->next(connection, &fields, err))
            return false;
        reader->is_selected = fields != NULL;
        if (!fields) {
            reader->relation++;
            continue;
        }
        Event *event = &(*events)[(*count)++];
        if (!event_maker_make(&reader->maker, relation, fields, arena, event, err))
            return false;
        byte_count += event->row.len;
    }
    return true;
}
