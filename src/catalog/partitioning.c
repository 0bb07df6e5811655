/* Checks a table's partition options against its columns. */
#include "freshet/catalog/partitioning.h"

#include "freshet/base/suggest.h"
#include "freshet/catalog/name.h"

static bool is_integer(TypeId type)
{
    return type == TYPE_INT2 || type == TYPE_INT4 || type == TYPE_INT8;
}

static const PartitionFormat *default_format(PartitionUnit unit)
{
    const PartitionFormat *format = partition_formats;
    while (format->unit != unit)
        format++;
    return format;
}

static bool check_format(const Partitioning *options, const PartitionKey *key, Error *err)
{
    const char *column = options->column.text;
    const PartitionFormat *format = key->format;
    if (!format) {
        if (!options->active.text && !options->retention.text && !options->hot.text)
            return true;
        error_fill(err, SQLSTATE_INVALID_DEFINITION,
                   "the age of a partition cannot be told from %s column \"%s\"",
                   type_name(key->type), column);
        error_hint(err, "Say how it spells time, as in partition_format = '%s'.",
                   is_integer(key->type) ? "YYYYMMDD" : "YYYY-MM-DD");
        return false;
    }
    const char *hint = NULL;
    if (key->type == TYPE_DATE && format->unit == BY_HOUR)
        hint = "Partition by a timestamp, or by day, month or year.";
    else if (key->type == TYPE_INT2 && format->unit != BY_YEAR)
        hint = "Cast the column to integer.";
    else if (is_integer(key->type) && strchr(format->mask, '-'))
        hint = "Use YYYY, YYYYMM, YYYYMMDD or YYYYMMDDHH24.";
    if (!hint)
        return true;
    error_fill(err, SQLSTATE_DATATYPE_MISMATCH, "%s column \"%s\" cannot hold the format %s",
               type_name(key->type), column, format->name);
    error_hint(err, "%s", hint);
    return false;
}

bool partition_key_init(const TableDef *table, TypeId type, PartitionKey *key, Error *err)
{
    const Partitioning *options = table->partitioning;
    *key = (PartitionKey){ type, options->format, table->zone };
    if (partition_key_is_range(key) && !key->format)
        key->format = default_format(BY_DAY);
    if (partition_key_is_range(key) || is_integer(type) ||
        (type >= TYPE_TEXT && type <= TYPE_BPCHAR))
        return check_format(options, key, err);
    error_fill(err, SQLSTATE_DATATYPE_MISMATCH,
               "the type of column \"%s\" cannot be partitioned by", options->column.text);
    error_hint(err, "Partition by a date, a timestamp, a timestamptz, a text or an integer.");
    return false;
}

static const Column *add_routing_column(Arena *arena, Partitioning *options, const Schema *schema,
                                        const char *name, Error *err)
{
    Suggestion nearest = { .typed = name };
    for (size_t i = 0; i < schema->count; i++) {
        if (strcmp(schema->columns[i].name, name) == 0) {
            *ARENA_PUSH(arena, options->routing_columns, options->routing_column_count) = i;
            return &schema->columns[i];
        }
        suggestion_offer(&nearest, schema->columns[i].name);
    }
    error_fill(err, SQLSTATE_UNDEFINED_COLUMN, "the table has no column \"%s\"", name);
    if (!suggestion_hint(&nearest, err))
        error_hint(err, "Name a column of the query's result.");
    return NULL;
}

bool partitioning_bind(Arena *arena, const TableDef *table, const Schema *schema, Error *err)
{
    Partitioning *options = table->partitioning;
    if (!options)
        return true;
    if (options->column.text) {
        const Column *column =
            add_routing_column(arena, options, schema, options->column.text, err);
        PartitionKey key;
        if (!column || !partition_key_init(table, column->type.id, &key, err))
            return span_locate_error(&options->column.place, err);
        options->key_type = key.type;
    }
    for (size_t i = 0; i < options->distribution_count; i++) {
        const Column *column =
            add_routing_column(arena, options, schema, options->distribution[i], err);
        if (!column)
            return span_locate_error(&options->distribution_place, err);
        if (!type_is_comparable(column->type.id)) {
            error_fill(err, SQLSTATE_DATATYPE_MISMATCH,
                       "cannot distribute by column \"%s\": %s has no hash function", column->name,
                       type_name(column->type.id));
            error_hint(err, "Cast it to jsonb or text, or choose another column.");
            return span_locate_error(&options->distribution_place, err);
        }
    }
    return true;
}

bool partitioning_may_differ_from_query(const Partitioning *partitioning)
{
    return partitioning && (partitioning->active.text || partitioning->retention.text);
}

void partitioning_layout(const Partitioning *partitioning, Buf *out)
{
    if (!partitioning)
        return;
    if (partitioning->column.text) {
        name_quote_part(partitioning->column.text, out);
        buf_printf(out, " as %s", partitioning->format ? partitioning->format->name : "it is");
    }
    for (size_t i = 0; i < partitioning->distribution_count; i++) {
        if (i == 0)
            buf_printf(out, "; %d buckets by", partitioning->buckets);
        buf_put_byte(out, ' ');
        name_quote_part(partitioning->distribution[i], out);
    }
}

bool partitioning_check_refresh(const TableDef *table, const char *column, const char *value,
                                Error *err)
{
    const Partitioning *options = table->partitioning;
    if (!options || !options->column.text) {
        error_fill(err, SQLSTATE_WRONG_OBJECT_TYPE, "table \"%s\" is not partitioned",
                   table->name.display);
        error_hint(err, "Refresh it without naming a partition.");
        return false;
    }
    if (column && strcmp(column, options->column.text) != 0)
        return error_set(err, SQLSTATE_UNDEFINED_COLUMN,
                         "table \"%s\" is partitioned by \"%s\", not by \"%s\"",
                         table->name.display, options->column.text, column);

    /* If only PostgreSQL knows the column's type, use the type that accepts the most values. */
    TypeId type = options->key_type ? options->key_type
                  : options->format ? TYPE_TIMESTAMPTZ
                                    : TYPE_TEXT;
    PartitionKey key = { type, options->format, table->zone };
    PartitionPeriod period;
    if (options->key_type && !partition_key_init(table, type, &key, err))
        return false;
    if (period_parse(&key, value, &period))
        return true;
    error_fill(err, SQLSTATE_INVALID_PARAMETER, "\"%.80s\" names no partition of table \"%s\"",
               value, table->name.display);
    if (key.format)
        error_hint(err, "Write it as %s.", key.format->name);
    return false;
}
