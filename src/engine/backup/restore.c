/*
 * Feeds are looked into one after another, each only once. The thread hands the engine a chunk of
 * entries at a time, which go into a draft.
 */
#include "restore.h"

#include "backup_topic.h"
#include "engine/state/mirror_draft.h"
#include "engine/state/state_directory.h"
#include "freshet/base/background.h"
#include "freshet/base/backoff.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum { CHUNK_BYTES = 1 << 20 };

typedef enum Stage {
    STAGE_ASKED,
    STAGE_NONE,   /* there is no backup that helps */
    STAGE_FAILED, /* there is one, and it must not be overwritten */
    STAGE_READ,
    STAGE_HANDED_IN,
} Stage;

typedef struct Case {
    QueueItem item;
    const char *name;
    const char *prefix, *former_prefix;
    const char *topic;
    uint64_t lineage; /* of the state that it has, if that would do; or 0 */

    char draft_prefix[DRAFT_PREFIX_SIZE];
    BackupHead head;
    bool is_closed; /* the feed has moved to another worker since */

    /* Under the mutex. */
    Stage stage;
    Error news;
    Buf chunk;
    bool starts_over;
} Case;

struct Restorer {
    BackupClient client;
    Wakeup *engine_wakeup;
    Arena arena;
    Case **cases;
    size_t case_count;

    Queue orders;
    Background thread; /* started with the first case */
    pthread_mutex_t mutex;
    Case *current;
};

static void tell(Restorer *restorer, Stage stage, const Error *news)
{
    pthread_mutex_lock(&restorer->mutex);
    restorer->current->stage = stage;
    error_copy(&restorer->current->news, news);
    pthread_mutex_unlock(&restorer->mutex);
    wakeup_signal(restorer->engine_wakeup);
}

static bool pass_entry(void *context, const SubtreeEntry *entry, Error *err)
{
    (void)err;
    Restorer *restorer = context;
    Buf *chunk = &restorer->current->chunk;
    pthread_mutex_lock(&restorer->mutex);
    while (chunk->len >= CHUNK_BYTES && !restorer->thread.stopping) {
        pthread_mutex_unlock(&restorer->mutex);
        wakeup_signal(restorer->engine_wakeup);
        background_wait(&restorer->thread, NEVER_MS);
        pthread_mutex_lock(&restorer->mutex);
    }
    buf_put_byte(chunk, entry->present);
    buf_put_sized(chunk, entry->path);
    buf_put_sized(chunk, entry->value);
    pthread_mutex_unlock(&restorer->mutex);
    return true;
}

/* Why a backup that was found is of no use; or NULL. */
static const char *find_flaw(const Case *subject, bool fits, bool has_gap)
{
    if (strcmp(subject->head.prefix, subject->prefix) != 0 &&
        strcmp(subject->head.prefix, subject->former_prefix) != 0)
        return "it was made under another definition";
    if (!fits)
        return "it was made from another topic of that name";
    return has_gap ? "events that follow it are gone from Kafka" : NULL;
}

static bool look_into(Restorer *restorer, Case *subject, bool *read, Error *err)
{
    BackupClient *client = &restorer->client;
    BackupHead *head = &subject->head;
    head_free(head);
    *head = (BackupHead){ 0 };
    if (!client->reader)
        client->reader =
            blocking_reader_new(&client->config->kafka, &restorer->thread.stopping, err);
    bool fits, has_gap;
    if (!client->reader || !head_read(client->reader, subject->topic, head, err))
        return false;
    if (!head->found || head->position.lineage == subject->lineage)
        return true;
    if (!backup_fits(client, head, &fits, &has_gap, err))
        return false;
    const char *flaw = find_flaw(subject, fits, has_gap);
    if (flaw) {
        log_write(LOG_WARNING, "source \"%s\": not using its backup: %s", subject->name, flaw);
        return true;
    }

    log_write(LOG_INFO, "source \"%s\": restoring it from topic \"%s\"", subject->name,
              subject->topic);
    pthread_mutex_lock(&restorer->mutex);
    subject->chunk.len = 0;
    subject->starts_over = true;
    pthread_mutex_unlock(&restorer->mutex);
    *read = backup_read(client, subject->topic, head, pass_entry, restorer, err);
    return *read;
}

