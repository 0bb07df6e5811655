/*
 * Compares a mirror with its upstream table. One pass reads the upstream table, and then reads the
 * topic to its end. A change that is on its way from one to the other makes a row differ for a
 * moment. So a row is reported only if it differs in the same way in a second pass, some time
 * later.
 *
 * Rows are compared by SQL's equality, since Debezium drops the trailing zeros of a numeric that
 * has no declared scale. Columns whose values it does not send are left out.
 */
#include "verify_upstream.h"

#include <stdlib.h>

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/types/row.h"
#include "freshet/upstream/table_reader.h"

/* The differences that one pass finds. */
typedef struct UpstreamDiff {
    const Schema *schema;
    Store *store;
    /* Maps a row's key encoding to the row, and to its count upstream minus that in the mirror. */
    Map *surplus;
    int64_t weight;    /* 1 while upstream rows are added, and -1 for the mirror's */
    int64_t row_count; /* in the mirror */
    bool *is_compared; /* for each column */
    Buf key, value;
    Arena scratch;
} UpstreamDiff;

static void add_row(void *context, const Value *row)
{
    UpstreamDiff *diff = context;
    diff->key.len = diff->value.len = 0;
    for (size_t i = 0; i < diff->schema->count; i++) {
        Type type = type_for_identity(diff->schema->columns[i].type);
        Value value = diff->is_compared[i] ? row[i] : VALUE_NULL;
        key_encode(type,
                   type.id == TYPE_INTERVAL ? upstream_flatten_interval(value, &diff->scratch)
                                            : value,
                   &diff->key);
    }
    arena_reset(&diff->scratch);
    MapKey key = map_key(diff->surplus, buf_bytes(&diff->key));
    Bytes old;
    int64_t surplus = diff->weight + (map_get(diff->surplus, &key, &old) ? take_signed(&old) : 0);
    buf_put_signed(&diff->value, surplus);
    row_encode(diff->schema, row, &diff->value);
    if (surplus)
        map_put(diff->surplus, &key, buf_bytes(&diff->value));
    else
        map_delete(diff->surplus, &key);
    diff->row_count += diff->weight < 0;
    store_maintain(diff->store, false);
}

static bool add_upstream_rows(UpstreamReader *reader, UpstreamDiff *diff, Error *err)
{
    Arena arena = { 0 };
    Event *events;
    size_t count;
    bool ok = upstream_begin(reader, &arena, NULL, err);
    while (ok && (ok = upstream_read(reader, &arena, &events, &count, err)) && count) {
        Value *row = ARENA_NEW(&arena, Value, diff->schema->count);
        for (size_t i = 0; i < count; i++) {
            row_decode(diff->schema, events[i].row, row);
            add_row(diff, row);
        }
        arena_reset(&arena);
    }
    arena_free(&arena);
    return ok;
}

static bool run_pass(PrivateMirrors *mirrors, const char *conninfo, Source *source,
                     UpstreamDiff *diff, Error *err)
{
    UpstreamReader *reader = upstream_open(
        &(UpstreamOptions){ .source = source->def, .conninfo = conninfo, .only_compares = true },
        err);
    for (size_t i = 0; reader && i < diff->schema->count; i++)
        diff->is_compared[i] = upstream_sends_column(reader, i);
    diff->weight = 1;
    diff->row_count = 0;
    bool ok = reader && add_upstream_rows(reader, diff, err);
    upstream_close(reader);
    diff->weight = -1;
    return ok && private_mirrors_query_topics(mirrors, err) &&
           private_mirrors_reach(mirrors, source, &mirrors->high[source->index], err) &&
           private_mirrors_scan(mirrors, source, add_row, diff, err);
}

/*
 * Adds to the finding a row that differs the same way in both passes. `entry` is from the second
 * pass.
 */
