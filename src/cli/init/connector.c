/*
 * Reads a Debezium connector's settings, and warns of the data that they lose. The settings include
 * passwords, so no value is ever printed.
 */
#include <regex.h>
#include <strings.h>

#include "freshet/base/files.h"
#include "freshet/base/http.h"
#include "freshet/base/log.h"
#include "init_internal.h"

enum { SETTINGS_MAX_BYTES = 1 << 20, TIMEOUT_MS = 20000 };

static bool download(const char *url, Arena *arena, Bytes *out, Error *err)
{
    HttpClient *http = http_client_new(
        &(HttpOptions){ .timeout_ms = TIMEOUT_MS, .max_reply_bytes = SETTINGS_MAX_BYTES });
    Buf reply = { 0 };
    int status;
    bool ok = http_request(http, "GET", url, NULL, &status, &reply, err) &&
              (status == 200 ||
               error_set(err, SQLSTATE_UNDEFINED_OBJECT, "Kafka Connect answers HTTP %d", status));
    *out = arena_copy(arena, buf_bytes(&reply));
    buf_free(&reply);
    http_client_free(http);
    return ok;
}

json_t *connector_load(const char *location, Error *err)
{
    Arena arena = { 0 };
    Bytes text;
    bool ok = strstr(location, "://") ? download(location, &arena, &text, err)
                                      : file_read(&arena, location, SETTINGS_MAX_BYTES, &text, err);
    json_t *whole = ok ? json_loadb((const char *)text.data, text.len, 0, NULL) : NULL;
    json_t *settings = json_object_get(whole, "config") ? json_object_get(whole, "config") : whole;
    settings = json_object_get(settings, "connector.class") ? json_incref(settings) : NULL;
    json_decref(whole);
    arena_free(&arena);
    if (settings)
        return settings;
    if (ok)
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "these are not a connector's settings");
    error_context(err, "--connector");
    error_hint(err, "Give http://HOST:8083/connectors/NAME, or a file of the same JSON.");
    return NULL;
}

const char *connector_setting(const json_t *connector, const char *name, const char *fallback)
{
    const json_t *value = json_object_get(connector, name);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    return json_string_length(value) ? json_string_value(value) : fallback;
}

static bool setting_is(const json_t *connector, const char *name, const char *fallback,
                       const char *value)
{
    return strcasecmp(connector_setting(connector, name, fallback), value) == 0;
}

/*
 * Debezium's lists hold regular expressions, each of which must match a whole name, ignoring case.
 */
