/*
 * The restorer's thread looks for the backups of sources one after another, and only once for each.
 * It passes a backup's entries to the engine's thread a chunk at a time. The engine's thread writes
 * them into a draft, and submits the draft when the backup has been read.
 */
#include "restore.h"

#include "backup_topic.h"
#include "engine/state/layout_change.h"
#include "engine/state/mirror_draft.h"
#include "engine/state/state_directory.h"
#include "freshet/base/background.h"
#include "freshet/base/backoff.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

/* The engine's thread writes a chunk in a few milliseconds. */
enum { CHUNK_BYTES = 128 << 10 };

typedef enum RestoreStage {
    RESTORE_RUNNING,   /* the backup is being looked for, or read */
    RESTORE_NONE,      /* there is no usable backup, or the restore is over */
    RESTORE_FAILED,    /* there is a backup that cannot be read, and it must not be overwritten */
    RESTORE_READ,      /* the whole backup has been read */
    RESTORE_SUBMITTED, /* the draft has been submitted */
} RestoreStage;

/* The restore of one source. */
typedef struct SourceRestore {
    QueueItem item;
    Project *project; /* retained, for `def` */
    const SourceDef *def;
    const char *name;
    const char *prefix, *format1_prefix;
    const char *topic;
    /*
     * The series of the source's present state, if that state is usable; or 0. A backup of the same
     * series is not restored.
     */
    uint64_t series_id;

    char draft_prefix[DRAFT_PREFIX_SIZE];
    BackupHead head;
    bool is_canceled; /* the source has since moved to another worker */

    /* The restorer's mutex guards the rest. */
    RestoreStage stage;
    Error error;      /* what delays the restore, or why it has failed */
    Buf chunk;        /* entries that the engine's thread has yet to take */
    bool starts_over; /* the read has begun again, so the draft must be emptied first */
} SourceRestore;

struct Restorer {
    BackupClient client;
    Wakeup *engine_wakeup;
    Arena arena;
    SourceRestore **restores;
    size_t restore_count;

    Queue queue;
    Background thread; /* started for the first restore */
    pthread_mutex_t mutex;
    SourceRestore *current;
};

static void set_stage(Restorer *restorer, RestoreStage stage, const Error *error)
{
    pthread_mutex_lock(&restorer->mutex);
    restorer->current->stage = stage;
    error_copy(&restorer->current->error, error);
    pthread_mutex_unlock(&restorer->mutex);
    wakeup_signal(restorer->engine_wakeup);
}

static bool add_to_chunk(void *context, const SubtreeEntry *entry, Error *err)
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

/* Whether the backup's mirror can be converted to the source's present columns and topics. */
static bool is_convertible(const SourceRestore *restore)
{
    Arena arena = { 0 };
    const MirrorLayout *layout = &restore->head.layout;
    PartitionMap partitions;
    bool fits = partition_map_parse(restore->head.source_topic, &partitions) &&
                partition_map_is_within(&partitions, restore->def) &&
                layout_change_find(&arena, layout, restore->def, &(LayoutChange){ 0 });
    partition_map_free(&partitions);
    arena_free(&arena);
    return fits;
}

/* Returns why the backup that was found cannot be used, or NULL if it can. */
static const char *why_unusable(const SourceRestore *restore, bool matches, bool has_gap)
{
    if (strcmp(restore->head.prefix, restore->prefix) != 0 &&
        strcmp(restore->head.prefix, restore->format1_prefix) != 0 && !is_convertible(restore))
        return "it was made under another definition (if columns have been renamed or added since, "
               "list them in renamed_columns or added_columns)";
    if (!matches)
        return "it was made from another topic of that name";
    return has_gap ? "events that follow it are gone from Kafka" : NULL;
}

static bool find_and_read_backup(Restorer *restorer, SourceRestore *restore, bool *has_read,
                                 Error *err)
{
    BackupClient *client = &restorer->client;
    BackupHead *head = &restore->head;
    backup_head_free(head);
    *head = (BackupHead){ 0 };
    if (!client->reader)
        client->reader =
            blocking_reader_new(&client->config->kafka, &restorer->thread.stopping, err);
    bool matches, has_gap;
    if (!client->reader || !backup_head_read(client->reader, restore->topic, head, err))
        return false;
    if (!head->found || head->position.series_id == restore->series_id)
        return true;
    if (!backup_matches_topic(client, head, &matches, &has_gap, err))
        return false;
    const char *reason = why_unusable(restore, matches, has_gap);
    if (reason) {
        log_write(LOG_WARNING, "source \"%s\": not using its backup: %s", restore->name, reason);
        return true;
    }

    log_write(LOG_INFO, "source \"%s\": restoring it from topic \"%s\"", restore->name,
              restore->topic);
    pthread_mutex_lock(&restorer->mutex);
    restore->chunk.len = 0;
    restore->starts_over = true;
    pthread_mutex_unlock(&restorer->mutex);
    *has_read = backup_read(client, restore->topic, head, add_to_chunk, restorer, err);
    return *has_read;
}

