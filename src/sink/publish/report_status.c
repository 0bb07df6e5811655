/*
 * The StatusReport job, which writes the worker's heartbeat and the states of its sources and
 * tables. It is also how a worker with nothing to publish learns that a table was claimed by
 * another worker, or has lost its rows.
 */
#include "freshet/base/clock.h"
#include "freshet/types/utf8.h"
#include "jobs.h"
#include "refresh_history.h"
#include "sink/catalog/catalog.h"
#include "sink/destination/topic_producer.h"

/* A reason can quote a damaged event, and the server refuses text that is not valid UTF-8. */
static const char *valid_utf8(Pg *pg, const char *text)
{
    Error invalid = { 0 };
    if (!text || utf8_check(bytes_str(text), &invalid))
        return text;
    error_clear(&invalid);
    char *ascii = arena_strdup(&pg->arena, text);
    for (char *at = ascii; *at; at++) {
        if ((unsigned char)*at >= 0x80)
            *at = '?';
    }
    return ascii;
}

/* The lag is sent as a duration, so that the server's clock need not agree with the worker's. */
static const char *lag_param(Pg *pg, int64_t behind_ms)
{
    return behind_ms == NEVER_MS ? NULL : pg_number(pg, clock_steady_ms() - behind_ms);
}

static bool write_table(Pg *pg, const TableReport *report, const char *id, Error *err)
{
    static const char status[] = "UPDATE freshet.statuses SET state = $2, reason = $3,"
                                 "  behind_since = clock_timestamp() - $4 * interval '1 ms',"
                                 "  next_run = to_timestamp(nullif($5::bigint, 0) / 1000.0) "
                                 "WHERE table_id = $1";
    static const char insert_failure[] =
        "INSERT INTO freshet.errors (table_id, table_name, message, row_text, row_count)"
        "VALUES ($1, $2, $3, $4, $5)";

    bool ok = PG_RUN(pg, status, err, id, report->state, valid_utf8(pg, report->reason),
                     lag_param(pg, report->behind_ms), pg_number(pg, report->next_run_ms)) &&
              (strcmp(report->state, "failed") != 0 ||
               refresh_history_add_failure(pg, report->table, NULL, valid_utf8(pg, report->reason),
                                           err)) &&
              PG_RUN(pg, "DELETE FROM freshet.errors WHERE table_id = $1", err, id);
    for (size_t i = 0; ok && i < report->failure_count; i++) {
        const FailingRow *row = &report->failures[i];
        ok = PG_RUN(pg, insert_failure, err, id, report->table->def->name.display,
                    valid_utf8(pg, row->message), row->row, pg_number(pg, row->count));
    }
    return ok;
}

static bool write_source(Pg *pg, const SourceReport *report, Error *err)
{
    static const char sql[] =
        "INSERT INTO freshet.source_statuses"
        "  VALUES ($1, $2, $3, $4, $5, $6, $7, clock_timestamp() - $8 * interval '1 ms', $9) "
        "ON CONFLICT (source_name) DO UPDATE SET topic = $2, state = $3, reason = $4, worker = $5,"
        "  drift = $6, instance = $7, behind_since = excluded.behind_since, bootstrapped = $9";
    static const char insert_rejected[] =
        "INSERT INTO freshet.errors (source_name, topic, partition, event_offset, message)"
        "VALUES ($1, $2, $3, $4, $5)";
    const char *name = report->source->name.display, *topic = report->source->topic;
    bool ok = PG_RUN(pg, sql, err, name, topic, report->state, valid_utf8(pg, report->reason),
                     pg->worker, report->drift, pg->instance, lag_param(pg, report->behind_ms),
                     report->is_bootstrapped ? "t" : "f") &&
              PG_RUN(pg, "DELETE FROM freshet.errors WHERE source_name = $1", err, name);
    for (size_t i = 0; ok && i < report->reject_count; i++) {
        const RejectedEvent *rejected = &report->rejects[i];
        ok = PG_RUN(pg, insert_rejected, err, name, rejected->topic,
                    pg_number(pg, rejected->partition), pg_number(pg, rejected->offset),
                    valid_utf8(pg, rejected->cause));
    }
    return ok;
}

static bool report_table(const JobContext *context, TableReport *report,
                         const PublicationRecord *record, Error *err)
{
    Pg *pg = context->pg;
    if (!publication_record_check_owner(pg, report->table, record, err)) {
        if (error_is(err, SQLSTATE_FENCED))
            return false;
        error_clear(err);
        report->diverged = true;
        return true;
    }
    const StoredTableState *published = &record->published;
    report->diverged = report->refresh_id && (!(published->populated || published->no_data) ||
                                              published->refresh_id < report->refresh_id);
    const char *topic = report->table->def->sink_topic;
    if (report->refresh_id && topic)
        report->diverged |=
            topic_producer_loses_rows(topic_producers_get(context->topic_producers, topic));
    return !report->changed || write_table(pg, report, record->id, err);
}

/*
 * Finds a stored definition that was left out of the project. No worker runs it, so nothing else
 * would show that it has stopped.
 */
static bool find_left_out(Pg *pg, Error *left_out, Error *err)
{
    static const char sql[] =
        "SELECT concat(nullif(schema_name, 'public') || '.', name) AS name, problem "
        "FROM freshet.definitions WHERE worker = $1 AND problem IS NOT NULL ORDER BY 1 LIMIT 1";
    if (!PG_RUN(pg, sql, err, pg->worker))
        return false;
    if (pg_rows(pg) > 0) {
        error_fill(left_out, SQLSTATE_INVALID_DEFINITION, "\"%s\" is not running: %s",
                   pg_text(pg, 0, "name"), pg_text(pg, 0, "problem"));
        error_hint(left_out, "Replace or drop it with freshet sql, or restore what it reads.");
    }
    return true;
}

bool status_report_run(const JobContext *context, StatusReport *report, Error *err)
{
    Pg *pg = context->pg;
    PublicationRecord *records = ARENA_NEW(&pg->arena, PublicationRecord, report->table_count);
    bool ok = catalog_install(pg, err) &&
              pg_run(pg, "BEGIN; SET LOCAL synchronous_commit = off", err) &&
              publication_record_read_all(pg, report->tables, report->table_count, records, err);
    for (size_t i = 0; ok && i < report->table_count; i++)
        ok = report_table(context, &report->tables[i], &records[i], err);
    for (size_t i = 0; ok && i < report->source_count; i++)
        ok = !report->sources[i].changed || write_source(pg, &report->sources[i], err);
    return ok && find_left_out(pg, &report->left_out, err) &&
           catalog_heartbeat(pg, valid_utf8(pg, report->reason), report->is_last, err) &&
           pg_run(pg, "COMMIT", err);
}
