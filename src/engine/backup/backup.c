/*
 * Decides when to back up each source, and runs the rounds.
 *
 * The store notes each changed entry of a source's state in the source's *open journal*. At the
 * start of a checkpoint, that journal becomes the *sealed journal*, unless the sealed one is still
 * needed. A round that succeeds clears the sealed journal. So the two journals together always list
 * every entry that the backup topic lacks.
 */
#include "backup.h"

#include "backup_topic.h"
#include "engine/state/state_directory.h"
#include "freshet/base/background.h"
#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/load.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum {
    ROUND_MEMORY = 16 << 20,
    /*
     * A round starts only if the target has confirmed within this time that the worker still owns
     * its tables. Otherwise another worker may have taken over.
     */
    OWNERSHIP_MS = 5000,
    RETRY_MS = 5000,
    RECHECK_MS = 10 * 60 * 1000,  /* until a source that needed no backup is checked again */
    MIN_CHECK_INTERVAL_MS = 1000, /* between two checks of a backup that has not changed */
    FINISH_CHECK_MS = 20,
};

/*
 * One source's part in a round. It has copies of names and no pointers into the graph, because the
 * graph may be replaced during the round.
 */
typedef struct SourceBackup {
    const char *prefix;
    const char *topic;
    const char *source_topic; /* the text of its PartitionMap */
    bool is_repaired;         /* the mirror has rows that reading its topic would not give */
    bool is_unchanged;        /* the state has not changed since it was last sent */
    /*
     * The rest is the result. `saved` describes the state that was sent, and is not eligible if
     * none was.
     */
    BackupState saved;
    bool is_unnecessary;
    Error error;
    Error warning; /* why Kafka may not keep what was sent */
} SourceBackup;

/* Where a source stood when the graph before this one was closed, if its state was complete. */
typedef struct CompleteState {
    char *prefix;
    Offsets offsets;
} CompleteState;

struct Backup {
    BackupClient client;
    Buf producer_id;
    Wakeup *wakeup;

    bool has_started_checkpoint; /* since the worker started */
    bool is_written;  /* the last checkpoint is complete, so it holds all that is sealed */
    int64_t owned_ms; /* when the target last confirmed that the worker owns its tables */
    int64_t due_ms;   /* of the next round; or NEVER_MS */
    int64_t check_ms; /* of the next check of the backups that have not changed */
    CompleteState *complete;
    size_t complete_count;

    /* The round that is running. */
    Background thread;
    int64_t started_ms;
    atomic_bool has_answer; /* from Kafka */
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

/*
 * Kafka fences a producer when another one uses the same transactional id. The workers of a cluster
 * must fence each other only for a source that has moved, so there each backup topic has its own
 * id.
 */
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

/* `copy` is a private copy of the newest checkpoint. It is opened when the round first needs it. */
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

/* A backup topic whose records expire is still written, since that is better than no backup. */
static bool back_up_source(Backup *backup, SourceBackup *item, Store **copy, Error *err)
{
    BackupClient *client = &backup->client;
    if (!client->reader)
        client->reader = blocking_reader_new(&client->config->kafka, &backup->thread.stopping, err);
    /* This one small request lets a worker that is stopping see whether Kafka is there at all. */
    if (client->reader && item == backup->items)
        backup->has_answer = blocking_reader_cluster_id(client->reader, &backup->arena) != NULL;
    if (!client->reader ||
        (client->config->backup == BACKUP_AUTO && !item->is_repaired &&
         !backup_is_unnecessary(client, item->source_topic, &item->is_unnecessary, err)))
        return false;
    if (item->is_unnecessary)
        return true;
    bool is_intact = false;
    if ((item->is_unchanged && !backup_is_intact(client, item->topic, &is_intact, err)) ||
        (!is_intact && !write_source(backup, item, copy, err))) {
        backup_add_hint(item->topic, err);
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
    /* The error may have been fatal to librdkafka's handle, so the next round makes a new one. */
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

static void forget_complete_states(Backup *backup)
{
    for (size_t i = 0; i < backup->complete_count; i++) {
        free(backup->complete[i].prefix);
        offsets_free(&backup->complete[i].offsets);
    }
    free(backup->complete);
}

void backup_free(Backup *backup)
{
    background_stop(&backup->thread);
    end_round(backup);
    forget_complete_states(backup);
    drop_producer(&backup->client);
    blocking_reader_free(backup->client.reader);
    buf_free(&backup->producer_id);
    background_destroy(&backup->thread);
    free(backup);
}

static void track_changes(const Source *source)
{
    subtree_watch(&(Subtree){ .store = source->node.store, .prefix = source->node.prefix },
                  backup_journal(source->node.store, source->node.prefix, false));
}

/* Once the source's changes are no longer noted, a later backup must start a new series. */
static void stop_tracking(Source *source)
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
            stop_tracking(source);
        else if (source->backup.is_tracked)
            track_changes(source);
        backup_state_free(&saved);
    }
}

/* Whether the source's state is complete, and so fit to be backed up. */
static bool is_eligible(const Source *source)
{
    return source->position.caught_up && source->topic.state == TOPIC_PRESENT &&
           !source->errors.is_incomplete && !source_is_repairing(source);
}

/* In a new graph a source must catch up again, but until it reads on, its state is as it was. */
static bool is_still_eligible(const Backup *backup, const Source *source)
{
    if (is_eligible(source))
        return true;
    if (source->is_remote || source->errors.is_incomplete || source_is_repairing(source))
        return false;
    for (size_t i = 0; i < backup->complete_count; i++) {
        if (strcmp(backup->complete[i].prefix, source->node.prefix) == 0)
            return offsets_equal(&backup->complete[i].offsets, &source->position.offsets);
    }
    return false;
}

void backup_detach(Backup *backup, const Graph *graph)
{
    CompleteState *complete = NULL;
    size_t count = 0;
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++) {
        if (!source->backup.is_tracked || !is_still_eligible(backup, source))
            continue;
        CompleteState *state = MEM_PUSH(complete, count);
        *state = (CompleteState){ .prefix = mem_strdup(source->node.prefix) };
        offsets_copy(&state->offsets, &source->position.offsets);
    }
    forget_complete_states(backup);
    backup->complete = complete;
    backup->complete_count = count;
}