static void record_if_persistent(const UpstreamDiff *diff, Map *first, MapEntry entry, Arena *arena,
                                 VerifyFinding *finding)
{
    MapKey key = map_key(first, entry.key);
    Bytes earlier;
    int64_t now = take_signed(&entry.value);
    int64_t before = map_get(first, &key, &earlier) ? take_signed(&earlier) : 0;
    int64_t persistent = now > 0 ? MIN(now, before) : MIN(-now, -before);
    if (persistent <= 0)
        return;
    RowSample *sample = now > 0 ? &finding->missing : &finding->extra;
    sample->count += persistent;
    finding->verdict = VERDICT_DIFFERENT;
    for (; persistent > 0 && sample->row_count < SAMPLE_ROWS; persistent--) {
        Value *row = ARENA_NEW(arena, Value, diff->schema->count);
        Buf text = { 0 };
        row_decode(diff->schema, entry.value, row);
        row_format(diff->schema, row, NULL, &text);
        *ARENA_PUSH(arena, sample->rows, sample->row_count) = arena_string(arena, buf_bytes(&text));
        buf_free(&text);
    }
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_sample(RowSample *sample)
{
    if (sample->row_count)
        qsort(sample->rows, sample->row_count, sizeof *sample->rows, compare_texts);
}

static void make_finding(const UpstreamDiff *diff, Map *first, Arena *arena, VerifyFinding *finding)
{
    *finding = (VerifyFinding){ .row_count = diff->row_count, .columns = "" };
    for (size_t i = 0; i < diff->schema->count; i++)
        finding->columns = arena_printf(arena, "%s%s%s", finding->columns, i ? ", " : "",
                                        diff->schema->columns[i].name);
    Arena scratch = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&scratch)) {
        MapEntry *entries;
        size_t count = map_scan(diff->surplus, &cursor, DELTA_ROWS, &scratch, &entries);
        for (size_t i = 0; i < count; i++)
            record_if_persistent(diff, first, entries[i], arena, finding);
        store_maintain(diff->store, false);
    }
    arena_free(&scratch);
    sort_sample(&finding->missing);
    sort_sample(&finding->extra);
}

static bool compare_source(PrivateMirrors *mirrors, const VerifyOptions *options, Source *source,
                           Arena *arena, VerifyFinding *finding, Error *err)
{
    Store *store = mirrors->store;
    Map *first = store_map(store, "against/first");
    UpstreamDiff diff = { .schema = &source->def->schema,
                          .store = store,
                          .surplus = first,
                          .is_compared = ARENA_NEW(arena, bool, source->def->schema.count) };
    bool ok = run_pass(mirrors, options->against, source, &diff, err);
    if (ok && map_count(first)) {
        diff.surplus = store_map(store, "against/second");
        log_write(LOG_INFO, "source \"%s\": rows differ; looking again shortly",
                  source->def->name.display);
        clock_sleep_ms(options->settle_ms);
        ok = run_pass(mirrors, options->against, source, &diff, err);
    }
    if (ok)
        make_finding(&diff, first, arena, finding);
    store_drop(store, "against/");
    buf_free(&diff.key);
    buf_free(&diff.value);
    arena_free(&diff.scratch);
    return ok && store_check(store, err);
}

VerifyFinding finding_unverified(Arena *arena, Error *err)
{
    Buf text = { 0 };
    error_format(err, &text);
    VerifyFinding finding = { .verdict = VERDICT_UNVERIFIED,
                              .reason = arena_string(arena, buf_bytes(&text)) };
    buf_free(&text);
    error_clear(err);
    return finding;
}

static bool is_read_by_chosen(const Graph *graph, const bool *chosen, const Source *source)
{
    for (size_t i = 0; i < graph->table_count; i++) {
        for (size_t n = 0; chosen[i] && n < graph_table(graph, i)->source_count; n++) {
            if (graph_table(graph, i)->sources[n] == source)
                return true;
        }
    }
    return false;
}

void verify_upstream(PrivateMirrors *mirrors, const VerifyOptions *options, Arena *arena,
                     Verification *out)
{
    Graph *graph = &mirrors->graph;
    Error err = { 0 };
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        if (!is_read_by_chosen(graph, options->chosen, source))
            continue;
        VerifyOutcome *outcome = ARENA_PUSH(arena, out->sources, out->source_count);
        *outcome = (VerifyOutcome){ .name = source->def->name };
        if (!compare_source(mirrors, options, source, arena, &outcome->finding, &err))
            outcome->finding = finding_unverified(arena, &err);
    }
}