/* A user without any right to the backup topic has no backup. Any other right is waited for. */
static bool may_pass(const Case *subject, const Error *err)
{
    return error_is(err, SQLSTATE_CONNECTION_FAILURE) ||
           (error_is(err, SQLSTATE_INSUFFICIENT_PRIVILEGE) && subject->head.watermarks.high.count);
}

static void settle(Restorer *restorer, Case *subject)
{
    Error err = { 0 };
    bool read = false;
    for (Backoff backoff = { 0 }; !look_into(restorer, subject, &read, &err) &&
                                  !restorer->thread.stopping && may_pass(subject, &err);
         error_clear(&err)) {
        tell(restorer, STAGE_ASKED, &err);
        background_wait(&restorer->thread, clock_steady_ms() + backoff_next_ms(&backoff));
    }
    if (error_is(&err, SQLSTATE_INSUFFICIENT_PRIVILEGE)) {
        log_error(LOG_WARNING, &err, "source \"%s\": cannot look for its backup", subject->name);
        error_clear(&err);
    }
    backup_advise(subject->topic, &err);
    tell(restorer, read ? STAGE_READ : error_is_set(&err) ? STAGE_FAILED : STAGE_NONE, &err);
    error_clear(&err);
}

static void restorer_main(void *context)
{
    Restorer *restorer = context;
    while (!restorer->thread.stopping) {
        restorer->current = queue_pop(&restorer->orders);
        if (restorer->current) {
            settle(restorer, restorer->current);
        } else {
            blocking_reader_free(restorer->client.reader);
            restorer->client.reader = NULL;
            background_wait(&restorer->thread, NEVER_MS);
        }
    }
    blocking_reader_free(restorer->client.reader);
}

Restorer *restorer_new(const Config *config, Wakeup *wakeup)
{
    Restorer *restorer = MEM_NEW(Restorer, 1);
    restorer->client = (BackupClient){ .config = config, .stop = &restorer->thread.stopping };
    restorer->engine_wakeup = wakeup;
    background_init(&restorer->thread);
    queue_init(&restorer->orders, &restorer->thread.wakeup);
    pthread_mutex_init(&restorer->mutex, NULL);
    return restorer;
}

void restorer_free(Restorer *restorer)
{
    background_stop(&restorer->thread);
    for (size_t i = 0; i < restorer->case_count; i++) {
        Case *subject = restorer->cases[i];
        head_free(&subject->head);
        error_clear(&subject->news);
        buf_free(&subject->chunk);
    }
    queue_destroy(&restorer->orders);
    background_destroy(&restorer->thread);
    pthread_mutex_destroy(&restorer->mutex);
    arena_free(&restorer->arena);
    free(restorer);
}

static Case *find_case(const Restorer *restorer, const Source *source)
{
    for (size_t i = 0; i < restorer->case_count; i++) {
        if (!restorer->cases[i]->is_closed &&
            strcmp(restorer->cases[i]->prefix, source->node.prefix) == 0)
            return restorer->cases[i];
    }
    return NULL;
}

static Case *open_case(Restorer *restorer, const Source *source, bool lacks)
{
    Arena *arena = &restorer->arena;
    Case *subject = ARENA_NEW(arena, Case, 1);
    subject->name = arena_strdup(arena, source->def->name.display);
    subject->prefix = arena_strdup(arena, source->node.prefix);
    subject->former_prefix = state_former_source_prefix(arena, source->def);
    subject->topic = backup_topic_name(arena, restorer->client.config->name, subject->name);
    mirror_draft_name(subject->draft_prefix);
    BackupState saved = { 0 };
    if (!lacks && backup_state_load(source->node.store, source->node.prefix, &saved))
        subject->lineage = saved.position.lineage;
    backup_state_free(&saved);
    if (restorer->case_count == 0)
        background_start(&restorer->thread, "restore", restorer_main, restorer);
    *ARENA_PUSH(arena, restorer->cases, restorer->case_count) = subject;
    queue_push(&restorer->orders, &subject->item);
    return subject;
}

