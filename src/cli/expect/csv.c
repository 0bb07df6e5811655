/*
 * Reads CSV records. A quote is special only at the start of a field, so `5" disk` is read
 * unchanged.
 */
#include "csv.h"

#include "freshet/base/buf.h"

static bool is_line_end(uint8_t byte)
{
    return byte == '\r' || byte == '\n';
}

static bool next_is(const CsvReader *csv, char byte)
{
    return csv->rest.len && csv->rest.data[0] == (uint8_t)byte;
}

static bool at_end_of_field(const CsvReader *csv)
{
    return !csv->rest.len || is_line_end(csv->rest.data[0]) || next_is(csv, csv->separator);
}

static uint8_t take_counting_lines(CsvReader *csv)
{
    uint8_t byte = take_byte(&csv->rest);
    csv->lines_read += byte == '\n' || (byte == '\r' && !next_is(csv, '\n'));
    return byte;
}

static void take_spaces(CsvReader *csv, Buf *text)
{
    while (next_is(csv, ' ')) {
        take_byte(&csv->rest);
        if (!csv->trims)
            buf_put_byte(text, ' ');
    }
}

static bool take_quoted(CsvReader *csv, Buf *text, Error *err)
{
    take_byte(&csv->rest);
    for (;;) {
        if (!csv->rest.len)
            return error_set(err, SQLSTATE_SYNTAX_ERROR, "a quote is not closed");
        uint8_t byte = take_counting_lines(csv);
        if (byte == '"' && !next_is(csv, '"'))
            break;
        if (byte == '"')
            take_byte(&csv->rest);
        buf_put_byte(text, byte);
    }
    take_spaces(csv, text);
    if (at_end_of_field(csv))
        return true;
    error_fill(err, SQLSTATE_SYNTAX_ERROR, "text follows a field's closing quote");
    error_hint(err, "Within quotes, write a quote twice.");
    return false;
}

static bool take_field(CsvReader *csv, Buf *text, bool *is_quoted, Error *err)
{
    text->len = 0;
    take_spaces(csv, text);
    *is_quoted = next_is(csv, '"');
    if (*is_quoted)
        return take_quoted(csv, text, err);
    while (!at_end_of_field(csv))
        buf_put_byte(text, take_byte(&csv->rest));
    while (csv->trims && text->len && text->data[text->len - 1] == ' ')
        text->len--;
    return true;
}

void csv_skip_line(CsvReader *csv)
{
    for (size_t before = csv->lines_read; csv->rest.len && csv->lines_read == before;)
        take_counting_lines(csv);
}

bool csv_take_record(CsvReader *csv, Arena *arena, CsvRecord *out, Error *err)
{
    *out = (CsvRecord){ .line = csv->lines_read + 1 };
    Buf text = { 0 };
    bool ok;
    do {
        CsvField *field = ARENA_PUSH(arena, out->fields, out->field_count);
        ok = take_field(csv, &text, &field->is_quoted, err);
        field->text = bytes_of(arena_string(arena, bytes_of(buf_str(&text), text.len)), text.len);
    } while (ok && next_is(csv, csv->separator) && take_byte(&csv->rest));
    buf_free(&text);
    csv_skip_line(csv);
    return ok;
}
