/* Interprets a connector's settings: its include and exclude lists, and its transforms. */
#include "freshet/upstream/connector.h"

#include <strings.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { ROUTED_MAX_BYTES = 1024 };

const char *connector_setting(const Connector *connector, const char *name, const char *fallback)
{
    const json_t *value = json_object_get(connector->settings, name);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    return json_string_length(value) ? json_string_value(value) : fallback;
}

bool connector_setting_is(const Connector *connector, const char *name, const char *fallback,
                          const char *value)
{
    return strcasecmp(connector_setting(connector, name, fallback), value) == 0;
}

const char *connector_literal(const Connector *connector, const char *name)
{
    const char *value = connector_setting(connector, name, NULL);
    return value && !strstr(value, "${") ? value : NULL;
}

const char *connector_mysql_scheme(const Connector *connector)
{
    const char *class = connector_setting(connector, "connector.class", "");
    return strcasestr(class, "mariadb") ? "mariadb" : strcasestr(class, "mysql") ? "mysql" : NULL;
}

/* Java's expressions are close to PCRE's. Each must match the whole of a name. */
static pcre2_code *compile(Bytes pattern, uint32_t flags)
{
    int code;
    PCRE2_SIZE offset;
    return pcre2_compile(pattern.data, pattern.len,
                         flags | PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED, &code, &offset,
                         NULL);
}

static bool matches(Bytes pattern, uint32_t flags, const char *name)
{
    pcre2_code *regex = compile(pattern, flags);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool found =
        regex && pcre2_match(regex, (PCRE2_SPTR)name, strlen(name), 0, 0, match, NULL) >= 0;
    pcre2_match_data_free(match);
    pcre2_code_free(regex);
    return found;
}

/* Takes the next entry of a list. A comma that follows a backslash belongs to its entry. */
static Bytes take_entry(const char **list)
{
    const char *start = *list + strspn(*list, ", \t\r\n"), *end = start;
    while (*end && *end != ',')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    *list = end;
    while (end > start && strchr(" \t\r\n", end[-1]))
        end--;
    return bytes_of(start, (size_t)(end - start));
}

bool list_matches(const char *list, const char *name)
{
    for (Bytes entry; (entry = take_entry(&list)).len;) {
        if (matches(entry, PCRE2_CASELESS, name))
            return true;
    }
    return false;
}

bool connector_includes(const Connector *connector, const char *kind, const char *name)
{
    Arena arena = { 0 };
    const char *include =
        connector_literal(connector, arena_printf(&arena, "%s.include.list", kind));
    const char *exclude =
        connector_literal(connector, arena_printf(&arena, "%s.exclude.list", kind));
    arena_free(&arena);
    return include ? list_matches(include, name) : !exclude || !list_matches(exclude, name);
}

bool connector_captures(const Connector *connector, Name table)
{
    Arena arena = { 0 };
    const char *name = arena_printf(&arena, "%s.%s", table.schema, table.name);
    const char *container = connector_mysql_scheme(connector) ? "database" : "schema";
    bool captures = connector_includes(connector, container, table.schema) &&
                    connector_includes(connector, "table", name);
    arena_free(&arena);
    return captures;
}

/* A transform or a predicate, whose settings' names share a start. */
typedef struct Plugin {
    Arena *arena;
    const Connector *connector;
    const char *start;
} Plugin;

static const char *plugin_setting(const Plugin *plugin, const char *name)
{
    return connector_setting(plugin->connector,
                             arena_printf(plugin->arena, "%s%s", plugin->start, name), "");
}

static bool plugin_is(const Plugin *plugin, const char *class)
{
    return strstr(plugin_setting(plugin, "type"), class) != NULL;
}

/* Moves to the next transform of `*list`, which is at first the setting `transforms`. */
static bool next_transform(Plugin *transform, const char **list)
{
    Bytes name = take_entry(list);
    transform->start = arena_printf(transform->arena, "transforms.%.*s.", BYTES_ARGS(name));
    return name.len > 0;
}

const char *connector_transform(Arena *arena, const Connector *connector, const char *class)
{
    Plugin transform = { arena, connector, NULL };
    for (const char *list = connector_setting(connector, "transforms", "");
         next_transform(&transform, &list);) {
        if (plugin_is(&transform, class))
            return transform.start;
    }
    return NULL;
}

