/*
 * The rows of an initial or blocking snapshot share one position, and its first and last are
 * marked. Only the newest snapshot counts, since whatever called for it may have spoilt the one
 * before.
 *
 * Retention trims each partition by itself, so having the first row proves little. A partition has
 * all its rows if it has never been trimmed, or still has something older, or if the snapshot began
 * after an end of the topic from which on Kafka has everything.
 *
 * An incremental snapshot marks neither end. It counts from where the wait began, once someone says
 * that it is over.
 */
#include "snapshot_finder.h"

#include <stdio.h>

#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/decoder.h"
#include "freshet/cdc/schema_registry.h"

enum {
    SETTLE_MS = 1500, /* without a new row of the snapshot */
    LOOK_BACK = 4,    /* offsets, to notice a snapshot that was under way when the wait began */
    SAMPLE_SIZE = 4096,
};

/* A row that the table had at some time. If the snapshot is later and omits it, it had a filter. */
typedef struct Sample {
    uint64_t hash;
    int64_t time_ms; /* 0 if there is none */
} Sample;

/* The rows that one partition has of its last snapshot. */
typedef struct Run {
    uint64_t row_count; /* 0 if it has had none */
    uint64_t position;
    uint32_t xid;
    int64_t offset;   /* of the first of them... */
    int64_t kafka_ms; /* ...and its two times */
    int64_t source_ms;
    uint64_t table; /* of the first of them */
    bool has_first, has_last;
    bool is_lone_first; /* it has only the row that is marked first, which may be all there is */
    bool is_signalled;
    bool overlapped; /* a change that is older than the snapshot has followed it */
} Run;

struct SnapshotFinder {
    const SourceDef *source;
    SnapshotSearch search;
    BlockingReader *reader;
    Registry *registry;
    Decoder *decoder;
    Arena arena;
    Watermarks watermarks;
    Offsets next;
    Run *runs; /* by partition */
    size_t run_count;
    uint64_t incremental_count; /* rows since the wait began */
    int64_t incremental_ms;     /* Kafka's time for the last of them */
    int64_t last_row_ms;        /* when any snapshot's row was last read, on the steady clock */
    bool saw_row;
    Sample samples[SAMPLE_SIZE];
};

SnapshotFinder *snapshot_finder_new(const Config *config, const SourceDef *source,
                                    const SnapshotSearch *search, const atomic_bool *stop,
                                    Error *err)
{
    BlockingReader *reader = blocking_reader_new(&config->kafka, stop, err);
    if (!reader)
        return NULL;
    SnapshotFinder *finder = MEM_NEW(SnapshotFinder, 1);
    finder->source = source;
    finder->reader = reader;
    finder->registry = registry_new(&(RegistryOptions){ .config = config->kafka.registry });
    finder->decoder = decoder_new(source, (DecoderOptions){ .registry = finder->registry });
    finder->last_row_ms = clock_steady_ms();
    finder->search.accepts_older = search->accepts_older;
    offsets_copy(&finder->search.began, &search->began);
    for (size_t i = 0; !search->accepts_older && i < search->began.count; i++)
        offsets_set(&finder->next, i, search->began.next[i] - LOOK_BACK);
    return finder;
}

void snapshot_finder_free(SnapshotFinder *finder)
{
    if (!finder)
        return;
    blocking_reader_free(finder->reader);
    decoder_free(finder->decoder);
    registry_free(finder->registry);
    arena_free(&finder->arena);
    watermarks_free(&finder->watermarks);
    offsets_free(&finder->next);
    offsets_free(&finder->search.began);
    free(finder->runs);
    free(finder);
}

static bool is_new(const SnapshotFinder *finder, size_t partition, int64_t offset)
{
    return offset >= offsets_get(&finder->search.began, partition);
}

static void note_sample(SnapshotFinder *finder, Bytes identity, int64_t time_ms)
{
    uint64_t hash = hash_bytes(identity, 0);
    Sample *sample = &finder->samples[hash % SAMPLE_SIZE];
    if (time_ms ? time_ms >= sample->time_ms : sample->hash == hash)
        *sample = (Sample){ hash, time_ms };
}

static void note_samples(SnapshotFinder *finder, const Event *event)
{
    bool is_keyed = finder->source->key_count > 0;
    if (event->op == EVENT_TRUNCATE)
        memset(finder->samples, 0, sizeof finder->samples);
    if (event->before.len || event->op == EVENT_DELETE)
        note_sample(finder, event->before.len ? event->before : event->key, 0);
    if (event->op == EVENT_INSERT || event->op == EVENT_UPDATE)
        note_sample(finder, is_keyed ? event->key : event->row, event->time_ms);
}

static bool omits_a_sample(const SnapshotFinder *finder, const Run *snapshot)
{
    for (size_t i = 0; i < SAMPLE_SIZE; i++) {
        if (finder->samples[i].time_ms && finder->samples[i].time_ms < snapshot->source_ms)
            return true;
    }
    return false;
}

