/*
 * Bootstraps a source. The caller's thread reads the table from the upstream database, and the
 * engine's thread puts each slice of rows into a draft (see state/mirror_draft.h), which finally
 * replaces the mirror.
 */
#include "engine/repair/mirror_replace.h"
#include "engine/state/add_columns.h"
#include "engine/state/mirror_draft.h"
#include "freshet/base/log.h"
#include "freshet/kafka/end_offsets.h"
#include "freshet/upstream/table_reader.h"
#include "repair_call.h"

typedef struct BootstrapCall {
    RepairCall repair;
    char draft_prefix[DRAFT_PREFIX_SIZE];
    Mirror *mirror;
    Offsets from;
    BootstrapSnapshot snapshot;
    Event *rows;
    size_t row_count;
    uint64_t total; /* the rows so far */
    /* columns of the upstream table that the source does not declare */
    const char *const *other_columns;
    size_t other_count;
    /* For comparing the new rows with the old. */
    MapCursor new_cursor, old_cursor;
    Checksum new_rows, old_rows;
    bool differs;
} BootstrapCall;

static void emit_nothing(void *context, const Delta *delta, const uint64_t *places)
{
    (void)context, (void)delta, (void)places;
}

static bool step_put_rows(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)source;
    BootstrapCall *bootstrap = (BootstrapCall *)repair;
    if (!bootstrap->mirror)
        bootstrap->mirror = mirror_new(&(MirrorOptions){ .source = repair->source,
                                                         .store = engine->graph->store,
                                                         .prefix = bootstrap->draft_prefix,
                                                         .emit = emit_nothing });
    for (; bootstrap->other_count; bootstrap->other_count--)
        add_columns_note_fields(engine->graph->store, bootstrap->draft_prefix,
                                *bootstrap->other_columns++);
    size_t applied;
    mirror_apply(bootstrap->mirror, bootstrap->rows, bootstrap->row_count, &applied, err);
    bootstrap->total += bootstrap->row_count;
    if (!error_is_set(err) && repair->source->key_count &&
        mirror_row_count(bootstrap->mirror) != bootstrap->total) {
        error_fill(err, SQLSTATE_INVALID_DEFINITION,
                   "two upstream rows have the same declared primary key");
        error_hint(err, "Declare the key as it is upstream. If several tables have the same ids, "
                        "add __source_table or __topic to it.");
    }
    return true;
}

static void add_slice_to_checksum(Mirror *mirror, const Schema *schema, MapCursor *cursor,
                                  Checksum *checksum)
{
    if (cursor->done)
        return;
    Arena arena = { 0 };
    Buf encoded = { 0 };
    Delta rows = mirror_scan(mirror, cursor, DELTA_ROWS, &arena);
    for (size_t i = 0; i < rows.count; i++) {
        encoded.len = 0;
        delta_encode(&rows, schema, i, &encoded);
        checksum_add(checksum, buf_bytes(&encoded), rows.weights[i]);
    }
    buf_free(&encoded);
    arena_free(&arena);
}

/*
 * The rows can be compared only while the old mirror holds exactly what the topic gives up to the
 * offsets `from`. Otherwise they are assumed to differ.
 */
static bool step_compare_slice(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)engine, (void)err;
    BootstrapCall *bootstrap = (BootstrapCall *)repair;
    bootstrap->differs = source->repair.is_repaired || source->position.is_partial ||
                         !offsets_equal(&source->position.offsets, &bootstrap->from);
    if (bootstrap->differs)
        return true;
    const Schema *schema = &repair->source->schema;
    add_slice_to_checksum(bootstrap->mirror, schema, &bootstrap->new_cursor, &bootstrap->new_rows);
    add_slice_to_checksum(source->node.mirror, schema, &bootstrap->old_cursor,
                          &bootstrap->old_rows);
    return true;
}

/*
 * Sets `differs`. If a bootstrap changes no row, reading the topic from its beginning still gives
 * the mirror.
 */
static bool compare_rows(BootstrapCall *bootstrap, Error *err)
{
    while (!bootstrap->differs && !(bootstrap->new_cursor.done && bootstrap->old_cursor.done)) {
        if (!repair_run(&bootstrap->repair, step_compare_slice, err))
            return false;
    }
    bootstrap->differs |= !checksum_equal(bootstrap->new_rows, bootstrap->old_rows);
    return true;
}