static bool should_begin(const Backup *backup, const Source *source)
{
    return backup->client.config->backup != BACKUP_OFF && !source->backup.is_tracked &&
           is_eligible(source) && clock_steady_ms() >= source->backup.recheck_ms &&
           source_has_state(source);
}

bool backup_wants_checkpoint(const Backup *backup, const Graph *graph)
{
    for (size_t i = 0; i < graph->source_count; i++) {
        const Source *source = &graph->sources[i];
        if (should_begin(backup, source) ||
            (!backup->has_started_checkpoint && source->backup.is_tracked && is_eligible(source)))
            return true;
    }
    return false;
}

static void save_backup_state(const Backup *backup, Source *source)
{
    BackupState saved = { 0 };
    if (!backup_state_load(source->node.store, source->node.prefix, &saved)) {
        saved.position.series_id = random_u64() | 1;
        offsets_copy(&saved.base, &source->position.offsets);
        backup_status_set_tracked(&source->backup, true);
        track_changes(source);
    }
    saved.eligible = is_still_eligible(backup, source);
    offsets_copy(&saved.position.offsets, &source->position.offsets);
    topic_fingerprint_copy(&saved.position.fingerprint, &source->position.fingerprint);
    backup_state_save(source->node.store, source->node.prefix, &saved);
    backup_state_free(&saved);

    Map *sealed = backup_journal(source->node.store, source->node.prefix, true);
    if (!backup->thread.started && map_count(sealed) == 0)
        map_swap(sealed, backup_journal(source->node.store, source->node.prefix, false));
}

void backup_note_checkpoint_start(Backup *backup, Graph *graph)
{
    backup->has_started_checkpoint = true;
    backup->is_written = false;
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        if (source->backup.is_tracked || should_begin(backup, source))
            save_backup_state(backup, source);
    }
}

void backup_note_checkpoint_end(Backup *backup)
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

/*
 * Rounds also run for sources that have not changed, to check that Kafka still has their backups.
 */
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
            .source_topic = partition_map_format(&source->topic.partitions, arena),
            .is_repaired = source->repair.is_repaired,
            .is_unchanged = is_unchanged(source),
        };
    }
    if (sends)
        backup->due_ms = NEVER_MS;
    if (checks)
        backup->check_ms =
            now_ms + MAX(backup->client.config->checkpoint_interval_ms, MIN_CHECK_INTERVAL_MS);
    backup->started_ms = now_ms;
    backup->has_answer = false;
    if (backup->item_count)
        background_start_job(&backup->thread, "backup", run_round, backup, backup->wakeup);
}

static void note_sent(Source *source, const BackupPosition *sent)
{
    BackupState saved = { 0 };
    if (backup_state_load(source->node.store, source->node.prefix, &saved) &&
        saved.position.series_id == sent->series_id) {
        if (source->backup.sent.count == 0)
            log_write(LOG_INFO, "source \"%s\": backed up", source->def->name.display);
        map_clear(backup_journal(source->node.store, source->node.prefix, true));
        offsets_copy(&saved.base, &sent->offsets);
        backup_status_note_sent(&source->backup, &sent->offsets);
        backup_state_save(source->node.store, source->node.prefix, &saved);
    }
    backup_state_free(&saved);
}

/* Reports show only an error's message, so the detail and the hint are made part of the message. */
static void report_problem(Source *source, const Error *cause)
{
    const Error *known = &source->backup.problem;
    Buf text = { 0 };
    error_format(cause, &text);
    if (!error_is_set(known) || !strstr(known->message, cause->message))
        log_error(LOG_WARNING, cause, "source \"%s\": cannot back it up",
                  source->def->name.display);
    Error problem = { 0 };
    error_fill(&problem, cause->sqlstate, "%s", buf_str(&text));
    backup_status_set_problem(&source->backup, &problem);
    error_clear(&problem);
    buf_free(&text);
}

static void take_outcome(Backup *backup, Source *source, const SourceBackup *item, int64_t now_ms)
{
    if (error_is_set(&item->error)) {
        report_problem(source, &item->error);
        backup->due_ms = MIN(backup->due_ms, now_ms + RETRY_MS);
        return;
    }
    if (error_is_set(&item->warning))
        report_problem(source, &item->warning);
    else
        backup_status_set_problem(&source->backup, &(Error){ 0 });
    if (item->is_unnecessary) {
        stop_tracking(source);
        backup_status_note_unnecessary(&source->backup, now_ms + RECHECK_MS);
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

void backup_finish(Backup *backup, Graph *graph, int64_t wait_ms, int64_t patience_ms)
{
    int64_t begun_ms = clock_steady_ms(), silence_ms = patience_ms;
    for (int64_t now_ms = begun_ms;; now_ms = clock_steady_ms()) {
        backup->check_ms = NEVER_MS;
        backup_poll(backup, graph, now_ms);
        silence_ms = MAX(silence_ms, load_stretch_ms(patience_ms));
        if (!backup->thread.started || now_ms >= MIN(begun_ms, backup->started_ms) + wait_ms ||
            (!backup->has_answer && now_ms >= backup->started_ms + silence_ms))
            return;
        wakeup_wait(backup->wakeup, now_ms + FINISH_CHECK_MS);
    }
}
