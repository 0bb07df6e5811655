/*
 * Recognises snapshots among a topic's events, and checks that Kafka still has all their rows.
 *
 * The rows of an initial or blocking snapshot share one position in the upstream database's log,
 * and the first and last rows are marked. Only the newest snapshot counts, because the fault that
 * made it necessary may have spoilt the one before.
 *
 * Retention trims each partition separately, so finding the first row proves little about the other
 * partitions. A partition has all its rows if it has never been trimmed, if it still has an older
 * event, or if the snapshot began after a known end of the topic from which Kafka has everything.
 *
 * An incremental snapshot marks neither its first row nor its last. It is taken to start where the
 * wait began, and counts only when a hint says that it has ended.
 */
#include "snapshot_finder.h"

#include <stdio.h>

#include "freshet/base/clock.h"
#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/decoder.h"
#include "freshet/cdc/schema_registry.h"

enum {
    SETTLE_MS = 1500, /* a snapshot is accepted only after this long without a new row */
    /*
     * The search starts this many offsets early, to notice a snapshot that was already running when
     * the wait began.
     */
    LOOK_BACK_OFFSETS = 4,
    SAMPLE_SIZE = 4096,
};

/*
 * A sample of the rows that inserts and updates have shown the table to have. If a later snapshot
 * leaves out such a row, that snapshot had a filter.
 */
typedef struct SampledRow {
    uint64_t hash;
    int64_t time_ms; /* when the table had the row; 0 if this slot is empty */
} SampledRow;

/*
 * A summary of a snapshot's rows: either of the last snapshot on one partition, or of one snapshot
 * on all partitions.
 */
typedef struct SnapshotRows {
    uint64_t row_count; /* 0 if there has been no snapshot */
    uint64_t position;
    uint32_t xid;
    int64_t offset;   /* of the first row */
    int64_t kafka_ms; /* the first row's time in Kafka, and in the upstream database */
    int64_t source_ms;
    uint64_t table; /* the id of the first row's upstream table */
    bool has_first, has_last;
    bool has_only_first; /* the only row is marked as the first, and may be the table's only one */
    bool is_signalled;   /* a signal to the connector asked for the snapshot */
    bool has_older_changes; /* a change older than the snapshot has come after its rows */
} SnapshotRows;

struct SnapshotFinder {
    const SourceDef *source;
    PartitionMap numbers; /* of the source's partitions; later ones are not searched */
    SnapshotSearch search;
    BlockingReader *reader;
    Registry *registry;
    Decoder *decoder;
    Arena arena;
    Watermarks watermarks;
    Offsets next;
    SnapshotRows *partitions; /* the last snapshot on each partition */
    size_t partition_count;
    uint64_t incremental_count; /* rows of incremental snapshots since the wait began */
    int64_t incremental_ms;     /* Kafka's time for the last of them */
    int64_t last_row_ms;        /* when any snapshot's row was last read, on the steady clock */
    bool saw_row;
    SampledRow samples[SAMPLE_SIZE];
};

SnapshotFinder *snapshot_finder_new(const Config *config, const SourceDef *source,
                                    const PartitionMap *partitions, const SnapshotSearch *search,
                                    const atomic_bool *stop, Error *err)
{
    BlockingReader *reader = blocking_reader_new(&config->kafka, stop, err);
    if (!reader)
        return NULL;
    SnapshotFinder *finder = MEM_NEW(SnapshotFinder, 1);
    finder->source = source;
    partition_map_copy(&finder->numbers, partitions);
    finder->reader = reader;
    finder->registry = registry_new(&(RegistryOptions){ .config = config->kafka.registry });
    finder->decoder = decoder_new(source, (DecoderOptions){ .registry = finder->registry });
    finder->last_row_ms = clock_steady_ms();
    finder->search.accepts_older = search->accepts_older;
    offsets_copy(&finder->search.began, &search->began);
    for (size_t i = 0; !search->accepts_older && i < search->began.count; i++)
        offsets_set(&finder->next, i, search->began.next[i] - LOOK_BACK_OFFSETS);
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
    partition_map_free(&finder->numbers);
    free(finder->partitions);
    free(finder);
}

static bool is_new(const SnapshotFinder *finder, size_t partition, int64_t offset)
{
    return offset >= offsets_get(&finder->search.began, partition);
}

