/*
 * Caches schemas on disk, in <state>/schemas/<hash of the registry's URL>/<kind of id>-<id>.json.
 * Each file holds:
 *
 *   {"format": 1, "parts": [referenced schemas..., the schema]}
 *
 * With a subject, the name is <kind of id>-<id>-<hash of the subject>.json.
 *
 * A file is renamed into place but not synced: one that a crash has spoilt is fetched again.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "freshet/base/files.h"
#include "freshet/base/hash.h"
#include "freshet/base/log.h"
#include "registry_internal.h"

enum { CACHE_FORMAT = 1 };

const char *registry_cache_folder(Arena *arena, const RegistryConfig *config)
{
    if (!config->cache_dir)
        return NULL;
    /* The URL's login is left out of the hash, so that a new password keeps the same folder. */
    const char *scheme_end = strstr(config->url, "//");
    const char *host = scheme_end ? scheme_end + 2 : config->url;
    const char *at_sign = memrchr(host, '@', strcspn(host, "/"));
    return arena_printf(arena, "%s/%016" PRIx64, config->cache_dir,
                        hash_bytes(bytes_str(at_sign ? at_sign + 1 : host), 0));
}

static const char *path_of(Arena *arena, const char *folder, const SchemaId *id)
{
    static const char *const kinds[] = { [SCHEMA_ID_CONFLUENT] = "id",
                                         [SCHEMA_ID_GUID] = "guid",
                                         [SCHEMA_ID_GLOBAL] = "global",
                                         [SCHEMA_ID_CONTENT] = "content" };
    const char *subject =
        *id->subject ? arena_printf(arena, "-%016" PRIx64, hash_bytes(bytes_str(id->subject), 0))
                     : "";
    return arena_printf(arena, "%s/%s-%s%s.json", folder, kinds[id->kind], id->text, subject);
}

static SchemaId without_subject(const SchemaId *id)
{
    SchemaId bare = *id;
    bare.subject[0] = '\0';
    return bare;
}

json_t *registry_cache_read(const char *folder, const SchemaId *id)
{
    Arena arena = { 0 };
    const char *path = path_of(&arena, folder, id);
    json_t *file = json_load_file(path, JSON_ALLOW_NUL, NULL), *parts = NULL;
    json_int_t format = json_integer_value(json_object_get(file, "format"));
    if (format > CACHE_FORMAT)
        log_write(LOG_WARNING,
                  "ignoring \"%s\": it has format %" JSON_INTEGER_FORMAT
                  ", but this Freshet reads format %d",
                  path, format, CACHE_FORMAT);
    else if (format == CACHE_FORMAT && json_is_array(json_object_get(file, "parts")))
        parts = json_incref(json_object_get(file, "parts"));
    json_decref(file);
    arena_free(&arena);
    return parts;
}

json_t *registry_cache_read_without_subject(const char *folder, const SchemaId *id)
{
    SchemaId bare = without_subject(id);
    return *id->subject ? registry_cache_read(folder, &bare) : NULL;
}

void registry_cache_write(const char *folder, const SchemaId *id, json_t *parts)
{
    Arena arena = { 0 };
    Error err = { 0 };
    const char *path = path_of(&arena, folder, id);
    const char *temporary = arena_printf(&arena, "%s/.%016" PRIx64, folder, random_u64());
    json_t *file = json_pack("{s:i, s:O}", "format", CACHE_FORMAT, "parts", parts);
    if (dir_create(folder, &err) &&
        (json_dump_file(file, temporary, JSON_COMPACT) != 0 || rename(temporary, path) != 0)) {
        error_fill_system(&err, "cannot write \"%s\"", path);
        unlink(temporary);
    }
    SchemaId bare = without_subject(id);
    if (error_is_set(&err))
        log_error(LOG_WARNING, &err, "cannot cache a schema");
    else if (*id->subject && json_array_size(parts))
        unlink(path_of(&arena, folder, &bare));
    error_clear(&err);
    json_decref(file);
    arena_free(&arena);
}
