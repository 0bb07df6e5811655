/*
 * A definition as it was written: a name and options, not yet interpreted. Each spelling (a .conf
 * file, SQL DDL) only collects a draft, with its clauses as options; one table of options then
 * gives them their meaning. Every error has its place.
 */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/catalog/definition.h"
#include "freshet/catalog/document.h"

typedef enum DraftKind { DRAFT_SOURCE, DRAFT_TABLE } DraftKind;

typedef struct DraftOption {
    Span name;
    Span value; /* its text is NULL for a list or a group */
} DraftOption;

typedef struct Draft {
    DraftKind kind;
    Name name;
    Span place; /* of the name */
    DraftOption *options;
    size_t option_count;
    Span *column_names; /* those listed after a table's name, which replace its query's */
    size_t column_name_count;
    bool no_data;
} Draft;

bool draft_from_conf(Arena *arena, const Document *document, Draft *out, Error *err);

void draft_add_option(Arena *arena, Draft *draft, Span name, Span value);

/* The option of that name or alias, or NULL. */
const DraftOption *draft_option(const Draft *draft, const char *name);

/* Replaces that option in a copy of the list; with a NULL `value`, removes it. */
void draft_set_option(Arena *arena, Draft *draft, const char *name, const char *value);

typedef struct OptionInfo {
    const char *name;
    const char *help;
    const char *const *choices; /* the default first, and NULL after the last; or at once */
} OptionInfo;

/* The options that a kind has, its query or its columns first. False after the last. */
bool draft_option_at(DraftKind kind, size_t index, OptionInfo *out);

/* Fails unless a definition of that kind can have the option. */
bool draft_check_option(DraftKind kind, const Span *name, Error *err);

/* Fills in all but the schema and the key, which are SQL: `columns` is their text. */
bool draft_to_source(Arena *arena, const Draft *draft, const Config *config, SourceDef *out,
                     Span *columns, Error *err);

/* Once the source has its schema, applies the options that name columns. */
bool draft_note_columns(Arena *arena, const Draft *draft, SourceDef *source, Error *err);

/* `query` is `out->query` with its place. */
bool draft_to_table(Arena *arena, const Draft *draft, const Config *config, TableDef *out,
                    Span *query, Error *err);