/* Records that the table had the row at that time. A time of 0 forgets the row. */
static void note_sample(SnapshotFinder *finder, Bytes identity, int64_t time_ms)
{
    uint64_t hash = hash_bytes(identity, 0);
    SampledRow *sample = &finder->samples[hash % SAMPLE_SIZE];
    if (time_ms ? time_ms >= sample->time_ms : sample->hash == hash)
        *sample = (SampledRow){ hash, time_ms };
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

static bool omits_a_sample(const SnapshotFinder *finder, const SnapshotRows *snapshot)
{
    for (size_t i = 0; i < SAMPLE_SIZE; i++) {
        if (finder->samples[i].time_ms && finder->samples[i].time_ms < snapshot->source_ms)
            return true;
    }
    return false;
}

/* The tables that a router sends to one topic follow each other in one snapshot. */
static bool starts_snapshot(const SnapshotRows *rows, const Event *event)
{
    bool is_same_table = rows->table == (event->table ? event->table->id : 0);
    return rows->row_count == 0 || rows->position != event->position || rows->xid != event->xid ||
           event->snapshot == SNAPSHOT_FIRST ||
           (is_same_table && (rows->has_last || snapshot_is_first(event->snapshot)));
}

static void note_event(SnapshotFinder *finder, const Event *event, const Message *message)
{
    SnapshotRows *rows = &finder->partitions[message->partition];
    note_samples(finder, event);
    if (event->snapshot == SNAPSHOT_NONE) {
        rows->has_older_changes |= event->time_ms && event->time_ms < rows->source_ms;
        return;
    }
    finder->saw_row = true;
    if (event->snapshot == SNAPSHOT_INCREMENTAL) {
        finder->incremental_count += is_new(finder, (size_t)message->partition, message->offset);
        finder->incremental_ms = MAX(finder->incremental_ms, message_time_ms(message));
        return;
    }
    if (starts_snapshot(rows, event))
        *rows = (SnapshotRows){ .position = event->position,
                                .xid = event->xid,
                                .offset = message->offset,
                                .kafka_ms = message_time_ms(message),
                                .source_ms = event->time_ms,
                                .table = event->table ? event->table->id : 0,
                                .is_signalled = event->cause == CAUSE_SIGNAL };
    rows->has_only_first = ++rows->row_count == 1 && event->snapshot == SNAPSHOT_FIRST;
    rows->has_first |= snapshot_is_first(event->snapshot);
    rows->has_last |= snapshot_is_last(event->snapshot);
}

/* A bad event is ignored here. If it comes after the snapshot, the source will report it. */
static bool take_message(void *context, const Message *message, Error *err)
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

static bool read_to_topic_end(SnapshotFinder *finder, Error *err)
{
    Watermarks *watermarks = &finder->watermarks;
    Offsets furthest = { 0 };
    for (size_t i = 0; i < MAX(finder->next.count, finder->search.began.count); i++)
        offsets_set(&furthest, i,
                    MAX(offsets_get(&finder->next, i), offsets_get(&finder->search.began, i)));
    bool ok = blocking_reader_mapped_watermarks(finder->reader, &finder->numbers, &furthest,
                                                watermarks, err);
    offsets_free(&furthest);
    if (!ok)
        return false;
    /* The topic has been deleted or replaced, so all that it holds is new. */
    if (!offsets_reach(&watermarks->high, &finder->next) ||
        !offsets_reach(&watermarks->high, &finder->search.began)) {
        finder->next.count = finder->search.began.count = finder->partition_count = 0;
        finder->incremental_count = 0;
    }
    for (size_t i = 0; i < watermarks->low.count; i++) {
        offsets_set(&finder->next, i, MAX(offsets_get(&finder->next, i), watermarks->low.next[i]));
        if (i == finder->partition_count)
            *MEM_PUSH(finder->partitions, finder->partition_count) = (SnapshotRows){ 0 };
    }
    finder->saw_row = false;
    ok = blocking_reader_read_mapped(finder->reader, &finder->numbers, &finder->next,
                                     &watermarks->high, take_message, finder, err);
    if (ok)
        offsets_copy(&finder->next, &watermarks->high);
    if (finder->saw_row)
        finder->last_row_ms = clock_steady_ms();
    return ok;
}

static bool is_part_of(const SnapshotRows *rows, const SnapshotRows *snapshot)
{
    return rows->row_count && rows->position == snapshot->position && rows->xid == snapshot->xid;
}

/*
 * Sums up the newest snapshot over all partitions, and sets `all_new` if all its rows came after
 * the wait began. The result is empty if the search does not accept that snapshot.
 */
static SnapshotRows newest_snapshot(const SnapshotFinder *finder, bool *all_new)
{
    SnapshotRows newest = { 0 };
    for (const SnapshotRows *rows = finder->partitions;
         rows < finder->partitions + finder->partition_count; rows++) {
        if (rows->row_count &&
            (!newest.row_count || rows->kafka_ms > newest.kafka_ms ||
             (rows->kafka_ms == newest.kafka_ms && rows->position > newest.position)))
            newest = *rows;
    }
    SnapshotRows total = { .position = newest.position,
                           .xid = newest.xid,
                           .kafka_ms = newest.kafka_ms,
                           .source_ms = newest.source_ms };
    *all_new = true;
    for (size_t i = 0; i < finder->partition_count; i++) {
        const SnapshotRows *rows = &finder->partitions[i];
        if (!is_part_of(rows, &total))
            continue;
        total.row_count += rows->row_count;
        total.kafka_ms = MIN(total.kafka_ms, rows->kafka_ms);
        total.source_ms = MIN(total.source_ms, rows->source_ms);
        total.is_signalled |= rows->is_signalled;
        total.has_first |= rows->has_first;
        total.has_last |= rows->has_last;
        total.has_older_changes |= rows->has_older_changes;
        *all_new &= is_new(finder, i, rows->offset);
    }
    total.has_last |= total.row_count == 1 && newest.has_only_first;
    return *all_new || finder->search.accepts_older ? total : (SnapshotRows){ 0 };
}

/*
 * Finds the offsets at which the snapshot begins. A partition that has none of its rows is read
 * from the time of the snapshot's first row.
 */
static bool find_start(SnapshotFinder *finder, const SnapshotRows *snapshot, Offsets *from,
                       Error *err)
{
    for (size_t i = 0; i < finder->partition_count; i++) {
        bool has_rows = is_part_of(&finder->partitions[i], snapshot);
        int64_t offset = has_rows ? finder->partitions[i].offset : -1;
        TopicPartition place = partition_map_get(&finder->numbers, i);
        if (!has_rows && finder->watermarks.low.next[i] < finder->watermarks.high.next[i] &&
            !blocking_reader_offset_for_time(finder->reader, place.topic, place.partition,
                                             snapshot->kafka_ms, &offset, err))
            return false;
        offsets_set(from, i, offset < 0 ? finder->next.next[i] : MIN(offset, finder->next.next[i]));
    }
    return true;
}

/* The first partition that may have lost rows of the snapshot, or -1. */
static int find_trimmed_partition(const SnapshotFinder *finder, const Offsets *from, bool all_new)
{
    const Offsets *low = &finder->watermarks.low;
    for (size_t i = 0; i < finder->partition_count; i++) {
        bool kept = low->next[i] == 0 || from->next[i] > low->next[i] ||
                    finder->partitions[i].has_first ||
                    (all_new && low->next[i] <= offsets_get(&finder->search.began, i));
        if (!partition_map_is_live(&finder->numbers, i))
            continue;
        if (!kept || from->next[i] < low->next[i])
            return (int)i;
    }
    return -1;
}

#define SET_DETAIL(found, ...) snprintf((found)->detail, sizeof(found)->detail, __VA_ARGS__)

static bool check_marked_snapshot(SnapshotFinder *finder, const SnapshotRows *snapshot,
                                  bool all_new, SnapshotHint hint, SearchResult *out, Error *err)
{
    unsigned long long count = snapshot->row_count;
    if (hint == HINT_EMPTY && all_new) {
        SET_DETAIL(out, "The snapshot is not empty: it has %llu rows.", count);
        return true;
    }
    if (hint == HINT_NONE && !snapshot->has_last) {
        SET_DETAIL(out, "A snapshot has brought %llu rows, but not its last.", count);
        return true;
    }
    if (!find_start(finder, snapshot, &out->from, err))
        return false;
    int trimmed = find_trimmed_partition(finder, &out->from, all_new);
    bool has_hint = hint != HINT_NONE;
    out->may_be_filtered = snapshot->is_signalled || omits_a_sample(finder, snapshot);
    if (!snapshot->has_first && trimmed >= 0)
        SET_DETAIL(out, "The last snapshot has lost its first rows.");
    else if (!has_hint && !snapshot->has_first && count > 1)
        SET_DETAIL(out, "A snapshot of %llu rows marks no first one; resync --finished accepts it.",
                   count);
    else if (!has_hint && trimmed >= 0)
        SET_DETAIL(out,
                   "Partition %d may have lost rows of the last snapshot; if you know that it has "
                   "not, resync --finished accepts it.",
                   partition_map_get(&finder->numbers, (size_t)trimmed).partition);
    else if (!has_hint && snapshot->has_older_changes && finder->source->key_count == 0)
        SET_DETAIL(
            out,
            "Changes that the snapshot may hold already have followed it, and would count "
            "twice without a primary key; if it was an initial one, resync --finished accepts it.");
    else
        out->state = SEARCH_FOUND;
    return true;
}

/* For an incremental snapshot or an empty one. Either must have begun after the wait did. */
static void check_unmarked_snapshot(const SnapshotFinder *finder, SnapshotHint hint,
                                    SearchResult *out)
{
    unsigned long long count = finder->incremental_count;
    const Offsets *began = &finder->search.began;
    if (hint == HINT_NONE) {
        if (count)
            SET_DETAIL(out,
                       "An incremental snapshot has brought %llu rows; nothing marks its last.",
                       count);
    } else if (hint == HINT_FINISHED && count == 0) {
        SET_DETAIL(out,
                   "No row of a snapshot has come since the wait began; for a table that has none, "
                   "use --empty.");
    } else if (hint == HINT_EMPTY && count) {
        SET_DETAIL(out, "The snapshot is not empty: it has %llu rows.", count);
    } else if (count && finder->source->key_count == 0) {
        SET_DETAIL(out, "A source without a primary key cannot take an incremental snapshot.");
    } else if (!offsets_reach(began, &finder->watermarks.low)) {
        SET_DETAIL(out,
                   "Kafka has removed events since the wait began; cancel it, and resync again.");
    } else {
        offsets_copy(&out->from, began);
        out->state = SEARCH_FOUND;
    }
}

/* The topics of one connector begin with its prefix. */
static bool may_have_several_connectors(const PartitionMap *numbers)
{
    for (size_t i = 1; i < numbers->count; i++) {
        const char *first = numbers->list[0].topic;
        if (strncmp(first, numbers->list[i].topic, strcspn(first, ".") + 1) != 0)
            return true;
    }
    return false;
}

bool snapshot_finder_search(SnapshotFinder *finder, SnapshotHint hint, SearchResult *out,
                            Error *err)
{
    out->state = SEARCH_WAITING;
    out->detail[0] = '\0';
    if (hint != HINT_EMPTY && may_have_several_connectors(&finder->numbers)) {
        SET_DETAIL(out, "The topics have different prefixes, and one connector's snapshot cannot "
                        "stand for them all; use a bootstrap.");
        return true;
    }
    int64_t now_ms = clock_steady_ms();
    if (!read_to_topic_end(finder, err))
        return false;
    bool all_new;
    SnapshotRows snapshot = newest_snapshot(finder, &all_new);
    bool is_superseded =
        (finder->incremental_count && finder->incremental_ms > snapshot.kafka_ms) ||
        (!all_new && (hint == HINT_EMPTY || hint == HINT_EITHER));
    if (snapshot.row_count == 0 || is_superseded)
        check_unmarked_snapshot(finder, hint, out);
    else if (!check_marked_snapshot(finder, &snapshot, all_new, hint, out, err))
        return false;

    /*
     * A snapshot's last row can be read before its other rows, if they are on different partitions.
     */
    bool has_ended = hint != HINT_NONE || (snapshot.has_last && !is_superseded);
    if (has_ended && now_ms < finder->last_row_ms + SETTLE_MS)
        out->state = SEARCH_SETTLING;
    return true;
}
