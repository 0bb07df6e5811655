/*
 * Recognises repeats of keyless events. A repeat may come on any partition, mixed with events that
 * the crashed connector never delivered, so no threshold on the position will do. Instead each
 * recent event is remembered under its position, its time and its rows. An event after a failover
 * has another time, so it is never taken for a repeat.
 *
 * The difficulty is that equal rows of one COPY share all of these. But they arrive together: in
 * one run of the connector, and on each partition in one "burst" of consecutive events with the
 * same position. So they are counted by burst, and the highest count is taken. With row@position:
 *
 *   a@5 a@5 b@6 | a@5 b@6    a twice, b once
 *
 * The statements of a transaction that MySQL has compressed share one position too, and each
 * numbers its rows from 0. The header that names the run, or the event's number in its transaction,
 * tells that from a repeat. With neither, rows whose numbers start again are taken for a repeat
 * until they prove to be other rows.
 *
 * A producer that retries sends a message again within one run and one burst. Only the time at
 * which the connector created the event tells that from an equal row, and only if the connector's
 * clock is fine enough.
 *
 * Once the source's columns have changed, a repeat has other rows than were remembered. So the
 * events from before are remembered by their position alone, which is enough if it had only one.
 */
#include "freshet/base/hash.h"
#include "mirror_internal.h"

enum { RESTART_MS = 3000, NS_PER_US = 1000 };

/* This key of the map `saved` has the latest source time of an event remembered without rows. */
#define CONVERTED_KEY "converted"

/* A key of the map `recent`. */
typedef struct EventIdentity {
    uint64_t position_hash;
    uint64_t rows_hash; /* 0 for an event that is remembered without its rows */
} EventIdentity;

/* How often one run of the connector has delivered the event on one partition. */
typedef struct DeliveryCount {
    uint64_t run;
    int64_t partition;
    uint64_t burst;     /* the latest burst that had the event */
    uint64_t count;     /* how often that burst had it */
    uint64_t max_count; /* the highest count of any burst */
    uint64_t first_order, last_order;
    uint64_t first_ns, last_ns; /* when they were created, if the clock counts nanoseconds; or 0 */
} DeliveryCount;

typedef struct DeliveryCounts {
    DeliveryCount *list; /* with room for one more */
    size_t count;
} DeliveryCounts;

static DeliveryCounts deliveries_decode(Bytes in, Arena *arena)
{
    take_signed(&in);
    DeliveryCounts deliveries = { .count = take_varint(&in) };
    deliveries.list = ARENA_NEW(arena, DeliveryCount, deliveries.count + 1);
    for (DeliveryCount *delivery = deliveries.list; delivery < deliveries.list + deliveries.count;
         delivery++) {
        delivery->run = take_varint(&in);
        delivery->partition = take_signed(&in);
        delivery->burst = take_varint(&in);
        delivery->count = take_varint(&in);
        delivery->max_count = take_varint(&in);
        delivery->first_order = take_varint(&in);
        delivery->last_order = take_varint(&in);
    }
    for (DeliveryCount *delivery = deliveries.list; delivery < deliveries.list + deliveries.count;
         delivery++) {
        delivery->first_ns = take_varint(&in);
        delivery->last_ns = delivery->first_ns + take_varint(&in);
    }
    return deliveries;
}

static void deliveries_encode(DeliveryCounts deliveries, int64_t time_ms, Buf *out)
{
    buf_put_signed(out, time_ms);
    buf_put_varint(out, deliveries.count);
    if (deliveries.count == 0)
        return;
    for (const DeliveryCount *delivery = deliveries.list;
         delivery < deliveries.list + deliveries.count; delivery++) {
        buf_put_varint(out, delivery->run);
        buf_put_signed(out, delivery->partition);
        buf_put_varint(out, delivery->burst);
        buf_put_varint(out, delivery->count);
        buf_put_varint(out, delivery->max_count);
        buf_put_varint(out, delivery->first_order);
        buf_put_varint(out, delivery->last_order);
    }
    for (const DeliveryCount *delivery = deliveries.list;
         delivery < deliveries.list + deliveries.count; delivery++) {
        buf_put_varint(out, delivery->first_ns);
        buf_put_varint(out, delivery->last_ns - delivery->first_ns);
    }
}

