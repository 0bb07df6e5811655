/*
 * Keeps the registry's answer for each schema id, and runs the thread that asks. An id is asked
 * about again only while someone still needs it. The thread signals the wakeup at the end of each
 * pause, and whoever still waits then calls registry_find, which renews the request.
 */
#include "freshet/base/background.h"
#include "freshet/base/backoff.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"
#include "registry_internal.h"

enum {
    TIMEOUT_MS = 15000,
    CACHED_TIMEOUT_MS = 2000, /* when the disk cache has an answer to fall back on */
    REFUSAL_LASTS_MS = 10000,
    BLOCKING_WAIT_MS = 5000, /* for a caller that has given no wakeup */
    POLL_MS = 2,
    FAILURES_KEPT = 256
};

typedef struct SchemaEntry {
    struct SchemaEntry *next; /* newest first */
    SchemaId id;
    bool wanted; /* the thread has yet to fetch it, or is fetching it */
    RegistryAnswer answer;
    AvroSchema *schema;
    Error error;
    int64_t retry_at_ms; /* when to ask again, unless the schema was found */
    bool wakes_at_retry;
    Backoff backoff;
} SchemaEntry;

struct Registry {
    RegistryOptions options;
    RegistryRoutes routes;
    const char *cache; /* or NULL */
    Arena arena;

    pthread_mutex_t mutex; /* guards the entries, and the start of the thread */
    SchemaEntry *entries;
    Background thread; /* started by the first request */

    /* Only the background thread uses these. */
    HttpClient *http, *http_short_timeout;
    int64_t unavailable_until_ms; /* cached schemas are not asked for before this */
};

const char *schema_id_kind_name(SchemaIdKind kind)
{
    static const char *const names[] = { [SCHEMA_ID_CONFLUENT] = "schema id",
                                         [SCHEMA_ID_GUID] = "schema GUID",
                                         [SCHEMA_ID_GLOBAL] = "globalId",
                                         [SCHEMA_ID_CONTENT] = "contentId" };
    return names[kind];
}

static HttpClient *new_client(Registry *registry, int64_t timeout_ms)
{
    const RegistryConfig *config = registry->options.config;
    const char *password = config->password ? config->password : "";
    return http_client_new(&(HttpOptions){
        .user_password =
            config->user ? arena_printf(&registry->arena, "%s:%s", config->user, password) : NULL,
        .bearer_token = config->token,
        .ca_file = config->ca_file,
        .certificate_file = config->certificate_file,
        .key_file = config->key_file,
        .timeout_ms = timeout_ms,
        .max_reply_bytes = (size_t)2 * AVRO_MAX_SCHEMA_MB << 20,
        .stop = &registry->thread.stopping });
}

Registry *registry_new(const RegistryOptions *options)
{
    if (!options->config)
        return NULL;
    Registry *registry = MEM_NEW(Registry, 1);
    registry->options = *options;
    registry->routes = registry_routes(&registry->arena, options->config->url);
    registry->cache = registry_cache_folder(&registry->arena, options->config);
    registry->http = new_client(registry, TIMEOUT_MS);
    registry->http_short_timeout = new_client(registry, CACHED_TIMEOUT_MS);
    pthread_mutex_init(&registry->mutex, NULL);
    background_init(&registry->thread);
    return registry;
}

static void remove_entry(SchemaEntry **link)
{
    SchemaEntry *entry = *link;
    *link = entry->next;
    avro_schema_free(entry->schema);
    error_clear(&entry->error);
    free(entry);
}

void registry_free(Registry *registry)
{
    if (!registry)
        return;
    background_destroy(&registry->thread);
    while (registry->entries)
        remove_entry(&registry->entries);
    http_client_free(registry->http);
    http_client_free(registry->http_short_timeout);
    pthread_mutex_destroy(&registry->mutex);
    arena_free(&registry->arena);
    free(registry);
}

size_t registry_id_bytes(const Registry *registry)
{
    return registry->options.config->id_bytes;
}

