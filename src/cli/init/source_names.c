/*
 * Chooses which tables become sources, and under which names. A source has its table's name, unless
 * several would have the same. Those move to a schema that is named after their database (in MySQL)
 * or their topic prefix: eu.orders and us.orders.
 */
#include "init_internal.h"

#include <ctype.h>

#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"

char *safe_name(Arena *arena, const char *name)
{
    char *text = arena_strdup(arena, name);
    for (char *at = text; *at; at++) {
        if (!isalnum((unsigned char)*at) && (at == text || !strchr(".-", *at)))
            *at = '_';
    }
    return text;
}

static bool is_named(Arena *arena, const DiscoveredTable *table, const char *typed)
{
    Name upstream = table->upstream, name;
    Error err = { 0 };
    bool is_sql = name_parse(arena, typed, &name, &err);
    error_clear(&err);
    return (is_sql && (name_equal(name, table->name) || name_equal(name, upstream))) ||
           strcmp(typed, upstream.display) == 0 || strcmp(typed, table->topic) == 0 ||
           strcmp(typed, arena_printf(arena, "%s.%s", upstream.schema, upstream.name)) == 0;
}

static bool check_some_table(const InitJob *job, const Capture *capture, Error *err)
{
    if (capture->found.tables.count || job->named[0])
        return true;
    if (capture->login.conninfo)
        return error_set(err, SQLSTATE_UNDEFINED_TABLE, "the database has no tables to capture");
    return error_set(err, SQLSTATE_UNDEFINED_TABLE,
                     "no topic whose name begins \"%s.\" has change events", capture->prefix);
}

bool sources_keep_named(InitJob *job, Error *err)
{
    size_t count = 0;
    while (job->named[count])
        count++;
    bool *is_found = ARENA_NEW(&job->arena, bool, count);
    EACH_CAPTURE (capture, job) {
        if (!check_some_table(job, capture, err))
            return false;
        DiscoveredTables kept = { 0 };
        EACH_TABLE (table, capture->found.tables) {
            bool is_wanted = count == 0;
            for (size_t i = 0; i < count; i++) {
                if (is_named(&job->arena, table, job->named[i]))
                    is_wanted = is_found[i] = true;
            }
            if (is_wanted)
                *ARENA_PUSH(&job->arena, kept.items, kept.count) = *table;
        }
        capture->found.tables = kept;
    }
    for (size_t i = 0; i < count; i++) {
        if (!is_found[i])
            return error_set(err, SQLSTATE_UNDEFINED_TABLE, "found no table \"%s\"", job->named[i]);
    }
    return true;
}

const char *sql_name_for(Arena *arena, const char *name)
{
    char *text = arena_strdup(arena, name);
    for (char *at = text; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '_');
    return text;
}

static Name in_schema_of(Arena *arena, const char *owner, Name name)
{
    const char *schema = sql_name_for(arena, owner);
    if (strcmp(name.schema, "public") != 0)
        schema = arena_printf(arena, "%s_%s", schema, name.schema);
    return name_of(arena, schema, name.name);
}

static Name by_database(Arena *arena, const Capture *capture, const DiscoveredTable *table)
{
    (void)capture;
    if (strcmp(table->upstream.schema, table->name.schema) == 0)
        return table->name;
    return in_schema_of(arena, table->upstream.schema, table->name);
}

static Name by_exact_name(Arena *arena, const Capture *capture, const DiscoveredTable *table)
{
    return name_of(arena, capture->login.conninfo ? table->upstream.schema : table->name.schema,
                   capture->login.conninfo ? table->upstream.name : table->topic);
}

static Name by_prefix(Arena *arena, const Capture *capture, const DiscoveredTable *table)
{
    return in_schema_of(arena, capture->prefix, table->name);
}

typedef Name Renamer(Arena *arena, const Capture *capture, const DiscoveredTable *table);