static bool step_submit_draft(RepairCall *repair, Engine *engine, Source *source, Error *err)
{
    (void)err;
    BootstrapCall *bootstrap = (BootstrapCall *)repair;
    if (!requests_can_reopen(engine->requests) || source->backup.is_restoring)
        return false;
    mirror_replace_from_bootstrap(engine->requests, source, bootstrap->draft_prefix,
                                  &bootstrap->snapshot, &bootstrap->from, bootstrap->differs);
    return true;
}

static bool step_drop_draft(EngineCall *call, Engine *engine, Error *err)
{
    (void)err;
    store_drop(engine->graph->store, ((BootstrapCall *)call)->draft_prefix);
    return true;
}

static bool copy_rows(BootstrapCall *bootstrap, UpstreamReader *upstream, Error *err)
{
    bootstrap->other_count = upstream_other_columns(upstream, &bootstrap->other_columns);
    Arena arena = { 0 };
    bool ok;
    do {
        arena_reset(&arena);
        ok = upstream_read(upstream, &arena, &bootstrap->rows, &bootstrap->row_count, err) &&
             repair_run(&bootstrap->repair, step_put_rows, err);
    } while (ok && bootstrap->row_count);
    arena_free(&arena);
    return ok;
}

/* A pattern may match the topics of another database, whose rows the bootstrap would remove. */
static bool check_topics(const RepairCall *repair, UpstreamReader *upstream, Error *err)
{
    NamedOffsets ends = { 0 };
    bool ok =
        !repair->source->topics || end_offsets_of_sources(&service_config(repair->service)->kafka,
                                                          &repair->source, 1, &ends, err);
    for (size_t i = 0; ok && i < ends.partitions.count; i++) {
        TopicPartition partition = ends.partitions.list[i];
        ok = partition.partition != 0 || upstream_check_topic(upstream, partition.topic, err);
    }
    named_offsets_free(&ends);
    return ok;
}

static bool fill_and_submit_draft(BootstrapCall *bootstrap, const BootstrapRequest *request,
                                  Error *err)
{
    RepairCall *repair = &bootstrap->repair;
    UpstreamOptions options = { .source = repair->source,
                                .conninfo = request->conninfo,
                                .password = request->password,
                                .configs = &service_config(repair->service)->upstreams,
                                .table = request->table,
                                .untrusted = request->untrusted };
    UpstreamReader *upstream = upstream_open(&options, err);
    if (!upstream)
        return false;
    Arena arena = { 0 };
    bool ok = check_topics(repair, upstream, err) &&
              repair_query_end_offsets(repair, &bootstrap->from, err) &&
              upstream_begin(upstream, &arena, &bootstrap->snapshot, err) &&
              copy_rows(bootstrap, upstream, err);
    upstream_close(upstream);
    ok = ok && compare_rows(bootstrap, err) && repair_run(repair, step_submit_draft, err);
    arena_free(&arena);
    return ok;
}

bool repair_bootstrap(Service *service, const BootstrapRequest *request, uint64_t *row_count,
                      Error *err)
{
    BootstrapCall bootstrap = { 0 };
    RepairCall *repair = &bootstrap.repair;
    mirror_draft_name(bootstrap.draft_prefix);
    bool ok = repair_begin(repair, service, request->source, err) &&
              fill_and_submit_draft(&bootstrap, request, err) &&
              repair_await_checkpoint(repair, err);
    *row_count = bootstrap.total;
    if (ok) {
        log_write(LOG_INFO, "source \"%s\": bootstrapped, %llu rows", repair->source->name.display,
                  (unsigned long long)*row_count);
    } else if (bootstrap.mirror) {
        Error ignored = { 0 };
        repair->call = (EngineCall){ .step = step_drop_draft };
        service_call(service, &repair->call, &ignored);
        error_clear(&ignored);
    }
    if (bootstrap.mirror)
        mirror_free(bootstrap.mirror);
    offsets_free(&bootstrap.from);
    repair_end(repair);
    return ok;
}
