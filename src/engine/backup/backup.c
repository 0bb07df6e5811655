/*
 * The store notes each changed entry of a feed in its open journal. A cut seals that journal, and a
 * round that succeeds lets the sealed one go. So the two always hold all that the topic lacks.
 */
#include "backup.h"

#include "backup_topic.h"
#include "engine/state/state_directory.h"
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
typedef struct Parcel {
    const char *prefix;
    const char *topic;
    const char *source_topic;
    bool is_repaired;  /* the mirror has what its topic lacks */
    bool is_unchanged; /* since it was last sent */
    Marker marker;     /* result: of the state that was sent; not eligible if none was */
    bool is_needless;
    Error error;
    Error warning; /* why what was sent will not last */
} Parcel;

struct Backup {
    Courier courier;
    Buf producer_id;
    Wakeup *wakeup;
    atomic_bool stop;
    bool has_cut;    /* since the worker started */
    bool is_written; /* a checkpoint holds all that is sealed */
    int64_t owned_ms;
    int64_t due_ms;   /* of the next round; or NEVER_MS */
    int64_t check_ms; /* of the next look at the backups that have not changed */

    /* The round under way. */
    bool running;
    atomic_bool finished;
    pthread_t thread;
    Parcel *parcels;
    size_t parcel_count;
    Arena arena;
};

static void drop_producer(Courier *courier)
{
    if (courier->producer)
        producer_free(courier->producer);
    courier->producer = NULL;
}

/* A cluster's workers must not fence each other, except for a source that has moved. */
static bool connect_producer(Backup *backup, const Parcel *parcel, Error *err)
{
    Courier *courier = &backup->courier;
    const Config *config = courier->config;
    const char *id =
        config->cluster ? parcel->topic : arena_printf(&backup->arena, "%s-backup", config->name);
    if (strcmp(buf_str(&backup->producer_id), id) != 0)
        drop_producer(courier);
    if (!courier->producer) {
        backup->producer_id.len = 0;
        buf_put_str(&backup->producer_id, id);
        courier->producer =
            producer_new(&(ProducerOptions){ &config->kafka, id, &backup->stop }, err);
    }
    return courier->producer != NULL;
}

/* Opens the checkpoint's copy when it is first needed. */
static bool write_parcel(Backup *backup, Parcel *parcel, Store **copy, Error *err)
{
    Courier *courier = &backup->courier;
    if (!*copy)
        *copy = store_open(&(StoreOptions){ .dir = courier->config->state_dir,
                                            .snapshot = true,
                                            .memory_budget = ROUND_MEMORY },
                           err);
    if (!*copy)
        return false;
    if (!marker_load(*copy, parcel->prefix, &parcel->marker) || !parcel->marker.eligible)
        return true;
    return connect_producer(backup, parcel, err) &&
           backup_write(courier, parcel->topic, parcel->source_topic,
                        &(Subtree){ .store = *copy, .prefix = parcel->prefix }, &parcel->marker,
                        err);
}

/* A topic whose rows expire is written all the same, since that is better than no backup. */
static bool send_parcel(Backup *backup, Parcel *parcel, Store **copy, Error *err)
{
    Courier *courier = &backup->courier;
    if (!courier->browser)
        courier->browser = browser_new(&courier->config->kafka, &backup->stop, err);
    if (!courier->browser ||
        (courier->config->backup == BACKUP_AUTO && !parcel->is_repaired &&
         !backup_is_needless(courier, parcel->source_topic, &parcel->is_needless, err)))
        return false;
    if (parcel->is_needless)
        return true;
    bool is_kept = false;
    if ((parcel->is_unchanged && !backup_is_kept(courier, parcel->topic, &is_kept, err)) ||
        (!is_kept && !write_parcel(backup, parcel, copy, err))) {
        backup_advise(parcel->topic, err);
        return false;
    }
    backup_check_policy(courier, parcel->topic, &parcel->warning);
    return true;
}

static void *run_round(void *context)
{
    Backup *backup = context;
    Store *copy = NULL;
    bool ok = true;
    for (size_t i = 0; i < backup->parcel_count; i++) {
        Parcel *parcel = &backup->parcels[i];
        ok &= send_parcel(backup, parcel, &copy, &parcel->error);
        if (error_is(&parcel->error, SQLSTATE_PRODUCER_FENCED)) {
            while (++i < backup->parcel_count)
                error_copy(&backup->parcels[i].error, &parcel->error);
        }
    }
    /* After a fatal error, librdkafka's handle is of no more use. */
    if (!ok)
        drop_producer(&backup->courier);
    if (copy)
        store_close(copy);
    backup->finished = true;
    wakeup_signal(backup->wakeup);
    return NULL;
}

