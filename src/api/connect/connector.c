/*
 * Converts between connectors and definitions.
 *
 * Kubernetes operators such as Strimzi compare the config that they read with the one that they
 * wrote, and write it again if the two differ. So the config is kept unchanged, as JSON, in a
 * comment before the stored statement.
 */
#include "connector.h"

#include <microhttpd.h>

#include "config.h"
#include "freshet/base/json_text.h"
#include "freshet/catalog/name.h"
#include "freshet/engine/describe.h"
#include "freshet/sql/statement.h"

#define COMMENT "-- config: "

const char *connector_name(const RawDef *raw_def)
{
    Name name = raw_def->name;
    return strcmp(name.schema, "public") == 0 && !strchr(name.name, '.') ? name.name : name.display;
}

const RawDef *connector_find(const Project *project, const char *name)
{
    for (size_t i = 0; i < project->raw_def_count; i++) {
        const RawDef *raw_def = &project->raw_defs[i];
        bool is_mapping =
            raw_def->kind == DEF_SOURCE && !project_source_named(project, raw_def->name);
        if (!is_mapping && strcmp(connector_name(raw_def), name) == 0)
            return raw_def;
    }
    return NULL;
}

const RawDef *connector_of(ApiRequest *request, Error *err)
{
    const RawDef *raw_def = connector_find(request_project(request), request->captures[0]);
    if (raw_def)
        return raw_def;
    request->status = MHD_HTTP_NOT_FOUND;
    error_fill(err, SQLSTATE_UNDEFINED_TABLE, "there is no connector \"%s\"", request->captures[0]);
    return NULL;
}

bool connector_kind(const char *class, DefKind *kind, Error *err)
{
    const char *dot = strrchr(class, '.'), *simple = dot ? dot + 1 : class;
    *kind = strcmp(simple, CLASS_TABLE) == 0 ? DEF_TABLE : DEF_SOURCE;
    return *kind == DEF_TABLE || strcmp(simple, CLASS_SOURCE) == 0 ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "connector.class must be " CLASS_TABLE " or " CLASS_SOURCE ", not \"%.80s\"",
                     class);
}

json_t *connector_normalise(const json_t *config, Error *err)
{
    json_t *copy = json_object(), *value;
    const char *name;
    json_object_foreach((json_t *)config, name, value)
    {
        if (json_is_array(value) || json_is_object(value)) {
            error_fill(err, SQLSTATE_INVALID_PARAMETER, "setting \"%.80s\" must be a string", name);
            json_decref(copy);
            return NULL;
        }
        Buf text = { 0 };
        json_put(&text, value, JSON_ENCODE_ANY);
        if (!json_is_null(value))
            json_object_set_new(
                copy, name, json_is_string(value) ? json_incref(value) : json_text(buf_str(&text)));
        buf_free(&text);
    }
    return copy;
}

const char *connector_option(const char *setting)
{
    static const char *const aliases[][2] = {
        { "topics", "topic" },
        { "errors.tolerance", "errors_tolerance" },
        { "errors.deadletterqueue.topic.name", "dead_letter_topic" },
    };
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (strcmp(aliases[i][0], setting) == 0)
            return aliases[i][1];
    }
    return setting;
}

bool connector_ignores(const char *setting)
{
    static const char *const prefixes[] = { "connector.",      "tasks.",           "key.converter",
                                            "value.converter", "header.converter", "errors.",
                                            "config.action." };
    bool found = strcmp(setting, "name") == 0;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        found |= bytes_starts_with(bytes_str(connector_option(setting)), bytes_str(prefixes[i]));
    return found;
}

/*
 * Only one spelling of a name is accepted, or a request could change a connector that it does not
 * name.
 */
static bool read_name(Arena *arena, const char *text, RawDef *raw_def, Error *err)
{
    if (!*text)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "a connector needs a name");
    raw_def->name = name_of(arena, NULL, text);
    if (strchr(text, '.') && !name_parse(arena, text, &raw_def->name, err))
        return false;
    return strcmp(connector_name(raw_def), text) == 0 ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "the connector's name \"%s\" must be written \"%s\"", text,
                     connector_name(raw_def));
}

