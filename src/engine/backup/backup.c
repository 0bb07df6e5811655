/*
 * The store notes each changed entry of a feed in its open journal. A cut seals that journal, and a
 * round that succeeds lets the sealed one go. So the two always hold all that the topic lacks.
 */
#include "backup.h"

#include "backup_topic.h"
#include "engine/state/state_directory.h"
#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum {
    ROUND_MEMORY = 16 << 20,
    OWNERSHIP_MS =
        5000, /* a worker that the target has not confirmed for so long may be a stale one */
    RETRY_MS = 5000,
    RECHECK_MS = 10 * 60 * 1000, /* of a source that was found to need no backup */
    LEAST_CHECK_MS = 1000,       /* between two looks at a backup that has not changed */
};

/* One feed's part in a round. It holds names only, since the graph may be replaced meanwhile. */
typedef struct SourceBackup {
    const char *prefix;
    const char *topic;
    const char *source_topic;
    bool is_repaired;  /* the mirror has what its topic lacks */
    bool is_unchanged; /* since it was last sent */
    BackupState saved; /* result: of the state that was sent; not eligible if none was */
    bool is_needless;
    Error error;
    Error warning; /* why what was sent will not last */
} SourceBackup;

struct Backup {
    BackupClient client;
    Buf producer_id;
    Wakeup *wakeup;

    bool has_cut;    /* since the worker started */
    bool is_written; /* a checkpoint holds all that is sealed */
    int64_t owned_ms;
    int64_t due_ms;   /* of the next round; or NEVER_MS */
    int64_t check_ms; /* of the next look at the backups that have not changed */

    /* The round under way. */
    Background thread;
    SourceBackup *items;
    size_t item_count;
    Arena arena;
};

static void drop_producer(BackupClient *client)
{
    if (client->producer)
        producer_free(client->producer);
    client->producer = NULL;
}

/* A cluster's workers must not fence each other, except for a source that has moved. */
static bool connect_producer(Backup *backup, const SourceBackup *item, Error *err)
{
    BackupClient *client = &backup->client;
    const Config *config = client->config;
    const char *id =
        config->cluster ? item->topic : arena_printf(&backup->arena, "%s-backup", config->name);
    if (strcmp(buf_str(&backup->producer_id), id) != 0)
        drop_producer(client);
    if (!client->producer) {
        backup->producer_id.len = 0;
        buf_put_str(&backup->producer_id, id);
        client->producer =
            producer_new(&(ProducerOptions){ &config->kafka, id, &backup->thread.stopping }, err);
    }
    return client->producer != NULL;
}

/* Opens the checkpoint's copy when it is first needed. */
static bool write_source(Backup *backup, SourceBackup *item, Store **copy, Error *err)
{
    BackupClient *client = &backup->client;
    if (!*copy)
        *copy = store_open(&(StoreOptions){ .dir = client->config->state_dir,
                                            .snapshot = true,
                                            .memory_budget = ROUND_MEMORY },
                           err);
    if (!*copy)
        return false;
    if (!backup_state_load(*copy, item->prefix, &item->saved) || !item->saved.eligible)
        return true;
    return connect_producer(backup, item, err) &&
           backup_write(client, item->topic, item->source_topic,
                        &(Subtree){ .store = *copy, .prefix = item->prefix }, &item->saved, err);
}

/* A topic whose rows expire is written all the same, since that is better than no backup. */
static bool back_up_source(Backup *backup, SourceBackup *item, Store **copy, Error *err)
{
    BackupClient *client = &backup->client;
    if (!client->reader)
        client->reader = blocking_reader_new(&client->config->kafka, &backup->thread.stopping, err);
    if (!client->reader ||
        (client->config->backup == BACKUP_AUTO && !item->is_repaired &&
         !backup_is_needless(client, item->source_topic, &item->is_needless, err)))
        return false;
    if (item->is_needless)
        return true;
    bool is_kept = false;
    if ((item->is_unchanged && !backup_is_kept(client, item->topic, &is_kept, err)) ||
        (!is_kept && !write_source(backup, item, copy, err))) {
        backup_advise(item->topic, err);
        return false;
    }
    backup_check_policy(client, item->topic, &item->warning);
    return true;
}

