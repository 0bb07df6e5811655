/* An errand builds the JSON on the engine's thread, in one step, and hands it to the caller. */
#include "freshet/engine/describe.h"

#include <stdlib.h>
#include <time.h>

#include "describe_internal.h"
#include "engine/worker/engine_call.h"
#include "freshet/base/memory.h"
#include "freshet/catalog/name.h"
#include "freshet/sql/statement.h"

typedef struct Question {
    EngineCall call;
    json_t *(*answer)(Graph *graph, const struct Question *question, Error *err);
    const char *name;
    size_t limit;
    json_t *result;
} Question;

json_t *json_wall_time(int64_t wall_ms)
{
    time_t seconds = wall_ms / 1000;
    struct tm utc;
    char stamp[32];
    if (wall_ms <= 0 || !gmtime_r(&seconds, &utc) || !strftime(stamp, sizeof stamp, "%FT%T", &utc))
        return json_null();
    return json_sprintf("%s.%03dZ", stamp, (int)(wall_ms % 1000));
}

static void add_once(json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
            return;
    }
    json_array_append_new(names, json_text(name));
}

/* The name of the `nth` relation that the table's query reads, or NULL after the last. */
static const Name *nth_read(const ProjectTable *table, size_t nth)
{
    if (!table->full)
        return nth < table->read_count ? &table->reads[nth]->name : NULL;
    const References *references = &table->full->references;
    return nth < references->relation_count ? &references->relations[nth].name : NULL;
}

json_t *names_read(const ProjectTable *table)
{
    json_t *names = json_array();
    for (size_t i = 0; nth_read(table, i); i++) {
        if (nth_read(table, i) != &clock_source.name)
            add_once(names, nth_read(table, i)->display);
    }
    return names;
}

static json_t *names_of_readers(const Project *project, Name name)
{
    json_t *names = json_array();
    for (size_t t = 0; t < project->table_count; t++) {
        const ProjectTable *table = &project->tables[t];
        for (size_t i = 0; !table->hidden && nth_read(table, i); i++) {
            if (nth_read(table, i) != &clock_source.name && name_equal(*nth_read(table, i), name))
                add_once(names, table->def.name.display);
        }
    }
    return names;
}

/* Clears the reason. */
static json_t *add_health(json_t *object, Error *reason)
{
    const JsonMember members[] = {
        { "healthy", json_boolean(!error_is_set(reason)) },
        { "reason", json_text(reason->message) },
        { "detail", json_text(reason->detail) },
        { "hint", json_text(reason->hint) },
        { 0 },
    };
    error_clear(reason);
    return json_add(object, members);
}

json_t *summary_begin(const Graph *graph, Name name, Condition *condition)
{
    const Document *document = project_draft(graph->project, name)->place.document;
    json_t *object =
        json_pack("{so ss so so}", "name", json_text(name.display), "state", condition->state,
                  "file", json_text(document->is_statement ? NULL : document->path), "readers",
                  names_of_readers(graph->project, name));
    add_health(object, &condition->reason);
    Buf spelt = { 0 };
    ddl_put_name(&spelt, name);
    json_object_set_new(object, "sql_name", json_text(buf_str(&spelt)));
    buf_free(&spelt);
    return object;
}

void detail_add_definition(const Graph *graph, Name name, json_t *object)
{
    const Draft *draft = project_draft(graph->project, name);
    json_t *options = json_object();
    for (const DraftOption *option = draft->options; option < draft->options + draft->option_count;
         option++) {
        if (option != draft_option(draft, draft->kind == DRAFT_TABLE ? "query" : "columns"))
            json_object_set_new(options, option->name.text, json_text(option->value.text));
    }
    json_object_set_new(object, "options", options);
    json_t *renamed = json_array();
    for (size_t i = 0; i < draft->column_name_count; i++)
        json_array_append_new(renamed, json_text(draft->column_names[i].text));
    json_object_set_new(object, "column_names", renamed);
    Arena arena = { 0 };
    if (!json_object_get(object, "ddl"))
        json_object_set_new(object, "ddl", json_text(ddl_print(&arena, draft)));
    arena_free(&arena);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(json_text_at(*(json_t *const *)a, "name", ""),
                  json_text_at(*(json_t *const *)b, "name", ""));
}

