/* Parses the fields of upstream rows, and fits them to their declared types. */
#include "events.h"

#include "freshet/base/memory.h"
#include "freshet/catalog/column_history.h"
#include "freshet/types/datetime.h"
#include "freshet/types/row.h"

#define US_PER_AVERAGE_MONTH (US_PER_DAY * 36525 / 1200)

void event_maker_free(EventMaker *maker)
{
    free(maker->row);
    free(maker->is_sent_whole);
    buf_free(&maker->encoded);
    arena_free(&maker->scratch);
}

const char *select_rows_sql(Arena *arena, const SourceDef *source, const Relation *relation,
                            const char *condition)
{
    Buf list = { 0 };
    for (size_t i = 0; i < source->schema.count; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", relation->columns[i].sql.sent);
    const char *sql = arena_printf(arena, "SELECT %s FROM %s t WHERE %s", buf_str(&list),
                                   relation->connection->driver->table_sql(arena, relation->table),
                                   condition ? condition : "true");
    buf_free(&list);
    return sql;
}

static bool has_calendar_part(Value value)
{
    return !value.null && (value_interval(value).days || value_interval(value).months);
}

Value upstream_flatten_interval(Value value, Arena *arena)
{
    if (!has_calendar_part(value))
        return value;
    Interval interval = value_interval(value);
    __int128 us = interval.us + (__int128)interval.days * US_PER_DAY +
                  (__int128)interval.months * US_PER_AVERAGE_MONTH;
    return us == (int64_t)us ? value_of_interval(arena, (Interval){ .us = (int64_t)us }) : value;
}

bool is_sent_flattened(const Relation *relation, size_t column)
{
    return relation->columns[column].sql.hashed_flat &&
           !relation->connection->connector.sends_exact_intervals;
}

static void allocate(EventMaker *maker)
{
    if (maker->row)
        return;
    maker->row = MEM_NEW(Value, maker->source->schema.count);
    maker->is_sent_whole = MEM_NEW(bool, maker->source->schema.count);
}

void event_maker_observe(EventMaker *maker, const Delta *mirror_rows)
{
    allocate(maker);
    for (size_t i = 0; i < maker->source->schema.count; i++) {
        bool is_interval = maker->source->schema.columns[i].type.id == TYPE_INTERVAL;
        for (size_t row = 0; !maker->is_sent_whole[i] && row < mirror_rows->count; row++) {
            Value value = mirror_rows->columns[i][row];
            maker->is_sent_whole[i] = is_interval ? has_calendar_part(value) : !value.null;
        }
    }
}

/* A keyless row must be just as its events are, or the next of them would not find it. */
static Value as_sent(EventMaker *maker, const Relation *relation, size_t index)
{
    Value value = maker->row[index];
    if (maker->is_sent_whole[index])
        return value;
    if (maker->source->key_count == 0 && relation->columns[index].sql.may_be_unsent)
        return VALUE_NULL;
    return is_sent_flattened(relation, index) ? upstream_flatten_interval(value, &maker->scratch)
                                              : value;
}

void put_row_identity(const SourceDef *source, const Value *row, Buf *out)
{
    if (source->key_count == 0)
        row_encode(&source->schema, row, out);
    for (size_t i = 0; i < source->key_count; i++) {
        size_t column = source->key[i];
        key_encode(type_for_identity(source->schema.columns[column].type), row[column], out);
    }
}

static bool read_value(EventMaker *maker, const Relation *relation, size_t index, Bytes field,
                       Error *err)
{
    const SourceDef *source = maker->source;
    const Column *column = &source->schema.columns[index];
    Value *out = &maker->row[index];
    *out = relation->columns[index].is_awaited ? source_column_history(source, index).old_value
                                               : VALUE_NULL;
    if (!field.data)
        return column->nullable || !relation->columns[index].upstream ||
               error_set(err, SQLSTATE_NOT_NULL_VIOLATION,
                         "null in a column that is declared NOT NULL");
    if (!relation->connection->driver->parse_value(source, index, field, &maker->scratch, out, err))
        return false;
    if (column->type.mod < 0)
        return true;
    Value sent = *out;
    return value_apply_typmod(column->type, false, &maker->scratch, out, err) &&
           (source->rounds_excess_digits || value_compare(column->type, sent, *out) == 0 ||
            error_set(err, SQLSTATE_DATA_EXCEPTION, "a value would be cut short to fit"));
}

bool event_maker_make(EventMaker *maker, const Relation *relation, const Bytes *fields,
                      Arena *arena, Event *out, Error *err)
{
    const SourceDef *source = maker->source;
    allocate(maker);
    arena_reset(&maker->scratch);
    for (size_t i = 0; i < source->schema.count; i++) {
        if (!read_value(maker, relation, i, fields[i], err)) {
            error_context(err, "column \"%s\" of table %s", source->schema.columns[i].name,
                          relation->label);
            error_hint(err, "Declare the column as it is upstream.");
            return false;
        }
        maker->row[i] = as_sent(maker, relation, i);
    }
    Buf *encoded = &maker->encoded;
    encoded->len = 0;
    row_encode(&source->schema, maker->row, encoded);
    *out = (Event){ .op = EVENT_INSERT, .row = arena_copy(arena, buf_bytes(encoded)) };
    encoded->len = 0;
    if (source->key_count)
        put_row_identity(source, maker->row, encoded);
    out->key = arena_copy(arena, buf_bytes(encoded));
    return true;
}