static void run_round(void *context)
{
    Backup *backup = context;
    Store *copy = NULL;
    bool ok = true;
    for (size_t i = 0; i < backup->item_count; i++) {
        SourceBackup *item = &backup->items[i];
        ok &= back_up_source(backup, item, &copy, &item->error);
        if (error_is(&item->error, SQLSTATE_PRODUCER_FENCED)) {
            while (++i < backup->item_count)
                error_copy(&backup->items[i].error, &item->error);
        }
    }
    /* After a fatal error, librdkafka's handle is of no more use. */
    if (!ok)
        drop_producer(&backup->client);
    if (copy)
        store_close(copy);
}

static void end_round(Backup *backup)
{

    for (size_t i = 0; i < backup->item_count; i++) {
        backup_state_free(&backup->items[i].saved);
        error_clear(&backup->items[i].error);
        error_clear(&backup->items[i].warning);
    }
    arena_free(&backup->arena);
    backup->items = NULL;
    backup->item_count = 0;
}

Backup *backup_new(const Config *config, Wakeup *wakeup)
{
    Backup *backup = MEM_NEW(Backup, 1);
    backup->client = (BackupClient){ .config = config, .stop = &backup->thread.stopping };
    backup->wakeup = wakeup;
    background_init(&backup->thread);
    backup->due_ms = NEVER_MS;
    return backup;
}

void backup_free(Backup *backup)
{
    background_stop(&backup->thread);
    end_round(backup);
    drop_producer(&backup->client);
    blocking_reader_free(backup->client.reader);
    buf_free(&backup->producer_id);
    background_destroy(&backup->thread);
    free(backup);
}

static void watch(const Source *source)
{
    subtree_watch(&(Subtree){ .store = source->node.store, .prefix = source->node.prefix },
                  backup_journal(source->node.store, source->node.prefix, false));
}

/* Its changes are no longer noted, so a later backup must start a lineage of its own. */
static void abandon(Source *source)
{
    backup_drop_journals(source->node.store, source->node.prefix);
    backup_state_save(source->node.store, source->node.prefix, &(BackupState){ 0 });
    backup_status_set_tracked(&source->backup, false);
}

void backup_attach(Backup *backup, Graph *graph)
{
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        BackupState saved = { 0 };
        backup_status_set_tracked(
            &source->backup, backup_state_load(source->node.store, source->node.prefix, &saved));
        if (source->backup.is_tracked &&
            (source->repair.is_replaced || backup->client.config->backup == BACKUP_OFF))
            abandon(source);
        else if (source->backup.is_tracked)
            watch(source);
        backup_state_free(&saved);
    }
}

static bool is_eligible(const Source *source)
{
    return source->position.caught_up && source->topic.state == TOPIC_PRESENT &&
           !source->errors.is_incomplete && !source_is_repairing(source);
}

static bool should_begin(const Backup *backup, const Source *source)
{
    return backup->client.config->backup != BACKUP_OFF && !source->backup.is_tracked &&
           is_eligible(source) && clock_steady_ms() >= source->backup.recheck_ms &&
           !offsets_are_at_start(&source->position.offsets);
}

bool backup_wants_checkpoint(const Backup *backup, const Graph *graph)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        const Source *source = &graph->sources[i];
        if (should_begin(backup, source) ||
            (!backup->has_cut && source->backup.is_tracked && is_eligible(source)))
            return true;
    }
    return false;
}

static void note_cut(const Backup *backup, Source *source)
{
    BackupState saved = { 0 };
    if (!backup_state_load(source->node.store, source->node.prefix, &saved)) {
        saved.position.lineage = random_u64() | 1;
        offsets_copy(&saved.base, &source->position.offsets);
        backup_status_set_tracked(&source->backup, true);
        watch(source);
    }
    saved.eligible = is_eligible(source);
    offsets_copy(&saved.position.offsets, &source->position.offsets);
    topic_fingerprint_copy(&saved.position.fingerprint, &source->position.fingerprint);
    backup_state_save(source->node.store, source->node.prefix, &saved);
    backup_state_free(&saved);

    Map *sealed = backup_journal(source->node.store, source->node.prefix, true);
    if (!backup->thread.started && map_count(sealed) == 0)
        map_swap(sealed, backup_journal(source->node.store, source->node.prefix, false));
}

void backup_note_cut(Backup *backup, Graph *graph)
{
    backup->has_cut = true;
    backup->is_written = false;
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        if (source->backup.is_tracked || should_begin(backup, source))
            note_cut(backup, source);
    }
}

void backup_note_checkpoint(Backup *backup)
{
    backup->is_written = true;
    backup->due_ms = 0;
    wakeup_signal(backup->wakeup);
}