/* The tables that a router sends to one topic follow each other in one snapshot. */
static bool starts_snapshot(const Run *run, const Event *event)
{
    bool is_same_table = run->table == (event->table ? event->table->id : 0);
    return run->row_count == 0 || run->position != event->position || run->xid != event->xid ||
           event->snapshot == SNAPSHOT_FIRST ||
           (is_same_table && (run->has_last || snapshot_is_first(event->snapshot)));
}

static void note_event(SnapshotFinder *finder, const Event *event, const Message *message)
{
    Run *run = &finder->runs[message->partition];
    note_samples(finder, event);
    if (event->snapshot == SNAPSHOT_NONE) {
        run->overlapped |= event->time_ms && event->time_ms < run->source_ms;
        return;
    }
    finder->saw_row = true;
    if (event->snapshot == SNAPSHOT_INCREMENTAL) {
        finder->incremental_count += is_new(finder, (size_t)message->partition, message->offset);
        finder->incremental_ms = MAX(finder->incremental_ms, message_time_ms(message));
        return;
    }
    if (starts_snapshot(run, event))
        *run = (Run){ .position = event->position,
                      .xid = event->xid,
                      .offset = message->offset,
                      .kafka_ms = message_time_ms(message),
                      .source_ms = event->time_ms,
                      .table = event->table ? event->table->id : 0,
                      .is_signalled = event->cause == CAUSE_SIGNAL };
    run->is_lone_first = ++run->row_count == 1 && event->snapshot == SNAPSHOT_FIRST;
    run->has_first |= snapshot_is_first(event->snapshot);
    run->has_last |= snapshot_is_last(event->snapshot);
}

/* A bad event does not matter here. If it follows the snapshot, the feed will meet it. */
static bool visit(void *context, const Message *message, Error *err)
{
    SnapshotFinder *finder = context;
    Event event = { 0 };
    bool ok = decoder_decode(finder->decoder, message, &finder->arena, &event, err);
    if (!ok && registry_is_awaited(err))
        return false;
    error_clear(err);
    if (ok || event.snapshot)
        note_event(finder, &event, message);
    arena_reset(&finder->arena);
    finder->next.next[message->partition] = message->offset + 1;
    return true;
}

static bool read_on(SnapshotFinder *finder, Error *err)
{
    Watermarks *watermarks = &finder->watermarks;
    const char *topic = finder->source->topic;
    if (!blocking_reader_watermarks(finder->reader, topic, watermarks, err))
        return false;
    /* It has been deleted or replaced, so all that it holds is new. */
    if (!offsets_reach(&watermarks->high, &finder->next) ||
        !offsets_reach(&watermarks->high, &finder->search.began)) {
        finder->next.count = finder->search.began.count = finder->run_count = 0;
        finder->incremental_count = 0;
    }
    for (size_t i = 0; i < watermarks->low.count; i++) {
        offsets_set(&finder->next, i, MAX(offsets_get(&finder->next, i), watermarks->low.next[i]));
        if (i == finder->run_count)
            *MEM_PUSH(finder->runs, finder->run_count) = (Run){ 0 };
    }
    finder->saw_row = false;
    bool ok = blocking_reader_read(finder->reader, topic, &finder->next, &watermarks->high, visit,
                                   finder, err);
    if (ok)
        offsets_copy(&finder->next, &watermarks->high);
    if (finder->saw_row)
        finder->last_row_ms = clock_steady_ms();
    return ok;
}

static bool is_part_of(const Run *run, const Run *snapshot)
{
    return run->row_count && run->position == snapshot->position && run->xid == snapshot->xid;
}

/* The newest snapshot, as one run; and whether all its rows came after the wait began. */
static Run newest_snapshot(const SnapshotFinder *finder, bool *all_new)
{
    Run newest = { 0 };
    for (const Run *run = finder->runs; run < finder->runs + finder->run_count; run++) {
        if (run->row_count &&
            (!newest.row_count || run->kafka_ms > newest.kafka_ms ||
             (run->kafka_ms == newest.kafka_ms && run->position > newest.position)))
            newest = *run;
    }
    Run whole = { .position = newest.position,
                  .xid = newest.xid,
                  .kafka_ms = newest.kafka_ms,
                  .source_ms = newest.source_ms };
    *all_new = true;
    for (size_t i = 0; i < finder->run_count; i++) {
        const Run *run = &finder->runs[i];
        if (!is_part_of(run, &whole))
            continue;
        whole.row_count += run->row_count;
        whole.kafka_ms = MIN(whole.kafka_ms, run->kafka_ms);
        whole.source_ms = MIN(whole.source_ms, run->source_ms);
        whole.is_signalled |= run->is_signalled;
        whole.has_first |= run->has_first;
        whole.has_last |= run->has_last;
        whole.overlapped |= run->overlapped;
        *all_new &= is_new(finder, i, run->offset);
    }
    whole.has_last |= whole.row_count == 1 && newest.is_lone_first;
    return *all_new || finder->search.accepts_older ? whole : (Run){ 0 };
}

