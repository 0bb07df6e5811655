/*
 * Reads the worker file, using the table of its settings.
 *
 * The file can hold passwords, so errors take two precautions. They never quote the value of a
 * placeholder. And they show a line of the file only if every setting on it is known not to be
 * secret. After a syntax error that cannot be known, so the error gives only the location.
 */
#include "config_settings.h"
#include "freshet/base/cores.h"
#include "freshet/catalog/http.h"
#include "freshet/catalog/placeholder.h"
#include "registry_internal.h"
#include "upstream_settings.h"

static const char *full_name(Arena *arena, const char *group, const ConfNode *node)
{
    return group ? arena_printf(arena, "%s.%s", group, node->name.text) : node->name.text;
}

static bool refuse_unknown(const char *name, const ConfNode *node, Error *err)
{
    span_error(&node->name, err, SQLSTATE_UNDEFINED_OBJECT, "unknown setting \"%s\"", name);
    const ConfigSetting *nearest = config_nearest_setting(name);
    if (nearest)
        error_hint(err, "Did you mean \"%s\"?", nearest->name);
    else if (strcmp(name, "query") == 0 || strcmp(name, "columns") == 0)
        error_hint(err, "This looks like a definition, but -c names the worker file.");
    return false;
}

static bool read_value(ConfigLoader *loader, const ConfigSetting *setting, const ConfNode *node,
                       Error *err)
{
    const Span *value = &node->value;
    loader->current_node = node;
    loader->setting = setting->name;
    if (!value->text) {
        span_error(value, err, SQLSTATE_INVALID_PARAMETER, "%s takes %s", setting->name,
                   setting->kind == CONF_LIST ? "a list of strings" : "a single value");
        return false;
    }
    const char *text = placeholders_expand(loader->arena, loader->config, true, value->text, err);
    if (!text && loader->is_for_client && strcmp(setting->name, "target.conninfo") == 0) {
        error_clear(err);
        return true;
    }
    if (!text)
        return span_locate_error(value, err);
    if (setting->set(loader, text, err))
        return true;
    if (strcmp(text, value->text) != 0)
        placeholders_redact_error(setting->name, err);
    return document_locate_error(value->document, value->offset, err);
}

static bool read_group(ConfigLoader *loader, const char *group, const ConfNode *node, Error *err);

/* `upstream` is one group, or a list of groups. */
static bool read_upstreams(ConfigLoader *loader, const ConfNode *node, Error *err)
{
    bool is_list = node->kind == CONF_LIST;
    for (size_t i = 0; i < (is_list ? node->count : 1); i++) {
        upstream_config_add(loader->arena, &loader->config->upstreams);
        if (!read_group(loader, "upstream", is_list ? &node->children[i] : node, err))
            return false;
    }
    return true;
}

static bool read_setting(ConfigLoader *loader, const char *name, const ConfNode *node, Error *err)
{
    const ConfigSetting *setting = config_find_setting(name);
    loader->current_node = node;
    if (!setting)
        return refuse_unknown(name, node, err);
    if (strcmp(name, "upstream") == 0)
        return loader->is_for_client || read_upstreams(loader, node, err);
    if (setting->kind == CONF_GROUP)
        return read_group(loader, name, node, err);
    if (setting->kind != CONF_LIST || node->kind != CONF_LIST)
        return read_value(loader, setting, node, err);
    for (size_t i = 0; i < node->count; i++) {
        if (!read_value(loader, setting, &node->children[i], err))
            return false;
    }
    return true;
}

static bool read_group(ConfigLoader *loader, const char *group, const ConfNode *node, Error *err)
{
    if (group && node->kind != CONF_GROUP) {
        span_error(&node->value, err, SQLSTATE_INVALID_PARAMETER, "\"%s\" is a group", group);
        error_hint(err, "Write %s = { name = \"value\"; };", group);
        return false;
    }
    for (size_t i = 0; i < node->count; i++) {
        const ConfNode *child = &node->children[i];
        if (!read_setting(loader, full_name(loader->arena, group, child), child, err))
            return false;
    }
    return true;
}

/*
 * Whether every setting that overlaps the bytes [from, to] of the file is known not to be secret.
 */
static bool may_show(const ConfNode *group, size_t from, size_t to)
{
    for (size_t i = 0; i < group->count; i++) {
        const ConfNode *node = &group->children[i];
        if (node->end <= from || node->name.offset > to)
            continue;
        const ConfigSetting *setting = config_nearest_setting(node->name.text);
        if (!setting || setting->secret)
            return false;
        if (node->kind == CONF_GROUP ? !may_show(node, from, to) : setting->kind == CONF_GROUP)
            return false;
    }
    return true;
}

static void hide_secret_excerpt(const ConfNode *root, const ConfNode *current_node, Error *err)
{
    const char *text = document_span(root->value.document).text;
    const char *newline = memrchr(text, '\n', current_node->name.offset);
    size_t from = newline ? (size_t)(newline + 1 - text) : 0;
    if (!may_show(root, from, current_node->end + strcspn(text + current_node->end, "\n")))
        document_hide_excerpt(err);
}

enum { DEFAULT_SILENCE_MS = 5 * 60 * 1000 };

static bool load(Arena *arena, const char *path, bool is_for_client, Config *out, Error *err)
{
    size_t cores = cores_available();
    *out = (Config){ .name = "freshet",
                     .threads = MIN(cores, MAX_THREADS),
                     .state_dir = "state",
                     .state_memory = (size_t)1 << 30,
                     .checkpoint_interval_ms = 30000,
                     .history_size = 1000 };
    if (!path)
        return true;
    out->path = arena_strdup(arena, path);
    out->state_dir = path_beside(arena, path, out->state_dir);

    const Document *document = document_read(arena, path, true, err);
    ConfNode root;
    if (!document || !conf_file_parse(arena, document, &root, err)) {
        document_hide_excerpt(err);
        return false;
    }
    ConfigLoader loader = {
        .arena = arena, .config = out, .current_node = &root, .is_for_client = is_for_client
    };
    if (!read_group(&loader, NULL, &root, err)) {
        hide_secret_excerpt(&root, loader.current_node, err);
        return false;
    }
    if (out->http && !http_config_check(out->http, err)) {
        error_context(err, "%s", path);
        return false;
    }
    if (out->http)
        out->advertised_url = http_advertise(arena, out->http, out->advertised_url);
    else if (out->cluster)
        return error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                         "%s: a cluster's workers talk over HTTP, so each needs http.listen", path);
    if (out->kafka.max_silence_ms && !out->kafka.heartbeat_topic)
        return error_set(err, SQLSTATE_CONFIG_FILE_ERROR,
                         "%s: kafka.max_silence needs kafka.heartbeat_topic", path);
    if (out->kafka.heartbeat_topic && !out->kafka.max_silence_ms)
        out->kafka.max_silence_ms = DEFAULT_SILENCE_MS;
    return upstream_config_finish(out, err) && registry_config_finish(arena, out, err);
}

bool config_load(Arena *arena, const char *path, Config *out, Error *err)
{
    return load(arena, path, false, out, err);
}

bool config_load_for_client(Arena *arena, const char *path, Config *out, Error *err)
{
    return load(arena, path, true, out, err);
}
