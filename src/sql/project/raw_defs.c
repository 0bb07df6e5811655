/* Lists, compares and copies raw definitions. */
#include "freshet/catalog/name.h"
#include "loader.h"

enum { MAX_DEFINITIONS = 10000 };

const RawDef *project_raw_def(const Project *project, Name name)
{
    size_t index = string_index_find(&project->raw_def_index, name.display);
    return index == NOT_INDEXED ? NULL : &project->raw_defs[index];
}

bool loader_fail_duplicate(const ProjectLoader *loader, Name name, const Span *place,
                           const Span *first)
{
    span_error(place, loader->err, SQLSTATE_DUPLICATE_TABLE, "\"%s\" is defined twice",
               name.display);
    error_detail(loader->err, "It is first defined at %s.", span_place(loader->arena, first));
    error_hint(loader->err, "Rename or remove one.");
    return false;
}

bool loader_add_raw_def(ProjectLoader *loader, const RawDef *raw_def)
{
    Project *project = loader->project;
    const RawDef *earlier = project_raw_def(project, raw_def->name);
    if (earlier) {
        loader_fail_duplicate(loader, raw_def->name, &raw_def->place, &earlier->place);
        error_hint(loader->err, "Rename or remove one. Sources and tables share one set of names.");
        return false;
    }
    if (project->raw_def_count == MAX_DEFINITIONS)
        return span_error(&raw_def->place, loader->err, SQLSTATE_LIMIT_EXCEEDED,
                          "there can be at most %d definitions", MAX_DEFINITIONS);
    string_index_add(&project->raw_def_index, &project->arena, raw_def->name.display,
                     project->raw_def_count);
    *ARENA_PUSH(&project->arena, project->raw_defs, project->raw_def_count) = *raw_def;
    return true;
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static bool same_column_names(const RawDef *a, const RawDef *b)
{
    bool same = a->column_name_count == b->column_name_count;
    for (size_t i = 0; same && i < a->column_name_count; i++)
        same = same_text(a->column_names[i].text, b->column_names[i].text);
    return same;
}

bool raw_defs_equal(const RawDef *a, const RawDef *b)
{
    bool same = a->kind == b->kind && name_equal(a->name, b->name) && a->no_data == b->no_data &&
                a->option_count == b->option_count && same_column_names(a, b);
    for (size_t i = 0; same && i < a->option_count; i++)
        same = same_text(a->options[i].name.text, b->options[i].name.text) &&
               same_text(a->options[i].value.text, b->options[i].value.text);
    return same;
}

bool raw_defs_have_same_query(const RawDef *a, const RawDef *b)
{
    return same_column_names(a, b) && same_text(raw_def_option(a, "query")->value.text,
                                                raw_def_option(b, "query")->value.text);
}

static bool same_type(const RawType *a, const RawType *b)
{
    bool same = a->kind == b->kind && name_equal(a->name, b->name) &&
                a->label_count == b->label_count && same_text(a->body.text, b->body.text) &&
                a->has_check == b->has_check && a->is_dumped == b->is_dumped;
    for (size_t i = 0; same && i < a->label_count; i++)
        same = same_text(a->labels[i], b->labels[i]);
    return same;
}

static bool has_all_types(const Script *script, const Script *of)
{
    for (size_t i = 0; i < of->type_count; i++) {
        size_t found = 0;
        while (found < script->type_count && !same_type(&script->types[found], &of->types[i]))
            found++;
        if (found == script->type_count)
            return false;
    }
    return true;
}

static bool same_relation(const ScriptRelation *a, const ScriptRelation *b)
{
    return raw_defs_equal(&a->raw_def, &b->raw_def) && a->is_dumped == b->is_dumped &&
           same_text(a->obstacle, b->obstacle) && same_text(a->remedy, b->remedy);
}

static bool has_all_sources(const Script *script, const Script *of)
{
    Arena arena = { 0 };
    StringIndex index = { 0 };
    for (size_t i = 0; i < script->relation_count; i++)
        string_index_add(&index, &arena, script->relations[i].raw_def.name.display, i);
    bool has_all = true;
    for (size_t i = 0; has_all && i < of->relation_count; i++) {
        const ScriptRelation *relation = &of->relations[i];
        size_t found = string_index_find(&index, relation->raw_def.name.display);
        has_all = relation->raw_def.kind == DEF_TABLE ||
                  (found != NOT_INDEXED && same_relation(relation, &script->relations[found]));
    }
    arena_free(&arena);
    return has_all;
}

/* The order does not count, since that of the stored statements differs from load to load. */
bool scripts_have_same_sources(const Script *a, const Script *b)
{
    return a == b || (a->type_count == b->type_count && has_all_types(a, b) &&
                      has_all_types(b, a) && has_all_sources(a, b) && has_all_sources(b, a));
}

static Span copy_text(Arena *arena, Span span)
{
    span.text = span.text ? arena_strdup(arena, span.text) : NULL;
    return span;
}

RawDef raw_def_copy(Arena *arena, const RawDef *raw_def)
{
    RawDef copy = { .kind = raw_def->kind,
                    .name = name_of(arena, arena_strdup(arena, raw_def->name.schema),
                                    arena_strdup(arena, raw_def->name.name)),
                    .place = raw_def->place,
                    .no_data = raw_def->no_data };
    for (size_t i = 0; i < raw_def->option_count; i++)
        raw_def_add_option(arena, &copy, copy_text(arena, raw_def->options[i].name),
                           copy_text(arena, raw_def->options[i].value));
    for (size_t i = 0; i < raw_def->column_name_count; i++)
        *ARENA_PUSH(arena, copy.column_names, copy.column_name_count) =
            copy_text(arena, raw_def->column_names[i]);
    return copy;
}
