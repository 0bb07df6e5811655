/*
 * Reads the settings for the schema registry. Most of them can be secrets, so errors do not quote
 * those.
 */
#include "registry_internal.h"

#include <strings.h>
#include <unistd.h>

#include "enum_value.h"
#include "freshet/catalog/placeholder.h"

static bool set_url(Arena *arena, RegistryConfig *registry, const char *text, Error *err)
{
    if ((strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0) ||
        strpbrk(text, " \t\r\n?#") || strstr(text, ",http")) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER,
                   "kafka.schema_registry must be one http or https URL, without a query");
        error_hint(err, "Give the URL that the connector's converter has.");
        return false;
    }
    size_t len = strlen(text);
    while (text[len - 1] == '/')
        len--;
    registry->url = arena_string(arena, bytes_of(text, len));
    return true;
}

static bool set_file(Arena *arena, const Config *config, const char *text, const char **path,
                     Error *err)
{
    *path = path_beside(arena, config->path, text);
    return access(*path, R_OK) == 0 || error_system(err, "cannot open \"%s\"", *path);
}

static bool set_credential(const char *name, const char *text, const char **credential, Error *err)
{
    *credential = text;
    return !strpbrk(text, "\r\n") ||
           error_set(err, SQLSTATE_INVALID_PARAMETER, "%s cannot hold a line break", name);
}

bool registry_config_set(Arena *arena, Config *config, const char *name, const char *text,
                         Error *err)
{
    if (!config->kafka.registry)
        config->kafka.registry = ARENA_NEW(arena, RegistryConfig, 1);
    RegistryConfig *registry = config->kafka.registry;
    const struct {
        const char *name;
        const char **member;
        bool is_file;
    } texts[] = {
        { "registry.user", &registry->user, false },
        { "registry.password", &registry->password, false },
        { "registry.token", &registry->token, false },
        { "registry.ca_file", &registry->ca_file, true },
        { "registry.certificate_file", &registry->certificate_file, true },
        { "registry.key_file", &registry->key_file, true },
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (strcmp(name, texts[i].name) == 0)
            return texts[i].is_file ? set_file(arena, config, text, texts[i].member, err)
                                    : set_credential(name, text, texts[i].member, err);
    }
    if (strcmp(name, "kafka.schema_registry") == 0)
        return set_url(arena, registry, text, err);

    static const EnumValues kinds = { .words = { "auto", "global", "content" } };
    static const EnumValues widths = { .words = { "auto", "4", "8" } };
    bool is_kind = strcmp(name, "registry.id_kind") == 0;
    int index;
    if (!enum_value_parse(is_kind ? &kinds : &widths, name, text, &index, err))
        return false;
    if (is_kind)
        registry->id_kind = (RegistryIdKind)index;
    else
        registry->id_bytes = (size_t)index * 4;
    return true;
}

bool registry_config_finish(Arena *arena, Config *config, Error *err)
{
    RegistryConfig *registry = config->kafka.registry;
    if (!registry)
        return true;
    registry->cache_dir = arena_printf(arena, "%s/schemas", config->state_dir);
    const char *problem = NULL;
    if (!registry->url)
        problem = "the registry group needs kafka.schema_registry";
    else if (registry->password && !registry->user)
        problem = "registry.password needs registry.user";
    else if (registry->user && registry->token)
        problem = "registry.user and registry.token cannot both be set";
    else if (registry->key_file && !registry->certificate_file)
        problem = "registry.key_file needs registry.certificate_file";
    return !problem || error_set(err, SQLSTATE_CONFIG_FILE_ERROR, "%s: %s", config->path, problem);
}
