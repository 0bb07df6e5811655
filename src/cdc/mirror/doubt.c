/* Raises and explains a mirror's doubts, and ends them when the user says so. */
#include <stdarg.h>

#include "cdc/decode/table_names.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/column_history.h"
#include "freshet/cdc/mirror_repair.h"
#include "freshet/cdc/unsent.h"
#include "key_clashes.h"
#include "keyed_origins.h"
#include "keyless_counts.h"

void mirror_raise_doubt(Mirror *mirror, const Event *event, const char *format, ...)
{
    if (mirror->doubt)
        return;
    Buf text = { 0 };
    if (event)
        buf_printf(&text, "partition %d offset %lld: ", event->partition, (long long)event->offset);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    mirror->doubt = mem_strdup(buf_str(&text));
    buf_free(&text);
}

/* A connector for PostgreSQL or Oracle reads one database, so two databases are not shards. */
void mirror_doubt_database(Mirror *mirror, const Event *event)
{
    if (!event->table || !upstream_table_names_connector(event->table) ||
        (event->database != DATABASE_POSTGRES && event->database != DATABASE_ORACLE))
        return;
    const MirrorTable *same_name = tables_find_same_name(&mirror->tables, event->table);
    if (same_name)
        mirror_raise_doubt(
            mirror, event,
            "table %s was %s, and its connector has sent rows of %s too; the events do "
            "not say whether one database has replaced the other",
            event->table->name, event->op == EVENT_TRUNCATE ? "truncated" : "read anew",
            same_name->upstream.name);
}

void mirror_doubt_truncate(Mirror *mirror, const Truncation *truncation)
{
    const MirrorTable *table = mirror->tables.list[truncation->table];
    if (truncation->unknown_count &&
        !tables_topic_is_dedicated(&mirror->tables, table, mirror->options.source))
        mirror_raise_doubt(
            mirror, &(Event){ .partition = truncation->partition, .offset = truncation->offset },
            "table %s was truncated, but the topic may have several tables, and no event has said "
            "which of them %llu of the rows are of",
            table->upstream.name, (unsigned long long)truncation->unknown_count);
}

void mirror_expect_tables(Mirror *mirror, size_t count)
{
    size_t found = mirror->tables.named_count;
    if (found && found < count)
        mirror_raise_doubt(mirror, NULL,
                           "the topic has had events of %zu tables, but the snapshot and what "
                           "follows it have those of only %zu",
                           count, found);
}

static const MirrorTable *find_unfinished(const Mirror *mirror)
{
    for (size_t i = 0; i < mirror->tables.count; i++) {
        if (mirror->tables.list[i]->is_unfinished)
            return mirror->tables.list[i];
    }
    return NULL;
}

Doubt mirror_doubt(const Mirror *mirror)
{
    if (mirror->doubt)
        return DOUBT_LASTING;
    if (map_count(mirror->clashes))
        return DOUBT_CLASH;
    if (map_count(mirror->omitted) || mirror->may_be_filtered)
        return DOUBT_OMITTED;
    if (find_unfinished(mirror))
        return DOUBT_UNFINISHED;
    return mirror->unmatched && !mirror->lacks_events ? DOUBT_UNMATCHED : DOUBT_NONE;
}

static const char *name_of(const Mirror *mirror, uint32_t table)
{
    const MirrorTable *named = tables_named(&mirror->tables, table);
    return named->upstream.id ? named->upstream.name : mirror->options.source->name.display;
}

static MapEntry first_entry(Mirror *mirror, Map *map)
{
    MapEntry *entries;
    for (MapCursor cursor = { 0 }; !cursor.done;) {
        if (map_scan(map, &cursor, 1, &mirror->scratch, &entries))
            return entries[0];
    }
    return (MapEntry){ 0 };
}

static void explain_omitted(Mirror *mirror, Error *err)
{
    if (map_count(mirror->omitted) == 0) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "events are gone from Kafka, and the snapshot after them may have had a filter");
        error_detail(err, "A signal asked for it, or it omits rows that earlier events have.");
        return;
    }
    if (keyed_explain_deleted_topic(mirror, first_entry(mirror, mirror->omitted).key, err))
        return;
    error_fill(err, SQLSTATE_WRONG_STATE, "a snapshot omits %llu of the rows from before it",
               (unsigned long long)map_count(mirror->omitted));
    error_detail(err, "Either their deletes were never read, or the snapshot had a filter. The "
                      "events do not say which.");
}