/* A partition without rows of the snapshot is read from the time of the first one. */
static bool find_start(SnapshotFinder *finder, const Run *snapshot, Offsets *from, Error *err)
{
    for (size_t i = 0; i < finder->run_count; i++) {
        int64_t offset = finder->runs[i].offset;
        if (!is_part_of(&finder->runs[i], snapshot) &&
            !blocking_reader_offset_for_time(finder->reader, finder->source->topic, (int32_t)i,
                                             snapshot->kafka_ms, &offset, err))
            return false;
        offsets_set(from, i, offset < 0 ? finder->next.next[i] : MIN(offset, finder->next.next[i]));
    }
    return true;
}

/* The first partition that may have lost rows of the snapshot, or -1. */
static int find_doubtful(const SnapshotFinder *finder, const Offsets *from, bool all_new)
{
    const Offsets *low = &finder->watermarks.low;
    for (size_t i = 0; i < finder->run_count; i++) {
        bool kept = low->next[i] == 0 || from->next[i] > low->next[i] ||
                    finder->runs[i].has_first ||
                    (all_new && low->next[i] <= offsets_get(&finder->search.began, i));
        if (!kept || from->next[i] < low->next[i])
            return (int)i;
    }
    return -1;
}

#define TELL(found, ...) snprintf((found)->news, sizeof(found)->news, __VA_ARGS__)

static bool judge_snapshot(SnapshotFinder *finder, const Run *snapshot, bool all_new,
                           SnapshotHint hint, SearchResult *out, Error *err)
{
    unsigned long long count = snapshot->row_count;
    if (hint == HINT_EMPTY && all_new) {
        TELL(out, "The snapshot is not empty: it has %llu rows.", count);
        return true;
    }
    if (hint == HINT_NONE && !snapshot->has_last) {
        TELL(out, "A snapshot has brought %llu rows, but not its last.", count);
        return true;
    }
    if (!find_start(finder, snapshot, &out->from, err))
        return false;
    int doubtful = find_doubtful(finder, &out->from, all_new);
    bool vouched = hint != HINT_NONE;
    out->may_be_filtered = snapshot->is_signalled || omits_a_sample(finder, snapshot);
    if (!snapshot->has_first && doubtful >= 0)
        TELL(out, "The last snapshot has lost its first rows.");
    else if (!vouched && !snapshot->has_first && count > 1)
        TELL(out, "A snapshot of %llu rows marks no first one; resync --finished accepts it.",
             count);
    else if (!vouched && doubtful >= 0)
        TELL(out,
             "Partition %d may have lost rows of the last snapshot; if you know that it has "
             "not, resync --finished accepts it.",
             doubtful);
    else if (!vouched && snapshot->overlapped && finder->source->key_count == 0)
        TELL(
            out,
            "Changes that the snapshot may hold already have followed it, and would count "
            "twice without a primary key; if it was an initial one, resync --finished accepts it.");
    else
        out->state = SEARCH_FOUND;
    return true;
}

/* For an incremental snapshot or an empty one, which began after the wait did. */
static void judge_unmarked(const SnapshotFinder *finder, SnapshotHint hint, SearchResult *out)
{
    unsigned long long count = finder->incremental_count;
    const Offsets *began = &finder->search.began;
    if (hint == HINT_NONE) {
        if (count)
            TELL(out, "An incremental snapshot has brought %llu rows; nothing marks its last.",
                 count);
    } else if (hint == HINT_FINISHED && count == 0) {
        TELL(out, "No row of a snapshot has come since the wait began; for a table that has none, "
                  "use --empty.");
    } else if (hint == HINT_EMPTY && count) {
        TELL(out, "The snapshot is not empty: it has %llu rows.", count);
    } else if (count && finder->source->key_count == 0) {
        TELL(out, "A source without a primary key cannot take an incremental snapshot.");
    } else if (!offsets_reach(began, &finder->watermarks.low)) {
        TELL(out, "Kafka has removed events since the wait began; cancel it, and resync again.");
    } else {
        offsets_copy(&out->from, began);
        out->state = SEARCH_FOUND;
    }
}

bool snapshot_finder_search(SnapshotFinder *finder, SnapshotHint hint, SearchResult *out,
                            Error *err)
{
    out->state = SEARCH_WAITING;
    out->news[0] = '\0';
    int64_t now_ms = clock_steady_ms();
    if (!read_on(finder, err))
        return false;
    bool all_new;
    Run snapshot = newest_snapshot(finder, &all_new);
    bool is_outdone = (finder->incremental_count && finder->incremental_ms > snapshot.kafka_ms) ||
                      (!all_new && (hint == HINT_EMPTY || hint == HINT_EITHER));
    if (snapshot.row_count == 0 || is_outdone)
        judge_unmarked(finder, hint, out);
    else if (!judge_snapshot(finder, &snapshot, all_new, hint, out, err))
        return false;

    /* Its last row can be read before its first, if they are on different partitions. */
    bool has_ended = hint != HINT_NONE || (snapshot.has_last && !is_outdone);
    if (has_ended && now_ms < finder->last_row_ms + SETTLE_MS)
        out->state = SEARCH_SETTLING;
    return true;
}
