/* Kafka Connect's routes for the two classes of connector: their settings, and validation. */
#include <microhttpd.h>

#include "api/route.h"
#include "config.h"
#include "connector.h"
#include "freshet/base/json_text.h"
#include "freshet/engine/target_check.h"
#include "freshet/sql/dry_run.h"

static bool list_plugins(ApiRequest *request, Error *err)
{
    (void)err;
    return reply_json(request, json_pack("[{ss ss ss} {ss ss ss}]", "class", CLASS_TABLE, "type",
                                         "sink", "version", PACKAGE_VERSION, "class", CLASS_SOURCE,
                                         "type", "sink", "version", PACKAGE_VERSION));
}

/* Kafka 3 says "order", and Kafka 4 "order_in_group". */
static json_t *define_setting(const OptionInfo *option, size_t order, bool is_required)
{
    return json_pack("{ss ss sb ss? ss ss ss si si ss ss s[]}", "name", option->name, "type",
                     "STRING", "required", is_required, "default_value", option->choices[0],
                     "importance", is_required ? "HIGH" : "MEDIUM", "documentation", option->help,
                     "group", "Common", "order", (int)order, "order_in_group", (int)order, "width",
                     is_required ? "LONG" : "MEDIUM", "display_name", option->name, "dependents");
}

/* The setting at `index`: Kafka Connect's own two come first, and then Freshet's options. */
static bool setting_at(DefKind kind, size_t index, OptionInfo *out)
{
    static const char *const none[] = { NULL };
    static const OptionInfo common[] = {
        { "name", "The name of the source or dynamic table", none },
        { "connector.class", CLASS_TABLE " or " CLASS_SOURCE, none }
    };
    if (index < COUNT_OF(common))
        *out = common[index];
    return index < COUNT_OF(common) || raw_def_option_at(kind, index - COUNT_OF(common), out);
}

/*
 * Required are `name`, `connector.class`, and the first option, which is the query or the columns.
 */
static bool is_required(size_t index)
{
    return index <= 2;
}

static bool get_settings(ApiRequest *request, Error *err)
{
    DefKind kind;
    if (!connector_kind(request->captures[0], &kind, err)) {
        request->status = MHD_HTTP_NOT_FOUND;
        return false;
    }
    json_t *list = json_array();
    OptionInfo option;
    for (size_t i = 0; setting_at(kind, i, &option); i++)
        json_array_append_new(list, define_setting(&option, i + 1, is_required(i)));
    return reply_json(request, list);
}

static bool compiles(ApiRequest *request, const json_t *config, Error *err)
{
    const char *sql = connector_statement(&request->arena, config, true, err);
    if (!sql)
        return false;
    Document document = { .path = "config", .text = bytes_str(sql), .is_statement = true };
    const Config *settings = service_config(request->service);
    const Project *running = request_project(request);
    Project *trial = project_dry_run(settings, running, &document, err);
    CheckWarnings warnings;
    bool ok =
        trial && check_with_target(&request->arena, settings, &trial, running, &warnings, err);
    /* Kafka Connect's answer has no place for a warning. */
    for (size_t i = 0; ok && i < warnings.count; i++) {
        if (warnings.items[i].is_unchecked)
            ok = error_set(err, SQLSTATE_CONNECTION_FAILURE, "%s", warnings.items[i].message);
    }
    project_free(trial);
    return ok;
}

/*
 * Finds the setting to blame: the one without which the error goes away or changes. If there is
 * none, it is `body`, the name of the setting that has the query or the columns.
 */
static const char *find_faulty_setting(ApiRequest *request, const json_t *config,
                                       const Error *fault, const char *body)
{
    const char *setting, *faulty_setting = *json_text_at(config, "name", "") ? body : "name";
    if (error_is(fault, SQLSTATE_CONNECTION_FAILURE))
        return faulty_setting;
    json_t *value;
    json_object_foreach((json_t *)config, setting, value)
    {
        if (connector_ignores(setting) || strcmp(setting, body) == 0)
            continue;
        json_t *without = request_keep(request, json_copy((json_t *)config));
        json_object_del(without, setting);
        Error other = { 0 };
        if (compiles(request, without, &other) || strcmp(other.message, fault->message) != 0)
            faulty_setting = setting;
        error_clear(&other);
    }
    return faulty_setting;
}

static json_t *check_setting(const OptionInfo *option, size_t index, const json_t *config,
                             const char *message)
{
    json_t *choices = json_array();
    for (const char *const *choice = option->choices; *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    return json_pack("{so s{ss sO? so s[o*] sb}}", "definition",
                     define_setting(option, index + 1, is_required(index)), "value", "name",
                     option->name, "value", json_object_get(config, option->name),
                     "recommended_values", choices, "errors", message ? json_text(message) : NULL,
                     "visible", true);
}

static bool put_validate(ApiRequest *request, Error *err)
{
    enum { MAX_SETTINGS = 200 };
    DefKind kind, given;
    const json_t *config = request_keep(request, connector_normalise(request->body, err));
    if (!config || !connector_kind(request->captures[0], &kind, err) ||
        !connector_kind(json_text_at(config, "connector.class", ""), &given, err))
        return false;
    if (kind != given || json_object_size(config) > MAX_SETTINGS)
        return error_set(err, SQLSTATE_INVALID_PARAMETER, "this is not a config of %s",
                         request->captures[0]);

    Error fault = { 0 };
    const char *faulty_setting =
        compiles(request, config, &fault)
            ? NULL
            : find_faulty_setting(request, config, &fault, kind == DEF_TABLE ? "query" : "columns");
    Buf message = { 0 };
    if (faulty_setting)
        error_format(&fault, &message);
    json_t *checks = json_array();
    OptionInfo option;
    size_t count = 0;
    for (; setting_at(kind, count, &option); count++) {
        bool is_faulty = faulty_setting && strcmp(faulty_setting, option.name) == 0;
        json_array_append_new(
            checks, check_setting(&option, count, config, is_faulty ? buf_str(&message) : NULL));
        faulty_setting = is_faulty ? NULL : faulty_setting;
    }
    if (faulty_setting)
        json_array_append_new(
            checks, check_setting(&(OptionInfo){ faulty_setting, "", (const char *[]){ NULL } },
                                  count, config, buf_str(&message)));
    json_t *result =
        json_pack("{ss si s[s] so}", "name", kind == DEF_TABLE ? CLASS_TABLE : CLASS_SOURCE,
                  "error_count", error_is_set(&fault), "groups", "Common", "configs", checks);
    error_clear(&fault);
    buf_free(&message);
    return reply_json(request, result);
}

const Route routes_plugins[] = {
    { "GET", "/connector-plugins", .handle = list_plugins },
    { "GET", "/connector-plugins/{class}/config", .handle = get_settings },
    { "PUT", "/connector-plugins/{class}/config/validate", .handle = put_validate },
    { 0 },
};
