/*
 * Reads, locks and claims rows of freshet.publications.
 *
 * Every claim raises the row's fencing token. So if the row names another worker and its token is
 * at or above ours, that worker is our successor. If its token is lower, the row was restored from
 * a backup taken before our claim.
 */
#include "publication_record.h"
#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"
#include "freshet/kafka/partition_map.h"
#include "freshet/types/datetime.h"
#include "sink/destination/destination.h"

/*
 * A storage table has kept its rows if it has the recorded file node, or else if it still has the
 * trigger that schema/2/rewrites.sql describes. The test is written out here, and does not call
 * that file's function, because `freshet verify` also reads version 1 of the schema.
 */
#define RECORD_COLUMNS                                                                             \
    "SELECT p.*, (extract(epoch FROM p.clock) * 1000000)::bigint AS clock_us,"                     \
    "  storage.reltype, p.storage_node IS NOT NULL AND (p.view_query IS NULL"                      \
    "  OR (storage.relfilenode = p.storage_node OR EXISTS (SELECT FROM pg_trigger"                 \
    "    WHERE tgrelid = storage.oid AND tgname = 'freshet_mark' AND tgenabled = 'A'"              \
    "      AND tgargs = textsend(storage.oid::text) || decode('00', 'hex'))) AND EXISTS ("         \
    "  SELECT FROM pg_class v JOIN pg_namespace n ON n.oid = v.relnamespace"                       \
    "  WHERE n.nspname = p.schema_name::name AND v.relname = p.table_name::name"                   \
    "    AND v.relkind = 'v')) AS intact "                                                         \
    "FROM freshet.publications p LEFT JOIN pg_class storage"                                       \
    "  ON storage.relname = p.storage_name::name"                                                  \
    "  AND storage.relnamespace = to_regnamespace('freshet_data') "

#define OF_ONE_TABLE "WHERE schema_name = $1 AND table_name = $2"

static PublicationRecord record_at(Pg *pg, size_t row)
{
    PublicationRecord record = {
        .id = pg_text(pg, row, "id"),
        .name =
            name_of(&pg->arena, pg_text(pg, row, "schema_name"), pg_text(pg, row, "table_name")),
        .destination = destination_named(pg_text(pg, row, "destination")),
        .layout = pg_text(pg, row, "layout"),
        .storage_name = pg_text(pg, row, "storage_name"),
        .view_query = pg_text(pg, row, "view_query"),
        .instance = pg_text(pg, row, "instance"),
        .token = pg_int(pg, row, "token"),
        .indexes_grants_hash = (uint64_t)pg_int(pg, row, "furnished"),
        .storage = pg_qualified(pg, "freshet_data", pg_text(pg, row, "storage_name")),
        .row_type = (uint32_t)pg_int(pg, row, "reltype"),
        .published.refresh_id = pg_int(pg, row, "refresh_id"),
    };
    if (record.destination && pg_bool(pg, row, "intact")) {
        record.published.no_data = pg_bool(pg, row, "no_data");
        record.published.populated = !record.published.no_data;
    }
    if (record.published.populated) {
        record.published.build_id = (uint64_t)pg_int(pg, row, "build_id");
        record.published.clock_us = pg_int(pg, row, "clock_us") - UNIX_EPOCH_US;
        record.published.checksum.count = pg_int(pg, row, "row_count");
        record.published.checksum.hash = (uint64_t)pg_int(pg, row, "row_hash");
    }
    return record;
}

static bool check_destination_intact(Pg *pg, PublicationRecord *record, Error *err)
{
    bool intact = true;
    if (record->published.populated && record->destination->is_intact &&
        !record->destination->is_intact(pg, record, &intact, err))
        return false;
    if (!intact)
        record->published = (StoredTableState){ .refresh_id = record->published.refresh_id };
    return true;
}

bool publication_record_read(Pg *pg, Name name, PublicationRecord *record, Error *err)
{
    if (!PG_RUN(pg, RECORD_COLUMNS OF_ONE_TABLE, err, name.schema, name.name))
        return false;
    *record = pg_rows(pg) ? record_at(pg, 0) : (PublicationRecord){ 0 };
    return check_destination_intact(pg, record, err);
}

