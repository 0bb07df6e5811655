/*
 * Repeats of keyless events, which may come on any partition, mixed with events that the crashed
 * connector never delivered. So no threshold will do: each recent event is remembered, under its
 * position, its time and its rows. One after a failover has another time, and is never a repeat.
 *
 * What remains is that equal rows of one COPY share all of these. They come together, though: in
 * one run of the connector, and on each partition in one visit to their position. So they are
 * counted by visit, and the fullest account stands:
 *
 *   a@5 a@5 b@6 | a@5 b@6    a twice, b once
 *
 * The statements of a transaction that MySQL has compressed share one position too, and each
 * numbers its rows from 0. The run's header or the event's number in its transaction tells that
 * from a repeat. With neither, rows that start again are taken for a repeat until they prove to be
 * other rows.
 *
 * A producer that retries sends a message again within one run and one visit. Only the time at
 * which the connector made the event tells that from an equal row, and only if its clock is fine
 * enough.
 */
#include "freshet/base/hash.h"
#include "mirror_internal.h"

enum { RESTART_MS = 3000, NS_PER_US = 1000 };

/* How often one run has brought the event on one partition. */
typedef struct Sighting {
    uint64_t run;
    int64_t partition;
    uint64_t visit; /* the latest... */
    uint64_t count; /* ...and how often it came in that */
    uint64_t most;  /* in any one visit */
    uint64_t first_order, last_order;
    uint64_t first_ns, last_ns; /* when they were made, by a clock that counts nanoseconds; or 0 */
} Sighting;

typedef struct Sightings {
    Sighting *list; /* with room for one more */
    size_t count;
} Sightings;

static Sightings sightings_decode(Bytes in, Arena *arena)
{
    take_signed(&in);
    Sightings all = { .count = take_varint(&in) };
    all.list = ARENA_NEW(arena, Sighting, all.count + 1);
    for (Sighting *one = all.list; one < all.list + all.count; one++) {
        one->run = take_varint(&in);
        one->partition = take_signed(&in);
        one->visit = take_varint(&in);
        one->count = take_varint(&in);
        one->most = take_varint(&in);
        one->first_order = take_varint(&in);
        one->last_order = take_varint(&in);
    }
    for (Sighting *one = all.list; one < all.list + all.count; one++) {
        one->first_ns = take_varint(&in);
        one->last_ns = one->first_ns + take_varint(&in);
    }
    return all;
}

static void sightings_encode(Sightings all, int64_t time_ms, Buf *out)
{
    buf_put_signed(out, time_ms);
    buf_put_varint(out, all.count);
    for (const Sighting *one = all.list; one < all.list + all.count; one++) {
        buf_put_varint(out, one->run);
        buf_put_signed(out, one->partition);
        buf_put_varint(out, one->visit);
        buf_put_varint(out, one->count);
        buf_put_varint(out, one->most);
        buf_put_varint(out, one->first_order);
        buf_put_varint(out, one->last_order);
    }
    for (const Sighting *one = all.list; one < all.list + all.count; one++) {
        buf_put_varint(out, one->first_ns);
        buf_put_varint(out, one->last_ns - one->first_ns);
    }
}

/* All partitions of one run together. */
static Sighting run_total(Sightings all, uint64_t run)
{
    Sighting total = { .run = run, .first_order = UINT64_MAX };
    for (const Sighting *one = all.list; one < all.list + all.count; one++) {
        if (one->run != run)
            continue;
        total.most += one->most;
        total.first_order = MIN(total.first_order, one->first_order);
        total.last_order = MAX(total.last_order, one->last_order);
    }
    return total;
}

/* A run that numbers equal rows on from where another left off has resumed it, not repeated it. */
static int64_t multiplicity(Sightings all)
{
    uint64_t most = 0;
    for (size_t i = 0; i < all.count; i++) {
        Sighting later = run_total(all, all.list[i].run);
        most = MAX(most, later.most);
        for (size_t n = 0; n < all.count; n++) {
            Sighting earlier = run_total(all, all.list[n].run);
            if (earlier.run < later.run && earlier.last_order < later.first_order &&
                earlier.most + later.most > 2)
                most = MAX(most, earlier.most + later.most);
        }
    }
    return (int64_t)most;
}

static void add_sighting(Sightings *all, const Lane *lane, const Event *event, uint64_t run)
{
    /* In PostgreSQL only inserts share positions, and in SQL Server no events do. */
    bool is_alone = (event->xid && event->op != EVENT_INSERT) ||
                    (event->database == DATABASE_SQL_SERVER && event->key_position.minor);
    int64_t partition = is_alone ? -1 : event->partition;
    Sighting *one = all->list;
    while (one < all->list + all->count && (one->run != run || one->partition != partition))
        one++;
    if (one == all->list + all->count) {
        all->count++;
        *one = (Sighting){ .run = run, .partition = partition, .first_order = UINT64_MAX };
    }
    one->count = one->visit == lane->visit && !is_alone ? one->count + 1 : 1;
    one->visit = lane->visit;
    one->most = MAX(one->most, one->count);
    one->first_order = MIN(one->first_order, event->total_order);
    one->last_order = MAX(one->last_order, event->total_order);
    if (!is_alone && (one->first_ns || event->made_ns % NS_PER_US)) {
        one->first_ns = one->first_ns ? one->first_ns : event->made_ns;
        one->last_ns = MAX(one->last_ns, event->made_ns);
    }
}