/* Adds up the counts of one run over all partitions. */
static DeliveryCount run_total(DeliveryCounts deliveries, uint64_t run)
{
    DeliveryCount total = { .run = run, .first_order = UINT64_MAX };
    for (const DeliveryCount *delivery = deliveries.list;
         delivery < deliveries.list + deliveries.count; delivery++) {
        if (delivery->run != run)
            continue;
        total.max_count += delivery->max_count;
        total.first_order = MIN(total.first_order, delivery->first_order);
        total.last_order = MAX(total.last_order, delivery->last_order);
    }
    return total;
}

/*
 * How many copies of the event are real. If a run numbers equal rows on from where an earlier run
 * stopped, it has resumed that run and not repeated it, so their counts add up.
 */
static int64_t multiplicity(DeliveryCounts deliveries)
{
    uint64_t max_count = 0;
    for (size_t i = 0; i < deliveries.count; i++) {
        DeliveryCount later = run_total(deliveries, deliveries.list[i].run);
        max_count = MAX(max_count, later.max_count);
        for (size_t n = 0; n < deliveries.count; n++) {
            DeliveryCount earlier = run_total(deliveries, deliveries.list[n].run);
            if (earlier.run < later.run && earlier.last_order < later.first_order &&
                earlier.max_count + later.max_count > 2)
                max_count = MAX(max_count, earlier.max_count + later.max_count);
        }
    }
    return (int64_t)max_count;
}

static void add_delivery(DeliveryCounts *deliveries, const MirrorPartition *partition,
                         const Event *event, uint64_t run)
{
    /* In PostgreSQL only inserts share positions, and in SQL Server no events do. */
    bool has_own_position = (event->xid && event->op != EVENT_INSERT) ||
                            (event->database == DATABASE_SQL_SERVER && event->key_position.minor);
    int64_t partition_id = has_own_position ? -1 : event->partition;
    DeliveryCount *delivery = deliveries->list;
    while (delivery < deliveries->list + deliveries->count &&
           (delivery->run != run || delivery->partition != partition_id))
        delivery++;
    if (delivery == deliveries->list + deliveries->count) {
        deliveries->count++;
        *delivery =
            (DeliveryCount){ .run = run, .partition = partition_id, .first_order = UINT64_MAX };
    }
    delivery->count =
        delivery->burst == partition->burst && !has_own_position ? delivery->count + 1 : 1;
    delivery->burst = partition->burst;
    delivery->max_count = MAX(delivery->max_count, delivery->count);
    delivery->first_order = MIN(delivery->first_order, event->total_order);
    delivery->last_order = MAX(delivery->last_order, event->total_order);
    if (!has_own_position && (delivery->first_ns || event->created_ns % NS_PER_US)) {
        delivery->first_ns = delivery->first_ns ? delivery->first_ns : event->created_ns;
        delivery->last_ns = MAX(delivery->last_ns, event->created_ns);
    }
}

static bool is_retry(DeliveryCounts deliveries, const Event *event)
{
    for (const DeliveryCount *delivery = deliveries.list;
         delivery < deliveries.list + deliveries.count; delivery++) {
        if (delivery->partition == event->partition && delivery->first_ns &&
            delivery->first_ns <= event->created_ns && event->created_ns <= delivery->last_ns)
            return true;
    }
    return false;
}

/*
 * Starts a new burst if the event begins one. Returns whether that is only a guess, based on
 * MySQL's row index having started again.
 */