size_t registry_id_kinds(const Registry *registry, size_t width, SchemaIdKind kinds[2])
{
    const RegistryRoutes *routes = &registry->routes;
    RegistryIdKind chosen = registry->options.config->id_kind;
    if (!routes->is_apicurio && chosen == REGISTRY_ID_AUTO && width == 4) {
        kinds[0] = SCHEMA_ID_CONFLUENT;
        return 1;
    }
    size_t count = 0;
    if (chosen != REGISTRY_ID_GLOBAL)
        kinds[count++] = routes->is_compatible ? SCHEMA_ID_CONFLUENT : SCHEMA_ID_CONTENT;
    if (chosen != REGISTRY_ID_CONTENT)
        kinds[count++] = SCHEMA_ID_GLOBAL;
    return count;
}

static void save(Registry *registry, const SchemaId *id, json_t *cached, json_t *parts)
{
    if (json_equal(cached, parts))
        return;
    if (json_array_size(cached))
        log_write(LOG_WARNING,
                  "the schema registry has a new schema for %s %s, so events from before it "
                  "changed may be unreadable",
                  schema_id_kind_name(id->kind), id->text);
    if (registry->cache && registry->options.saves)
        registry_cache_write(registry->cache, id, parts);
}

/* Asks the registry, and falls back on the disk. */
static RegistryAnswer download_or_read_cache(Registry *registry, const SchemaId *id, json_t **parts,
                                             Error *err)
{
    json_t *cached = registry->cache ? registry_cache_read(registry->cache, id) : NULL;
    bool is_without_subject = !cached && registry->cache &&
                              (cached = registry_cache_read_without_subject(registry->cache, id));
    bool has_copy = json_array_size(cached) > 0;
    RegistryAnswer answer = REGISTRY_UNAVAILABLE;
    if (!has_copy || clock_steady_ms() >= registry->unavailable_until_ms) {
        HttpClient *http = cached ? registry->http_short_timeout : registry->http;
        answer = registry_download(&registry->routes, http, id, parts, err);
        if (answer == REGISTRY_UNAVAILABLE)
            registry->unavailable_until_ms = clock_steady_ms() + TIMEOUT_MS;
    }
    if (answer == REGISTRY_FOUND) {
        save(registry, id, is_without_subject ? NULL : cached, *parts);
    } else if (has_copy) {
        error_clear(err);
        *parts = json_incref(cached);
        answer = REGISTRY_FOUND;
    } else if (answer == REGISTRY_UNAVAILABLE && cached) {
        answer = REGISTRY_UNCONFIRMED;
    }
    json_decref(cached);
    return answer;
}

static void ask(Registry *registry, SchemaEntry *entry)
{
    json_t *parts = NULL;
    Error err = { 0 };
    RegistryAnswer answer = download_or_read_cache(registry, &entry->id, &parts, &err);
    AvroSchema *schema = answer == REGISTRY_FOUND ? avro_schema_new(parts, &err) : NULL;
    json_decref(parts);
    if (answer == REGISTRY_FOUND && !schema) {
        error_context(&err, "%s %s", schema_id_kind_name(entry->id.kind), entry->id.text);
        answer = REGISTRY_REFUSED;
    }

    pthread_mutex_lock(&registry->mutex);
    entry->wanted = false;
    entry->answer = answer;
    entry->schema = schema;
    error_move(&entry->error, &err);
    entry->wakes_at_retry = answer == REGISTRY_UNAVAILABLE || answer == REGISTRY_UNCONFIRMED;
    entry->retry_at_ms =
        clock_steady_ms() +
        (entry->wakes_at_retry ? backoff_next_ms(&entry->backoff) : REFUSAL_LASTS_MS);
    pthread_mutex_unlock(&registry->mutex);
}

void registry_note_absent(Registry *registry, const SchemaId *id)
{
    if (!registry->cache || !registry->options.saves)
        return;
    json_t *cached = registry_cache_read(registry->cache, id), *nothing = json_array();
    if (!cached)
        registry_cache_write(registry->cache, id, nothing);
    json_decref(cached);
    json_decref(nothing);
}

