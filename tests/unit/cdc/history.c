/* Generates events, with every unusual kind among them, and digests what a mirror makes of them. */
#include "unit/cdc/history.h"

#include "freshet/base/hash.h"
#include "freshet/base/memory.h"
#include "freshet/cdc/mirror_repair.h"
#include "freshet/types/row.h"

enum { MAX_PARTITIONS = 8 };

static const UpstreamTable tables[] = {
    { .id = 1, .server = 1, .database = 1, .name = "db.public.t", .short_name = "public.t" },
    { .id = 2, .server = 1, .database = 1, .name = "db.public.u", .short_name = "public.u" },
    { .id = 3, .server = 1, .database = 1, .name = "db.public.t_1", .short_name = "public.t_1" },
};
static const bool amount_only[] = { false, true, false }, note_only[] = { false, false, true };

typedef struct Generator {
    Fixture *fixture;
    HistoryOptions options;
    uint64_t random;
    Event *events;
    size_t count;
    int64_t offsets[MAX_PARTITIONS];
    uint64_t position;
    uint64_t run;
    NullHandling nulls;
    Bytes *rows; /* by key; empty if there is no such row */
} Generator;

uint32_t random_below(uint64_t *state, uint32_t limit)
{
    ++*state;
    return (uint32_t)(hash_bytes(bytes_of(state, sizeof *state), 0) % limit);
}

static uint32_t below(Generator *generator, uint32_t limit)
{
    return random_below(&generator->random, limit);
}

static bool is_keyed(const Generator *generator)
{
    return generator->fixture->source.key_count > 0;
}

static Bytes take_bytes_of(Generator *generator, Buf *buf)
{
    Bytes bytes = arena_copy(&generator->fixture->arena, buf_bytes(buf));
    buf_free(buf);
    return bytes;
}

static Bytes make_key(Generator *generator, uint32_t id)
{
    Buf key = { 0 };
    key_encode(generator->fixture->source.schema.columns[0].type, value_int(id), &key);
    return take_bytes_of(generator, &key);
}

static Bytes make_row(Generator *generator, uint32_t id)
{
    Value values[] = { value_int(id), value_int(below(generator, 4)),
                       value_of_bytes(bytes_of("a note of any length", below(generator, 3) * 10)) };
    Buf row = { 0 };
    row_encode(&generator->fixture->source.schema, values, &row);
    return take_bytes_of(generator, &row);
}

static void send(Generator *generator, Event event)
{
    event.offset = generator->offsets[event.partition]++;
    if (generator->count < generator->options.event_count)
        generator->events[generator->count++] = event;
}

static Event event_of(Generator *generator, EventOp op, uint32_t id)
{
    const HistoryOptions *options = &generator->options;
    bool has_row = op == EVENT_INSERT || op == EVENT_UPDATE;
    return (Event){
        .op = op,
        .database = DATABASE_POSTGRES,
        .partition = (int32_t)(id % options->partition_count),
        .xid = (uint32_t)generator->position,
        .position = generator->position,
        .key_position.major = generator->position,
        .time_ms = (int64_t)generator->position * (options->takes_hours ? 500 : 1),
        .table = &tables[id / MAX_PARTITIONS % options->table_count],
        .run = generator->run,
        .key = is_keyed(generator) ? make_key(generator, id) : (Bytes){ 0 },
        .row = has_row ? make_row(generator, id) : (Bytes){ 0 },
        .defaulted = has_row && options->has_defaults && !below(generator, 3) ? amount_only : NULL,
    };
}

static Event tombstone_of(const Event *event)
{
    return (Event){ .op = EVENT_DELETE, .partition = event->partition, .key = event->key };
}

/* A later snapshot may omit rows, or be broken off. */
static void send_snapshot(Generator *generator)
{
    uint32_t count = generator->options.key_count,
             kind = generator->count ? below(generator, 4) : 0;
    generator->position++;
    for (uint32_t id = 0; id < (kind == 1 ? count / 2 : count); id++) {
        if (kind == 2 && id == 1)
            continue;
        Event event = event_of(generator, EVENT_INSERT, id);
        event.snapshot = id == 0 ? SNAPSHOT_FIRST : id + 1 == count ? SNAPSHOT_LAST : SNAPSHOT_ROW;
        event.kept_nulls = generator->count > count && !below(generator, 64) ? amount_only : NULL;
        generator->rows[id] = event.row;
        send(generator, event);
    }
}