static void end_round(Backup *backup)
{
    if (backup->running)
        pthread_join(backup->thread, NULL);
    for (size_t i = 0; i < backup->parcel_count; i++) {
        marker_free(&backup->parcels[i].marker);
        error_clear(&backup->parcels[i].error);
        error_clear(&backup->parcels[i].warning);
    }
    arena_free(&backup->arena);
    backup->parcels = NULL;
    backup->parcel_count = 0;
    backup->running = false;
    backup->finished = false;
}

Backup *backup_new(const Config *config, Wakeup *wakeup)
{
    Backup *backup = MEM_NEW(Backup, 1);
    backup->courier = (Courier){ .config = config, .stop = &backup->stop };
    backup->wakeup = wakeup;
    backup->due_ms = NEVER_MS;
    return backup;
}

void backup_free(Backup *backup)
{
    backup->stop = true;
    end_round(backup);
    drop_producer(&backup->courier);
    browser_free(backup->courier.browser);
    buf_free(&backup->producer_id);
    free(backup);
}

static void watch(const Feed *feed)
{
    subtree_watch(&(Subtree){ .store = feed->store, .prefix = feed->prefix },
                  backup_journal(feed->store, feed->prefix, false));
}

/* Its changes are no longer noted, so a later backup must start a lineage of its own. */
static void abandon(Feed *feed)
{
    backup_drop_journals(feed->store, feed->prefix);
    marker_save(feed->store, feed->prefix, &(Marker){ 0 });
    feed->mend.in_backup = false;
}

void backup_attach(Backup *backup, Graph *graph)
{
    for (Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++) {
        Marker marker = { 0 };
        feed->mend.in_backup = marker_load(feed->store, feed->prefix, &marker);
        if (feed->mend.in_backup &&
            (feed->mend.replaced || backup->courier.config->backup == BACKUP_OFF))
            abandon(feed);
        else if (feed->mend.in_backup)
            watch(feed);
        marker_free(&marker);
    }
}

static bool is_eligible(const Feed *feed)
{
    return feed->caught_up && feed->topic_state == TOPIC_PRESENT && !feed->incomplete &&
           !mend_holds(&feed->mend);
}

static bool should_begin(const Backup *backup, const Feed *feed)
{
    return backup->courier.config->backup != BACKUP_OFF && !feed->mend.in_backup &&
           is_eligible(feed) && clock_steady_ms() >= feed->mend.recheck_ms &&
           !offsets_reach(&(Offsets){ 0 }, &feed->offsets);
}

bool backup_wants_checkpoint(const Backup *backup, const Graph *graph)
{
    for (size_t i = 0; i < graph->feed_count; i++) {
        const Feed *feed = &graph->feeds[i];
        if (should_begin(backup, feed) ||
            (!backup->has_cut && feed->mend.in_backup && is_eligible(feed)))
            return true;
    }
    return false;
}

static void note_cut(const Backup *backup, Feed *feed)
{
    Marker marker = { 0 };
    if (!marker_load(feed->store, feed->prefix, &marker)) {
        marker.standing.lineage = random_u64() | 1;
        offsets_copy(&marker.base, &feed->offsets);
        feed->mend.in_backup = true;
        watch(feed);
    }
    marker.eligible = is_eligible(feed);
    offsets_copy(&marker.standing.offsets, &feed->offsets);
    witnesses_copy(&marker.standing.witnesses, &feed->witnesses);
    marker_save(feed->store, feed->prefix, &marker);
    marker_free(&marker);

    Map *sealed = backup_journal(feed->store, feed->prefix, true);
    if (!backup->running && map_count(sealed) == 0)
        map_swap(sealed, backup_journal(feed->store, feed->prefix, false));
}

