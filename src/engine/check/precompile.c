/* Describes compiled sources and tables as JSON and as text. It needs no server. */
#include "freshet/engine/precompile.h"

const PlanNode *precompile_plan(const ProjectTable *table)
{
    return table->full && table->full->plan ? table->full->plan : table->plan;
}

bool precompile_can_be_incremental(const ProjectTable *table)
{
    return !table->full || table->full->plan;
}

const char *precompile_reason(const ProjectTable *table)
{
    if (!precompile_can_be_incremental(table))
        return table->full->reason;
    return table->full ? "Its refresh_mode is full, though it could be maintained incrementally."
                       : "Every operator of its plan can apply a change without starting over.";
}

void precompile_explain(const ProjectTable *table, Buf *out)
{
    if (table->full)
        buf_printf(out, "PostgreSQL runs this, over copies that are published with it:\n%s\n",
                   table->full->sql);
    else
        plan_explain(table->plan, out);
}

UniqueKey precompile_key(const PlanNode *plan)
{
    return plan->key_count ? plan->keys[0] : (UniqueKey){ 0 };
}

static json_t *describe_relation(Name name, const Schema *schema, UniqueKey key)
{
    json_t *columns = json_array();
    for (size_t i = 0; i < schema->count; i++) {
        const Column *column = &schema->columns[i];
        Buf type = { 0 };
        type_format(column->type, &type);
        json_array_append_new(columns, json_pack("{ss ss sb}", "name", column->name, "type",
                                                 buf_str(&type), "nullable", column->nullable));
        buf_free(&type);
    }
    json_t *key_names = json_array();
    for (size_t i = 0; i < key.count; i++)
        json_array_append_new(key_names, json_string(schema->columns[key.columns[i]].name));
    return json_pack("{ss so so}", "name", name.display, "columns", columns, "key", key_names);
}

json_t *precompile_table(const ProjectTable *table, bool explain)
{
    const PlanNode *plan = precompile_plan(table);
    json_t *object = describe_relation(table->def.name, &plan->schema, precompile_key(plan));
    json_object_set_new(object, "modes",
                        precompile_can_be_incremental(table)
                            ? json_pack("[ss]", "incremental", "full")
                            : json_pack("[s]", "full"));
    json_object_set_new(object, "refresh_mode", json_string(table->full ? "full" : "incremental"));
    json_object_set_new(object, "reason", json_string(precompile_reason(table)));
    json_object_set_new(object, "ddl", json_string(table->ddl));
    if (explain) {
        Buf text = { 0 };
        precompile_explain(table, &text);
        json_object_set_new(object, "plan", json_string(buf_str(&text)));
        buf_free(&text);
    }
    return object;
}

json_t *precompile_source(const SourceDef *source)
{
    json_t *object = describe_relation(source->name, &source->schema,
                                       (UniqueKey){ source->key, source->key_count });
    json_object_set_new(object, "topic", source->topic ? json_string(source->topic) : json_null());
    return object;
}

static bool is_defined_in(const Project *project, Name name, const Document *only)
{
    return !only || project_raw_def(project, name)->place.document->path == only->path;
}

json_t *precompile_report(const Project *project, const Document *only,
                          const CheckWarnings *warnings, bool explain)
{
    json_t *tables = json_array();
    json_t *warning_list = json_array();
    for (size_t i = 0; i < project->table_count; i++) {
        const ProjectTable *table = &project->tables[i];
        if (table->hidden || !is_defined_in(project, table->def.name, only))
            continue;
        json_array_append_new(tables, precompile_table(table, explain));
        for (size_t n = 0; n < warnings->count; n++) {
            const CheckWarning *warning = &warnings->items[n];
            if (strcmp(warning->table, table->def.name.display) == 0)
                json_array_append_new(warning_list, json_pack("{ss ss}", "table", warning->table,
                                                              "message", warning->message));
        }
    }
    json_t *sources = json_array();
    for (size_t i = 0; i < project->source_count; i++) {
        if (is_defined_in(project, project->sources[i].name, only))
            json_array_append_new(sources, precompile_source(&project->sources[i]));
    }
    return json_pack("{so so so}", "tables", tables, "sources", sources, "warnings", warning_list);
}
