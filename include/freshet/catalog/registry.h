/*
 * RegistryConfig says how to reach the schema registry. It comes from kafka.schema_registry and the
 * worker file's `registry` group.
 */
#pragma once

#include "freshet/catalog/config.h"

/* Apicurio numbers schemas in two ways, and an id in a payload does not say which it follows. */
typedef enum RegistryIdKind {
    REGISTRY_ID_AUTO,
    REGISTRY_ID_GLOBAL,
    REGISTRY_ID_CONTENT
} RegistryIdKind;

/* Any member but `url` may be zero. */
struct RegistryConfig {
    const char *url; /* with no slash at its end; may hold a password */
    const char *user;
    const char *password;
    const char *token;
    const char *ca_file;
    const char *certificate_file;
    const char *key_file;
    RegistryIdKind id_kind;
    size_t id_bytes; /* the size of an id in a payload: 4 or 8 */
    const char *cache_dir;
};
