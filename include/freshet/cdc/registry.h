/*
 * The client of a schema registry, Confluent's or Apicurio's. Requests are made and retried by a
 * thread of its own, which starts with the first. Any thread may ask.
 *
 * Each schema is also kept on disk, but that copy serves only while the registry does not give the
 * schema: one that was set up anew at the same address gives the old ids to other schemas.
 */
#pragma once

#include "freshet/base/queue.h"
#include "freshet/catalog/registry.h"
#include "freshet/cdc/avro_schema.h"

/* The registry has been asked, and has not yet had the time to answer. */
#define SQLSTATE_SCHEMA_PENDING "08P02"

typedef struct Registry Registry;

typedef struct RegistryOptions {
    const RegistryConfig *config; /* must outlive the registry */
    /* Rung when it is worth asking again. Without one, registry_find waits, for some seconds. */
    Wakeup *wakeup;
    bool saves; /* whether it writes to the cache on disk, as only a worker should */
} RegistryOptions;

/* NULL if there is no `config`. Whatever takes a Registry takes that too. */
Registry *registry_new(const RegistryOptions *options);
void registry_free(Registry *registry);

/*
 * Whether an error from reading a message says only that its schema cannot be had now. The message
 * is then not bad: read it again when the bell rings. Unless the code is SQLSTATE_SCHEMA_PENDING,
 * there is an outage, which the user should be shown.
 */
static inline bool registry_is_awaited(const Error *err)
{
    return error_is(err, SQLSTATE_SCHEMA_PENDING) || error_is(err, SQLSTATE_CONNECTION_FAILURE);
}

/* The rest is for avro_frame.c. */

typedef enum SchemaIdKind {
    SCHEMA_ID_CONFLUENT,
    SCHEMA_ID_GUID,
    SCHEMA_ID_GLOBAL,
    SCHEMA_ID_CONTENT
} SchemaIdKind;

typedef struct SchemaId {
    SchemaIdKind kind;
    char text[40]; /* digits, or a UUID */
    /* Confluent's ids are unique only within a context, which it finds by the subject. */
    char subject[256]; /* empty for other kinds, or if the topic is not known */
} SchemaId;

/* "schema id", "globalId" and so on. */
const char *schema_id_kind_name(SchemaIdKind kind);

/* The kinds that a bare number of `width` bytes can be, by the settings and the URL: one or two. */
size_t registry_id_kinds(const Registry *registry, size_t width, SchemaIdKind kinds[2]);

/* The width of an id in a payload, or 0 if that is not set. */
size_t registry_id_bytes(const Registry *registry);

typedef enum RegistryAnswer {
    REGISTRY_FOUND,
    REGISTRY_REFUSED,     /* there is no such schema, or it is not one that can be read */
    REGISTRY_UNCONFIRMED, /* there seems to be none, but the registry itself has not just said so */
    REGISTRY_UNAVAILABLE
} RegistryAnswer;

/* `*schema` lasts as long as the registry. The last two answers set an error that is awaited. */
RegistryAnswer registry_find(Registry *registry, const SchemaId *id, const AvroSchema **schema,
                             Error *err);

/* Records on disk that there is no such schema, so that in an outage the answer is doubtful. */
void registry_note_absent(Registry *registry, const SchemaId *id);
