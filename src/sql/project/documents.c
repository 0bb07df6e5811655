/* Reads a project's documents, except those that the previous project has read already. */
#include "loader.h"

static Document copy_document(Arena *arena, const Document *document, Notices *notices)
{
    return (Document){ .path = arena_strdup(arena, document->path),
                       .text = bytes_of(arena_string(arena, document->text), document->text.len),
                       .is_statement = document->is_statement,
                       .notices = notices };
}

/* The place of the same document among the previous project's; or NOT_INDEXED. */
static size_t find_unchanged(const Project *previous, const Document *document)
{
    size_t index = previous ? string_index_find(&previous->parts->document_index, document->path)
                            : NOT_INDEXED;
    if (index == NOT_INDEXED)
        return index;
    const Document *old = &previous->documents[index];
    bool is_same =
        old->is_statement == document->is_statement &&
        (old->text.data == document->text.data || bytes_equal(old->text, document->text));
    return is_same ? index : NOT_INDEXED;
}

/* Returns NULL for any other statement. One with an error fails again among the scripts. */
static TableStatement *read_table_statement(ProjectLoader *loader, const Document *document)
{
    Arena holder = { 0 };
    SharedArena *memory = shared_arena_new(&holder);
    TableStatement *statement = ARENA_NEW(&memory->arena, TableStatement, 1);
    statement->memory = memory;
    statement->document = copy_document(&memory->arena, document, &loader->project->notices);
    Script script = { .arena = &memory->arena };
    Error ignored = { 0 };
    bool is_table = script_read(&script, &statement->document, &ignored) &&
                    script.relation_count == 1 && script.relations[0].raw_def.kind == DEF_TABLE &&
                    !script.type_count && !script.change_count && !script.has_publication;
    if (is_table) {
        statement->raw_def = script.relations[0].raw_def;
        shared_arena_hold(memory, loader->arena);
    }
    error_clear(&ignored);
    arena_free(&holder);
    return is_table ? statement : NULL;
}

static bool read_scripts(ProjectLoader *loader, const Document *documents)
{
    Project *project = loader->project;
    SharedArena *memory = shared_arena_new(loader->arena);
    Arena *arena = &memory->arena;
    Scripts *scripts = project->parts->scripts = ARENA_NEW(arena, Scripts, 1);
    *scripts = (Scripts){ .memory = memory,
                          .documents = ARENA_NEW(arena, Document, project->document_count),
                          .script.arena = arena };
    Script *script = &scripts->script;
    bool ok = true;
    for (size_t i = 0; ok && i < project->document_count; i++) {
        if (project->parts->statements[i])
            continue;
        Document *document = &scripts->documents[scripts->document_count++];
        project->documents[i] = *document = copy_document(arena, &documents[i], &project->notices);
        ok = !document->is_statement && is_conf_file(document->path)
                 ? raw_def_from_conf(arena, document, &script_add_relation(script)->raw_def,
                                     loader->err)
                 : script_read(script, document, loader->err);
    }
    return ok && script_resolve(script, loader->config->kafka.topic_prefix, loader->err);
}

bool loader_read_documents(ProjectLoader *loader, const Document *documents, size_t count)
{
    Project *project = loader->project;
    const Project *previous = loader->previous;
    ProjectParts *parts = project->parts;
    project->documents = ARENA_NEW(loader->arena, Document, count);
    project->document_count = count;
    parts->statements = ARENA_NEW(loader->arena, TableStatement *, count);
    size_t script_count = 0, unchanged_script_count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t old = find_unchanged(previous, &documents[i]);
        TableStatement *statement = NULL;
        if (old != NOT_INDEXED) {
            project->documents[i] = previous->documents[old];
            if ((statement = previous->parts->statements[old]))
                shared_arena_hold(statement->memory, loader->arena);
        } else if (documents[i].is_statement &&
                   (statement = read_table_statement(loader, &documents[i]))) {
            project->documents[i] = statement->document;
        }
        parts->statements[i] = statement;
        script_count += !statement;
        unchanged_script_count += !statement && old != NOT_INDEXED;
    }

    if (previous && script_count == unchanged_script_count &&
        script_count == previous->parts->scripts->document_count) {
        parts->scripts = previous->parts->scripts;
        shared_arena_hold(parts->scripts->memory, loader->arena);
    } else if (!read_scripts(loader, documents)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        project->documents[i].notices = NULL;
        string_index_add(&parts->document_index, loader->arena, project->documents[i].path, i);
    }
    return true;
}

void loader_direct_notices(const ProjectLoader *loader, Notices *notices)
{
    const ProjectParts *parts = loader->project->parts;
    for (size_t i = 0; i < parts->scripts->document_count; i++)
        parts->scripts->documents[i].notices = notices;
    for (size_t i = 0; i < loader->project->document_count; i++) {
        if (parts->statements[i])
            parts->statements[i]->document.notices = notices;
    }
}
