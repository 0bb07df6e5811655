/* Writes spooled rows as text. */
#include "text_rows.h"

#include "freshet/types/row.h"

/* Rows with `freshet_key` in front. */
typedef struct KeyedRows {
    Schema schema;
    Value *row;
    Bytes records;
    Arena arena;
    Buf text;
} KeyedRows;

static void rows_open(KeyedRows *rows, const Schema *schema, Bytes records)
{
    *rows = (KeyedRows){ .schema.count = schema->count + 1, .records = records };
    rows->row = ARENA_NEW(&rows->arena, Value, rows->schema.count);
    rows->schema.columns = ARENA_NEW(&rows->arena, Column, rows->schema.count);
    rows->schema.columns[0].type = type_of(TYPE_BYTEA);
    memcpy(rows->schema.columns + 1, schema->columns, schema->count * sizeof(Column));
}

static bool rows_next(KeyedRows *rows)
{
    if (!rows->records.len)
        return false;
    rows->row[0] = value_of_bytes(take_sized(&rows->records));
    Schema values = { rows->schema.columns + 1, rows->schema.count - 1 };
    row_decode(&values, take_sized(&rows->records), rows->row + 1);
    return true;
}

static void rows_close(KeyedRows *rows)
{
    arena_free(&rows->arena);
    buf_free(&rows->text);
}

/* Puts a backslash before each of the `special` characters. */
static void put_escaped(Buf *out, Bytes text, const char *special)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.data[i];
        bool is_special = strchr(special, c);
        if (is_special)
            buf_put_byte(out, '\\');
        buf_put_byte(out, !is_special ? c : c == '\n' ? 'n' : c == '\r' ? 'r' : c);
    }
}

void text_rows_put_lines(const Schema *schema, Bytes records, Buf *out)
{
    KeyedRows rows;
    for (rows_open(&rows, schema, records); rows_next(&rows); buf_put_byte(out, '\n')) {
        for (size_t i = 0; i < rows.schema.count; i++) {
            buf_put_str(out, i ? "\t" : "");
            if (rows.row[i].null) {
                buf_put_str(out, "\\N");
                continue;
            }
            rows.text.len = 0;
            value_format(rows.schema.columns[i].type, rows.row[i], NULL, &rows.text);
            put_escaped(out, buf_bytes(&rows.text), "\\\t\n\r");
        }
    }
    rows_close(&rows);
}

void text_rows_put_array(const Schema *schema, Bytes records, Buf *out)
{
    KeyedRows rows;
    rows_open(&rows, schema, records);
    buf_put_byte(out, '{');
    for (const char *opening = "\""; rows_next(&rows); opening = ",\"") {
        rows.text.len = 0;
        row_format(&rows.schema, rows.row, NULL, &rows.text);
        buf_put_str(out, opening);
        put_escaped(out, buf_bytes(&rows.text), "\\\"");
        buf_put_byte(out, '"');
    }
    buf_put_byte(out, '}');
    rows_close(&rows);
}

bool text_rows_begin(Pg *pg, Error *err)
{
    return pg_run(pg, "SET LOCAL lc_monetary = 'C'", err);
}

bool text_rows_end(Pg *pg, Error *err)
{
    return pg_run(pg, "SET LOCAL lc_monetary TO DEFAULT", err);
}
