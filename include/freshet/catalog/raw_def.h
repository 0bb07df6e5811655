/*
 * A RawDef is a definition as it was written: a name and options that are not yet interpreted. The
 * parser of each syntax (.conf files and SQL DDL) only builds a RawDef, turning clauses into
 * options. One table of rules then interprets the options for both. Every error has a location.
 */
#pragma once

#include "freshet/catalog/config.h"
#include "freshet/catalog/definition.h"
#include "freshet/catalog/document.h"

typedef enum DefKind { DEF_SOURCE, DEF_TABLE } DefKind;

typedef struct RawOption {
    Span name;
    Span value; /* its text is NULL for a list or a group */
} RawOption;

typedef struct RawDef {
    DefKind kind;
    Name name;
    Span place; /* where the name was written */
    RawOption *options;
    size_t option_count;
    Span *column_names; /* those listed after a table's name, which replace its query's */
    size_t column_name_count;
    bool no_data;
} RawDef;

bool raw_def_from_conf(Arena *arena, const Document *document, RawDef *out, Error *err);

void raw_def_add_option(Arena *arena, RawDef *raw_def, Span name, Span value);

bool raw_def_takes_list(const char *option);

/* For an option that takes a list, sets the text of `value` to the entries, joined by commas. */
bool raw_def_join_list(Arena *arena, const char *option, const Span *entries, size_t count,
                       Span *value, Error *err);

/* Returns the option with that name or alias, or NULL. */
const RawOption *raw_def_option(const RawDef *raw_def, const char *name);

/*
 * Sets an option, or removes it if `value` is NULL. The list of options is copied first, so other
 * copies of the RawDef do not change.
 */
void raw_def_set_option(Arena *arena, RawDef *raw_def, const char *name, const char *value);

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
bool raw_def_option_at(DefKind kind, size_t index, OptionInfo *out);

/* Fails unless a definition of that kind can have the option. */
bool raw_def_check_option(DefKind kind, const Span *name, Error *err);

/*
 * Fills in everything except the schema and the key, which need the SQL parser. `columns` receives
 * their text.
 */
bool raw_def_to_source(Arena *arena, const RawDef *raw_def, const Config *config, SourceDef *out,
                       Span *columns, Error *err);

/* Once the source has its schema, applies the options that name columns. */
bool raw_def_apply_column_options(Arena *arena, const RawDef *raw_def, SourceDef *source,
                                  Error *err);

/* Fills in a table's definition. `query` receives the text of `out->query` with its location. */
bool raw_def_to_table(Arena *arena, const RawDef *raw_def, const Config *config, TableDef *out,
                      Span *query, Error *err);