static Event next_change(Generator *generator)
{
    uint32_t id = below(generator, generator->options.key_count);
    Bytes old = generator->rows[id];
    generator->position++;
    Event event = event_of(generator,
                           !old.len              ? EVENT_INSERT
                           : below(generator, 3) ? EVENT_UPDATE
                                                 : EVENT_DELETE,
                           id);
    event.nulls = generator->nulls;
    generator->rows[id] = event.row;
    if (!is_keyed(generator))
        event.before = old;
    else if (event.op == EVENT_UPDATE && !below(generator, 8))
        event.unchanged = note_only;
    event.may_move = is_keyed(generator) && event.op == EVENT_DELETE && below(generator, 2);
    return event;
}

/* Some producers send only the tombstone of a delete, and some only the delete. */
static void send_change(Generator *generator)
{
    Event event = next_change(generator);
    uint32_t kind = event.op == EVENT_DELETE && is_keyed(generator) ? below(generator, 8) : 0;
    if (kind != 1)
        send(generator, event);
    if (kind != 0)
        send(generator, tombstone_of(&event));
}

/* Its two halves may be read in either order, and other events may come between them. */
static void send_key_change(Generator *generator)
{
    uint32_t count = generator->options.key_count;
    generator->position++;
    Event halves[] = { event_of(generator, EVENT_DELETE, below(generator, count)),
                       event_of(generator, EVENT_INSERT, below(generator, count)) };
    halves[0].may_move = true;
    halves[1].unchanged = note_only;
    uint32_t first = below(generator, 2);
    send(generator, halves[first]);
    for (uint32_t left = below(generator, 12); left; left--)
        send_change(generator);
    send(generator, halves[!first]);
}

static void send_repeats(Generator *generator)
{
    size_t end = generator->count;
    for (size_t i = end - MIN(below(generator, 40), end); i < end; i++)
        send(generator, generator->events[i]);
}

static void send_truncate(Generator *generator)
{
    generator->position++;
    Event event = event_of(generator, EVENT_TRUNCATE, below(generator, 32));
    event.key = (Bytes){ 0 };
    event.table = below(generator, 4) ? event.table : NULL;
    /* Other partitions may be read ahead of it. */
    for (uint32_t left = below(generator, 2) * 5; left; left--)
        send_change(generator);
    send(generator, event);
    memset(generator->rows, 0, generator->options.key_count * sizeof(Bytes));
}

static void alter_keyed_change(Generator *generator, Event *event)
{
    bool has_row = event->op != EVENT_DELETE;
    switch (below(generator, 12)) {
    case 0:
        event->partition = (int32_t)below(generator, generator->options.partition_count);
        break;
    case 1:
        event->table = &tables[below(generator, COUNT_OF(tables))];
        event->op = has_row && !event->unchanged && below(generator, 2) ? EVENT_INSERT : event->op;
        break;
    case 2:
        event->kafka_key = below(generator, 2) ? KAFKA_KEY_WIDER : KAFKA_KEY_OTHER;
        break;
    case 3:
        event->before = has_row ? make_key(generator, below(generator, 16)) : (Bytes){ 0 };
        break;
    case 4:
        event->follows_gap = true;
        break;
    case 5:
        event->lacked = has_row ? amount_only : NULL;
        break;
    case 6:
        event->ambiguous = has_row ? amount_only : NULL;
        break;
    case 7:
        event->unchanged = has_row ? note_only : NULL;
        break;
    case 8:
        event->lacks_schema = true;
        break;
    case 9:
        event->snapshot = has_row ? SNAPSHOT_INCREMENTAL : SNAPSHOT_NONE;
        break;
    case 10: /* as from a bootstrap */
        if (has_row)
            *event = (Event){ .op = EVENT_INSERT,
                              .snapshot = SNAPSHOT_LOADED,
                              .key = event->key,
                              .row = event->row };
        break;
    default:
        event->op = EVENT_NONE;
    }
}