static bool is_retry(Sightings all, const Event *event)
{
    for (const Sighting *one = all.list; one < all.list + all.count; one++) {
        if (one->partition == event->partition && one->first_ns &&
            one->first_ns <= event->made_ns && event->made_ns <= one->last_ns)
            return true;
    }
    return false;
}

/* Returns whether only the row's index says that a new visit has begun. */
static bool follow_visits(const Mirror *mirror, Lane *lane, const Event *event, uint64_t place)
{
    bool is_mysql = event->database == DATABASE_MYSQL;
    place = (is_mysql ? event->position : place) + event->run;
    /* Rows of one position are sent in one go, and a connector takes a while to start again. */
    bool has_paused =
        lane->sent_ms && !event->total_order && event->sent_ms - RESTART_MS > lane->sent_ms;
    bool has_moved = lane->place != place || has_paused;
    lane->sent_ms = event->sent_ms;
    bool is_guess = is_mysql && !event->total_order && !event->run;
    bool starts_again = is_guess && !has_moved && event->key_position.middle <= lane->row;
    if (has_moved)
        lane->rows_passed = lane->has_dropped = 0;
    if (starts_again)
        lane->rows_passed = MAX(lane->rows_passed, lane->row + 1);
    lane->visit += has_moved || (starts_again && !mirror->is_compressed) ||
                   (event->total_order && event->total_order <= lane->order);
    lane->place = place;
    lane->order = event->total_order;
    lane->row = event->key_position.middle;
    return lane->row < lane->rows_passed;
}

/* For a row whose index has been at its position before. */
static void judge_guess(Mirror *mirror, const Step *step, bool was_seen)
{
    Lane *lane = step->lane;
    mirror->is_compressed |= !was_seen;
    lane->has_dropped |= was_seen;
    if (mirror->is_compressed && lane->has_dropped)
        mirror_raise_doubt(mirror, step->event,
                           "equal rows share a position in MySQL's compressed binary log, and "
                           "without provide.transaction.metadata nothing tells them from a repeat");
}

/*
 * Equal rows on two partitions add up only if one run sent both. Where no header says so, this
 * decides. It returns the run to count the event under, which for a repeat is one of its own.
 */
static uint64_t choose_run(const Step *step, Sightings all, bool has_stayed)
{
    const Event *event = step->event;
    Lane *lane = step->lane;
    uint64_t own_run = ~(uint64_t)event->partition;
    bool is_elsewhere = false, has_order = false;
    for (const Sighting *one = all.list; one < all.list + all.count; one++) {
        if (one->partition == event->partition && (one->run == own_run || one->run == event->run))
            return one->run;
        is_elsewhere |= one->run == event->run && one->partition >= 0;
        has_order |=
            one->first_order <= event->total_order && event->total_order <= one->last_order;
    }
    if (!is_elsewhere)
        return event->run;
    if (lane_is_past(lane, event))
        return own_run;
    if (event->run || event->total_order)
        return event->run || !has_order ? event->run : own_run;
    /* In PostgreSQL it could be of a COPY, if its position proves to have several rows. */
    if (event->database == DATABASE_POSTGRES && has_stayed && !lane->has_dropped)
        return event->run;
    lane->has_dropped |= event->database == DATABASE_POSTGRES;
    return own_run;
}

int64_t mirror_weigh(Mirror *mirror, const Step *step)
{
    const Event *event = step->event;
    if (event->position == 0 || event->time_ms == 0)
        return 1;
    uint64_t place = hash_bytes(bytes_of(&event->key_position, sizeof event->key_position),
                                (uint64_t)event->time_ms);
    uint64_t identity[] = { place + step->table->rereads,
                            hash_bytes(event->row, hash_bytes(event->before, event->op)) };
    MapKey key = map_key(mirror->recent, bytes_of(identity, sizeof identity));
    Sighting first;
    Sightings all = { .list = &first };
    Bytes stored;
    if (map_get(mirror->recent, &key, &stored)) {
        arena_reset(&mirror->scratch);
        all = sightings_decode(stored, &mirror->scratch);
    } else if (mirror_may_have_forgotten(mirror, step)) {
        mirror_raise_doubt(mirror, event,
                           "the event is far older than those of other partitions, so it may be a "
                           "repeat of one that is no longer remembered");
    }
    if (is_retry(all, event))
        return 0;

    uint64_t visit = step->lane->visit;
    bool is_guess = follow_visits(mirror, step->lane, event, place);
    bool has_stayed = visit == step->lane->visit;
    if (has_stayed && step->lane->has_dropped && event->database == DATABASE_POSTGRES)
        mirror_raise_doubt(mirror, event,
                           "equal rows of one COPY are on two partitions, and without "
                           "provide.transaction.metadata nothing tells them from a repeat");
    if (is_guess)
        judge_guess(mirror, step, all.count > 0);
    int64_t before = multiplicity(all);
    add_sighting(&all, step->lane, event, choose_run(step, all, has_stayed));
    mirror->value.len = 0;
    sightings_encode(all, event->time_ms, &mirror->value);
    map_put(mirror->recent, &key, buf_bytes(&mirror->value));
    return multiplicity(all) - before;
}

int64_t mirror_add_recent(Mirror *mirror, uint64_t name, int64_t time_ms, int64_t count)
{
    MapKey key = map_key(mirror->recent, bytes_of(&name, sizeof name));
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
