/*
 * The Refresh job. It writes the rows, the offsets and the publication records of a group of
 * tables, and commits them in one transaction: see write_and_commit.
 *
 * Each table's record is locked first. If an earlier attempt lost the answer to its COMMIT, the
 * lock waits until that transaction has ended. The record's refresh id then tells for certain
 * whether this publication is already in.
 */
#include "freshet/base/clock.h"
#include "freshet/kafka/partition_map.h"
#include "id_mappings.h"
#include "jobs.h"
#include "refresh_history.h"
#include "sink/catalog/catalog.h"
#include "sink/destination/indexes_grants.h"
#include "sink/destination/storage.h"
#include "sink/types/target_types.h"

/* A refresh in full mode never depends on the one before. */
static bool is_whole(const Publication *publication)
{
    return publication->whole || publication->table->full;
}

static bool apply_changes(DestinationWrite *write, Error *err)
{
    const Publication *publication = write->publication;
    const PublicationRecord *record = write->record;
    const StoredTableState *last = &record->published;
    if (!last->populated)
        return error_set(err, SQLSTATE_DIVERGED, "the table was truncated or dropped");
    if (last->refresh_id != publication->refresh_id - 1 ||
        !checksum_equal(last->checksum, publication->before))
        return error_set(err, SQLSTATE_DIVERGED, "the target holds refresh %lld, not %lld",
                         (long long)last->refresh_id, (long long)publication->refresh_id - 1);

    write->counts =
        (WriteCounts){ publication->added.record_count, publication->changed.record_count,
                       publication->gone.record_count };
    return record->destination->apply(write, err);
}

/* A topic's name needs no escapes in an array. */
static bool write_offsets(Pg *pg, const Publication *publication, const PublicationRecord *record,
                          size_t index, Error *err)
{
    static const char upsert[] =
        "INSERT INTO freshet.progress AS p"
        "  (table_id, table_name, source_name, topic, partition, next_offset)"
        "SELECT $1, $2, $3, * FROM unnest($4::text[], $5::int[], $6::bigint[])"
        "ON CONFLICT (table_id, source_name, topic, partition) DO UPDATE"
        "  SET next_offset = excluded.next_offset WHERE p.next_offset <> excluded.next_offset";
    static const char remove_deleted[] =
        "DELETE FROM freshet.progress WHERE (table_id, source_name) = ($1, $2)"
        "  AND (topic, partition) NOT IN (SELECT * FROM unnest($3::text[], $4::int[]))";

    const TargetTable *table = publication->table;
    const SourceDef *source = table->sources[index];
    const Offsets *offsets = &publication->offsets[index];
    const PartitionMap single = { .only_topic = (char *)source->topic };
    const PartitionMap *partitions = source->topics ? &publication->partitions[index] : &single;
    Buf lists[3] = { 0 };
    for (size_t i = 0; i < offsets->count; i++) {
        if (!partition_map_is_live(partitions, i))
            continue;
        TopicPartition place = partition_map_get(partitions, i);
        const char *comma = lists[0].len ? "," : "";
        buf_printf(&lists[0], "%s\"%s\"", comma, place.topic);
        buf_printf(&lists[1], "%s%d", comma, place.partition);
        buf_printf(&lists[2], "%s%lld", comma, (long long)offsets->next[i]);
    }
    const char *arrays[COUNT_OF(lists)];
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        arrays[i] = arena_printf(&pg->arena, "{%s}", buf_str(&lists[i]));
        buf_free(&lists[i]);
    }
    const char *name = source->name.display;
    return PG_RUN(pg, upsert, err, record->id, table->def->name.display, name, arrays[0], arrays[1],
                  arrays[2]) &&
           (!source->topics ||
            PG_RUN(pg, remove_deleted, err, record->id, name, arrays[0], arrays[1]));
}

static bool write_progress(Pg *pg, const Publication *publication, const PublicationRecord *record,
                           Error *err)
{
    bool ok = !publication->whole ||
              PG_RUN(pg, "DELETE FROM freshet.progress WHERE table_id = $1", err, record->id);
    for (size_t i = 0; ok && i < publication->table->source_count; i++)
        ok = write_offsets(pg, publication, record, i, err);
    return ok;
}

/* An event's time as a parameter; NULL if the event gave none, or an absurd one. */
static const char *time_param(Pg *pg, int64_t time_ms)
{
    const int64_t year_10000_ms = INT64_C(253402300800000);
    return time_ms > 0 && time_ms < year_10000_ms ? pg_number(pg, time_ms) : NULL;
}

/*
 * Whether the publication replaces all of the table's rows. A full-mode query is run only if its
 * result may differ.
 */
static bool replaces_rows(const Publication *publication, const PublicationRecord *record)
{
    return is_whole(publication) && (!record->published.populated || publication->whole ||
                                     publication->run_query || publication->partition);
}

static bool write_record(Pg *pg, const Publication *publication, const PublicationRecord *record,
                         Error *err)
{
    static const char sql[] =
        "UPDATE freshet.publications SET refresh_id = $2, build_id = $3, row_count = $4,"
        "  row_hash = $5, last_refresh = clock_timestamp(),"
        "  source_time = to_timestamp($6 / 1000.0), kafka_time = to_timestamp($7 / 1000.0),"
        "  clock = timestamptz '2000-01-01 UTC' + ($9 || ' microseconds')::interval,"
        "  current_at = clock_timestamp() - $11 * interval '1 ms',"
        "  no_data = $10, storage_node = CASE WHEN $8::text IS NULL THEN storage_node"
        "    ELSE coalesce(freshet.mark_storage(to_regclass($8)), 0) END "
        "WHERE id = $1";
    return PG_RUN(
        pg, sql, err, record->id, pg_number(pg, publication->refresh_id),
        pg_number(pg, (int64_t)publication->table->build_id),
        pg_number(pg, publication->after.count), pg_number(pg, (int64_t)publication->after.hash),
        time_param(pg, publication->source_time_ms), time_param(pg, publication->kafka_time_ms),
        replaces_rows(publication, record) ? record->storage : NULL,
        pg_number(pg, publication->clock_us), publication->no_data ? "t" : "f",
        pg_number(pg, clock_steady_ms() - publication->current_ms));
}