void backup_note_cut(Backup *backup, Graph *graph)
{
    backup->has_cut = true;
    backup->is_written = false;
    for (Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++) {
        if (feed->mend.in_backup || should_begin(backup, feed))
            note_cut(backup, feed);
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

static bool is_unchanged(const Feed *feed)
{
    return feed->mend.backed_up.count && offsets_equal(&feed->mend.backed_up, &feed->offsets);
}

/* Rounds go on while nothing changes, to see that Kafka keeps the backups. */
static void start_round(Backup *backup, const Graph *graph, int64_t now_ms)
{
    Arena *arena = &backup->arena;
    bool sends = now_ms >= backup->due_ms, checks = now_ms >= backup->check_ms;
    for (const Feed *feed = graph->feeds; feed < graph->feeds + graph->feed_count; feed++) {
        if (!feed->mend.in_backup || feed->is_away || (is_unchanged(feed) ? !checks : !sends))
            continue;
        *ARENA_PUSH(arena, backup->parcels, backup->parcel_count) = (Parcel){
            .prefix = arena_strdup(arena, feed->prefix),
            .topic =
                backup_topic_name(arena, backup->courier.config->name, feed->source->name.display),
            .source_topic = arena_strdup(arena, feed->source->topic),
            .is_repaired = feed->mend.repaired,
            .is_unchanged = is_unchanged(feed),
        };
    }
    if (sends)
        backup->due_ms = NEVER_MS;
    if (checks)
        backup->check_ms =
            now_ms + MAX(backup->courier.config->checkpoint_interval_ms, LEAST_CHECK_MS);
    backup->running = backup->parcel_count > 0;
    if (backup->running)
        backup->thread = thread_start("backup", run_round, backup);
}

static void note_sent(Feed *feed, const Standing *sent)
{
    Marker marker = { 0 };
    if (marker_load(feed->store, feed->prefix, &marker) &&
        marker.standing.lineage == sent->lineage) {
        if (feed->mend.backed_up.count == 0)
            log_write(LOG_INFO, "source \"%s\": backed up", feed->source->name.display);
        map_clear(backup_journal(feed->store, feed->prefix, true));
        offsets_copy(&marker.base, &sent->offsets);
        offsets_copy(&feed->mend.backed_up, &sent->offsets);
        marker_save(feed->store, feed->prefix, &marker);
    }
    marker_free(&marker);
}

/* The status shows only the message, so the remedy becomes part of that. */
static void note_trouble(Feed *feed, const Error *trouble)
{
    Error *news = &feed->mend.backup_news;
    Buf text = { 0 };
    error_format(trouble, &text);
    if (!error_is_set(news) || !strstr(news->message, trouble->message))
        log_error(LOG_WARNING, trouble, "source \"%s\": cannot back it up",
                  feed->source->name.display);
    error_fill(news, trouble->sqlstate, "%s", buf_str(&text));
    buf_free(&text);
}

static void take_outcome(Backup *backup, Feed *feed, const Parcel *parcel, int64_t now_ms)
{
    if (error_is_set(&parcel->error)) {
        note_trouble(feed, &parcel->error);
        backup->due_ms = MIN(backup->due_ms, now_ms + RETRY_MS);
        return;
    }
    if (error_is_set(&parcel->warning))
        note_trouble(feed, &parcel->warning);
    else
        error_clear(&feed->mend.backup_news);
    if (parcel->is_needless) {
        abandon(feed);
        feed->mend.recheck_ms = now_ms + RECHECK_MS;
    } else if (parcel->marker.eligible) {
        note_sent(feed, &parcel->marker.standing);
    }
}

void backup_steer(Backup *backup, Graph *graph, int64_t now_ms)
{
    if (backup->finished) {
        for (size_t i = 0; i < backup->parcel_count; i++) {
            Feed *feed = graph_feed_at_prefix(graph, backup->parcels[i].prefix);
            if (feed)
                take_outcome(backup, feed, &backup->parcels[i], now_ms);
        }
        end_round(backup);
    }
    if (!backup->running && backup->is_written && now_ms >= MIN(backup->due_ms, backup->check_ms) &&
        now_ms < backup->owned_ms + OWNERSHIP_MS)
        start_round(backup, graph, now_ms);
}

void backup_finish(Backup *backup, Graph *graph, int64_t deadline_ms)
{
    for (int64_t now_ms; (now_ms = clock_steady_ms()) < deadline_ms;
         wakeup_wait(backup->wakeup, deadline_ms)) {
        backup->check_ms = NEVER_MS;
        backup_steer(backup, graph, now_ms);
        if (!backup->running)
            return;
    }
}