/*
 * If the Kafka user may not even describe the backup topic, the source is taken to have no backup.
 * If any other permission is missing, the restore waits until it is granted.
 */
static bool should_retry(const SourceRestore *restore, const Error *err)
{
    return error_is(err, SQLSTATE_CONNECTION_FAILURE) ||
           (error_is(err, SQLSTATE_INSUFFICIENT_PRIVILEGE) && restore->head.watermarks.high.count);
}

static void run_restore(Restorer *restorer, SourceRestore *restore)
{
    Error err = { 0 };
    bool has_read = false;
    for (Backoff backoff = { 0 }; !find_and_read_backup(restorer, restore, &has_read, &err) &&
                                  !restorer->thread.stopping && should_retry(restore, &err);
         error_clear(&err)) {
        set_stage(restorer, RESTORE_RUNNING, &err);
        background_wait(&restorer->thread, clock_steady_ms() + backoff_next_ms(&backoff));
    }
    if (error_is(&err, SQLSTATE_INSUFFICIENT_PRIVILEGE)) {
        log_error(LOG_WARNING, &err, "source \"%s\": cannot look for its backup", restore->name);
        error_clear(&err);
    }
    backup_add_hint(restore->topic, &err);
    set_stage(restorer,
              has_read             ? RESTORE_READ
              : error_is_set(&err) ? RESTORE_FAILED
                                   : RESTORE_NONE,
              &err);
    error_clear(&err);
}