static void send_unusual(Generator *generator)
{
    uint32_t kind = below(generator, is_keyed(generator) ? 16 : 5);
    if (kind == 0) {
        for (uint32_t left = 1 + below(generator, 2); left; left--)
            send_snapshot(generator);
    } else if (kind == 1) {
        send_truncate(generator);
    } else if (kind < 4) {
        send_repeats(generator);
    } else if (kind == 4) {
        generator->run++;
        generator->nulls = below(generator, 3);
    } else if (kind < 7) {
        send_key_change(generator);
    } else {
        Event event = next_change(generator);
        alter_keyed_change(generator, &event);
        send(generator, event);
    }
}

Event *history_make(Fixture *fixture, HistoryOptions options)
{
    Generator generator = { .fixture = fixture,
                            .options = options,
                            .random = options.seed << 32,
                            .events = ARENA_NEW(&fixture->arena, Event, options.event_count),
                            .run = 1,
                            .rows = ARENA_NEW(&fixture->arena, Bytes, options.key_count) };
    fixture->source.name = (Name){ .name = "t", .display = "t" };
    generator.nulls = below(&generator, 3);
    send_snapshot(&generator);
    while (generator.count < options.event_count) {
        if (options.unusual_one_in && !below(&generator, options.unusual_one_in))
            send_unusual(&generator);
        else
            send_change(&generator);
    }
    return generator.events;
}

/* Threads emit different keys, so they write different elements. */
static void digest_delta(void *context, const Delta *delta, const uint64_t *scan_positions)
{
    TestMirror *test = context;
    Buf row = { 0 };
    for (size_t i = 0; i < delta->count; i++) {
        row.len = 0;
        delta_encode(delta, &test->options.source->schema, i, &row);
        uint64_t hash =
            hash_bytes(buf_bytes(&row), scan_positions[i]) * (uint64_t)delta->weights[i];
        size_t slot = (size_t)delta->columns[0][i].i % COUNT_OF(test->sums);
        test->sums[slot] += hash;
        test->sequences[slot] = test->sequences[slot] * 31 + hash;
    }
    buf_free(&row);
}

TestMirror *test_mirror_new(Fixture *fixture, uint32_t partition_count)
{
    Error err = { 0 };
    TestMirror *test = MEM_NEW(TestMirror, 1);
    test->options =
        (MirrorOptions){ .source = &fixture->source,
                         .store = store_open(&(StoreOptions){ .memory_budget = 256 << 20 }, &err),
                         .prefix = "m/",
                         .emit = digest_delta,
                         .context = test };
    assert_non_null(test->options.store);
    test->topic.partitions = partition_count;
    return test;
}

void test_mirror_free(TestMirror *test)
{
    store_close(test->options.store);
    free(test);
}

void test_mirror_open(TestMirror *test, ThreadPool *pool)
{
    test->options.pool = pool;
    test->mirror = mirror_new(&test->options);
    mirror_set_topic(test->mirror, test->topic);
    if (test->has_upstream)
        lookups_enable(test->mirror, "temporary/");
}

void test_mirror_close(TestMirror *test)
{
    mirror_save(test->mirror);
    mirror_free(test->mirror);
    test->mirror = NULL;
}

static uint64_t take_map_digest(Map *map, uint64_t digest)
{
    Arena arena = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&arena)) {
        MapEntry *entries;
        size_t count = map_scan(map, &cursor, DELTA_ROWS, &arena, &entries);
        for (size_t i = 0; i < count; i++)
            digest = hash_bytes(entries[i].value, hash_bytes(entries[i].key, digest));
    }
    arena_free(&arena);
    map_clear(map);
    return digest + 1;
}

uint64_t test_mirror_take_digest(TestMirror *test, bool with_order)
{
    static const char *const names[] = { "m/rows",    "m/recent", "m/waiting",        "m/omitted",
                                         "m/clashes", "m/marks",  "temporary/lookups" };
    uint64_t digest = hash_bytes(bytes_of(test->sums, sizeof test->sums), 0);
    if (with_order)
        digest = hash_bytes(bytes_of(test->sequences, sizeof test->sequences), digest);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        digest = take_map_digest(store_map(test->options.store, names[i]), digest);
    memset(test->sums, 0, sizeof test->sums);
    memset(test->sequences, 0, sizeof test->sequences);
    return digest;
}
