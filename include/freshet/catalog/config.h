/*
 * Config holds the settings of the worker file. Relative paths have been resolved against the
 * file's folder, and placeholders have been expanded.
 */
#pragma once

#include <pthread.h>

#include "freshet/base/log.h"
#include "freshet/catalog/upstream_config.h"
#include "freshet/types/collation.h"
#include "freshet/types/value.h"

typedef struct KafkaProperty {
    const char *name;
    const char *value; /* may be a secret */
} KafkaProperty;

enum { KAFKA_TOKEN_BYTES = 32 << 10 };

/* The OAuth token that a process's Kafka clients share. Only src/kafka/oauth.c uses it. */
typedef struct KafkaToken {
    pthread_mutex_t mutex;
    int64_t renew_ms, expires_ms; /* by the wall clock */
    char text[KAFKA_TOKEN_BYTES];
} KafkaToken;

typedef struct RegistryConfig RegistryConfig; /* registry.h */
typedef struct HttpConfig HttpConfig;         /* http.h */

typedef struct KafkaConfig {
    const char *brokers;      /* NULL if not given */
    const char *topic_prefix; /* likewise */
    KafkaProperty *properties;
    size_t property_count;
    KafkaToken *token;             /* NULL if there are no properties */
    RegistryConfig *registry;      /* NULL if not given */
    const char *transaction_topic; /* likewise */
    const char *heartbeat_topic;   /* likewise */
    int64_t max_silence_ms;        /* 0 if not given */
} KafkaConfig;

/* Returns the SASL mechanism that `properties` sets, or NULL. */
const char *kafka_sasl_mechanism(const KafkaConfig *config);

typedef enum BackupMode { BACKUP_AUTO, BACKUP_ON, BACKUP_OFF } BackupMode;

enum { MAX_THREADS = 256 };

typedef struct Config {
    const char *path; /* NULL for the defaults */
    const char *name;
    const char **definitions;
    size_t definition_count;
    const Zone *zone;
    const Collation *collation; /* the default collation for text; NULL if not given */
    size_t threads; /* from 1 to MAX_THREADS; by default, the cores that the process may use */
    KafkaConfig kafka;
    const char *conninfo; /* NULL if not given; may hold a password */
    UpstreamConfigs upstreams;
    const char *state_dir;
    size_t state_memory;
    int64_t checkpoint_interval_ms;
    BackupMode backup;
    size_t history_size;        /* how many refreshes of each table are kept */
    size_t refresh_connections; /* the most connections that refreshes use; 0 for the default */
    HttpConfig *http;           /* NULL for no listener */
    bool cluster;
    const char *advertised_url; /* the URL at which other workers reach the listener, if any */
    LogLevel log_level;
    bool logs_json;
    bool offline; /* not a setting: there is no target, so refresh_mode = full counts as auto */
    /* not a setting: the target's locale, or NULL if unknown */
    const DatabaseLocale *target_locale;
} Config;

/* Reads the file into `arena`; with a NULL path, gives the defaults. */
bool config_load(Arena *arena, const char *path, Config *out, Error *err);

/*
 * The same for a command that only talks to the worker, and so needs no database password. It
 * passes over `upstream`, and over a target.conninfo whose placeholder has no value.
 */
bool config_load_for_client(Arena *arena, const char *path, Config *out, Error *err);

/* These parse sizes such as "512MB" or "1 GB", and durations such as "200 ms" or "5 minutes". */
bool config_parse_size(const char *text, size_t *bytes, Error *err);
bool config_parse_duration(const char *text, int64_t *duration_ms, Error *err);

/* Parses a number from 1 to MAX_THREADS. */
bool config_parse_threads(const char *text, size_t *threads, Error *err);