static void explain_unmatched(const Mirror *mirror, Error *err)
{
    error_fill(
        err, SQLSTATE_WRONG_STATE,
        "the \"before\" of an update or delete matches no row, so an old row may have stayed");
    error_detail(err,
                 "Without a primary key, each column of \"before\" must equal what the row's last "
                 "event or its snapshot said. Rows that do not: %llu.",
                 (unsigned long long)mirror->unmatched);
}

void mirror_explain_doubt(Mirror *mirror, Error *err)
{
    arena_reset(&mirror->scratch);
    switch (mirror_doubt(mirror)) {
    case DOUBT_LASTING:
        error_fill(err, SQLSTATE_WRONG_STATE, "%s", mirror->doubt);
        break;
    case DOUBT_CLASH:
        clash_explain(mirror, first_entry(mirror, mirror->clashes).value, err);
        break;
    case DOUBT_OMITTED:
        explain_omitted(mirror, err);
        break;
    case DOUBT_UNFINISHED:
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "the first snapshot of table %s was broken off before its last row",
                   name_of(mirror, find_unfinished(mirror)->number));
        error_detail(err, "The connector has gone on to stream changes, so rows may be missing.");
        break;
    case DOUBT_UNMATCHED:
        explain_unmatched(mirror, err);
        break;
    case DOUBT_NONE:
        break;
    }
}

#define KEEP_NULLS                                                                                 \
    "Set value.converter.replace.null.with.default=false on the connector (for Confluent's Avro "  \
    "converter, ignore.default.for.nullables=true; for TiCDC, "                                    \
    "debezium-replace-null-with-default=false)."

static const char *why_unsent(const SourceDef *source, size_t column)
{
    ColumnOptions options = source_column_options(source, column);
    if (options.origin == COLUMN_GENERATED)
        return "The database sent NULL where PostgreSQL's rules give its expression a value. "
               "Remove "
               "the column's GENERATED clause from the source.";
    if (options.generated_as)
        return "It is generated upstream, and Freshet cannot compute its expression: freshet check "
               "says why. Write that expression in the query instead.";
    return unsent_remedy(source->schema.columns[column].type);
}

static const char *why_unread(const SourceDef *source, size_t column)
{
    ColumnHistory history = source_column_history(source, column);
    if (history.reuses_name)
        return "Another column has had its name, and older events may have that column's values.";
    if (history.doubtful_name_count)
        return "It has taken another column's place in the definition, which may be a rename or a "
               "drop and an add. If it is a rename, list it in renamed_columns before you accept.";
    if (history.former_name_count)
        return "It has been renamed, and events may have had another column under its new name or "
               "its old one. If the table has a column of the old name now, declare that too.";
    return "No event that was read since has brought those values.";
}

bool mirror_check_columns(const Mirror *mirror, const bool *columns, Error *err)
{
    static const char *const texts[][2] = {
        [SUSPECT_DEFAULT] = { "has its default where the database may have NULL",
                              "Unless told otherwise, Kafka Connect's converters send NULL as the "
                              "column's default. A snapshot does not show whether this one does; "
                              "the connector's next streamed change will. " KEEP_NULLS },
        [SUSPECT_REPLACED] = { "has its default where the database may have NULL",
                               "The connector's converter sends NULL as the column's "
                               "default. " KEEP_NULLS },
        [SUSPECT_LOST] = { "has NULL where an update may have left a large value alone",
                           "Debezium sends null for an unchanged TOAST value of this type. Run "
                           "ALTER TABLE ... REPLICA IDENTITY FULL upstream." },
        [SUSPECT_OUTDATED] = { "has a large value that may be out of date",
                               "An update left it out as unchanged, but compaction has removed "
                               "events "
                               "that were not read. Run ALTER TABLE ... REPLICA IDENTITY FULL "
                               "upstream." },
        [SUSPECT_UNREAD] = { "has no known value in the rows from before it was declared" },
        [SUSPECT_UNSENT] = { "has values that the events do not carry" },
        [SUSPECT_INEXACT] = { "has values that the connector may have changed",
                              "They are being looked up in the upstream database." },
        [SUSPECT_MERGED] = { "has its default where the database may have NULL",
                             "An update or delete fits both a row with the default and one with "
                             "NULL. " KEEP_NULLS },
        [SUSPECT_ALTERED] = { "has values that the connector changes, and without a primary key "
                              "they cannot be corrected",
                              "Give the table a primary key, or have the connector send the values "
                              "whole: set interval.handling.mode or decimal.handling.mode to "
                              "string, or for a timetz time.precision.mode to structured. Declare "
                              "the last two in the source too." },
    };
    size_t column;
    const SuspectBatch *batch = suspects_find(&mirror->suspects, ANY_SUSPECT, columns, &column);
    if (!batch || !err)
        return !batch;
    const SourceDef *source = mirror->options.source;
    error_fill(err, SQLSTATE_WRONG_STATE, "column \"%s\" %s", source->schema.columns[column].name,
               texts[batch->kind][0]);
    error_detail(err, "%s",
                 batch->kind == SUSPECT_UNSENT   ? why_unsent(source, column)
                 : batch->kind == SUSPECT_UNREAD ? why_unread(source, column)
                                                 : texts[batch->kind][1]);
    return false;
}