/* Takes over the list. */
static json_t *sorted_by_name(json_t *list)
{
    size_t count = json_array_size(list);
    json_t **items = MEM_NEW(json_t *, count + 1);
    for (size_t i = 0; i < count; i++)
        items[i] = json_array_get(list, i);
    qsort(items, count, sizeof(json_t *), compare_names);
    json_t *sorted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, items[i]);
    free(items);
    json_decref(list);
    return sorted;
}

static json_t *describe_worker(const Graph *graph)
{
    Error reason = { 0 };
    worker_health(graph, &reason);
    const JsonMember members[] = {
        { "target_reachable", json_boolean(!health_target_is_away(graph)) },
        { "checkpoint_error", json_text(graph->health->checkpoint_failure.message) },
        { 0 },
    };
    return json_add(add_health(json_object(), &reason), members);
}

static bool is_unwell(Condition condition)
{
    bool unwell = error_is_set(&condition.reason);
    error_clear(&condition.reason);
    return unwell;
}

static json_t *answer_health(Graph *graph, const Question *question, Error *err)
{
    (void)question, (void)err;
    uint64_t unwell = 0;
    for (const Source *source = graph->sources; source < graph->sources + graph->source_count;
         source++)
        unwell += !source->is_remote && is_unwell(source_health(source));
    for (const Table *table = graph->tables; table < graph->tables + graph->table_count; table++)
        unwell +=
            !table->is_remote && !table->spec->hidden && is_unwell(table_health(graph, table));
    return json_pack("{so so}", "worker", describe_worker(graph), "unwell", json_count(unwell));
}

static json_t *answer_all(Graph *graph, const Question *question, Error *err)
{
    (void)question, (void)err;
    json_t *sources = json_array();
    for (size_t i = 0; i < graph->source_count; i++)
        json_array_append_new(sources, source_summary(graph, &graph->sources[i]));
    json_t *tables = json_array();
    for (size_t i = 0; i < graph->table_count; i++) {
        if (!graph->tables[i].spec->hidden)
            json_array_append_new(tables, table_summary(graph, &graph->tables[i]));
    }
    return json_pack("{so so so}", "worker", describe_worker(graph), "sources",
                     sorted_by_name(sources), "tables", sorted_by_name(tables));
}

static json_t *answer_source(Graph *graph, const Question *question, Error *err)
{
    const Source *source = graph_find_source(graph, question->name, err);
    return source ? source_detail(graph, source) : NULL;
}

static json_t *answer_table(Graph *graph, const Question *question, Error *err)
{
    const Table *table = graph_find_table(graph, question->name, err);
    return table ? table_detail(graph, table) : NULL;
}

static json_t *answer_failing_rows(Graph *graph, const Question *question, Error *err)
{
    const Table *table = graph_find_table(graph, question->name, err);
    if (!table)
        return NULL;
    Arena arena = { 0 };
    FailingRow *rows;
    size_t count = pipeline_failures(table->pipeline, question->limit, &arena, &rows);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{so so sI}", "message", json_text(rows[i].message),
                                              "row", json_text(rows[i].row), "count",
                                              (json_int_t)rows[i].count));
    arena_free(&arena);
    return json_pack("{so so}", "count", json_count(pipeline_failure_count(table->pipeline)),
                     "errors", list);
}

static bool step(EngineCall *call, Graph *graph, Error *err)
{
    Question *question = (Question *)call;
    if (health_is_pending(graph))
        return false;
    question->result = question->answer(graph, question, err);
    return true;
}

static json_t *ask(Service *service, Question question, Error *err)
{
    question.call.step = step;
    service_call(service, &question.call, err);
    return question.result;
}

json_t *describe_all(Service *service, Error *err)
{
    return ask(service, (Question){ .answer = answer_all }, err);
}

json_t *describe_health(Service *service, Error *err)
{
    return ask(service, (Question){ .answer = answer_health }, err);
}

json_t *describe_source(Service *service, const char *name, Error *err)
{
    return ask(service, (Question){ .answer = answer_source, .name = name }, err);
}

json_t *describe_table(Service *service, const char *name, Error *err)
{
    return ask(service, (Question){ .answer = answer_table, .name = name }, err);
}

json_t *describe_failing_rows(Service *service, const char *name, size_t limit, Error *err)
{
    return ask(service, (Question){ .answer = answer_failing_rows, .name = name, .limit = limit },
               err);
}
