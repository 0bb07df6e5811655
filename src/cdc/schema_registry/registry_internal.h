/* What registry.c is made of. Schemas travel as the `parts` of avro_schema_new. */
#pragma once

#include "freshet/base/http.h"
#include "freshet/cdc/registry.h"

/* registry_api.c */

typedef struct RegistryRoutes {
    const char *confluent; /* the base of Confluent's API, or of Apicurio's likeness of it */
    const char *apicurio;  /* the base of Apicurio's own */
    bool is_apicurio;      /* as far as the URL shows */
    bool is_compatible;    /* the URL is that of the likeness */
    bool is_v3;
} RegistryRoutes;

RegistryRoutes registry_routes(Arena *arena, const char *url);

/* Asks for a schema and for those that it refers to. */
RegistryAnswer registry_download(const RegistryRoutes *routes, HttpClient *http, const SchemaId *id,
                                 json_t **parts, Error *err);

/* registry_cache.c. Its troubles are only logged. Empty `parts` record that there was no schema. */

const char *registry_cache_folder(Arena *arena, const RegistryConfig *config);
json_t *registry_cache_read(const char *folder, const SchemaId *id);

/* The copy from before subjects were asked for. Writing a schema with that id removes it. */
json_t *registry_cache_read_without_subject(const char *folder, const SchemaId *id);

void registry_cache_write(const char *folder, const SchemaId *id, json_t *parts);
