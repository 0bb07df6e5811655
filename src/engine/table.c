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

/* Ids are fetched when a publication needs them, or when this many are wanted. */
enum { IDS_PER_JOB = 8192 };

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
        .allocation = { .job = { .kind = JOB_ALLOCATE, .owner = table }, .table = &table->target },
        .publication = { .job = { .kind = JOB_PUBLISH, .owner = table },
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
    error_clear(&table->allocation.job.error);
    arena_free(&table->job_arena);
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
    table->recovering = table->stalled = false;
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
    table->stalled = pipeline_wanted_count(table->pipeline) > 0;
    if (table->stalled)
        return;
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
           pipeline_wanted_count(table->pipeline) ||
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

bool table_is_refused(const Table *table)
{
    return error_is_set(&table->refusal) && !target_error_is_transient(&table->refusal);
}

static int64_t publish_due_ms(const Table *table)
{
    const Frontier *frontier = table->frontier;
    bool ready = table->build.done && !table->recovering && !frontier->incomplete &&
                 (frontier->caught_up || !table->whole) &&
                 offsets_reach(&frontier->offsets, &table->floor) &&
                 !(table->flushed && table_is_failing(table));
    if (!ready || !has_news(table))
        return NEVER_MS;
    return table->whole ? 0 : table->due_ms;
}

int64_t table_due_ms(const Table *table)
{
    if (table->in_flight)
        return NEVER_MS;
    uint64_t wanted = pipeline_wanted_count(table->pipeline);
    if (table->sealed || wanted >= IDS_PER_JOB || (wanted && table->stalled))
        return table->retry_ms;
    int64_t due_ms = publish_due_ms(table);
    return MAX(due_ms, table->retry_ms);
}

static void seal(Table *table)
{
    Publication *publication = &table->publication;
    publication->refresh_id = table->refresh_id + 1;
    publication->whole = table->whole;
    publication->before = table->published;
    publication->after = pending_seal(table->pending, table->published, publication);
    publication->source_time_ms = table->frontier->source_time_ms;
    publication->kafka_time_ms = table->frontier->kafka_time_ms;
    offsets_copy(&publication->offsets, &table->frontier->offsets);

    const IdMappings *mappings = &table->spec->def.mappings;
    publication->highest_ids = ARENA_NEW(&table->job_arena, IdEntry, mappings->count);
    for (size_t i = 0; i < mappings->count; i++)
        pipeline_highest_id(table->pipeline, mappings->items[i].name.display, &table->job_arena,
                            &publication->highest_ids[i]);

    offsets_copy(&table->floor, &publication->offsets);
    table->sealed = true;
    table->sealed_tally = publication->after;
    table->due_ms = NEVER_MS;
}

static Job *prepare_job(Table *table, int64_t now_ms)
{
    if (table->sealed)
        return &table->publication.job;
    arena_reset(&table->job_arena);
    if (publish_due_ms(table) <= now_ms) {
        flush(table);
        table->stalled = pipeline_wanted_count(table->pipeline) > 0;
        if (!table->stalled && !table_is_failing(table)) {
            seal(table);
            return &table->publication.job;
        }
    }
    Allocation *allocation = &table->allocation;
    allocation->count =
        pipeline_wanted_ids(table->pipeline, IDS_PER_JOB, &table->job_arena, &allocation->entries);
    return allocation->count ? &allocation->job : NULL;
}

Job *table_next_job(Table *table, int64_t now_ms)
{
    Job *job = prepare_job(table, now_ms);
    table->in_flight = job != NULL;
    return job;
}

static void conclude_publication(Table *table)
{
    const Publication *publication = &table->publication;
    int64_t duration_ms = publication->job.duration_ms + table->allocation.job.duration_ms;
    if (publication->whole)
        log_write(LOG_INFO, "table \"%s\": built, %lld rows", table->spec->def.name.display,
                  (long long)publication->after.count);
    else
        table->publish_ms = MAX(duration_ms, table->publish_ms * 7 / 8);
    table->refresh_id = publication->refresh_id;
    table->backoff = (Backoff){ 0 };
    confirm(table, publication->after);
}

static void conclude_allocation(Table *table)
{
    pipeline_supply_ids(table->pipeline, table->allocation.entries, table->allocation.count);
    table->flushed = false;
    table->stalled &= table->recovering || publish_due_ms(table) != NEVER_MS;
}

bool table_conclude(Table *table, Job *job, int64_t now_ms, Error *err)
{
    table->in_flight = false;
    error_clear(&table->refusal);
    if (!error_is_set(&job->error)) {
        (job->kind == JOB_PUBLISH ? conclude_publication : conclude_allocation)(table);
        return true;
    }
    if (error_is(&job->error, SQLSTATE_FENCED)) {
        error_move(err, &job->error);
        return false;
    }
    table->retry_ms = now_ms + backoff_next_ms(&table->backoff);
    if (error_is(&job->error, SQLSTATE_DIVERGED)) {
        table_rebuild(table, job->error.message);
        error_clear(&job->error);
        return true;
    }
    error_move(&table->refusal, &job->error);
    /* Without ids it cannot be checked at its floor, and the other tables must move on. */
    if (table->recovering && table_is_refused(table))
        table_rebuild(table, "its ids cannot be had");
    return true;
}