static bool track_bursts(const Mirror *mirror, MirrorPartition *partition, const Event *event,
                         uint64_t position_hash)
{
    bool is_mysql = event->database == DATABASE_MYSQL;
    position_hash = (is_mysql ? event->position : position_hash) + event->run;
    /* Rows of one position are sent in one go, and a connector takes a while to start again. */
    bool has_paused = partition->sent_ms && !event->total_order &&
                      event->sent_ms - RESTART_MS > partition->sent_ms;
    bool has_moved = partition->position_hash != position_hash || has_paused;
    partition->sent_ms = event->sent_ms;
    bool is_guess = is_mysql && !event->total_order && !event->run;
    bool starts_again = is_guess && !has_moved && event->key_position.middle <= partition->row;
    if (has_moved)
        partition->rows_passed = partition->has_dropped = 0;
    if (starts_again)
        partition->rows_passed = MAX(partition->rows_passed, partition->row + 1);
    partition->burst += has_moved || (starts_again && !mirror->is_compressed) ||
                        (event->total_order && event->total_order <= partition->order);
    partition->position_hash = position_hash;
    partition->order = event->total_order;
    partition->row = event->key_position.middle;
    return partition->row < partition->rows_passed;
}

/*
 * For a MySQL row whose index has occurred at its position before. If the row itself is new, the
 * log is compressed, and any row that was dropped as a repeat may have been real.
 */
static void check_repeated_row_index(Mirror *mirror, const IncomingEvent *incoming, bool was_seen)
{
    MirrorPartition *partition = incoming->partition;
    mirror->is_compressed |= !was_seen;
    partition->has_dropped |= was_seen;
    if (mirror->is_compressed && partition->has_dropped)
        mirror_raise_doubt(mirror, incoming->event,
                           "equal rows share a position in MySQL's compressed binary log, and "
                           "without provide.transaction.metadata nothing tells them from a repeat");
}

/*
 * Equal rows on two partitions add up only if one run sent both, and a header need not say so.
 * Returns the run to count the event under. A repeat gets an invented run, so that it adds nothing.
 */
static uint64_t choose_run(const IncomingEvent *incoming, DeliveryCounts deliveries,
                           bool is_same_burst)
{
    const Event *event = incoming->event;
    MirrorPartition *partition = incoming->partition;
    uint64_t invented_run = ~(uint64_t)event->partition;
    bool is_elsewhere = false, has_order = false;
    for (const DeliveryCount *delivery = deliveries.list;
         delivery < deliveries.list + deliveries.count; delivery++) {
        if (delivery->partition == event->partition &&
            (delivery->run == invented_run || delivery->run == event->run))
            return delivery->run;
        is_elsewhere |= delivery->run == event->run && delivery->partition >= 0;
        has_order |= delivery->first_order <= event->total_order &&
                     event->total_order <= delivery->last_order;
    }
    if (!is_elsewhere)
        return event->run;
    if (mirror_partition_is_past(partition, event))
        return invented_run;
    if (event->run || event->total_order)
        return event->run || !has_order ? event->run : invented_run;
    /* In PostgreSQL it could belong to a COPY, if its position proves to have several rows. */
    if (event->database == DATABASE_POSTGRES && is_same_burst && !partition->has_dropped)
        return event->run;
    partition->has_dropped |= event->database == DATABASE_POSTGRES;
    return invented_run;
}

static int64_t converted_ms(Mirror *mirror)
{
    if (!mirror->notes.converted_ms) {
        MapKey key = map_key(mirror->saved, bytes_str(CONVERTED_KEY));
        Bytes in;
        mirror->notes.converted_ms = map_get(mirror->saved, &key, &in) ? take_signed(&in) : -1;
    }
    return mirror->notes.converted_ms;
}

/* A position that had several different events keeps no deliveries. */
void keyless_put_recent_without_rows(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    EventIdentity identity = { 0 };
    if (key->bytes.len != sizeof identity)
        return;
    memcpy(&identity.position_hash, key->bytes.data, sizeof identity.position_hash);
    MapKey new_key = map_key(mirror->recent, bytes_of(&identity, sizeof identity));
    Bytes other = value;
    int64_t time_ms = take_signed(&other);
    mirror->value.len = 0;
    if (map_get(mirror->recent, &new_key, &other))
        deliveries_encode((DeliveryCounts){ 0 }, time_ms, &mirror->value);
    else
        buf_put_bytes(&mirror->value, value);
    map_put(mirror->recent, &new_key, buf_bytes(&mirror->value));
    if (time_ms <= converted_ms(mirror))
        return;
    mirror->notes.converted_ms = time_ms;
    mirror->value.len = 0;
    buf_put_signed(&mirror->value, time_ms);
    MapKey saved_key = map_key(mirror->saved, bytes_str(CONVERTED_KEY));
    map_put(mirror->saved, &saved_key, buf_bytes(&mirror->value));
}

