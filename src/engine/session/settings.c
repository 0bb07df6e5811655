/*
 * Runs SET and SHOW. The client keeps the settings as text, and every statement parses them again.
 */
#include "execution.h"
#include "freshet/base/suggest.h"
#include "freshet/catalog/boolean.h"
#include "freshet/types/zone.h"

typedef struct SettingDef {
    const char *name;
    const char *default_value; /* NULL for the worker's time zone */
    bool (*read)(Execution *run, const char *name, const char *text);
} SettingDef;

static bool read_answer_from_tables(Execution *run, const char *name, const char *text)
{
    return boolean_parse(name, text, &run->settings.answer_from_tables, run->err);
}

static bool read_wait_for_refresh(Execution *run, const char *name, const char *text)
{
    return boolean_parse(name, text, &run->settings.wait_for_refresh, run->err);
}

/* As in PostgreSQL, a bare number is milliseconds, and zero of any unit means no limit. */
static bool read_timeout(Execution *run, const char *name, const char *text)
{
    (void)name;
    const char *unit = text + strspn(text, "0123456789. ");
    bool is_zero = unit > text && unit == text + strspn(text, "0. ") && !strpbrk(unit, "123456789");
    const char *amount = arena_printf(&run->arena, "%s%s", is_zero ? "1" : text,
                                      !*unit    ? " ms"
                                      : is_zero ? unit
                                                : "");
    bool ok = config_parse_duration(amount, &run->settings.timeout_ms, run->err);
    if (is_zero)
        run->settings.timeout_ms = 0;
    return ok;
}

/* As in PostgreSQL, a bare number is kilobytes, and -1 means no limit. */
static bool read_temp_file_limit(Execution *run, const char *name, const char *text)
{
    (void)name;
    run->settings.temp_file_limit = SIZE_MAX;
    bool bare = !text[strspn(text, "0123456789")];
    return strcmp(text, "-1") == 0 ||
           config_parse_size(bare ? arena_printf(&run->arena, "%s kB", text) : text,
                             &run->settings.temp_file_limit, run->err);
}

static bool read_zone(Execution *run, const char *name, const char *text)
{
    (void)name;
    return zone_load(&run->arena, text, &run->settings.zone, run->err);
}

static const SettingDef settings[] = {
    { "enable_answer_query_using_materialized_views", "off", read_answer_from_tables },
    { "statement_timeout", "0", read_timeout },
    { "temp_file_limit", "100GB", read_temp_file_limit },
    { "timezone", NULL, read_zone },
    { "wait_for_refresh", "on", read_wait_for_refresh },
};

static const char *value_of(const Execution *run, const SettingDef *setting)
{
    const char *value = json_string_value(json_object_get(run->client_settings, setting->name));
    return value                    ? value
           : setting->default_value ? setting->default_value
                                    : zone_name(service_config(run->service)->zone);
}

bool settings_read(Execution *run)
{
    bool ok = true;
    for (const SettingDef *setting = settings; ok && setting < settings + COUNT_OF(settings);
         setting++)
        ok = setting->read(run, setting->name, value_of(run, setting));
    return ok;
}

static const SettingDef *find_setting(Execution *run)
{
    const Span *name = &run->statement.key;
    Suggestion nearest = { .typed = name->text };
    for (const SettingDef *setting = settings; setting < settings + COUNT_OF(settings); setting++) {
        if (strcmp(setting->name, name->text) == 0)
            return setting;
        suggestion_offer(&nearest, setting->name);
    }
    span_error(name, run->err, SQLSTATE_UNDEFINED_OBJECT,
               "unrecognized configuration parameter \"%s\"", name->text);
    if (!suggestion_hint(&nearest, run->err))
        error_hint(run->err, "SHOW ALL lists those that Freshet has.");
    return NULL;
}

/*
 * Scripts written for Hologres or Cloudberry set those servers' tuning parameters, which Freshet
 * ignores.
 */
static bool is_for_other_server(const char *name)
{
    return bytes_starts_with(bytes_str(name), bytes_str("hg_")) ||
           bytes_starts_with(bytes_str(name), bytes_str("gp_")) || strcmp(name, "optimizer") == 0;
}

bool execute_set(Execution *run)
{
    const Span *name = &run->statement.key, *value = &run->statement.value;
    if (strcmp(name->text, "all") == 0 && !value->text)
        return json_object_clear(run->client_settings) == 0;
    if (is_for_other_server(name->text)) {
        execution_notice(run, "setting \"%s\" is ignored: it has no meaning here", name->text);
        return true;
    }
    const SettingDef *setting = find_setting(run);
    if (!setting)
        return false;
    if (!value->text)
        json_object_del(run->client_settings, setting->name);
    else if (setting->read(run, setting->name, value->text))
        json_object_set_new(run->client_settings, setting->name, json_string(value->text));
    else
        return document_locate_error(value->document, value->offset, run->err);
    return true;
}

bool execute_show(Execution *run)
{
    if (strcmp(run->statement.key.text, "all") == 0) {
        execution_add_column(run, "name");
        execution_add_column(run, "setting");
        for (const SettingDef *setting = settings; setting < settings + COUNT_OF(settings);
             setting++)
            execution_add_row(run, (const char *[]){ setting->name, value_of(run, setting) });
        return true;
    }
    const SettingDef *setting = find_setting(run);
    if (setting) {
        execution_add_column(run, setting->name);
        execution_add_row(run, (const char *[]){ value_of(run, setting) });
    }
    return setting != NULL;
}
