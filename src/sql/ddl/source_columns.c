/*
 * Parses a source's columns, as pasted from the upstream CREATE TABLE. It keeps each column's name,
 * type, nullability, default and generation expression, and the primary key. The upstream database
 * has already enforced the other constraints, so they need only be well formed.
 */
#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"
#include "freshet/types/collation.h"
#include "reader.h"

#define PREFIX "CREATE TABLE t ("
#define SUFFIX "\n)"

enum { PREFIX_LEN = sizeof PREFIX - 1 };

/* Error positions count from the start of PREFIX, until ddl_parse_columns subtracts its length. */
typedef struct ColumnReader {
    Arena *arena;
    const Project *project; /* or NULL */
    SqlTokens tokens;
    SourceDef *source;
    const json_t *primary_key;
    Error *err;
} ColumnReader;

#define fail_at(reader, at, sqlstate, ...)                                                         \
    (error_fill((reader)->err, (sqlstate), __VA_ARGS__), (reader)->err->position = (at),           \
     error_false())

static const json_t *list_item(const json_t *fields, const char *name, size_t index)
{
    return json_array_get(json_object_get(fields, name), index);
}

static size_t token_index(const ColumnReader *reader, size_t position)
{
    size_t i = 0;
    while (i + 1 < reader->tokens.count && reader->tokens.items[i].offset + 1 < position)
        i++;
    return i;
}

static size_t find_column(const Schema *schema, const char *name)
{
    size_t i = 0;
    while (i < schema->count && strcmp(schema->columns[i].name, name) != 0)
        i++;
    return i;
}

static bool read_type(const ColumnReader *reader, const json_t *type_name, Column *column)
{
    static const struct {
        const char *name;
        TypeId id;
    } serials[] = {
        { "smallserial", TYPE_INT2 }, { "serial2", TYPE_INT2 },   { "serial", TYPE_INT4 },
        { "serial4", TYPE_INT4 },     { "bigserial", TYPE_INT8 }, { "serial8", TYPE_INT8 },
    };
    const char *name = node_string(list_item(type_name, "names", 0));
    bool plain = name && !list_item(type_name, "names", 1) && !list_item(type_name, "typmods", 0) &&
                 !list_item(type_name, "arrayBounds", 0);
    for (size_t i = 0; plain && i < COUNT_OF(serials); i++) {
        if (strcmp(name, serials[i].name) == 0) {
            column->type = type_of(serials[i].id);
            column->nullable = false;
            return true;
        }
    }
    const TypeSet *types = reader->project ? &reader->project->types : NULL;
    return parse_type(reader->arena, types, type_name, &column->type, reader->err);
}

/* A collation that a file declares stands for the built-in one that has the same rules. */
static bool open_collation(const ColumnReader *reader, const json_t *clause, const Collation **out)
{
    size_t count = json_array_size(json_object_get(clause, "collname"));
    const char *schema = count > 1 ? node_string(list_item(clause, "collname", count - 2)) : NULL;
    Name name =
        name_of(reader->arena, schema, node_string(list_item(clause, "collname", count - 1)));
    const RawType *declared = reader->project ? project_raw_collation(reader->project, name) : NULL;
    if (!declared)
        return parse_collation(reader->arena, clause, out, reader->err);
    if (declared->equivalent &&
        collation_open(reader->arena, declared->equivalent, out, reader->err))
        return true;
    fail_at(reader, field_position(clause), SQLSTATE_FEATURE_NOT_SUPPORTED,
            "collation \"%s\" does not have the rules of any built-in collation", name.display);
    error_hint(reader->err, "Leave the column out if no query needs it.");
    return false;
}

static bool read_collation(const ColumnReader *reader, const json_t *clause, Type *type)
{
    if (!clause)
        return true;
    if (collation_check_type(type->id, reader->err))
        return open_collation(reader, clause, &type->collation);
    reader->err->position = field_position(clause);
    return false;
}

static bool refuse_deferrable_key(const ColumnReader *reader, const json_t *constraint)
{
    fail_at(reader, field_position(constraint), SQLSTATE_FEATURE_NOT_SUPPORTED,
            "a source's primary key cannot be deferrable");
    error_detail(reader->err, "Within a transaction, two rows could have the same key.");
    error_hint(reader->err, "Declare no key here, and set REPLICA IDENTITY FULL upstream.");
    return false;
}

static bool set_primary_key(ColumnReader *reader, const json_t *constraint)
{
    if (reader->primary_key) {
        fail_at(reader, field_position(constraint), SQLSTATE_INVALID_DEFINITION,
                "multiple primary keys for source \"%s\" are not allowed",
                reader->source->name.display);
        error_hint(reader->err, "For a key of several columns, write PRIMARY KEY (a, b).");
        return false;
    }
    reader->primary_key = constraint;
    return !field_flag(constraint, "deferrable") || refuse_deferrable_key(reader, constraint);
}

static void add_key_column(ColumnReader *reader, size_t index)
{
    SourceDef *source = reader->source;
    *ARENA_PUSH(reader->arena, source->key, source->key_count) = index;
    source->schema.columns[index].nullable = false;
}