/*
 * Looks for the event's position among those that are remembered without rows. If that had a single
 * event, this one takes its place. Returns no deliveries if it had several.
 */
static bool take_without_rows(Mirror *mirror, EventIdentity identity, DeliveryCounts *deliveries)
{
    identity.rows_hash = 0;
    MapKey key = map_key(mirror->recent, bytes_of(&identity, sizeof identity));
    Bytes stored;
    if (!map_get(mirror->recent, &key, &stored))
        return false;
    arena_reset(&mirror->scratch);
    *deliveries = deliveries_decode(stored, &mirror->scratch);
    if (deliveries->count)
        map_delete(mirror->recent, &key);
    return true;
}

int64_t keyless_event_weight(Mirror *mirror, const IncomingEvent *incoming)
{
    const Event *event = incoming->event;
    if (event->position == 0 || event->time_ms == 0)
        return 1;
    uint64_t position_hash = hash_bytes(bytes_of(&event->key_position, sizeof event->key_position),
                                        (uint64_t)event->time_ms);
    EventIdentity identity = { position_hash + incoming->table->rereads,
                               hash_bytes(event->row, hash_bytes(event->before, event->op)) };
    MapKey key = map_key(mirror->recent, bytes_of(&identity, sizeof identity));
    DeliveryCount first;
    DeliveryCounts deliveries = { .list = &first };
    Bytes stored;
    bool may_be_any_of_several = false;
    if (map_get(mirror->recent, &key, &stored)) {
        arena_reset(&mirror->scratch);
        deliveries = deliveries_decode(stored, &mirror->scratch);
    } else if (event->time_ms <= converted_ms(mirror) &&
               take_without_rows(mirror, identity, &deliveries)) {
        may_be_any_of_several = deliveries.count == 0;
    } else if (mirror_may_have_forgotten(mirror, incoming)) {
        mirror_raise_doubt(mirror, event,
                           "the event is far older than those of other partitions, so it may be a "
                           "repeat of one that is no longer remembered");
    }
    if (is_retry(deliveries, event))
        return 0;

    uint64_t burst = incoming->partition->burst;
    bool is_guess = track_bursts(mirror, incoming->partition, event, position_hash);
    bool is_same_burst = burst == incoming->partition->burst;
    if (is_same_burst && incoming->partition->has_dropped && event->database == DATABASE_POSTGRES)
        mirror_raise_doubt(mirror, event,
                           "equal rows of one COPY are on two partitions, and without "
                           "provide.transaction.metadata nothing tells them from a repeat");
    if (may_be_any_of_several && !is_same_burst)
        mirror_raise_doubt(mirror, event,
                           "the event may repeat a row of a COPY that was read before the "
                           "source's columns changed");
    if (is_guess)
        check_repeated_row_index(mirror, incoming, deliveries.count > 0);
    int64_t before = multiplicity(deliveries);
    add_delivery(&deliveries, incoming->partition, event,
                 choose_run(incoming, deliveries, is_same_burst));
    mirror->value.len = 0;
    deliveries_encode(deliveries, event->time_ms, &mirror->value);
    map_put(mirror->recent, &key, buf_bytes(&mirror->value));
    return multiplicity(deliveries) - before;
}

int64_t mirror_add_recent(Mirror *mirror, uint64_t recent_key, int64_t time_ms, int64_t count)
{
    MapKey key = map_key(mirror->recent, bytes_of(&recent_key, sizeof recent_key));
    Bytes in = { 0 };
    map_get(mirror->recent, &key, &in);
    take_signed(&in);
    int64_t old = take_signed(&in);
    if (count == 0)
        return old;
    mirror->value.len = 0;
    buf_put_signed(&mirror->value, time_ms);
    buf_put_signed(&mirror->value, old + count);
    map_put(mirror->recent, &key, buf_bytes(&mirror->value));
    return old;
}