static bool write_catalog(const JobContext *context, const DestinationWrite *write, Error *err)
{
    return write_progress(write->pg, write->publication, write->record, err) &&
           write_record(write->pg, write->publication, write->record, err) &&
           refresh_history_add_success(write, context->history_size, err);
}

/*
 * These errors mean that someone has changed the rows or the columns that we write to. They become
 * SQLSTATE_DIVERGED, since a build repairs both. Returns false.
 */
static bool explain_failed_changes(Error *err)
{
    static const char *const divergence_sqlstates[] = { SQLSTATE_UNIQUE_VIOLATION,
                                                        SQLSTATE_UNDEFINED_TABLE,
                                                        SQLSTATE_UNDEFINED_COLUMN,
                                                        SQLSTATE_DATATYPE_MISMATCH };
    for (size_t i = 0; i < COUNT_OF(divergence_sqlstates); i++) {
        if (error_is(err, divergence_sqlstates[i]))
            return error_set(err, SQLSTATE_DIVERGED, "%s", err->message);
    }
    return false;
}

static bool publish_changes(const JobContext *context, const Publication *publication, Error *err)
{
    Pg *pg = context->pg;
    PublicationRecord record;
    DestinationWrite write = { pg, publication, publication->table, &record,
                               .topic_producers = context->topic_producers };
    if (!publication_record_lock(pg, publication->table->def->name, &record, err) ||
        !publication_record_check_owner(pg, publication->table, &record, err))
        return explain_failed_changes(err);
    if (record.published.refresh_id == publication->refresh_id &&
        checksum_equal(record.published.checksum, publication->after))
        return true;
    if (!id_mappings_check(pg, publication, err) || !apply_changes(&write, err) ||
        !write_catalog(context, &write, err))
        return explain_failed_changes(err);
    return indexes_grants_apply(pg, publication->table->def, &record, err);
}

/* In a cluster, another worker may have dropped the table without this one knowing yet. */
static bool check_defined(Pg *pg, const TargetTable *table, Error *err)
{
    const Name *name = &table->def->name;
    return !table->is_stored ||
           (PG_RUN(
                pg,
                "SELECT FROM freshet.definitions WHERE (worker, schema_name, name) = ($1, $2, $3)",
                err, pg->worker, name->schema, name->name) &&
            (pg_rows(pg) || error_set(err, SQLSTATE_UNDEFINED_OBJECT,
                                      "the target no longer has the table's definition")));
}

/* This does not depend on what the target holds, so doing it twice does no harm. */
static bool publish_whole(const JobContext *context, const Publication *publication,
                          DurableStep *step, Error *err)
{
    Pg *pg = context->pg;
    const TargetTable *table = publication->table;
    PublicationRecord record;
    DestinationWrite write = { pg, publication, table, &record,
                               .topic_producers = context->topic_producers };
    if (!publication_record_lock(pg, table->def->name, &record, err))
        return false;
    if (!publication_record_check_owner(pg, table, &record, err)) {
        if (error_is(err, SQLSTATE_FENCED))
            return false;
        error_clear(err);
        if (!check_defined(pg, table, err) || !publication_record_claim(pg, table, &record, err))
            return false;
    }
    if (publication->whole)
        *step = record.published.populated && record.published.build_id != table->build_id
                    ? DURABLE_SWITCH
                    : DURABLE_BUILD;
    return id_mappings_check(pg, publication, err) &&
           (!replaces_rows(publication, &record) || storage_replace(&write, err)) &&
           write_catalog(context, &write, err) &&
           indexes_grants_apply(pg, table->def, &record, err);
}

static bool write_and_commit(const JobContext *context, Refresh *refresh, Error *err)
{
    Pg *pg = context->pg;
    bool ok = true;
    for (size_t i = 0; ok && i < refresh->count; i++) {
        const Publication *publication = refresh->publications[refresh->culprit = i];
        ok = !publication->whole ||
             (catalog_install(pg, err) && catalog_add_schemas(pg, publication->table->def, err) &&
              target_types_install(pg, publication->table, err));
    }
    ok = ok && pg_run(pg, "BEGIN", err);
    DurableStep step = DURABLE_PUBLISH;
    for (size_t i = 0; ok && i < refresh->count; i++) {
        const Publication *publication = refresh->publications[refresh->culprit = i];
        ok = is_whole(publication) ? publish_whole(context, publication, &step, err)
                                   : publish_changes(context, publication, err);
    }
    return ok && pg_commit(pg, step, err);
}

bool refresh_run(const JobContext *context, Refresh *refresh, Error *err)
{
    Pg *pg = context->pg;
    if (write_and_commit(context, refresh, err))
        return true;
    const Publication *publication = refresh->publications[refresh->culprit];
    Error ignored = { 0 };
    if (pg_run(pg, "ROLLBACK", &ignored))
        refresh_history_add_failure(pg, publication->table, publication, err->message, &ignored);
    error_clear(&ignored);
    return false;
}
