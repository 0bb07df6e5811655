/*
 * Fetches Avro schemas from a schema registry, Confluent's or Apicurio's. A background thread,
 * which starts with the first request, makes and retries the requests. Any thread may call.
 *
 * Each schema is also kept on disk, but that copy is used only while the registry does not give the
 * schema. The reason is that a registry which was set up anew at the same address gives the old ids
 * to other schemas.
 */
#pragma once

#include "freshet/base/queue.h"
#include "freshet/catalog/registry.h"
#include "freshet/cdc/avro_schema.h"

/* The registry has been asked for the schema, and has not answered yet. */
#define SQLSTATE_SCHEMA_PENDING "08P02"

typedef struct Registry Registry;

typedef struct RegistryOptions {
    const RegistryConfig *config; /* must outlive the registry */
    /* Signalled when it is worth asking again. If NULL, registry_find blocks for some seconds. */
    Wakeup *wakeup;
    bool saves; /* whether it writes to the cache on disk, as only a worker should */
} RegistryOptions;

/* Returns NULL if there is no `config`. Every function that takes a Registry accepts NULL. */
Registry *registry_new(const RegistryOptions *options);
void registry_free(Registry *registry);

/*
 * Whether an error from reading a message says only that its schema is not available now. The
 * message is then not bad: read it again when the wakeup is signalled. Unless the code is
 * SQLSTATE_SCHEMA_PENDING, there is an outage, which the user should be shown.
 */
static inline bool registry_is_awaited(const Error *err)
{
    return error_is(err, SQLSTATE_SCHEMA_PENDING) || error_is(err, SQLSTATE_CONNECTION_FAILURE);
}

/* The rest is for src/cdc/avro/frame.c. */

typedef enum SchemaIdKind {
    SCHEMA_ID_CONFLUENT,
    SCHEMA_ID_GUID,
    SCHEMA_ID_GLOBAL,
    SCHEMA_ID_CONTENT
} SchemaIdKind;

typedef struct SchemaId {
    SchemaIdKind kind;
    char text[40]; /* digits, or a UUID */
    /* Confluent's ids are unique only within a context, which the registry finds by the subject. */
    char subject[256]; /* empty for other kinds, or if the topic is not known */
} SchemaId;

/* "schema id", "globalId" and so on. */
const char *schema_id_kind_name(SchemaIdKind kind);

/*
 * Lists the kinds of id that a bare number of `width` bytes can be, judging by the settings and the
 * URL. Returns how many: one or two.
 */
size_t registry_id_kinds(const Registry *registry, size_t width, SchemaIdKind kinds[2]);

/* The width of an id in a payload, or 0 if that is not set. */
size_t registry_id_bytes(const Registry *registry);

typedef enum RegistryAnswer {
    REGISTRY_FOUND,
    REGISTRY_REFUSED, /* there is no such schema, or it is not one that can be read */
    /* there seems to be none, but the registry has not confirmed that just now */
    REGISTRY_UNCONFIRMED,
    REGISTRY_UNAVAILABLE
} RegistryAnswer;

/*
 * `*schema` lasts as long as the registry. The last two answers set an error for which
 * registry_is_awaited is true.
 */
RegistryAnswer registry_find(Registry *registry, const SchemaId *id, const AvroSchema **schema,
                             Error *err);

/* Records on disk that there is no such schema, so that an outage gives REGISTRY_UNCONFIRMED. */
void registry_note_absent(Registry *registry, const SchemaId *id);
