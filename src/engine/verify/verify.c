/*
 * Verifies tables, in rounds. A round takes one snapshot of the target, and reads each table's
 * frontier from it. It then brings the private mirrors to each frontier, in the order of their
 * clocks, and compares that table.
 *
 * A mirror cannot go backwards, except by reading its topic again from the beginning. So if a
 * mirror is past a table's frontier and Kafka no longer has that beginning, the table waits for a
 * later round, by which time the worker may have refreshed it. A table that is being repaired waits
 * too.
 */
#include <stdlib.h>

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/types/row.h"
#include "freshet/upstream/table_reader.h"
#include "verify_upstream.h"

enum { ROUND_INTERVAL_MS = 250 };

/* The progress of one table's verification. */
typedef struct TableCheck {
    const Table *table;
    VerifyOutcome *outcome;
    StoredTableState published;
    bool has_worker;
    bool is_pending;   /* the check is not finished yet */
    bool is_repairing; /* the worker has been asked to rebuild the table */
    int64_t deadline_ms;
} TableCheck;

typedef struct Verifier {
    const VerifyOptions *options;
    Arena *arena;
    PrivateMirrors mirrors;
    VerifySession *verify_session;
    uint64_t compared_version; /* the mirrors' `version` at the last comparison */
    TableCheck *checks;
    size_t check_count;
} Verifier;

typedef struct RowSpoolWriter {
    const Schema *schema;
    Spool *rows;
    Buf encoded;
} RowSpoolWriter;

static void spool_row(void *context, const Value *row)
{
    RowSpoolWriter *writer = context;
    writer->encoded.len = 0;
    row_encode(writer->schema, row, &writer->encoded);
    spool_put(writer->rows, bytes_str(""), buf_bytes(&writer->encoded));
}

static bool spool_source(void *context, const SourceDef *def, Spool *rows, Error *err)
{
    Verifier *verifier = context;
    Source *source = &verifier->mirrors.graph.sources[def - verifier->options->project->sources];
    RowSpoolWriter writer = { .schema = &def->schema, .rows = rows };
    bool ok = private_mirrors_scan(&verifier->mirrors, source, spool_row, &writer, err);
    buf_free(&writer.encoded);
    return ok;
}

/* Returns a source whose mirror is past the table's frontier and cannot start over; or NULL. */
static const Source *find_source_past_frontier(const Verifier *verifier, const TableCheck *check)
{
    for (size_t i = 0; i < check->table->source_count; i++) {
        const Source *source = check->table->sources[i];
        if (!private_mirrors_can_reach(&verifier->mirrors, source, &check->published.offsets[i]))
            return source;
    }
    return NULL;
}

static bool check_published(const Verifier *verifier, const TableCheck *check, Error *err)
{
    if (!check->published.populated)
        return error_set(err, SQLSTATE_WRONG_STATE,
                         "it has not been built in the target, or is to be built again");
    if (check->published.build_id != check->table->target.build_id &&
        check->published.build_id != check->table->target.former_build_id) {
        error_fill(err, SQLSTATE_WRONG_STATE, "the target holds another definition's rows");
        error_hint(err, "Have the worker load these definitions, and wait for the build.");
        return false;
    }
    const Source *source_ahead = find_source_past_frontier(verifier, check);
    if (!source_ahead)
        return true;
    if (source_ahead->repair.is_repaired)
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "it was last refreshed before the checkpoint, and source \"%s\" has been "
                   "repaired, so its topic alone does not give its rows",
                   source_ahead->def->name.display);
    else
        error_fill(
            err, SQLSTATE_WRONG_STATE,
            "it was last refreshed before the checkpoint, and the beginning of topic \"%s\" is "
            "gone from Kafka",
            source_ahead->def->topic);
    error_hint(err, "Give a --timeout that lasts until the table's next refresh.");
    return false;
}