/* Returns `marks` with one more, for a value that was never read. */
static Bytes add_unread_mark(SuspectValues *suspects, Bytes marks, size_t column)
{
    suspects->marks.len = 0;
    buf_put_bytes(&suspects->marks, marks);
    suspects_mark(suspects, column, SUSPECT_UNREAD);
    return buf_bytes(&suspects->marks);
}

void mirror_doubt_value(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    size_t column = *(size_t *)context;
    if (mirror->class == &mirror_keyless) {
        RowCounts counts = counts_decode(mirror, key, value);
        counts.marks = add_unread_mark(&mirror->suspects, counts.marks, column);
        counts_store(mirror, &counts);
        return;
    }
    KeyedEntry stored = entry_decode(value), next = stored;
    if (!entry_has_values(&stored))
        return;
    next.marks = add_unread_mark(&mirror->suspects, stored.marks, column);
    entry_replace(mirror, key, &stored, &next);
}

void mirror_doubt_column(Mirror *mirror, size_t column)
{
    mirror_for_each(mirror, mirror->rows, mirror_doubt_value, &column);
}

bool mirror_wants_null_handling(const Mirror *mirror)
{
    return suspects_await_proof(&mirror->suspects);
}

void mirror_share_null_handling(const Mirror *from, Mirror *to)
{
    if (from->suspects.keeps_nulls && from->suspects.kept_run)
        suspects_clear_run(&to->suspects, from->suspects.kept_run);
}

static void drop_unmatched_deletes(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    RowCounts counts = counts_decode(mirror, key, value);
    if (!counts.is_unmatched)
        return;
    for (size_t i = 0; i < counts.count; i++) {
        uint32_t table = counts.parts[i].table;
        int64_t count = counts_of_table(mirror, &counts, table);
        counts_add(mirror, &counts, (CountPart){ .table = table, .count = MAX(-count, 0) });
    }
    counts_store(mirror, &counts);
}

void mirror_accept_losses(Mirror *mirror)
{
    mirror_finish_pass(mirror);
    if (mirror->unmatched)
        mirror_for_each(mirror, mirror->rows, drop_unmatched_deletes, NULL);
}

void mirror_end_row_doubts(Mirror *mirror)
{
    mirror_accept_losses(mirror);
    map_clear(mirror->clashes);
    map_clear(mirror->omitted);
    mirror->may_be_filtered = false;
    for (size_t i = 0; i < mirror->tables.count; i++)
        mirror->tables.list[i]->is_unfinished = false;
    free(mirror->doubt);
    mirror->doubt = NULL;
}

void mirror_accept(Mirror *mirror, const bool *columns)
{
    snapshots_settle_all(mirror);
    suspects_accept(&mirror->suspects, columns);
    mirror->allows_overlap |= map_count(mirror->clashes) > 0;
    mirror_end_row_doubts(mirror);
}

static void drop_row(Mirror *mirror, const MapKey *key, Bytes value, void *context)
{
    (void)context;
    mirror->class->drop_omitted(mirror, (MapEntry){ key->bytes, value });
}

void mirror_drop_omitted(Mirror *mirror)
{
    mirror_for_each(mirror, mirror->omitted, drop_row, NULL);
    map_clear(mirror->omitted);
    mirror->may_be_filtered = false;
    mirror_flush(mirror);
}
