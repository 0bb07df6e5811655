/* Writing a table's definition as SQL, however it was spelt. */
#include "ddl.h"

static void put_quoted(Buf *out, char quote, const char *text)
{
    buf_put_byte(out, (uint8_t)quote);
    for (; *text; text++) {
        if (*text == quote)
            buf_put_byte(out, (uint8_t)quote);
        buf_put_byte(out, (uint8_t)*text);
    }
    buf_put_byte(out, (uint8_t)quote);
}

static void put_name(Buf *out, const char *name)
{
    bool plain = !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")] && name[0] > '9' &&
                 strcmp(name, "as") != 0; /* the only keyword that ddl_parse takes for no name */
    if (plain)
        buf_put_str(out, name);
    else
        put_quoted(out, '"', name);
}

static void put_options(Buf *out, const Draft *draft)
{
    size_t written = 0;
    for (size_t i = 0; i < draft->option_count; i++) {
        const DraftOption *option = &draft->options[i];
        const char *name = option->name.text;
        if (!option->value.text || strcmp(name, "query") == 0 || strcmp(name, "schedule") == 0)
            continue;
        buf_printf(out, "%s%s = ", written++ ? ",\n      " : "\nWITH (", name);
        put_quoted(out, '\'', option->value.text);
    }
    if (written)
        buf_put_byte(out, ')');
}

const char *ddl_print_table(Arena *arena, const Draft *draft, const TableDef *table, Bytes query)
{
    Buf out = { 0 };
    buf_put_str(&out, "CREATE DYNAMIC TABLE ");
    if (strcmp(table->name.schema, "public") != 0) {
        put_name(&out, table->name.schema);
        buf_put_byte(&out, '.');
    }
    put_name(&out, table->name.name);
    for (size_t i = 0; i < draft->column_name_count; i++) {
        buf_put_str(&out, i ? ", " : " (");
        put_name(&out, draft->column_names[i].text);
    }
    if (draft->column_name_count)
        buf_put_byte(&out, ')');
    if (table->schedule_text) {
        buf_put_str(&out, "\nSCHEDULE ");
        put_quoted(&out, '\'', table->schedule_text);
    }
    put_options(&out, draft);
    buf_printf(&out, "\nAS %.*s;", BYTES_ARGS(query));
    const char *ddl = arena_string(arena, buf_bytes(&out));
    buf_free(&out);
    return ddl;
}