static bool compare_table(Verifier *verifier, const TableCheck *check, VerifyFinding *finding,
                          Error *err)
{
    const Table *table = check->table;
    TableComparison comparison = { .project = verifier->options->project,
                                   .spec = table->spec,
                                   .table = &table->target,
                                   .spool_dir = verifier->options->config->state_dir,
                                   .spool_source = spool_source,
                                   .context = verifier };
    if (!check_published(verifier, check, err))
        return false;
    for (size_t i = 0; i < table->source_count; i++) {
        if (!private_mirrors_reach(&verifier->mirrors, table->sources[i],
                                   &check->published.offsets[i], err))
            return false;
        if (!comparison.doubt)
            comparison.doubt = verifier->mirrors.doubts[table->sources[i]->index];
    }
    comparison.sources_moved = verifier->compared_version != verifier->mirrors.version;
    verifier->compared_version = verifier->mirrors.version;
    return verify_session_compare(verifier->verify_session, &comparison, verifier->arena, finding,
                                  err);
}

/* Whether to wait for the worker to rebuild or refresh the table, so that it can be checked. */
static bool should_wait(const Verifier *verifier, TableCheck *check)
{
    bool building = check->is_repairing && !check->published.populated;
    if (!check->has_worker ||
        !(building || (check->published.populated && find_source_past_frontier(verifier, check))))
        return false;
    if (!check->deadline_ms) {
        check->deadline_ms = clock_steady_ms() + verifier->options->timeout_ms;
        log_write(LOG_INFO, "table \"%s\": waiting for %s", check->outcome->name.display,
                  building ? "the worker to build it again"
                           : "a refresh that is later than the checkpoint");
    }
    return clock_steady_ms() < check->deadline_ms;
}

static void finish_check(Verifier *verifier, TableCheck *check)
{
    VerifyOutcome *outcome = check->outcome;
    check->is_pending = false;
    if (check->is_repairing && !check->published.populated) {
        outcome->repair = check->has_worker ? REPAIR_UNDER_WAY : REPAIR_DEFERRED;
        return;
    }
    Error err = { 0 };
    VerifyFinding finding;
    if (!compare_table(verifier, check, &finding, &err))
        finding = finding_unverified(verifier->arena, &err);
    if (!check->is_repairing)
        outcome->finding = finding;
    else
        outcome->repair = finding.verdict == VERDICT_EQUAL ? REPAIR_DONE : REPAIR_FAILED;
    if (outcome->repair == REPAIR_FAILED && finding.reason)
        log_write(LOG_WARNING, "table \"%s\": after the build: %s", outcome->name.display,
                  finding.reason);
}

static int compare_clocks(const void *a, const void *b)
{
    const TableCheck *x = a, *y = b;
    return (x->published.clock_us > y->published.clock_us) -
           (x->published.clock_us < y->published.clock_us);
}

static bool read_published(Verifier *verifier, TableCheck *check, Error *err)
{
    StoredTableState *published = &check->published;
    if (!verify_session_read_published(verifier->verify_session, &check->table->target, published,
                                       &check->has_worker, err))
        return false;
    for (size_t i = 0; i < check->table->source_count; i++) {
        Source *source = check->table->sources[i];
        const PartitionMap *partitions = &source->topic.partitions;
        source_topic_translate(&source->topic, &published->partitions[i], &published->offsets[i]);
        /* The target does not record the topics that have been deleted. */
        for (size_t n = 0; n < partitions->count; n++) {
            if (!partition_map_is_live(partitions, n))
                offsets_set(&published->offsets[i], n, offsets_get(&source->position.offsets, n));
        }
    }
    return true;
}

/*
 * Kafka is asked for the topics' ends after the target's snapshot is taken, so that they cover
 * every offset in that snapshot.
 */
static bool run_round(Verifier *verifier, bool *needs_another_round, Error *err)
{
    TableCheck *end = verifier->checks + verifier->check_count;
    if (!verify_session_begin(verifier->verify_session, err))
        return false;
    for (TableCheck *check = verifier->checks; check < end; check++) {
        if (check->is_pending && !read_published(verifier, check, err))
            return false;
    }
    qsort(verifier->checks, verifier->check_count, sizeof(TableCheck), compare_clocks);
    bool has_queried_topics = false;
    *needs_another_round = false;
    for (TableCheck *check = verifier->checks; check < end; check++) {
        if (!check->is_pending || (check->deadline_ms && should_wait(verifier, check))) {
            *needs_another_round |= check->is_pending;
            continue;
        }
        if (!has_queried_topics &&
            !(has_queried_topics = private_mirrors_query_topics(&verifier->mirrors, err)))
            return false;
        if (should_wait(verifier, check))
            *needs_another_round = true;
        else
            finish_check(verifier, check);
    }
    return true;
}