/*
 * Returns the expression if the constraint is GENERATED ALWAYS AS (...), and otherwise NULL. The
 * grammar has seen a CHECK there: see newer_syntax.c.
 */
static const char *generation_expression(const ColumnReader *reader, const json_t *constraint)
{
    const SqlTokens *tokens = &reader->tokens;
    DdlReader clause = { .at = tokens->items + token_index(reader, field_position(constraint)),
                         .end = tokens->items + tokens->count };
    clause.at += next_is(&clause, 0, "CONSTRAINT") ? 2 : 0;
    if (!skip_any(&clause, "GENERATED ALWAYS AS"))
        return NULL;
    const SqlToken *first = clause.at + 1, *last = parentheses_end(clause.at, clause.end) - 2;
    return arena_string(reader->arena, bytes_of(first->text.data, token_end(last) - first->offset));
}

/* An array of a domain has none of that domain's rules. */
static const DomainRules *domain_of(const ColumnReader *reader, Type type)
{
    for (size_t i = 0; reader->project && i < reader->project->domain_count; i++) {
        const DomainRules *domain = &reader->project->domains[i];
        if (domain->type == type.named && domain->type->base.id == type.id)
            return domain;
    }
    return NULL;
}

/* Reads the constraints of the column that was added last. */
static bool read_constraints(ColumnReader *reader, const json_t *definition)
{
    size_t index = reader->source->schema.count - 1;
    Column *column = &reader->source->schema.columns[index];
    ColumnOptions *options = &reader->source->column_options[index];
    const DomainRules *domain = domain_of(reader, column->type);
    options->sent_default = domain ? domain->sent_default : NULL;
    const json_t *previous = NULL;
    const json_t *says_null = NULL;
    for (size_t i = 0; list_item(definition, "constraints", i); i++) {
        const json_t *constraint = node_fields(list_item(definition, "constraints", i));
        if (field_is(constraint, "contype", "CONSTR_PRIMARY")) {
            if (!set_primary_key(reader, constraint))
                return false;
            add_key_column(reader, index);
        } else if (field_is(constraint, "contype", "CONSTR_NOTNULL") ||
                   field_is(constraint, "contype", "CONSTR_IDENTITY")) {
            column->nullable = false;
        } else if (field_is(constraint, "contype", "CONSTR_NULL")) {
            says_null = constraint;
        } else if (field_is(constraint, "contype", "CONSTR_DEFAULT")) {
            options->sent_default = ddl_sent_default(
                reader->arena, json_object_get(constraint, "raw_expr"), column->type);
        } else if (field_is(constraint, "contype", "CONSTR_CHECK") && !options->generated_as) {
            options->generated_as = generation_expression(reader, constraint);
        } else if (field_is(previous, "contype", "CONSTR_PRIMARY") &&
                   (field_is(constraint, "contype", "CONSTR_ATTR_DEFERRABLE") ||
                    field_is(constraint, "contype", "CONSTR_ATTR_DEFERRED"))) {
            return refuse_deferrable_key(reader, constraint);
        }
        previous = constraint;
    }
    if (says_null && !column->nullable)
        return fail_at(reader, field_position(says_null), SQLSTATE_SYNTAX_ERROR,
                       "conflicting NULL/NOT NULL declarations for column \"%s\"", column->name);
    column->nullable &= !domain || domain->nullable;
    return true;
}

static bool read_column(ColumnReader *reader, const json_t *definition)
{
    Schema *schema = &reader->source->schema;
    size_t position = field_position(definition);
    /* The name is taken from the token, because the grammar truncates a long name. */
    const SqlToken *token = &reader->tokens.items[token_index(reader, position)];
    Column column = { .name = ddl_token_name(reader->arena, token, reader->err), .nullable = true };
    if (!column.name)
        return false;
    if (find_column(schema, column.name) < schema->count)
        return fail_at(reader, position, SQLSTATE_DUPLICATE_COLUMN,
                       "column \"%s\" specified more than once", column.name);
    if (schema->count == DDL_MAX_COLUMNS)
        return fail_at(reader, position, SQLSTATE_LIMIT_EXCEEDED,
                       "a source can have at most %d columns", DDL_MAX_COLUMNS);
    if (!read_type(reader, json_object_get(definition, "typeName"), &column) ||
        !read_collation(reader, json_object_get(definition, "collClause"), &column.type))
        return false;
    *ARENA_PUSH(reader->arena, schema->columns, schema->count) = column;
    return read_constraints(reader, definition);
}

/* The names in PRIMARY KEY (a, b) have no positions, but they are every second token. */
static size_t key_position(const ColumnReader *reader, size_t nth)
{
    size_t i = token_index(reader, field_position(reader->primary_key));
    while (i < reader->tokens.count && !token_is(&reader->tokens.items[i], "("))
        i++;
    return reader->tokens.items[MIN(i + 1 + 2 * nth, reader->tokens.count - 1)].offset + 1;
}