const char *connector_statement(Arena *arena, const json_t *config, bool replaces, Error *err)
{
    RawDef raw_def = { 0 };
    if (!connector_kind(json_text_at(config, "connector.class", ""), &raw_def.kind, err) ||
        !read_name(arena, json_text_at(config, "name", ""), &raw_def, err))
        return NULL;
    const char *setting, *body = raw_def.kind == DEF_TABLE ? "query" : "columns";
    json_t *value;
    json_object_foreach((json_t *)config, setting, value)
    {
        if (!connector_ignores(setting))
            raw_def_add_option(arena, &raw_def, (Span){ .text = connector_option(setting) },
                               (Span){ .text = json_string_value(value) });
    }
    if (!json_object_get(config, body)) {
        error_fill(err, SQLSTATE_INVALID_DEFINITION, "the connector needs the setting \"%s\"",
                   body);
        return NULL;
    }
    Buf text = { 0 };
    buf_put_str(&text, COMMENT);
    json_put(&text, config, JSON_COMPACT);
    buf_printf(&text, "\nCREATE%s%s", replaces ? " OR REPLACE" : "",
               ddl_print(arena, &raw_def) + strlen("CREATE"));
    const char *statement = arena_string(arena, buf_bytes(&text));
    buf_free(&text);
    return statement;
}

json_t *connector_config(const RawDef *raw_def)
{
    const Document *document = raw_def->place.document;
    Bytes text = document->text;
    json_t *config = NULL;
    if (document->is_statement && bytes_starts_with(text, bytes_str(COMMENT)))
        config = json_loadb((const char *)text.data + strlen(COMMENT), text.len - strlen(COMMENT),
                            JSON_DISABLE_EOF_CHECK, NULL);
    if (json_is_object(config))
        return config;
    json_decref(config);
    config = json_pack("{so ss}", "name", json_text(connector_name(raw_def)), "connector.class",
                       raw_def->kind == DEF_TABLE ? CLASS_TABLE : CLASS_SOURCE);
    for (size_t i = 0; i < raw_def->option_count; i++)
        json_object_set_new(config, raw_def->options[i].name.text,
                            json_text(raw_def->options[i].value.text));
    return config;
}

bool connector_is_stopped(const json_t *summary)
{
    return json_is_true(json_object_get(summary, "stopped"));
}

json_t *connector_info(const RawDef *raw_def, const json_t *summary)
{
    const char *name = connector_name(raw_def);
    json_t *tasks = connector_is_stopped(summary)
                        ? json_array()
                        : json_pack("[{so si}]", "connector", json_text(name), "task", 0);
    return json_pack("{so so so ss}", "name", json_text(name), "config", connector_config(raw_def),
                     "tasks", tasks, "type", "sink");
}

/*
 * As in Kafka Connect, a failure shows on the task and not on the connector. A source or table that
 * is only waiting or late counts as running, because Kubernetes operators restart a failed task;
 * its task still has a trace.
 */
json_t *connector_status(const RawDef *raw_def, const json_t *summary)
{
    const char *state = json_text_at(summary, "state", ""),
               *url = json_text_at(summary, "worker", NULL);
    const char *worker = url && strstr(url, "://") ? strstr(url, "://") + 3 : "";
    const char *connector_state = !url                            ? "UNASSIGNED"
                                  : connector_is_stopped(summary) ? "STOPPED"
                                  : strcmp(state, "paused") == 0  ? "PAUSED"
                                                                  : "RUNNING";
    bool has_failed = strcmp(state, "failed") == 0 || strcmp(state, "incomplete") == 0 ||
                      strcmp(state, "doubtful") == 0 ||
                      json_is_true(json_object_get(summary, "stuck"));
    json_t *task =
        json_pack("{si ss ss ss}", "id", 0, "state", has_failed ? "FAILED" : connector_state,
                  "worker_id", worker, "version", PACKAGE_VERSION);
    if (json_is_false(json_object_get(summary, "healthy")))
        json_object_set_new(task, "trace",
                            json_sprintf("%s\n%s\n%s", json_text_at(summary, "reason", ""),
                                         json_text_at(summary, "detail", ""),
                                         json_text_at(summary, "hint", "")));
    json_t *tasks = json_pack("[o]", task);
    if (connector_is_stopped(summary))
        json_array_clear(tasks);
    return json_pack("{so s{ss ss ss} so ss}", "name", json_text(connector_name(raw_def)),
                     "connector", "state", connector_state, "worker_id", worker, "version",
                     PACKAGE_VERSION, "tasks", tasks, "type", "sink");
}

const json_t *connector_describe(ApiRequest *request, const RawDef *raw_def, Error *err)
{
    return request_keep(request, (raw_def->kind == DEF_TABLE ? describe_table : describe_source)(
                                     request->service, raw_def->name.display, err));
}
