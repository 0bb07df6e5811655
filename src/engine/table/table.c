/*
 * A table's state: opening, building, stepping and saving it.
 *
 * A build scans each input's mirror in turn, between batches. Live changes pass only for rows that
 * are behind the cursor, since the scan will find the others as they then are.
 */
#include "table.h"

#include "engine/state/state_directory.h"
#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

/* Slices of a mirror in one call of table_build: a few milliseconds. */
enum { BUILD_SLICES = 2 };

static void push(Table *table, const Input *input, const Delta *delta)
{
    pipeline_push(table->pipeline, input->relation, delta);
    table->flushed = false;
    table->held_rows += delta->count;
    table->meter.rows_in += delta->count;
}

void readers_push(void *context, const Delta *delta, const uint64_t *places)
{
    Readers *readers = context;
    for (const Reading *reading = readers->list;
         reading && reading < readers->list + readers->count; reading++) {
        const Input *input = &reading->table->inputs[reading->input];
        Delta passed = *delta;
        if (!input->build.done) {
            uint32_t *rows = arena_alloc(&readers->scratch, delta->count * sizeof *rows);
            size_t count = 0;
            for (size_t i = 0; i < delta->count; i++) {
                if (map_cursor_passed(&input->build, places[i]))
                    rows[count++] = (uint32_t)i;
            }
            passed = delta_select(&readers->scratch, delta, rows, count);
        }
        push(reading->table, input, &passed);
        arena_reset(&readers->scratch);
    }
}

static void take_output(void *context, const Delta *delta)
{
    Table *table = context;
    pending_add(table->pending, delta);
    if (table->output)
        mirror_apply_delta(table->output, delta);
}

/* The output's mirror is apart from the rest, since it must outlast a rebuild. */
static const char *state_prefix(const Table *table, Arena *arena)
{
    return arena_printf(arena, "%sstate/", table->prefix);
}

static void open_state(Table *table)
{
    Arena arena = { 0 };
    const char *prefix = state_prefix(table, &arena);
    table->pending = pending_new(table->store, prefix, table->spec);
    table->pipeline = pipeline_new(&(PipelineOptions){ .plan = table->spec->plan,
                                                       .zone = table->spec->def.zone,
                                                       .store = table->store,
                                                       .prefix = prefix,
                                                       .emit = take_output,
                                                       .context = table });
    table->flushed = false;
    arena_free(&arena);
}

bool tables_contain(Table *const *tables, size_t count, const Table *table)
{
    for (size_t i = 0; i < count; i++) {
        if (tables[i] == table)
            return true;
    }
    return false;
}

void tables_remove(Table **tables, size_t *count, const Table *table)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (tables[i] != table)
            tables[kept++] = tables[i];
    }
    *count = kept;
}

static void add_to_lineage(Table *table, Table *ancestor, Arena *arena)
{
    if (tables_contain(table->lineage, table->lineage_count, ancestor))
        return;
    *ARENA_PUSH(arena, table->lineage, table->lineage_count) = ancestor;
    table->ticks |= ancestor->reads_clock || (ancestor->spec->full && ancestor->spec->full->varies);
}

static void add_feed(Table *table, Source *source, Arena *arena)
{
    TargetTable *target = &table->target;
    size_t count = target->source_count;
    for (size_t i = 0; i < count; i++) {
        if (table->sources[i] == source)
            return;
    }
    *ARENA_PUSH(arena, table->sources, count) = source;
    *ARENA_PUSH(arena, target->sources, target->source_count) = source->def;
    *MEM_PUSH(source->dependants, source->dependant_count) = table;
}

/* Returns the ancestor's fingerprint. */
static uint64_t descend_from(Table *table, const Table *ancestor, Arena *arena)
{
    for (size_t i = 0; i < ancestor->lineage_count; i++)
        add_to_lineage(table, ancestor->lineage[i], arena);
    for (size_t i = 0; i < ancestor->target.source_count; i++)
        add_feed(table, ancestor->sources[i], arena);
    return ancestor->target.build_id;
}