/*
 * The lock is a statement of its own, so that the read sees all of a commit that the lock waited
 * for. The advisory lock is shared and blocks nobody: it is how freshet.refresh_activity finds the
 * backend.
 */
bool publication_record_lock(Pg *pg, Name name, PublicationRecord *record, Error *err)
{
    return PG_RUN(pg,
                  "SELECT pg_advisory_xact_lock_shared(1718773107, id) FROM "
                  "freshet.publications " OF_ONE_TABLE " FOR UPDATE",
                  err, name.schema, name.name) &&
           publication_record_read(pg, name, record, err);
}

void publication_record_end_refresh(Pg *pg, Name name)
{
    Error ignored = { 0 };
    PG_RUN(pg,
           "SELECT pg_terminate_backend(a.pid) FROM freshet.publications p JOIN pg_locks l"
           "  ON (l.locktype, l.classid, l.objid, l.objsubid) = ('advisory', 1718773107, p.id, 2)"
           "  JOIN pg_stat_activity a ON a.pid = l.pid AND a.application_name = "
           "p.instance " OF_ONE_TABLE " AND a.datname = current_database()",
           &ignored, name.schema, name.name);
    error_clear(&ignored);
}

static bool read_whole_catalog(Pg *pg, const TableReport *tables, size_t count,
                               PublicationRecord *records, Error *err)
{
    if (!pg_run(pg, RECORD_COLUMNS, err))
        return false;
    StringIndex index = { 0 };
    for (size_t i = 0; i < count; i++)
        string_index_add(&index, &pg->arena, tables[i].table->def->name.display, i);
    for (size_t row = 0; row < pg_rows(pg); row++) {
        PublicationRecord record = record_at(pg, row);
        size_t found = string_index_find(&index, record.name.display);
        if (found != NOT_INDEXED)
            records[found] = record;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = check_destination_intact(pg, &records[i], err);
    return ok;
}

/* A table that has changed takes several statements anyway, and there may be few of those. */
bool publication_record_read_all(Pg *pg, const TableReport *tables, size_t count,
                                 PublicationRecord *records, Error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!tables[i].changed)
            return read_whole_catalog(pg, tables, count, records, err);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = publication_record_read(pg, tables[i].table->def->name, &records[i], err);
    return ok;
}

bool publication_record_assign_storage(Pg *pg, PublicationRecord *record,
                                       const Destination *destination, const char *layout,
                                       Error *err)
{
    static const char sql[] =
        "UPDATE freshet.publications SET destination = $2, layout = $3, generation = generation + "
        "1,"
        "  storage_name = left(regexp_replace(table_name COLLATE \"C\", '[^a-z0-9]+', '_', 'g'), "
        "28)"
        "    || '_' || id || CASE WHEN generation > 0 THEN 'v' || generation + 1 ELSE '' END "
        "WHERE id = $1 RETURNING storage_name";
    if (!PG_RUN(pg, sql, err, record->id, destination->kind, layout))
        return false;
    record->destination = destination;
    record->layout = layout;
    record->storage_name = pg_text(pg, 0, "storage_name");
    record->storage = pg_qualified(pg, "freshet_data", record->storage_name);
    record->row_type = 0;
    return true;
}

static bool read_offsets(Pg *pg, const PublicationRecord *record, const SourceDef *source,
                         Offsets *offsets, PartitionMap *partitions, Error *err)
{
    if (!PG_RUN(pg,
                "SELECT * FROM freshet.progress WHERE table_id = $1 AND source_name = $2 "
                "ORDER BY topic, partition",
                err, record->id, source->name.display))
        return false;
    for (size_t row = 0; row < pg_rows(pg); row++) {
        const char *topic = pg_text(pg, row, "topic");
        int32_t partition = (int32_t)pg_int(pg, row, "partition");
        if (source_has_topic(source, topic))
            offsets_set(offsets,
                        partitions ? partition_map_add(partitions, topic, partition)
                                   : (size_t)partition,
                        pg_int(pg, row, "next_offset"));
    }
    return true;
}