static void restorer_main(void *context)
{
    Restorer *restorer = context;
    while (!restorer->thread.stopping) {
        restorer->current = queue_pop(&restorer->queue);
        if (restorer->current) {
            run_restore(restorer, restorer->current);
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
    queue_init(&restorer->queue, &restorer->thread.wakeup);
    pthread_mutex_init(&restorer->mutex, NULL);
    return restorer;
}

void restorer_free(Restorer *restorer)
{
    background_stop(&restorer->thread);
    for (size_t i = 0; i < restorer->restore_count; i++) {
        SourceRestore *restore = restorer->restores[i];
        project_free(restore->project);
        backup_head_free(&restore->head);
        error_clear(&restore->error);
        buf_free(&restore->chunk);
    }
    queue_destroy(&restorer->queue);
    background_destroy(&restorer->thread);
    pthread_mutex_destroy(&restorer->mutex);
    arena_free(&restorer->arena);
    free(restorer);
}

static SourceRestore *find_restore(const Restorer *restorer, const Source *source)
{
    for (size_t i = 0; i < restorer->restore_count; i++) {
        if (!restorer->restores[i]->is_canceled &&
            strcmp(restorer->restores[i]->prefix, source->node.prefix) == 0)
            return restorer->restores[i];
    }
    return NULL;
}

static SourceRestore *start_restore(Restorer *restorer, const Project *project,
                                    const Source *source, bool lacks_state)
{
    Arena *arena = &restorer->arena;
    SourceRestore *restore = ARENA_NEW(arena, SourceRestore, 1);
    restore->project = project_retain(project);
    restore->def = source->def;
    restore->name = arena_strdup(arena, source->def->name.display);
    restore->prefix = arena_strdup(arena, source->node.prefix);
    restore->format1_prefix = state_format1_source_prefix(arena, source->def);
    restore->topic = backup_topic_name(arena, restorer->client.config->name, restore->name);
    mirror_draft_name(restore->draft_prefix);
    BackupState saved = { 0 };
    if (!lacks_state && backup_state_load(source->node.store, source->node.prefix, &saved))
        restore->series_id = saved.position.series_id;
    backup_state_free(&saved);
    if (restorer->restore_count == 0)
        background_start(&restorer->thread, "restore", restorer_main, restorer);
    *ARENA_PUSH(arena, restorer->restores, restorer->restore_count) = restore;
    queue_push(&restorer->queue, &restore->item);
    return restore;
}

static void take_chunk(Restorer *restorer, SourceRestore *restore, Store *store)
{
    if (restore->starts_over)
        store_drop(store, restore->draft_prefix);
    restore->starts_over = false;
    if (restore->chunk.len == 0)
        return;
    Subtree draft = { .store = store, .prefix = restore->draft_prefix };
    for (Bytes in = buf_bytes(&restore->chunk); in.len;) {
        SubtreeEntry entry = { .present = take_byte(&in) };
        entry.path = take_sized(&in);
        entry.value = take_sized(&in);
        subtree_set(&draft, &entry);
    }
    buf_free(&restore->chunk);
    wakeup_signal(&restorer->thread.wakeup);
}

/* Submits the draft, unless it has a different number of entries than the head says. */
static void submit_draft(SourceRestore *restore, Store *store)
{
    uint64_t count = subtree_count(&(Subtree){ .store = store, .prefix = restore->draft_prefix });
    if (count == restore->head.entry_count) {
        mirror_draft_submit(store, restore->draft_prefix, restore->head.prefix,
                            restore->head.record);
        restore->stage = RESTORE_SUBMITTED;
        return;
    }
    error_fill(&restore->error, SQLSTATE_DATA_CORRUPTED,
               "backup topic \"%s\" has lost records: it has %llu entries, and should have %llu; "
               "see that its cleanup.policy is compact",
               restore->topic, (unsigned long long)count,
               (unsigned long long)restore->head.entry_count);
    log_error(LOG_WARNING, &restore->error, "source \"%s\": not using its backup", restore->name);
    store_drop(store, restore->draft_prefix);
    restore->stage = RESTORE_NONE;
}

/* Shows the stage of the restore, and its error, in the source. */
static void update_source(SourceRestore *restore, Source *source)
{
    if (source->repair.is_replaced && restore->stage == RESTORE_SUBMITTED)
        restore->stage = RESTORE_NONE;
    if (restore->stage == RESTORE_FAILED && !error_is_set(&source->errors.failure) &&
        !source->repair.is_repaired) {
        Error cause = { 0 };
        error_copy(&cause, &restore->error);
        source_errors_fail(&source->errors, &cause);
    }
    bool is_restoring = restore->stage != RESTORE_NONE && restore->stage != RESTORE_FAILED;
    if (is_restoring || source->backup.is_restoring ||
        (source->errors.is_incomplete && error_is_set(&restore->error)))
        backup_status_set_problem(&source->backup, &restore->error);
    backup_status_set_restoring(&source->backup, is_restoring);
}

/*
 * A source needs its backup if it has no state, or lacks events. In a cluster the backup is also
 * looked up when a source starts: if it is of another series, another worker has run the source
 * since this one did.
 */
static void poll_source(Restorer *restorer, const Project *project, Source *source)
{
    bool lacks_state =
        !source_has_state(source) || (source->errors.is_incomplete && !source->repair.wants_resync);
    bool may_need_backup =
        lacks_state || (restorer->client.config->cluster && source->position.partition_count == 0);
    SourceRestore *restore = may_need_backup || source->is_remote || source->backup.is_restoring ||
                                     source->repair.is_replaced
                                 ? find_restore(restorer, source)
                                 : NULL;
    if (restore && source->is_remote)
        restore->is_canceled = true;
    else if (!source->is_remote && (restore || (may_need_backup && !source->repair.is_replaced)))
        update_source(restore ? restore : start_restore(restorer, project, source, lacks_state),
                      source);
}

void restorer_poll(Restorer *restorer, Graph *graph, WorkerRequests *requests)
{
    if (restorer->client.config->backup == BACKUP_OFF)
        return;
    pthread_mutex_lock(&restorer->mutex);
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++)
        poll_source(restorer, graph->project, source);

    /*
     * Drafts are submitted only when no backup is still being read, so that the graph is reopened
     * once for all.
     */
    bool any_running = false, any_read = false;
    for (size_t i = 0; i < restorer->restore_count; i++) {
        SourceRestore *restore = restorer->restores[i];
        take_chunk(restorer, restore, graph->store);
        if (restore->is_canceled && restore->stage == RESTORE_READ) {
            store_drop(graph->store, restore->draft_prefix);
            restore->stage = RESTORE_NONE;
        }
        any_running |= restore->stage == RESTORE_RUNNING;
        any_read |= restore->stage == RESTORE_READ;
    }
    if (any_read && !any_running && requests_can_reopen(requests)) {
        for (size_t i = 0; i < restorer->restore_count; i++) {
            if (restorer->restores[i]->stage == RESTORE_READ)
                submit_draft(restorer->restores[i], graph->store);
        }
        requests_reopen(requests);
    }
    pthread_mutex_unlock(&restorer->mutex);
}
