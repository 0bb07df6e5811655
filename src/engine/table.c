/*
 * A table is a pure function of its frontier, and a tally identifies its contents. Recovery rests
 * on those two facts: whatever crashed and whenever, either the target's tally is one that the
 * checkpoint knows, or it is the one that the state will have at the target's offsets. If it is
 * neither, the table is built again, which is the one repair.
 */
#include "table.h"

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/catalog/schedule.h"
#include "ledger.h"

/* Slices of the mirror in one call of table_build: a few milliseconds. */
enum { BUILD_SLICES = 16 };

static void take_output(void *context, const Delta *delta)
{
    pending_add(((Table *)context)->pending, delta);
}

static void open_state(Table *table)
{
    table->pending = pending_new(table->store, table->prefix, table->spec->plan);
    table->pipeline = pipeline_new(&(PipelineOptions){ .plan = table->spec->plan,
                                                       .zone = table->spec->def.zone,
                                                       .store = table->store,
                                                       .prefix = table->prefix,
                                                       .emit = take_output,
                                                       .context = table });
    table->flushed = false;
}

static void put_tally(Buf *out, Tally tally)
{
    buf_put_signed(out, tally.count);
    buf_put_be64(out, tally.hash);
}

static Tally take_tally(Bytes *in)
{
    int64_t count = take_signed(in);
    return (Tally){ count, take_be64(in) };
}

void table_open(Table *table, const TableOptions *options, Arena *arena)
{
    const ProjectTable *spec = options->spec;
    uint64_t build_id = ledger_build_id(spec, options->source);
    Spool spool = { .dir = options->spool_dir };
    *table = (Table){
        .publication = { .job.kind = JOB_PUBLISH,
                         .table = &table->target,
                         .added = spool,
                         .changed = spool,
                         .gone = spool },
        .spec = spec,
        .source = options->source,
        .frontier = options->frontier,
        .store = options->store,
        .prefix = ledger_table_prefix(arena, spec, build_id),
        .target = { .def = &spec->def,
                    .schema = &spec->plan->schema,
                    .topic = options->source ? options->source->topic : NULL,
                    .build_id = build_id },
        .whole = true,
        .due_ms = NEVER_MS,
    };
    Bytes in;
    if (ledger_get(table->store, table->prefix, &in)) {
        table->build.next = take_be64(&in);
        table->build.done = take_byte(&in);
        table->whole = take_byte(&in);
        table->published = take_tally(&in);
        table->sealed = take_byte(&in);
        table->sealed_tally = take_tally(&in);
    }
    open_state(table);
}

static void flush(Table *table)
{
    if (!table->flushed)
        pipeline_flush(table->pipeline);
    table->flushed = true;
}

void table_save(Table *table)
{
    flush(table);
    Buf out = { 0 };
    buf_put_be64(&out, table->build.next);
    buf_put_byte(&out, table->build.done);
    buf_put_byte(&out, table->whole);
    put_tally(&out, table->published);
    buf_put_byte(&out, table->sealed);
    put_tally(&out, table->sealed_tally);
    ledger_put(table->store, table->prefix, buf_bytes(&out));
    buf_free(&out);
}

static void drop_publication(Table *table)
{
    spool_free(&table->publication.added);
    spool_free(&table->publication.changed);
    spool_free(&table->publication.gone);
    table->sealed = false;
}

void table_close(Table *table)
{
    pipeline_free(table->pipeline);
    pending_free(table->pending);
    drop_publication(table);
    offsets_free(&table->publication.offsets);
    error_clear(&table->publication.job.error);
    offsets_free(&table->floor);
    error_clear(&table->refusal);
}

void table_rebuild(Table *table, const char *cause)
{
    log_write(LOG_WARNING, "table \"%s\": building it again: %s", table->spec->def.name.display,
              cause);
    pipeline_free(table->pipeline);
    pending_free(table->pending);
    drop_publication(table);
    store_drop(table->store, table->prefix);
    table->build = (MapCursor){ 0 };
    table->whole = true;
    table->published = (Tally){ 0 };
    table->recovering = false;
    open_state(table);
}

/* The target has what was sealed. */
static void confirm(Table *table, Tally tally)
{
    pending_confirm(table->pending);
    drop_publication(table);
    table->published = tally;
    table->whole = false;
}

void table_recover(Table *table, const Published *published)
{
    table->refresh_id = published->refresh_id;
    offsets_copy(&table->floor, &published->offsets);
    bool same_build = published->populated && published->build_id == table->target.build_id;
    if (table->sealed && same_build && tally_equal(published->tally, table->sealed_tally))
        confirm(table, published->tally);
    else if (table->sealed)
        pending_unseal(table->pending);
    table->sealed = false;

    if (table->whole)
        return;
    if (!same_build) {
        table_rebuild(table, published->populated ? "the target holds another definition's rows"
                                                  : "it was truncated or dropped in the target");
        return;
    }
    table->recovering = !tally_equal(published->tally, table->published);
    table->expected = published->tally;
    if (table_is_behind(table))
        table_note_input(table, clock_steady_ms());
}