bool publication_record_read_state(Pg *pg, const PublicationRecord *record,
                                   const TargetTable *table, StoredTableState *out, Error *err)
{
    StoredTableState state = record->published;
    state.offsets = out->offsets;
    state.partitions = out->partitions;
    *out = state;
    bool ok = true;
    for (size_t i = 0; ok && i < table->source_count; i++) {
        const SourceDef *source = table->sources[i];
        PartitionMap *partitions = source->topics ? &out->partitions[i] : NULL;
        offsets_free(&out->offsets[i]);
        if (partitions) {
            partition_map_free(partitions);
            *partitions = partition_map_new(source);
        }
        ok =
            !state.populated || read_offsets(pg, record, source, &out->offsets[i], partitions, err);
    }
    return ok;
}

bool publication_record_check_owner(const Pg *pg, const TargetTable *table,
                                    const PublicationRecord *record, Error *err)
{
    if (record->id && strcmp(record->instance, pg->instance) == 0)
        return true;
    if (!record->id || record->token < table->token)
        return error_set(err, SQLSTATE_DIVERGED, "the target has lost its record of the table");
    error_fill(err, SQLSTATE_FENCED, "fenced off: another worker has taken over table \"%s\"",
               table->def->name.display);
    error_detail(err, "Its connections have the application_name \"%s\".", record->instance);
    error_hint(err, "Run one worker for a table; the one that started last wins.");
    return false;
}

bool publication_record_claim(Pg *pg, const TargetTable *table, PublicationRecord *record,
                              Error *err)
{
    const TableDef *def = table->def;
    /*
     * If the table was up to date when its last worker was last seen, its lag began at that time.
     */
    static const char write_status[] =
        "INSERT INTO freshet.statuses AS s"
        "  (table_id, definition, refresh_mode, freshness, schedule, state, behind_since)"
        "VALUES ($1, $2, $6, justify_hours($3 * interval '1 ms'), $4, 'building', now())"
        "ON CONFLICT (table_id) DO UPDATE SET definition = excluded.definition,"
        "  refresh_mode = excluded.refresh_mode,"
        "  freshness = excluded.freshness, schedule = excluded.schedule,"
        "  behind_since = coalesce(s.behind_since,"
        "    (SELECT seen_at FROM freshet.workers WHERE instance = $5), now()) "
        "RETURNING (SELECT extract(epoch FROM now() - greatest(behind_since, current_at)) * 1000"
        "    FROM freshet.publications WHERE id = $1)::bigint AS lag_ms,"
        "  (SELECT extract(epoch FROM refresh_end - refresh_start) * 1000 FROM freshet.refreshes"
        "    WHERE (table_id, refresh_id, status) = ($1, $7, 'succeeded'))::bigint AS duration_ms";
    static const char take_over[] =
        "INSERT INTO freshet.publications AS p (schema_name, table_name, instance, token)"
        "VALUES ($1, $2, $3, greatest($4::bigint, 1))"
        "ON CONFLICT (schema_name, table_name) DO UPDATE"
        "  SET instance = $3, token = greatest(p.token + 1, $4)";

    if (!publication_record_lock(pg, def->name, record, err))
        return false;
    const char *predecessor = record->instance;
    if (!PG_RUN(pg, take_over, err, def->name.schema, def->name.name, pg->instance,
                pg_number(pg, table->token)) ||
        !publication_record_lock(pg, def->name, record, err) ||
        !PG_RUN(pg, write_status, err, record->id, def->query,
                def->freshness_ms ? pg_number(pg, def->freshness_ms) : NULL, def->schedule_text,
                predecessor, table->full ? "full" : "incremental",
                pg_number(pg, record->published.refresh_id)))
        return false;
    record->published.lag_ms = MAX(pg_int(pg, 0, "lag_ms"), 0);
    record->published.duration_ms = MAX(pg_int(pg, 0, "duration_ms"), 0);
    return true;
}