static void take_chunk(Restorer *restorer, Case *subject, Store *store)
{
    if (subject->starts_over)
        store_drop(store, subject->draft_prefix);
    subject->starts_over = false;
    if (subject->chunk.len == 0)
        return;
    Subtree draft_prefix = { .store = store, .prefix = subject->draft_prefix };
    for (Bytes in = buf_bytes(&subject->chunk); in.len;) {
        SubtreeEntry entry = { .present = take_byte(&in) };
        entry.path = take_sized(&in);
        entry.value = take_sized(&in);
        subtree_set(&draft_prefix, &entry);
    }
    buf_free(&subject->chunk);
    wakeup_signal(&restorer->thread.wakeup);
}

static void hand_in(Case *subject, Store *store)
{
    uint64_t count = subtree_count(&(Subtree){ .store = store, .prefix = subject->draft_prefix });
    if (count == subject->head.entry_count) {
        mirror_draft_submit(store, subject->draft_prefix, subject->head.prefix,
                            subject->head.record);
        subject->stage = STAGE_HANDED_IN;
        return;
    }
    error_fill(&subject->news, SQLSTATE_DATA_CORRUPTED,
               "backup topic \"%s\" has lost records: it has %llu entries, and should have %llu; "
               "see that its cleanup.policy is compact",
               subject->topic, (unsigned long long)count,
               (unsigned long long)subject->head.entry_count);
    log_error(LOG_WARNING, &subject->news, "source \"%s\": not using its backup", subject->name);
    store_drop(store, subject->draft_prefix);
    subject->stage = STAGE_NONE;
}

static void follow_case(Case *subject, Source *source)
{
    if (source->repair.is_replaced && subject->stage == STAGE_HANDED_IN)
        subject->stage = STAGE_NONE;
    if (subject->stage == STAGE_FAILED && !error_is_set(&source->errors.failure) &&
        !source->repair.is_repaired) {
        Error cause = { 0 };
        error_copy(&cause, &subject->news);
        source_errors_fail(&source->errors, &cause);
    }
    bool is_restoring = subject->stage != STAGE_NONE && subject->stage != STAGE_FAILED;
    if (is_restoring || source->backup.is_restoring ||
        (source->errors.is_incomplete && error_is_set(&subject->news)))
        backup_status_set_problem(&source->backup, &subject->news);
    backup_status_set_restoring(&source->backup, is_restoring);
}

/* A backup of another lineage shows that another worker has run the feed since this one did. */
static void poll_source(Restorer *restorer, Source *source)
{
    bool lacks =
        !source_has_state(source) || (source->errors.is_incomplete && !source->repair.wants_resync);
    bool doubts =
        lacks || (restorer->client.config->cluster && source->position.partition_count == 0);
    Case *subject =
        doubts || source->is_remote || source->backup.is_restoring || source->repair.is_replaced
            ? find_case(restorer, source)
            : NULL;
    if (subject && source->is_remote)
        subject->is_closed = true;
    else if (!source->is_remote && (subject || (doubts && !source->repair.is_replaced)))
        follow_case(subject ? subject : open_case(restorer, source, lacks), source);
}

void restorer_poll(Restorer *restorer, Graph *graph, WorkerRequests *requests)
{
    if (restorer->client.config->backup == BACKUP_OFF)
        return;
    pthread_mutex_lock(&restorer->mutex);
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++)
        poll_source(restorer, source);

    /* One opening of the graph serves them all. */
    bool asked = false, ready = false;
    for (size_t i = 0; i < restorer->case_count; i++) {
        Case *subject = restorer->cases[i];
        take_chunk(restorer, subject, graph->store);
        if (subject->is_closed && subject->stage == STAGE_READ) {
            store_drop(graph->store, subject->draft_prefix);
            subject->stage = STAGE_NONE;
        }
        asked |= subject->stage == STAGE_ASKED;
        ready |= subject->stage == STAGE_READ;
    }
    if (ready && !asked && requests_can_reopen(requests)) {
        for (size_t i = 0; i < restorer->case_count; i++) {
            if (restorer->cases[i]->stage == STAGE_READ)
                hand_in(restorer->cases[i], graph->store);
        }
        requests_reopen(requests);
    }
    pthread_mutex_unlock(&restorer->mutex);
}