/* Renames each table whose name another table has, of the same capture or else of another one. */
static void rename_clashes(InitJob *job, bool within_capture, Renamer *rename)
{
    json_t *counts = json_object();
    for (int pass = 0; pass < 2; pass++) {
        EACH_CAPTURE (capture, job) {
            EACH_TABLE (table, capture->found.tables) {
                const char *key = arena_printf(&job->arena, "%td %s",
                                               within_capture ? capture - job->captures : 0,
                                               name_quoted(&job->arena, table->name));
                json_int_t count = json_integer_value(json_object_get(counts, key));
                if (pass == 0)
                    json_object_set_new_nocheck(counts, key, json_integer(count + 1));
                else if (count > 1)
                    table->name = rename(&job->arena, capture, table);
            }
        }
    }
    json_decref(counts);
}

static bool reads_table(InitJob *job, const SourceDef *source, const Capture *capture,
                        const DiscoveredTable *table)
{
    return (source->topic && strcmp(source->topic, table->topic) == 0) ||
           (table->sends_by_partition && table->partition_count &&
            source_has_topic(source,
                             capture_topic(&job->arena, capture, table->partitions[0].name)));
}

/* Keeps the name of a source that exists for the table, and avoids that of another database's. */
static void fit_to_project(InitJob *job, const Capture *capture, DiscoveredTable *table)
{
    const Project *project = job->project;
    const SourceDef *namesake = project_source_named(project, table->name);
    if (namesake && reads_table(job, namesake, capture, table))
        return;
    for (size_t i = 0; i < project->source_count; i++) {
        if (reads_table(job, &project->sources[i], capture, table)) {
            table->name = project->sources[i].name;
            return;
        }
    }
    const char *usual = job->config.kafka.topic_prefix;
    if (namesake && capture->prefix && usual && strcmp(usual, capture->prefix) != 0)
        table->name = by_prefix(&job->arena, capture, table);
}

/* Whether a type of that name exists that is not the same, in another database or in a file. */
static bool is_taken(InitJob *job, const Capture *capture, const TypeList *earlier,
                     const DiscoveredType *type)
{
    const char *text = type_file_text(&job->arena, type);
    for (size_t i = 0; i < earlier->count; i++) {
        if (name_equal(earlier->items[i]->name, type->name))
            return true;
    }
    const char *usual = job->config.kafka.topic_prefix;
    const RawType *raw_type = job->project ? project_raw_type(job->project, type->name) : NULL;
    return raw_type && capture->prefix && usual && strcmp(usual, capture->prefix) != 0 &&
           !bytes_equal(raw_type->place.document->text, bytes_str(text));
}

static bool is_known(InitJob *job, const TypeList *earlier, const DiscoveredType *type)
{
    for (size_t i = 0; i < earlier->count; i++) {
        if (name_equal(earlier->items[i]->name, type->name) &&
            strcmp(type_file_text(&job->arena, earlier->items[i]),
                   type_file_text(&job->arena, type)) == 0)
            return true;
    }
    return false;
}

/* Types with the same name and definition are one type. Otherwise the later one gives way. */
static void choose_type_names(InitJob *job)
{
    Arena *arena = &job->arena;
    TypeList all = { 0 };
    EACH_CAPTURE (capture, job) {
        TypeList own = { 0 };
        EACH_TABLE (table, capture->found.tables) {
            for (size_t i = 0; i < table->column_count; i++)
                type_list_add(arena, &own, table->columns[i].type);
        }
        for (size_t i = 0; i < own.count; i++) {
            DiscoveredType *type = own.items[i];
            const char *owner = capture->prefix ? capture->prefix : "other";
            Name name = type->name;
            for (int copy = 1; !is_known(job, &all, type) && is_taken(job, capture, &all, type);
                 copy++)
                type->name = in_schema_of(
                    arena, copy == 1 ? owner : arena_printf(arena, "%s_%d", owner, copy), name);
            *ARENA_PUSH(arena, all.items, all.count) = type;
        }
    }
}

void sources_choose_names(InitJob *job)
{
    rename_clashes(job, true, by_database);
    rename_clashes(job, true, by_exact_name);
    rename_clashes(job, false, by_prefix);
    EACH_CAPTURE (capture, job) {
        EACH_TABLE (table, capture->found.tables) {
            if (job->project)
                fit_to_project(job, capture, table);
        }
    }
    choose_type_names(job);
}
