/*
 * A RawDef is a definition as it was written: a name and options that are not yet interpreted. The
 * parser of each syntax (.conf files and SQL DDL) only builds a RawDef, turning clauses into
 * options. One table of rules then interprets the options for both. Every error has a location.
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
    Span place; /* where the name was written */
    DraftOption *options;
    size_t option_count;
    Span *column_names; /* those listed after a table's name, which replace its query's */
    size_t column_name_count;
    bool no_data;
} Draft;

bool draft_from_conf(Arena *arena, const Document *document, Draft *out, Error *err);

void draft_add_option(Arena *arena, Draft *draft, Span name, Span value);

/* Returns the option with that name or alias, or NULL. */
const DraftOption *draft_option(const Draft *draft, const char *name);

/*
 * Sets an option, or removes it if `value` is NULL. The list of options is copied first, so other
 * copies of the RawDef do not change.
 */
void draft_set_option(Arena *arena, Draft *draft, const char *name, const char *value);

typedef struct OptionInfo {
    const char *name;
    const char *help;
    /* ends with NULL; the default is first; empty if any value is allowed */
    const char *const *choices;
} OptionInfo;

/*
 * Describes option number `index` of a kind of definition. The first is its query or its columns.
 * Returns false after the last.
 */
bool draft_option_at(DraftKind kind, size_t index, OptionInfo *out);

/* Fails unless a definition of that kind can have the option. */
bool draft_check_option(DraftKind kind, const Span *name, Error *err);

/*
 * Fills in everything except the schema and the key, which need the SQL parser. `columns` receives
 * their text.
 */
bool draft_to_source(Arena *arena, const Draft *draft, const Config *config, SourceDef *out,
                     Span *columns, Error *err);

/* Once the source has its schema, applies the options that name columns. */
bool draft_note_columns(Arena *arena, const Draft *draft, SourceDef *source, Error *err);

/* Fills in a table's definition. `query` receives the text of `out->query` with its location. */
bool draft_to_table(Arena *arena, const Draft *draft, const Config *config, TableDef *out,
                    Span *query, Error *err);
