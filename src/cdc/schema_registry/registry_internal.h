/* Declares what client.c uses. Schemas are passed as the `parts` of avro_schema_new. */
#pragma once

#include "freshet/base/http.h"
#include "freshet/cdc/schema_registry.h"

/* http_api.c */

typedef struct RegistryRoutes {
    const char *confluent; /* the base URL of Confluent's API, or of Apicurio's compatible API */
    const char *apicurio;  /* the base URL of Apicurio's own API */
    bool is_apicurio;      /* as far as the URL shows */
    bool is_compatible;    /* the URL is that of Apicurio's Confluent-compatible API */
    bool is_v3;
} RegistryRoutes;

RegistryRoutes registry_routes(Arena *arena, const char *url);

/* Asks for a schema and for those that it refers to. */
RegistryAnswer registry_download(const RegistryRoutes *routes, HttpClient *http, const SchemaId *id,
                                 json_t **parts, Error *err);

/* disk_cache.c. Its failures are only logged. Empty `parts` record that there was no schema. */

const char *registry_cache_folder(Arena *arena, const RegistryConfig *config);
json_t *registry_cache_read(const char *folder, const SchemaId *id);

/* Reads a copy that was cached without a subject. Writing a schema with that id removes it. */
json_t *registry_cache_read_without_subject(const char *folder, const SchemaId *id);

void registry_cache_write(const char *folder, const SchemaId *id, json_t *parts);
