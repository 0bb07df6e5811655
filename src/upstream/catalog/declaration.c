/*
 * Finds declarations that would misread events. One that is merely narrower than its column is not
 * among them, because a value that does not fit is refused when it comes.
 */
#include "declaration.h"

#include "freshet/cdc/debezium_types.h"

#define TYPES(id) (UINT64_C(1) << (id))
#define INTEGERS (TYPES(TYPE_INT2) | TYPES(TYPE_INT4) | TYPES(TYPE_INT8))
#define NUMBERS                                                                                    \
    (INTEGERS | TYPES(TYPE_FLOAT4) | TYPES(TYPE_FLOAT8) | TYPES(TYPE_NUMERIC) | TYPES(TYPE_MONEY))
#define TEXTS (TYPES(TYPE_TEXT) | TYPES(TYPE_VARCHAR) | TYPES(TYPE_BPCHAR) | TYPES(TYPE_CITEXT))
#define BITS (TYPES(TYPE_BIT) | TYPES(TYPE_VARBIT))

/*
 * For each upstream type, the declared types that keep its meaning. A type that is not listed is
 * sent as text, which any type reads rightly or refuses.
 */
static const uint64_t readers[TYPE_COUNT] = {
    [TYPE_BOOL] = TYPES(TYPE_BOOL) | INTEGERS | BITS,
    [TYPE_INT2] = NUMBERS | TYPES(TYPE_BOOL),
    [TYPE_INT4] = NUMBERS | TYPES(TYPE_BOOL),
    [TYPE_INT8] = NUMBERS | TYPES(TYPE_BOOL),
    [TYPE_FLOAT4] = NUMBERS,
    [TYPE_FLOAT8] = NUMBERS,
    [TYPE_NUMERIC] = NUMBERS,
    [TYPE_MONEY] = NUMBERS,
    [TYPE_BYTEA] = TYPES(TYPE_BYTEA),
    [TYPE_DATE] = TYPES(TYPE_DATE) | TYPES(TYPE_TIMESTAMP),
    [TYPE_TIME] = TYPES(TYPE_TIME) | TYPES(TYPE_INTERVAL),
    [TYPE_TIMETZ] = TYPES(TYPE_TIMETZ) | TYPES(TYPE_TIME),
    [TYPE_TIMESTAMP] = TYPES(TYPE_TIMESTAMP),
    [TYPE_TIMESTAMPTZ] = TYPES(TYPE_TIMESTAMPTZ) | TYPES(TYPE_TIMESTAMP),
    [TYPE_INTERVAL] = TYPES(TYPE_INTERVAL),
    [TYPE_BIT] = BITS | TEXTS | NUMBERS | TYPES(TYPE_BOOL) | TYPES(TYPE_BYTEA),
    [TYPE_VARBIT] = BITS | TEXTS | NUMBERS | TYPES(TYPE_BOOL) | TYPES(TYPE_BYTEA),
};

static bool can_read(const SourceDef *source, TypeId declared, TypeId upstream)
{
    if (type_is_carried(upstream) || type_is_carried(declared))
        return true;
    uint64_t allowed = readers[ELEMENT_OF(upstream)];
    if (!allowed)
        allowed = ~TYPES(TYPE_BYTEA);
    if (ELEMENT_OF(upstream) == TYPE_NUMERIC && source->decimal_handling == DECIMAL_STRING)
        allowed |= TEXTS;
    return type_is_array(declared) == type_is_array(upstream) &&
           (allowed & TYPES(ELEMENT_OF(declared)));
}

/* `consequence` ends the sentence. Returns false. */
static bool refuse_type(const Layout *layout, const Relation *relation, size_t index,
                        const char *consequence, Error *err)
{
    const Column *column = &layout->source->schema.columns[index];
    Buf declared = { 0 };
    type_format(column->type, &declared);
    error_fill(err, SQLSTATE_DATATYPE_MISMATCH,
               "column \"%s\" is declared as %s, but is %s in table %s%s", column->name,
               buf_str(&declared), relation->columns[index].upstream->type_text, relation->label,
               consequence);
    error_hint(err, "Declare the column as it is upstream.");
    buf_free(&declared);
    return false;
}

