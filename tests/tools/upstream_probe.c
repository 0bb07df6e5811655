/*
 * Lets the tests call the upstream module without Kafka or a worker. Its argument is a worker file.
 * It answers each line of JSON on its input with one on its output.
 *
 * A request has "do", and may have "source", "topic" and "rows". Rows are arrays of the values'
 * texts. The reply to a request that fails has "error".
 */
#include <jansson.h>
#include <stdio.h>

#include "freshet/base/memory.h"
#include "freshet/sql/project.h"
#include "freshet/types/row.h"
#include "freshet/upstream/comparison.h"
#include "freshet/upstream/table_facts.h"
#include "freshet/upstream/table_reader.h"

typedef struct Probe {
    Arena arena, scratch;
    Config config;
    Project *project;
    Databases *databases;
    Bytes *fingerprints; /* each source's last */
    Comparison *comparison;
    /* The present request. */
    const json_t *request;
    const SourceDef *source;
    Delta rows;
    json_t *reply;
} Probe;

static json_t *error_json(const Error *err)
{
    if (!error_is_set(err))
        return json_null();
    Buf text = { 0 };
    error_format(err, &text);
    json_t *json = json_string(buf_str(&text));
    buf_free(&text);
    return json;
}

static json_t *texts_json(const char *const *texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_string(texts[i]));
    return array;
}

static void append_row(json_t *array, const Schema *schema, const Value *row)
{
    json_t *texts = json_array();
    for (size_t i = 0; i < schema->count; i++) {
        Buf text = { 0 };
        if (!row[i].null)
            value_format(schema->columns[i].type, row[i], NULL, &text);
        json_array_append_new(texts, row[i].null ? json_null() : json_string(buf_str(&text)));
        buf_free(&text);
    }
    json_array_append_new(array, texts);
}

static json_t *reply_array(Probe *probe, const char *name)
{
    if (!json_object_get(probe->reply, name))
        json_object_set_new(probe->reply, name, json_array());
    return json_object_get(probe->reply, name);
}

static void reply_events(Probe *probe, const Event *events, size_t count)
{
    const Schema *schema = &probe->source->schema;
    json_t *array = reply_array(probe, "rows");
    Value *row = ARENA_NEW(&probe->scratch, Value, schema->count);
    for (size_t i = 0; i < count; i++) {
        row_decode(schema, events[i].row, row);
        append_row(array, schema, row);
    }
}

static json_t *facts_json(const TableFacts *facts, const char *change)
{
    json_t *enums = json_array();
    for (size_t i = 0; i < facts->enum_count; i++)
        json_array_append_new(enums, texts_json(facts->enums[i].labels, facts->enums[i].count));
    return json_pack(
        "{so so so ss? ss? sb sb so so so}", "obstacle", error_json(&facts->obstacle), "mismatch",
        error_json(&facts->mismatch), "mismatch_if_bare", error_json(&facts->mismatch_if_bare),
        "change", change, "unreported", facts->unreported_writes, "is_empty", facts->is_empty,
        "by_name", facts->is_found_by_name, "tables", texts_json(facts->tables, facts->table_count),
        "excluded", texts_json(facts->excluded, facts->excluded_count), "enums", enums);
}