static bool read_key_column(ColumnReader *reader, size_t nth, const char *name)
{
    const SourceDef *source = reader->source;
    size_t index = find_column(&source->schema, name);
    if (index == source->schema.count) {
        fail_at(reader, key_position(reader, nth), SQLSTATE_UNDEFINED_COLUMN,
                "column \"%s\" named in key does not exist", name);
        Suggestion suggestion = { .typed = name };
        for (size_t i = 0; i < source->schema.count; i++)
            suggestion_offer(&suggestion, source->schema.columns[i].name);
        suggestion_hint(&suggestion, reader->err);
        return false;
    }
    for (size_t i = 0; i < source->key_count; i++) {
        if (source->key[i] == index)
            return fail_at(reader, key_position(reader, nth), SQLSTATE_DUPLICATE_COLUMN,
                           "column \"%s\" appears twice in primary key constraint", name);
    }
    add_key_column(reader, index);
    return true;
}

static bool read_element(ColumnReader *reader, const json_t *element)
{
    if (node_as(element, "ColumnDef"))
        return read_column(reader, node_fields(element));
    const json_t *constraint = node_as(element, "Constraint");
    if (!constraint) {
        fail_at(reader, node_start(element), SQLSTATE_FEATURE_NOT_SUPPORTED,
                "a source cannot take its columns from another table");
        error_hint(reader->err, "List the columns.");
        return false;
    }
    return !field_is(constraint, "contype", "CONSTR_PRIMARY") ||
           set_primary_key(reader, constraint);
}

static bool check_key_types(const ColumnReader *reader)
{
    const SourceDef *source = reader->source;
    for (size_t i = 0; i < source->key_count; i++) {
        const Column *column = &source->schema.columns[source->key[i]];
        if (type_is_comparable(column->type.id) || type_is_carried(column->type.id))
            continue;
        fail_at(reader, field_position(reader->primary_key), SQLSTATE_UNDEFINED_OBJECT,
                "data type %s has no default operator class for access method \"btree\"",
                type_name(column->type.id));
        error_detail(reader->err, "Column \"%s\" has no equality, so it cannot be in a key.",
                     column->name);
        return false;
    }
    return true;
}

static bool read_elements(ColumnReader *reader, const json_t *create)
{
    reader->source->column_options = ARENA_NEW(
        reader->arena, ColumnOptions, json_array_size(json_object_get(create, "tableElts")));
    for (size_t i = 0; list_item(create, "tableElts", i); i++) {
        if (!read_element(reader, list_item(create, "tableElts", i)))
            return false;
    }
    if (reader->source->schema.count == 0) {
        fail_at(reader, 0, SQLSTATE_INVALID_DEFINITION, "a source needs at least one column");
        error_hint(reader->err, "List them as in CREATE TABLE: id int PRIMARY KEY, name text.");
        return false;
    }
    for (size_t i = 0; list_item(reader->primary_key, "keys", i); i++) {
        if (!read_key_column(reader, i, node_string(list_item(reader->primary_key, "keys", i))))
            return false;
    }
    return check_key_types(reader);
}

/* The text must not close the statement that it is put into. */
static bool check_enclosed(const ColumnReader *reader)
{
    int depth = 0;
    for (size_t i = 0; i < reader->tokens.count; i++) {
        const SqlToken *token = &reader->tokens.items[i];
        depth += token_is(token, "(") - token_is(token, ")");
        if (depth == 0 && token_is(token, ")"))
            return fail_at(reader, token->offset + 1, SQLSTATE_SYNTAX_ERROR,
                           "syntax error at or near \")\"");
    }
    return true;
}

bool ddl_parse_columns(Arena *arena, const Span *columns, const Project *project, SourceDef *source,
                       Error *err)
{
    Arena scratch = { 0 };
    ColumnReader reader = { .arena = arena, .project = project, .source = source, .err = err };
    Bytes sql = bytes_str(arena_printf(&scratch, PREFIX "%s" SUFFIX, columns->text));
    /* Scanned without the suffix, which the error for an unterminated quote would show. */
    bool scanned =
        parse_tokens(&scratch, bytes_of(sql.data, sql.len - strlen(SUFFIX)), &reader.tokens, err) &&
        check_enclosed(&reader);
    char *masked = arena_string(&scratch, sql);
    if (scanned)
        ddl_mask_newer_syntax(masked, &reader.tokens);
    json_t *statements = scanned ? parse_sql(bytes_str(masked), err) : NULL;
    bool ok = statements && read_elements(&reader, node_fields(json_array_get(statements, 0)));
    if (!statements && !err->hint && error_is(err, SQLSTATE_SYNTAX_ERROR))
        error_hint(err, "List the columns as in CREATE TABLE, with double quotes around a name "
                        "that is a keyword: id int PRIMARY KEY, \"order\" text.");
    json_decref(statements);
    arena_free(&scratch);
    if (ok)
        return true;
    err->position -= MIN(err->position, PREFIX_LEN);
    err->position = MIN(err->position, strlen(columns->text) + 1);
    span_explain_missing_space(columns, err);
    return span_locate_error(columns, err);
}