static bool list_matches(const char *list, const char *name)
{
    bool matches = false;
    Buf pattern = { 0 };
    while (*list && !matches) {
        list += strspn(list, ", ");
        int len = (int)strcspn(list, ", ");
        pattern.len = 0;
        buf_put_str(&pattern, "^(");
        for (int i = 0; i < len; i++) {
            bool is_digit_class = list[i] == '\\' && list[i + 1] == 'd';
            buf_put_bytes(&pattern, is_digit_class ? bytes_str("[0-9]") : bytes_of(list + i, 1));
            i += is_digit_class;
        }
        buf_put_str(&pattern, ")$");
        list += len;
        regex_t regex;
        if (regcomp(&regex, buf_str(&pattern), REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
            continue;
        matches = regexec(&regex, name, 0, NULL, 0) == 0;
        regfree(&regex);
    }
    buf_free(&pattern);
    return matches;
}

static bool passes_lists(const json_t *connector, Arena *arena, const char *kind, const char *name)
{
    const char *include =
        connector_setting(connector, arena_printf(arena, "%s.include.list", kind), NULL);
    const char *exclude =
        connector_setting(connector, arena_printf(arena, "%s.exclude.list", kind), "");
    return (!include || list_matches(include, name)) && !list_matches(exclude, name);
}

bool connector_captures(const json_t *connector, Name table)
{
    Arena arena = { 0 };
    bool captures = passes_lists(connector, &arena, "schema", table.schema) &&
                    passes_lists(connector, &arena, "table",
                                 arena_printf(&arena, "%s.%s", table.schema, table.name));
    arena_free(&arena);
    return captures;
}

/*
 * Returns a setting of the transform whose class name contains `class`, or NULL if there is no such
 * transform.
 */
static const char *transform_setting(const json_t *connector, const char *class, const char *name,
                                     const char *fallback)
{
    Arena arena = { 0 };
    const char *value = NULL;
    for (const char *at = connector_setting(connector, "transforms", ""); *at && !value;) {
        at += strspn(at, ", ");
        const char *prefix = arena_printf(&arena, "transforms.%.*s.", (int)strcspn(at, ", "), at);
        at += strcspn(at, ", ");
        if (strstr(connector_setting(connector, arena_printf(&arena, "%stype", prefix), ""), class))
            value =
                connector_setting(connector, arena_printf(&arena, "%s%s", prefix, name), fallback);
    }
    arena_free(&arena);
    return value;
}

static const char *flattener_setting(const json_t *connector, const char *name,
                                     const char *fallback)
{
    return transform_setting(connector, "ExtractNewRecordState", name, fallback);
}

/* Returns the remedy if the connector sends a column's default in place of NULL; otherwise NULL. */
static const char *remedy_for_defaults(const json_t *connector)
{
    const char *converter = connector_setting(connector, "value.converter", "");
    const char *flattener = flattener_setting(connector, "replace.null.with.default", "true");
    if (strstr(converter, "apicurio"))
        return "Apicurio's converter cannot be told otherwise: drop the default, or make the "
               "column "
               "NOT NULL";
    if (strstr(converter, "Avro")) {
        if (!setting_is(connector, "value.converter.ignore.default.for.nullables", "", "true"))
            return "Set value.converter.ignore.default.for.nullables=true";
    } else if (!setting_is(connector, "value.converter.replace.null.with.default", "", "false")) {
        return "Set value.converter.replace.null.with.default=false";
    }
    return flattener && strcasecmp(flattener, "false") != 0
               ? "Set replace.null.with.default=false on the flattening transform"
               : NULL;
}

typedef enum DataLoss {
    LOSS_NULL,
    LOSS_TOAST,
    LOSS_NAN,
    LOSS_DIGITS,
    LOSS_MICROSECONDS,
    LOSS_MONTHS,
    LOSS_COUNT
} DataLoss;

static bool loses(const json_t *connector, const DiscoveredColumn *column, DataLoss loss)
{
    switch (loss) {
    case LOSS_NULL:
        return column->has_default && !column->not_null && remedy_for_defaults(connector);
    case LOSS_TOAST:
        return column->null_if_toasted ||
               (column->is_toasted_binary &&
                strncasecmp(connector_setting(connector, "binary.handling.mode", ""), "base64",
                            6) == 0);
    case LOSS_NAN:
    case LOSS_DIGITS:
        return column->is_decimal && setting_is(connector, "decimal.handling.mode", "precise",
                                                loss == LOSS_NAN ? "precise" : "double");
    case LOSS_MICROSECONDS:
        return column->has_microseconds &&
               setting_is(connector, "time.precision.mode", "", "connect");
    default:
        return column->is_lossy_interval &&
               setting_is(connector, "interval.handling.mode", "numeric", "numeric") &&
               !setting_is(connector, "time.precision.mode", "", "structured");
    }
}

static void warn_of(const json_t *connector, Arena *arena, DiscoveredTable *table, DataLoss loss)
{
    static const char *const texts[LOSS_COUNT][2] = {
        [LOSS_NULL] = { "a NULL is sent as the column's default" },
        [LOSS_TOAST] = { "a large (TOAST) value is sent as null by an update that leaves it alone",
                         "Set the table's REPLICA IDENTITY FULL" },
        [LOSS_NAN] = { "NaN and infinity are sent as null",
                       "If they can occur, set decimal.handling.mode=string" },
        [LOSS_DIGITS] = { "decimal.handling.mode=double keeps only about 15 digits",
                          "Set it to precise or string" },
        [LOSS_MICROSECONDS] = { "time.precision.mode=connect drops the microseconds",
                                "Set it to adaptive" },
        [LOSS_MONTHS] = { "an interval's months and days are sent as an average number of seconds",
                          "Set interval.handling.mode=string" },
    };
    Buf names = { 0 };
    size_t count = 0;
    for (const DiscoveredColumn *column = table->columns;
         column < table->columns + table->column_count; column++) {
        if (column->type && loses(connector, column, loss))
            buf_printf(&names, "%s\"%s\"", count++ ? ", " : "", column->name);
    }
    if (count)
        discovered_table_warn(
            arena, table, "column%s %s: %s%s. %s", count > 1 ? "s" : "", buf_str(&names),
            connector || loss == LOSS_TOAST ? "" : "with the connector's defaults, ",
            texts[loss][0], loss == LOSS_NULL ? remedy_for_defaults(connector) : texts[loss][1]);
    buf_free(&names);
}

void connector_review_table(const json_t *connector, Arena *arena, DiscoveredTable *table)
{
    if (table->column_count == 0)
        return;
    table->is_flat |= flattener_setting(connector, "type", "") != NULL;
    for (size_t i = 0; !table->topic && i < table->column_count; i++) {
        DiscoveredColumn *column = &table->columns[i];
        const char *name =
            arena_printf(arena, "%s.%s.%s", table->name.schema, table->name.name, column->name);
        if (column->type && !passes_lists(connector, arena, "column", name)) {
            column->type = NULL;
            discovered_table_warn(arena, table, "column \"%s\" is left out, as by the connector",
                                  column->name);
        }
    }
    for (DataLoss loss = 0; loss < LOSS_COUNT; loss++)
        warn_of(connector, arena, table, loss);
}

static bool drops_deletes(const json_t *connector)
{
    const char *mode = flattener_setting(connector, "delete.tombstone.handling.mode", "");
    if (!mode || *mode)
        return mode && strcasecmp(mode, "drop") == 0;
    /* Older versions of Debezium have these two settings instead. */
    return strcasecmp(flattener_setting(connector, "delete.handling.mode", ""), "drop") == 0 &&
           strcasecmp(flattener_setting(connector, "drop.tombstones", "true"), "true") == 0;
}

void connector_review(const json_t *connector)
{
    const char *skipped = connector_setting(connector, "skipped.operations", "t");
    const char *snapshot = connector_setting(connector, "snapshot.mode", "");
    bool is_flat = flattener_setting(connector, "type", "") != NULL;
    const struct {
        bool applies;
        const char *text;
    } warnings[] = {
        { !connector, "by default a connector does not send TRUNCATE, so the rows would stay. Set "
                      "skipped.operations=none. Give --connector to have its settings checked" },
        { connector && list_matches(skipped, "t"),
          "the connector does not send TRUNCATE, so the rows would stay. Set "
          "skipped.operations=none" },
        { list_matches(skipped, "c") || list_matches(skipped, "u") || list_matches(skipped, "d"),
          "the connector skips inserts, updates or deletes. Set skipped.operations=none" },
        { list_matches("never,no_data,schema_only", snapshot),
          "the connector's snapshot.mode leaves out the rows that are there already. Set it to "
          "initial, or run freshet source bootstrap" },
        { list_matches("initial_only", snapshot),
          "the connector's snapshot.mode is initial_only, so it sends no changes" },
        { is_flat, "the connector flattens its events, which drops every TRUNCATE" },
        { drops_deletes(connector), "the flattening transform drops deletes. Set its "
                                    "delete.tombstone.handling.mode to tombstone or rewrite" },
        { transform_setting(connector, "Router", "type", ""),
          "the connector renames its topics: check each source's topic" },
        { transform_setting(connector, "Filter", "type", ""),
          "the connector filters its events, so a row can miss the change that ends it" },
        { connector_setting(connector, "message.key.columns", NULL),
          "the connector sets message.key.columns: each source's primary key must be those "
          "columns, and they must be unique" },
        { setting_is(connector, "errors.tolerance", "", "all"),
          "the connector's errors.tolerance=all drops the events that it cannot convert" },
    };
    for (size_t i = 0; i < COUNT_OF(warnings); i++) {
        if (warnings[i].applies)
            log_write(LOG_WARNING, "%s", warnings[i].text);
    }
}