const char *connector_alters_table(const Connector *connector, Name table)
{
    Arena arena = { 0 };
    const char *alteration = NULL;
    if (list_matches(connector_setting(connector, "snapshot.select.statement.overrides", ""),
                     arena_printf(&arena, "%s.%s", table.schema, table.name)))
        alteration = "takes its snapshot with a query of its own";
    else if (connector_transform(&arena, connector, "MaskField"))
        alteration = "masks fields of its events";
    else if (connector_transform(&arena, connector, "Filter"))
        alteration = "filters its events";
    arena_free(&arena);
    return alteration;
}

const char *connector_alters_column(const Connector *connector, Name table, const char *column)
{
    Arena arena = { 0 };
    const char *name = arena_printf(&arena, "%s.%s.%s", table.schema, table.name, column);
    const char *alteration =
        connector_includes(connector, "column", name) ? NULL : "excludes one of its columns";
    const char *setting;
    json_t *value;
    json_object_foreach(connector->settings, setting, value)
    {
        if ((strncmp(setting, "column.mask.", strlen("column.mask.")) == 0 ||
             strncmp(setting, "column.truncate.", strlen("column.truncate.")) == 0) &&
            json_is_string(value) && list_matches(json_string_value(value), name))
            alteration = "masks or truncates one of its columns";
    }
    arena_free(&arena);
    return alteration;
}

static Plugin predicate_of(const Plugin *transform)
{
    const char *name = plugin_setting(transform, "predicate");
    return (Plugin){ transform->arena, transform->connector,
                     *name ? arena_printf(transform->arena, "predicates.%s.", name) : NULL };
}

/* Returns the start of the names of a router's settings `regex` and `replacement`, or NULL. */
static const char *router_start(const Plugin *transform)
{
    Plugin predicate = predicate_of(transform);
    if (predicate.start && !plugin_is(&predicate, "TopicNameMatches"))
        return NULL;
    if (plugin_is(transform, "LogicalTableRouter") || plugin_is(transform, "LogicalTopicRouter"))
        return arena_printf(transform->arena, "%stopic.", transform->start);
    return plugin_is(transform, "RegexRouter") ? transform->start : NULL;
}

static bool applies_to(const Plugin *transform, const char *topic)
{
    Plugin predicate = predicate_of(transform);
    return !predicate.start ||
           matches(bytes_str(plugin_setting(&predicate, "pattern")), 0, topic) !=
               (strcasecmp(plugin_setting(transform, "negate"), "true") == 0);
}

static const char *replace(const Plugin *router, const char *topic)
{
    pcre2_code *regex = compile(bytes_str(plugin_setting(router, "regex")), 0);
    /* In a replacement, Java drops a backslash. A topic's name has no character that needs one. */
    Buf replacement = { 0 };
    for (const char *at = plugin_setting(router, "replacement"); *at; at++)
        buf_put(&replacement, at, *at != '\\');
    PCRE2_UCHAR routed[ROUTED_MAX_BYTES];
    PCRE2_SIZE len = sizeof routed;
    if (regex &&
        pcre2_substitute(regex, (PCRE2_SPTR)topic, strlen(topic), 0, PCRE2_SUBSTITUTE_UNSET_EMPTY,
                         NULL, NULL, (PCRE2_SPTR)buf_str(&replacement), PCRE2_ZERO_TERMINATED,
                         routed, &len) > 0)
        topic = arena_string(router->arena, bytes_of(routed, len));
    buf_free(&replacement);
    pcre2_code_free(regex);
    return topic;
}

const char *connector_route(Arena *arena, const Connector *connector, const char *topic)
{
    Plugin transform = { arena, connector, NULL };
    for (const char *list = connector_setting(connector, "transforms", "");
         next_transform(&transform, &list);) {
        Plugin router = { arena, connector, router_start(&transform) };
        if (router.start && applies_to(&transform, topic))
            topic = replace(&router, topic);
    }
    return topic;
}

bool connector_routes_otherwise(const Connector *connector)
{
    const char *strategy = connector_setting(connector, "topic.naming.strategy", NULL);
    bool found = strategy &&
                 !list_matches("io.debezium.schema.(Default|Schema)TopicNamingStrategy", strategy);
    Arena arena = { 0 };
    Plugin transform = { &arena, connector, NULL };
    for (const char *list = connector_setting(connector, "transforms", "");
         next_transform(&transform, &list);)
        found |= (plugin_is(&transform, "Router") || plugin_is(&transform, "Topic")) &&
                 !router_start(&transform);
    arena_free(&arena);
    return found;
}
