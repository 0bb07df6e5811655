/*
 * A look reads the source table, and then the topic to its end. Changes on their way between the
 * two make rows differ for a moment. So only a row that differs in the same way at a second look,
 * some time later, is reported.
 *
 * Rows are compared by SQL's equality, since Debezium drops the trailing zeros of a bare numeric.
 */
#include "verify_upstream.h"

#include <stdlib.h>

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/catalog/name.h"
#include "freshet/types/row.h"

/* Maps a row's key form to how many more copies the source has than the mirror, and to the row. */
typedef struct Look {
    const Schema *schema;
    Store *store;
    Map *surplus;
    int64_t side;
    int64_t row_count;
    Buf key, value;
} Look;

static void add_row(void *context, const Value *row)
{
    Look *look = context;
    look->key.len = look->value.len = 0;
    for (size_t i = 0; i < look->schema->count; i++)
        key_encode(look->schema->columns[i].type, row[i], &look->key);
    MapKey key = map_key(look->surplus, buf_bytes(&look->key));
    Bytes old;
    int64_t surplus = look->side + (map_get(look->surplus, &key, &old) ? take_signed(&old) : 0);
    buf_put_signed(&look->value, surplus);
    row_encode(look->schema, row, &look->value);
    if (surplus)
        map_put(look->surplus, &key, buf_bytes(&look->value));
    else
        map_delete(look->surplus, &key);
    look->row_count += look->side < 0;
    store_maintain(look->store, false);
}

static bool find_upstream(VerifySession *verify_session, const SourceDef *source, Arena *arena,
                          Name *name, Error *err)
{
    *name = table_of_topic(arena, source->topic);
    bool found = false;
    if (name->name && !verify_session_has_relation(verify_session, *name, &found, err))
        return false;
    if (!found)
        *name = source->name;
    return true;
}

static bool take_look(PrivateMirrors *mirrors, VerifySession *verify_session, Source *source,
                      Look *look, Error *err)
{
    Name upstream;
    look->side = 1;
    look->row_count = 0;
    bool ok = verify_session_begin(verify_session, err) &&
              find_upstream(verify_session, source->def, &mirrors->graph.arena, &upstream, err) &&
              verify_session_read_rows(verify_session, upstream, look->schema, source->def, add_row,
                                       look, err);
    verify_session_end(verify_session);
    look->side = -1;
    return ok && private_mirrors_survey(mirrors, err) &&
           private_mirrors_reach(mirrors, source, &mirrors->high[source->index], err) &&
           private_mirrors_scan(mirrors, source, add_row, look, err);
}

/* `entry` is from the second look. */
static void note_if_lasting(const Look *look, Map *first, MapEntry entry, Arena *arena,
                            VerifyFinding *finding)
{
    MapKey key = map_key(first, entry.key);
    Bytes earlier;
    int64_t now = take_signed(&entry.value);
    int64_t before = map_get(first, &key, &earlier) ? take_signed(&earlier) : 0;
    int64_t lasting = now > 0 ? MIN(now, before) : MIN(-now, -before);
    if (lasting <= 0)
        return;
    RowSample *sample = now > 0 ? &finding->missing : &finding->extra;
    sample->count += lasting;
    finding->verdict = VERDICT_DIFFERENT;
    for (; lasting > 0 && sample->row_count < SAMPLE_ROWS; lasting--) {
        Value *row = ARENA_NEW(arena, Value, look->schema->count);
        Buf text = { 0 };
        row_decode(look->schema, entry.value, row);
        row_format(look->schema, row, NULL, &text);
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

static void conclude(const Look *look, Map *first, Arena *arena, VerifyFinding *finding)
{
    *finding = (VerifyFinding){ .row_count = look->row_count, .columns = "" };
    for (size_t i = 0; i < look->schema->count; i++)
        finding->columns = arena_printf(arena, "%s%s%s", finding->columns, i ? ", " : "",
                                        look->schema->columns[i].name);
    Arena scratch = { 0 };
    for (MapCursor cursor = { 0 }; !cursor.done; arena_reset(&scratch)) {
        MapEntry *entries;
        size_t count = map_scan(look->surplus, &cursor, DELTA_ROWS, &scratch, &entries);
        for (size_t i = 0; i < count; i++)
            note_if_lasting(look, first, entries[i], arena, finding);
        store_maintain(look->store, false);
    }
    arena_free(&scratch);
    sort_sample(&finding->missing);
    sort_sample(&finding->extra);
}

static bool compare_source(PrivateMirrors *mirrors, VerifySession *verify_session, Source *source,
                           int64_t settle_ms, Arena *arena, VerifyFinding *finding, Error *err)
{
    Store *store = mirrors->store;
    Map *first = store_map(store, "against/first");
    Look look = { .schema = &source->def->schema, .store = store, .surplus = first };
    bool ok = take_look(mirrors, verify_session, source, &look, err);
    if (ok && map_count(first)) {
        look.surplus = store_map(store, "against/second");
        log_write(LOG_INFO, "source \"%s\": rows differ; looking again shortly",
                  source->def->name.display);
        clock_sleep_ms(settle_ms);
        ok = take_look(mirrors, verify_session, source, &look, err);
    }
    if (ok)
        conclude(&look, first, arena, finding);
    store_drop(store, "against/");
    buf_free(&look.key);
    buf_free(&look.value);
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

static bool is_chosen(const Graph *graph, const bool *chosen, const Source *source)
{
    for (size_t i = 0; i < graph->table_count; i++) {
        for (size_t n = 0; chosen[i] && n < graph->tables[i].source_count; n++) {
            if (graph->tables[i].sources[n] == source)
                return true;
        }
    }
    return false;
}

void verify_upstream(PrivateMirrors *mirrors, VerifySession *verify_session,
                     const VerifyOptions *options, Arena *arena, Verification *out)
{
    Graph *graph = &mirrors->graph;
    Error err = { 0 };
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        if (!is_chosen(graph, options->chosen, source))
            continue;
        Outcome *outcome = ARENA_PUSH(arena, out->sources, out->source_count);
        *outcome = (Outcome){ .name = source->def->name };
        if (!compare_source(mirrors, verify_session, source, options->settle_ms, arena,
                            &outcome->finding, &err))
            outcome->finding = finding_unverified(arena, &err);
    }
}