void table_arrive(Table *table)
{
    flush(table);
    table->recovering = false;
    if (tally_equal(pending_seal(table->pending, table->published, NULL), table->expected))
        confirm(table, table->expected);
    else
        table_rebuild(table, "the target's rows are not those that the events give");
}

void table_push(Table *table, const Delta *delta, const uint64_t *places, Arena *scratch)
{
    Delta passed = *delta;
    if (!table->build.done) {
        uint32_t *rows = arena_alloc(scratch, delta->count * sizeof *rows);
        size_t count = 0;
        for (size_t i = 0; i < delta->count; i++) {
            if (map_cursor_passed(&table->build, places[i]))
                rows[count++] = (uint32_t)i;
        }
        passed = delta_select(scratch, delta, rows, count);
    }
    pipeline_push(table->pipeline, table->source, &passed);
    table->flushed = false;
}

void table_build(Table *table, Mirror *mirror, Arena *scratch)
{
    table->build.done |= !mirror;
    for (size_t i = 0; i < BUILD_SLICES && !table->build.done; i++) {
        Delta rows = mirror_scan(mirror, &table->build, scratch);
        pipeline_push(table->pipeline, table->source, &rows);
        arena_reset(scratch);
    }
    table->flushed = false;
}

/* Freshness is a deadline: leave time to publish, and for the event's way here. */
static int64_t allowed_wait_ms(const Table *table)
{
    const TableDef *def = &table->spec->def;
    if (def->schedule) {
        int64_t now_ms = clock_wall_ms();
        return schedule_next_ms(def->schedule, def->zone, now_ms) - now_ms;
    }
    int64_t lead_ms = def->freshness_ms / 4 + 2 * table->publish_ms;
    return MAX(def->freshness_ms - lead_ms, def->freshness_ms / 10);
}

void table_note_input(Table *table, int64_t received_ms)
{
    if (table->due_ms == NEVER_MS)
        table->due_ms = received_ms + allowed_wait_ms(table);
}

void table_hurry(Table *table)
{
    if (table_is_behind(table))
        table->due_ms = 0;
}

static bool has_news(const Table *table)
{
    return table->whole || !pending_is_empty(table->pending) ||
           !offsets_reach(&table->floor, &table->frontier->offsets);
}

bool table_is_behind(const Table *table)
{
    return table->sealed || has_news(table);
}

bool table_is_failing(const Table *table)
{
    return table->spec->def.on_error == ON_ERROR_FAIL && pipeline_failure_count(table->pipeline);
}

int64_t table_due_ms(const Table *table)
{
    if (table->in_flight)
        return NEVER_MS;
    if (table->sealed)
        return table->retry_ms;

    const Frontier *frontier = table->frontier;
    bool ready = table->build.done && !table->recovering && !frontier->incomplete &&
                 (frontier->caught_up || !table->whole) &&
                 offsets_reach(&frontier->offsets, &table->floor) &&
                 !(table->flushed && table_is_failing(table));
    if (!ready || !has_news(table))
        return NEVER_MS;
    return table->whole ? table->retry_ms : table->due_ms;
}

Job *table_seal(Table *table)
{
    Publication *publication = &table->publication;
    if (!table->sealed) {
        flush(table);
        if (table_is_failing(table))
            return NULL;
        publication->refresh_id = table->refresh_id + 1;
        publication->whole = table->whole;
        publication->before = table->published;
        publication->after = pending_seal(table->pending, table->published, publication);
        publication->source_time_ms = table->frontier->source_time_ms;
        publication->kafka_time_ms = table->frontier->kafka_time_ms;
        offsets_copy(&publication->offsets, &table->frontier->offsets);
        offsets_copy(&table->floor, &publication->offsets);
        table->sealed = true;
        table->sealed_tally = publication->after;
        table->due_ms = NEVER_MS;
    }
    table->in_flight = true;
    return &publication->job;
}

static void conclude_success(Table *table)
{
    const Publication *publication = &table->publication;
    if (publication->whole)
        log_write(LOG_INFO, "table \"%s\": built, %lld rows", table->spec->def.name.display,
                  (long long)publication->after.count);
    else
        table->publish_ms = MAX(publication->job.duration_ms, table->publish_ms * 7 / 8);
    table->refresh_id = publication->refresh_id;
    table->backoff = (Backoff){ 0 };
    error_clear(&table->refusal);
    confirm(table, publication->after);
}

bool table_conclude(Table *table, int64_t now_ms, Error *err)
{
    Error *outcome = &table->publication.job.error;
    table->in_flight = false;
    if (!error_is_set(outcome)) {
        conclude_success(table);
        return true;
    }
    if (error_is(outcome, SQLSTATE_FENCED)) {
        error_move(err, outcome);
        return false;
    }
    table->retry_ms = now_ms + backoff_next_ms(&table->backoff);
    if (error_is(outcome, SQLSTATE_DIVERGED)) {
        table_rebuild(table, outcome->message);
        error_clear(&table->refusal);
        error_clear(outcome);
    } else {
        error_move(&table->refusal, outcome);
    }
    return true;
}