bool declaration_check_columns(const Layout *layout, Error *err)
{
    const SourceDef *source = layout->source;
    for (size_t n = 0; n < layout->relation_count; n++) {
        const Relation *relation = &layout->relations[n];
        for (size_t i = 0; i < source->schema.count; i++) {
            ColumnOptions options = source_column_options(source, i);
            const char *name = source->schema.columns[i].name;
            if (relation->columns[i].upstream || relation->columns[i].is_awaited ||
                options.optional || options.generated_as || options.origin != COLUMN_FROM_EVENT)
                continue;
            error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "table %s %s column \"%s\"", relation->label,
                       table_find_column(relation->table, name) ? "is published without" : "has no",
                       name);
            error_hint(err, "If it was renamed or dropped, do the same with ALTER SOURCE or in the "
                            "definition's file. Or list it in optional_columns.");
            return false;
        }
    }
    return true;
}

static bool key_covers(const SourceDef *source, const Relation *relation, const UniqueIndex *index)
{
    for (size_t i = 0; i < index->count; i++) {
        bool is_in_key = false;
        for (size_t n = 0; n < source->key_count; n++) {
            const CatalogColumn *column = relation->columns[source->key[n]].upstream;
            is_in_key |= column && strcmp(column->name, index->columns[i]) == 0;
        }
        if (!is_in_key)
            return false;
    }
    return true;
}

/*
 * The declared key is trusted where the database could not enforce it: in a table with no primary
 * key, and across partitions, whose primary key has to include the partitioning columns.
 */
static bool check_key(const SourceDef *source, const Relation *relation, Error *err)
{
    const CatalogTable *table = relation->table;
    if (source->key_count == 0 || !relation->key || table->parent || table->is_divided)
        return true;
    for (size_t i = 0; i < table->index_count; i++) {
        if (key_covers(source, relation, &table->indexes[i]))
            return true;
    }
    Buf columns = { 0 };
    for (size_t i = 0; i < relation->key->count; i++)
        buf_printf(&columns, "%s%s", i ? ", " : "", relation->key->columns[i]);
    error_fill(err, SQLSTATE_INVALID_DEFINITION,
               "the declared primary key is not unique in table %s, whose primary key is (%s)",
               relation->label, buf_str(&columns));
    error_hint(err, "Declare the primary key as it is upstream.");
    buf_free(&columns);
    return false;
}

bool declaration_check(const Layout *layout, Error *err)
{
    const SourceDef *source = layout->source;
    if (!declaration_check_columns(layout, err))
        return false;
    for (size_t n = 0; n < layout->relation_count; n++) {
        const Relation *relation = &layout->relations[n];
        for (size_t i = 0; i < source->schema.count; i++) {
            const CatalogColumn *upstream = relation->columns[i].upstream;
            if (upstream && !can_read(source, source->schema.columns[i].type.id, upstream->type.id))
                return refuse_type(layout, relation, i, "", err);
        }
        if (!check_key(source, relation, err))
            return false;
    }
    return true;
}

/* How the column would be read if it were declared as it is upstream. */
static WireType wire_upstream(const SourceDef *source, Type upstream, DatabaseKind database)
{
    SourceDef right = *source;
    right.schema = (Schema){ &(Column){ .type = upstream }, 1 };
    right.column_options = NULL;
    return wire_declared(&right, 0, database);
}

static const char *misreading(WireType declared, WireType right)
{
    if (declared.kind != right.kind)
        return NULL;
    if (right.kind == WIRE_DECIMAL && declared.scale != right.scale)
        return ", so its values would be read with the wrong scale";
    bool has_unit = right.kind == WIRE_TIME || right.kind == WIRE_TIMESTAMP;
    if (has_unit && !declared.unit_is_given && declared.unit != right.unit)
        return ", so its values would be read in the wrong unit";
    return NULL;
}

bool declaration_check_units(const Layout *layout, Error *err)
{
    const SourceDef *source = layout->source;
    for (size_t n = 0; n < layout->relation_count; n++) {
        const Relation *relation = &layout->relations[n];
        DatabaseKind database = relation->connection->driver->kind;
        for (size_t i = 0; i < source->schema.count; i++) {
            const CatalogColumn *upstream = relation->columns[i].upstream;
            const char *fault = upstream
                                    ? misreading(wire_declared(source, i, database),
                                                 wire_upstream(source, upstream->type, database))
                                    : NULL;
            if (fault)
                return refuse_type(layout, relation, i, fault, err);
        }
    }
    return true;
}