static bool run_rounds(Verifier *verifier, Error *err)
{
    bool needs_another_round, ok;
    while ((ok = run_round(verifier, &needs_another_round, err)) && needs_another_round)
        clock_sleep_ms(ROUND_INTERVAL_MS);
    return ok;
}

/*
 * A full-mode table may be wrong because a hidden copy of its input is, so those are rebuilt too.
 */
static bool request_rebuild(Verifier *verifier, TableCheck *check, Error *err)
{
    const ProjectTable *spec = check->table->spec;
    for (size_t i = 0; i < spec->full_input_count; i++) {
        const ProjectTable *input =
            project_table_shown_as(verifier->options->project, spec->full_input_names[i]);
        if (input->hidden &&
            !verify_session_request_rebuild(verifier->verify_session, input->def.name, err))
            return false;
    }
    check->is_pending = check->is_repairing = true;
    check->deadline_ms = 0;
    return verify_session_request_rebuild(verifier->verify_session, spec->def.name, err);
}

static bool repair_differing(Verifier *verifier, Error *err)
{
    for (TableCheck *check = verifier->checks; check < verifier->checks + verifier->check_count;
         check++) {
        if (check->outcome->finding.verdict == VERDICT_DIFFERENT &&
            !request_rebuild(verifier, check, err))
            return false;
    }
    return run_rounds(verifier, err);
}

static void list_checks(Verifier *verifier, Verification *out)
{
    const Graph *graph = &verifier->mirrors.graph;
    out->tables = ARENA_NEW(verifier->arena, VerifyOutcome, graph->table_count);
    verifier->checks = ARENA_NEW(verifier->arena, TableCheck, graph->table_count);
    for (size_t i = 0; i < graph->table_count; i++) {
        if (!verifier->options->chosen[i])
            continue;
        const Table *table = graph_table(graph, i);
        VerifyOutcome *outcome = &out->tables[out->table_count++];
        outcome->name = table->spec->def.name;
        verifier->checks[verifier->check_count++] = (TableCheck){
            .table = table,
            .outcome = outcome,
            .published.offsets = ARENA_NEW(verifier->arena, Offsets, table->source_count),
            .published.partitions = ARENA_NEW(verifier->arena, PartitionMap, table->source_count),
            .is_pending = true,
        };
    }
}

/*
 * The checkpoint is copied before the target is read, so that most tables' frontiers are ahead of
 * the mirrors.
 */
bool verify_run(const VerifyOptions *options, Arena *arena, Verification *out, Error *err)
{
    *out = (Verification){ 0 };
    Verifier verifier = {
        .options = options,
        .arena = arena,
        .mirrors = { .config = options->config, .timeout_ms = options->timeout_ms },
        .verify_session = verify_session_open(options->config->conninfo, "target.conninfo", err)
    };
    if (!verifier.verify_session ||
        (options->against && !upstream_check_connection(options->against, err))) {
        verify_session_close(verifier.verify_session);
        return false;
    }
    bool ok = private_mirrors_open(&verifier.mirrors, options->project, err);
    list_checks(&verifier, out);
    ok = ok && run_rounds(&verifier, err) && (!options->repair || repair_differing(&verifier, err));
    verify_session_close(verifier.verify_session);
    if (ok && options->against)
        verify_upstream(&verifier.mirrors, options, arena, out);
    for (size_t i = 0; i < verifier.check_count; i++) {
        for (size_t n = 0; n < verifier.checks[i].table->source_count; n++) {
            offsets_free(&verifier.checks[i].published.offsets[n]);
            partition_map_free(&verifier.checks[i].published.partitions[n]);
        }
    }
    private_mirrors_close(&verifier.mirrors);
    return ok;
}