static bool do_facts(Probe *probe, Error *err)
{
    size_t count = probe->project->source_count;
    const SourceDef **sources = ARENA_NEW(&probe->scratch, const SourceDef *, count);
    TableFacts *facts = ARENA_NEW(&probe->scratch, TableFacts, count);
    for (size_t i = 0; i < count; i++)
        sources[i] = &probe->project->sources[i];
    if (!table_facts_read(probe->databases, sources, count, &probe->arena, facts, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        Bytes before = probe->fingerprints[i], after = facts[i].fingerprint;
        const char *change = before.len && after.len
                                 ? fingerprint_explain_change(before, after, &probe->scratch)
                                 : NULL;
        json_object_set_new(probe->reply, sources[i]->name.display, facts_json(&facts[i], change));
        probe->fingerprints[i] = after;
        table_facts_clear(&facts[i]);
    }
    return true;
}

static bool do_open(Probe *probe, Error *err)
{
    comparison_close(probe->comparison);
    probe->comparison = comparison_open(probe->databases, probe->source, err);
    return probe->comparison != NULL;
}

static bool do_check_topic(Probe *probe, Error *err)
{
    const char *topic = json_string_value(json_object_get(probe->request, "topic"));
    return comparison_check_topic(probe->comparison, topic, err);
}

static bool do_hash(Probe *probe, Error *err)
{
    for (ComparisonStep step = { 0 }; !step.is_done;) {
        if (!comparison_hash_next(probe->comparison, &step, err))
            return false;
        json_array_append_new(reply_array(probe, "steps"),
                              json_integer((json_int_t)step.rows_read));
    }
    return true;
}

/* The request's rows are the mirror. The reply's "suspects" are those in ranges that differ. */
static bool do_differ(Probe *probe, Error *err)
{
    Comparison *comparison = probe->comparison;
    comparison_subtract(comparison, &probe->rows);
    json_object_set_new(probe->reply, "ranges",
                        json_integer((json_int_t)comparison_range_count(comparison)));
    json_object_set_new(probe->reply, "differing",
                        json_integer((json_int_t)comparison_differing_count(comparison)));
    json_t *altered = reply_array(probe, "altered");
    for (size_t i = 0; i < probe->source->schema.count; i++) {
        if (comparison_has_altered_values(comparison, i, false))
            json_array_append_new(altered, json_string(probe->source->schema.columns[i].name));
    }
    json_t *suspects = reply_array(probe, "suspects");
    Value *row = ARENA_NEW(&probe->scratch, Value, probe->rows.width);
    for (size_t i = 0; i < probe->rows.count; i++) {
        delta_get(&probe->rows, i, row);
        if (comparison_range_differs(comparison, &probe->rows, i))
            append_row(suspects, &probe->source->schema, row);
    }
    for (ComparisonStep step = { 0 }; !step.is_done;) {
        FetchedRows fetched;
        if (!comparison_fetch_next(comparison, &probe->scratch, &fetched, &step, err))
            return false;
        reply_events(probe, fetched.events, fetched.count);
        json_array_append_new(reply_array(probe, "steps"), json_integer((json_int_t)fetched.count));
    }
    return true;
}

static bool do_look_up(Probe *probe, Error *err)
{
    FetchedRows fetched;
    if (!comparison_fetch_rows(probe->comparison, &probe->rows, &probe->scratch, &fetched, err))
        return false;
    reply_events(probe, fetched.events, fetched.count);
    return true;
}

static bool do_read(Probe *probe, Error *err)
{
    UpstreamOptions options = {
        .source = probe->source,
        .configs = &probe->config.upstreams,
        .conninfo = json_string_value(json_object_get(probe->request, "conninfo")),
        .table = json_string_value(json_object_get(probe->request, "table")),
        .untrusted = true,
    };
    UpstreamReader *reader = upstream_open(&options, err);
    BootstrapSnapshot snapshot = { 0 };
    bool ok = reader && upstream_begin(reader, &probe->scratch, &snapshot, err);
    Event *events;
    for (size_t count = 1; ok && count;) {
        if ((ok = upstream_read(reader, &probe->scratch, &events, &count, err)))
            reply_events(probe, events, count);
    }
    json_object_set_new(probe->reply, "position", json_integer((json_int_t)snapshot.end_lsn));
    upstream_close(reader);
    return ok;
}

static bool do_progress(Probe *probe, Error *err)
{
    LogProgress progress;
    if (!databases_read_progress(probe->databases, probe->source, &progress, err))
        return false;
    return json_object_update_new(
               probe->reply, json_pack("{sI sI sI sb}", "time_ms", (json_int_t)progress.time_ms,
                                       "end", (json_int_t)progress.end_position, "delivered",
                                       (json_int_t)progress.delivered_position,
                                       "is_connector_absent", progress.is_connector_absent)) == 0;
}

static const struct {
    const char *name;
    bool (*run)(Probe *probe, Error *err);
} actions[] = {
    { "facts", do_facts }, { "open", do_open },         { "check_topic", do_check_topic },
    { "hash", do_hash },   { "differ", do_differ },     { "look_up", do_look_up },
    { "read", do_read },   { "progress", do_progress },
};

static bool parse_rows(Probe *probe, const json_t *rows, Error *err)
{
    const Schema *schema = &probe->source->schema;
    probe->rows = delta_new(&probe->scratch, schema->count, json_array_size(rows));
    Value *row = ARENA_NEW(&probe->scratch, Value, schema->count);
    for (size_t n = 0; n < json_array_size(rows); n++) {
        for (size_t i = 0; i < schema->count; i++) {
            const char *text = json_string_value(json_array_get(json_array_get(rows, n), i));
            row[i] = VALUE_NULL;
            if (text && !value_parse(schema->columns[i].type, bytes_str(text), NULL,
                                     &probe->scratch, &row[i], err))
                return false;
        }
        delta_append(&probe->rows, row, 1);
    }
    return true;
}

static bool answer(Probe *probe, Error *err)
{
    const char *name = json_string_value(json_object_get(probe->request, "do"));
    const char *source = json_string_value(json_object_get(probe->request, "source"));
    if (source && !(probe->source = project_source(probe->project, source, err)))
        return false;
    if (probe->source && !parse_rows(probe, json_object_get(probe->request, "rows"), err))
        return false;
    for (size_t i = 0; name && i < COUNT_OF(actions); i++) {
        if (strcmp(actions[i].name, name) == 0)
            return actions[i].run(probe, err);
    }
    return error_set(err, SQLSTATE_INVALID_PARAMETER, "unknown request");
}

static void serve(Probe *probe)
{
    for (json_t *request; (request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL));) {
        Error err = { 0 };
        probe->request = request;
        probe->reply = json_object();
        if (!answer(probe, &err))
            json_object_set_new(probe->reply, "error", error_json(&err));
        json_dumpf(probe->reply, stdout, JSON_COMPACT);
        putchar('\n');
        fflush(stdout);
        error_clear(&err);
        json_decref(probe->reply);
        json_decref(request);
        arena_reset(&probe->scratch);
    }
}

int main(int argc, char **argv)
{
    Probe probe = { 0 };
    Error err = { 0 };
    if (argc == 2 && config_load(&probe.arena, argv[1], &probe.config, &err))
        probe.project = project_load(&probe.config, probe.config.definitions,
                                     probe.config.definition_count, &err);
    if (!probe.project) {
        error_print(&err);
        return 2;
    }
    probe.databases = databases_new(&probe.config.upstreams);
    probe.fingerprints = ARENA_NEW(&probe.arena, Bytes, probe.project->source_count);
    serve(&probe);
    comparison_close(probe.comparison);
    databases_free(probe.databases);
    project_free(probe.project);
    arena_free(&probe.scratch);
    arena_free(&probe.arena);
    return 0;
}