/*
 * Returns the oldest request, if any. Also says whether a pause has ended, and when the next ends.
 */
static SchemaEntry *find_work(Registry *registry, bool *should_wake, int64_t *wake_ms)
{
    SchemaEntry *work = NULL;
    int64_t now_ms = clock_steady_ms();
    size_t failures = 0;
    pthread_mutex_lock(&registry->mutex);
    for (SchemaEntry **link = &registry->entries; *link;) {
        SchemaEntry *entry = *link;
        /* A topic of invalid messages can name any number of ids. */
        if (entry->answer == REGISTRY_REFUSED && !entry->wanted && ++failures > FAILURES_KEPT) {
            remove_entry(link);
            continue;
        }
        if (entry->wanted)
            work = entry;
        if (entry->wakes_at_retry && entry->retry_at_ms <= now_ms) {
            entry->wakes_at_retry = false;
            *should_wake = true;
        }
        if (entry->wakes_at_retry)
            *wake_ms = MIN(*wake_ms, entry->retry_at_ms);
        link = &entry->next;
    }
    pthread_mutex_unlock(&registry->mutex);
    return work;
}

static void registry_main(void *context)
{
    Registry *registry = context;
    for (bool should_wake = false; !registry->thread.stopping;) {
        int64_t wake_ms = NEVER_MS;
        SchemaEntry *entry = find_work(registry, &should_wake, &wake_ms);
        if (should_wake && registry->options.wakeup)
            wakeup_signal(registry->options.wakeup);
        should_wake = entry != NULL;
        if (entry)
            ask(registry, entry);
        else
            background_wait(&registry->thread, wake_ms);
    }
}

static SchemaEntry *entry_for(Registry *registry, const SchemaId *id)
{
    for (SchemaEntry *entry = registry->entries; entry; entry = entry->next) {
        if (entry->id.kind == id->kind && strcmp(entry->id.text, id->text) == 0 &&
            strcmp(entry->id.subject, id->subject) == 0)
            return entry;
    }
    SchemaEntry *entry = MEM_NEW(SchemaEntry, 1);
    *entry = (SchemaEntry){ .next = registry->entries, .id = *id, .answer = REGISTRY_REFUSED };
    return registry->entries = entry;
}

static void request(Registry *registry, SchemaEntry *entry)
{
    entry->wanted = true;
    /* An outage goes on being reported meanwhile, but an old refusal is not repeated. */
    if (entry->answer == REGISTRY_REFUSED) {
        entry->answer = REGISTRY_UNAVAILABLE;
        error_fill(&entry->error, SQLSTATE_SCHEMA_PENDING, "waiting for the schema registry");
    }
    if (!registry->thread.started)
        background_start(&registry->thread, "registry", registry_main, registry);
    wakeup_signal(&registry->thread.wakeup);
}

static RegistryAnswer look_up(Registry *registry, const SchemaId *id, const AvroSchema **schema,
                              Error *err)
{
    pthread_mutex_lock(&registry->mutex);
    SchemaEntry *entry = entry_for(registry, id);
    if (!entry->schema && !entry->wanted && entry->retry_at_ms <= clock_steady_ms())
        request(registry, entry);
    RegistryAnswer answer = entry->answer;
    *schema = entry->schema;
    if (!entry->schema)
        error_copy(err, &entry->error);
    pthread_mutex_unlock(&registry->mutex);
    return answer;
}

RegistryAnswer registry_find(Registry *registry, const SchemaId *id, const AvroSchema **schema,
                             Error *err)
{
    int64_t deadline_ms = clock_steady_ms() + BLOCKING_WAIT_MS;
    for (;;) {
        RegistryAnswer answer = look_up(registry, id, schema, err);
        if (answer != REGISTRY_UNAVAILABLE || registry->options.wakeup ||
            (clock_steady_ms() >= deadline_ms && !error_is(err, SQLSTATE_SCHEMA_PENDING)))
            return answer;
        error_clear(err);
        clock_sleep_ms(POLL_MS);
    }
}