/* Enters the table with what it reads, and works out what it depends on. */
static void connect_inputs(Table *table, const TableOptions *options, Arena *arena)
{
    size_t count = table->input_count + options->followed_count;
    uint64_t *versions = table->versions = ARENA_NEW(arena, uint64_t, count);
    for (size_t i = 0; i < table->input_count; i++) {
        Input *input = &table->inputs[i];
        input->columns = project_columns_read(arena, table->project, table->spec, input->relation);
        Readers *readers = input->source ? &input->source->readers : &input->table->readers;
        *MEM_PUSH(readers->list, readers->count) = (Reading){ table, i };
        if (input->source)
            add_feed(table, input->source, arena);
        versions[i] = input->source ? source_fingerprint_of(input->relation)
                                    : descend_from(table, input->table, arena);
    }
    for (size_t i = 0; i < options->followed_count; i++)
        versions[table->input_count + i] = descend_from(table, options->followed[i], arena);
    add_to_lineage(table, table, arena);
    table->target.build_id = table_build_id(table->spec, versions, count);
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

static void load_record(Table *table, bool has_readers, Arena *arena)
{
    Bytes in;
    if (!state_get_record(table->store, table->prefix, &in))
        return;
    bool kept_output = take_byte(&in);
    table->clock_us = take_signed(&in);
    table->whole = take_byte(&in);
    table->published = take_tally(&in);
    table->sealed = take_byte(&in);
    table->sealed_tally = take_tally(&in);
    for (size_t i = 0; i < table->input_count; i++) {
        table->inputs[i].build.next = take_be64(&in);
        table->inputs[i].build.done = take_byte(&in);
    }
    table_take_due(table, &in);
    if (kept_output && !has_readers)
        store_drop(table->store, arena_printf(arena, "%soutput/", table->prefix));
}

static void flush(Table *table)
{
    if (!table->flushed)
        pipeline_flush(table->pipeline);
    table->flushed = true;
    table->held_rows = 0;
}

void table_ease(Table *table, uint64_t most_rows)
{
    if (table->held_rows > most_rows)
        flush(table);
}

void table_save(Table *table)
{
    flush(table);
    Buf out = { 0 };
    buf_put_byte(&out, table->output != NULL);
    buf_put_signed(&out, table->clock_us);
    buf_put_byte(&out, table->whole);
    put_tally(&out, table->published);
    buf_put_byte(&out, table->sealed);
    put_tally(&out, table->sealed_tally);
    for (size_t i = 0; i < table->input_count; i++) {
        buf_put_be64(&out, table->inputs[i].build.next);
        buf_put_byte(&out, table->inputs[i].build.done);
    }
    table_put_due(table, &out);
    state_put_record(table->store, table->prefix, buf_bytes(&out));
    buf_free(&out);
}

void table_connect(Table *table, const TableOptions *options, Arena *arena)
{
    const ProjectTable *spec = options->spec;
    Spool spool = { .dir = options->spool_dir };
    *table = (Table){
        .project = project_hold(options->project),
        .spec = spec,
        .store = options->store,
        .target = target_table_of(spec),
        .inputs = options->inputs,
        .input_count = options->input_count,
        .reads_clock = options->input_count < spec->read_count,
        .output_def = { .name = spec->def.name, .schema = spec->plan->schema },
        .clock_us = NO_CLOCK,
        .whole = true,
        .due_ms = NEVER_MS,
        .publication = { .table = &table->target,
                         .added = spool,
                         .changed = spool,
                         .gone = spool,
                         .former = spool },
        .allocation = { .job = { .kind = JOB_ALLOCATE, .owner = table }, .table = &table->target },
    };
    const Draft *draft = project_draft(options->project, spec->def.name);
    table->target.is_stored = draft && draft->place.document->is_statement;
    connect_inputs(table, options, arena);
    table->floors = ARENA_NEW(arena, Offsets, table->target.source_count);
    table->publication.offsets = ARENA_NEW(arena, Offsets, table->target.source_count);
}

/*
 * State without the output's mirror is no use to a table that has gained a reader. So there are two
 * prefixes to choose from, and the old state can go on publishing while the new one builds.
 */
void table_place(Table *table, Arena *arena)
{
    const char *vacant = NULL;
    for (uint64_t slot = 0; slot < 2; slot++) {
        table->prefix = state_table_prefix(arena, table->spec, table->target.build_id + slot);
        Bytes record;
        if (!state_get_record(table->store, table->prefix, &record))
            vacant = vacant ? vacant : table->prefix;
        else if (take_byte(&record) || table->readers.count == 0)
            return;
    }
    if (vacant)
        table->prefix = vacant;
    else
        state_remove(table->store, table->prefix);
}

void table_open(Table *table, Arena *arena)
{
    bool has_readers = table->readers.count > 0;
    load_record(table, has_readers, arena);
    open_state(table);
    if (has_readers)
        table->output =
            mirror_new(&(MirrorOptions){ .source = &table->output_def,
                                         .store = table->store,
                                         .prefix = arena_printf(arena, "%soutput/", table->prefix),
                                         .emit = readers_push,
                                         .context = &table->readers });
}

static void close_state(Table *table)
{
    pipeline_free(table->pipeline);
    pending_free(table->pending);
    table_drop_publication(table);
}

/* A table that has been discarded is closed already. */
void table_close(Table *table)
{
    if (!table->project)
        return;
    close_state(table);
    if (table->output)
        mirror_free(table->output);
    for (size_t i = 0; i < table->target.source_count; i++) {
        offsets_free(&table->floors[i]);
        offsets_free(&table->publication.offsets[i]);
    }
    error_clear(&table->allocation.job.error);
    error_clear(&table->allocating.refusal);
    arena_free(&table->allocation_arena);
    arena_free(&table->readers.scratch);
    free(table->readers.list);
    table->readers = (Readers){ 0 };
    table_demand(table, NULL);
    project_free(table->project);
    table->project = NULL;
}

void table_discard(Table *table)
{
    for (const Input *input = table->inputs; input && input < table->inputs + table->input_count;
         input++) {
        Readers *readers = input->source ? &input->source->readers : &input->table->readers;
        size_t kept = 0;
        for (size_t i = 0; i < readers->count; i++) {
            if (readers->list[i].table != table)
                readers->list[kept++] = readers->list[i];
        }
        readers->count = kept;
    }
    for (size_t i = 0; i < table->target.source_count; i++)
        tables_remove(table->sources[i]->dependants, &table->sources[i]->dependant_count, table);
    table_close(table);
    state_remove(table->store, table->prefix);
}

static void hurry_readers(const Table *table)
{
    for (size_t i = 0; i < table->readers.count; i++) {
        Table *reader = table->readers.list[i].table;
        if (reader->due_ms != 0 && !reader->unpopulated) {
            reader->due_ms = 0;
            hurry_readers(reader);
        }
    }
}

/* The tables that read this one see its rows go and come back, and do not publish meanwhile. */
void table_rebuild(Table *table, const char *cause)
{
    if (cause) {
        log_write(LOG_WARNING, "table \"%s\": building it again: %s", table->spec->def.name.display,
                  cause);
        table->outdated = table->is_lost = true;
    }
    close_state(table);
    Arena arena = { 0 };
    store_drop(table->store, state_prefix(table, &arena));
    arena_free(&arena);
    open_state(table);
    if (table->output)
        mirror_clear(table->output);

    for (size_t i = 0; i < table->input_count; i++)
        table->inputs[i].build = (MapCursor){ 0 };
    table->clock_us = NO_CLOCK;
    table->whole = true;
    table->published = (Tally){ 0 };
    table->recovering = false;
    table->allocation_void = table->allocating.in_flight;
    table->due_ms = 0;
    if (cause)
        hurry_readers(table);
}

/* The first input that the build has yet to get through, or NULL. */
static Input *unbuilt_input(const Table *table)
{
    for (size_t i = 0; i < table->input_count; i++) {
        if (!table->inputs[i].build.done)
            return &table->inputs[i];
    }
    return NULL;
}

bool table_build(Table *table, Arena *scratch)
{
    Input *input = unbuilt_input(table);
    for (size_t i = 0; input && i < BUILD_SLICES && !input->build.done; i++) {
        Mirror *mirror = input->source ? input->source->mirror : input->table->output;
        Delta rows = mirror_scan(mirror, &input->build, scratch);
        push(table, input, &rows);
        arena_reset(scratch);
    }
    return input != NULL;
}

bool table_is_built(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        if (unbuilt_input(table->lineage[i]))
            return false;
    }
    return true;
}

bool table_settle(Table *table, int64_t clock_us)
{
    bool settled = true;
    for (size_t i = 0; i < table->lineage_count; i++) {
        Table *next = table->lineage[i];
        if (next->reads_clock && clock_us > next->clock_us) {
            pipeline_move_clock(next->pipeline, next->clock_us, clock_us);
            next->clock_us = clock_us;
            next->flushed = false;
        }
        flush(next);
        next->needs_ids = pipeline_wanted_count(next->pipeline) > 0;
        settled &= !next->needs_ids;
    }
    return settled;
}

Table *table_failing(const Table *table)
{
    for (size_t i = 0; i < table->lineage_count; i++) {
        Table *next = table->lineage[i];
        if (next->spec->def.on_error == ON_ERROR_FAIL && pipeline_failure_count(next->pipeline))
            return next;
    }
    return NULL;
}