void backup_note_ownership(Backup *backup, int64_t now_ms)
{
    backup->owned_ms = now_ms;
}

static bool is_unchanged(const Source *source)
{
    return source->backup.sent.count &&
           offsets_equal(&source->backup.sent, &source->position.offsets);
}

/* Rounds go on while nothing changes, to see that Kafka keeps the backups. */
static void start_round(Backup *backup, const Graph *graph, int64_t now_ms)
{
    Arena *arena = &backup->arena;
    bool sends = now_ms >= backup->due_ms, checks = now_ms >= backup->check_ms;
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++) {
        if (!source->backup.is_tracked || source->is_remote ||
            (is_unchanged(source) ? !checks : !sends))
            continue;
        *ARENA_PUSH(arena, backup->items, backup->item_count) = (SourceBackup){
            .prefix = arena_strdup(arena, source->node.prefix),
            .topic =
                backup_topic_name(arena, backup->client.config->name, source->def->name.display),
            .source_topic = arena_strdup(arena, source->def->topic),
            .is_repaired = source->repair.is_repaired,
            .is_unchanged = is_unchanged(source),
        };
    }
    if (sends)
        backup->due_ms = NEVER_MS;
    if (checks)
        backup->check_ms =
            now_ms + MAX(backup->client.config->checkpoint_interval_ms, LEAST_CHECK_MS);
    if (backup->item_count)
        background_start_job(&backup->thread, "backup", run_round, backup, backup->wakeup);
}

static void note_sent(Source *source, const BackupPosition *sent)
{
    BackupState saved = { 0 };
    if (backup_state_load(source->node.store, source->node.prefix, &saved) &&
        saved.position.lineage == sent->lineage) {
        if (source->backup.sent.count == 0)
            log_write(LOG_INFO, "source \"%s\": backed up", source->def->name.display);
        map_clear(backup_journal(source->node.store, source->node.prefix, true));
        offsets_copy(&saved.base, &sent->offsets);
        backup_status_note_sent(&source->backup, &sent->offsets);
        backup_state_save(source->node.store, source->node.prefix, &saved);
    }
    backup_state_free(&saved);
}

/* The status shows only the message, so the remedy becomes part of that. */
static void note_trouble(Source *source, const Error *trouble)
{
    const Error *known = &source->backup.problem;
    Buf text = { 0 };
    error_format(trouble, &text);
    if (!error_is_set(known) || !strstr(known->message, trouble->message))
        log_error(LOG_WARNING, trouble, "source \"%s\": cannot back it up",
                  source->def->name.display);
    Error problem = { 0 };
    error_fill(&problem, trouble->sqlstate, "%s", buf_str(&text));
    backup_status_set_problem(&source->backup, &problem);
    error_clear(&problem);
    buf_free(&text);
}

static void take_outcome(Backup *backup, Source *source, const SourceBackup *item, int64_t now_ms)
{
    if (error_is_set(&item->error)) {
        note_trouble(source, &item->error);
        backup->due_ms = MIN(backup->due_ms, now_ms + RETRY_MS);
        return;
    }
    if (error_is_set(&item->warning))
        note_trouble(source, &item->warning);
    else
        backup_status_set_problem(&source->backup, &(Error){ 0 });
    if (item->is_needless) {
        abandon(source);
        backup_status_note_needless(&source->backup, now_ms + RECHECK_MS);
    } else if (item->saved.eligible) {
        note_sent(source, &item->saved.position);
    }
}

void backup_poll(Backup *backup, Graph *graph, int64_t now_ms)
{
    if (background_collect(&backup->thread)) {
        for (size_t i = 0; i < backup->item_count; i++) {
            Source *source = graph_source_at_prefix(graph, backup->items[i].prefix);
            if (source)
                take_outcome(backup, source, &backup->items[i], now_ms);
        }
        end_round(backup);
    }
    if (!backup->thread.started && backup->is_written &&
        now_ms >= MIN(backup->due_ms, backup->check_ms) && now_ms < backup->owned_ms + OWNERSHIP_MS)
        start_round(backup, graph, now_ms);
}

void backup_finish(Backup *backup, Graph *graph, int64_t deadline_ms)
{
    for (int64_t now_ms; (now_ms = clock_steady_ms()) < deadline_ms;
         wakeup_wait(backup->wakeup, deadline_ms)) {
        backup->check_ms = NEVER_MS;
        backup_poll(backup, graph, now_ms);
        if (!backup->thread.started)
            return;
    }
}
