/* Prints a definition as SQL, whether it came from SQL or from a .conf file. */
#include "ddl_internal.h"
#include "freshet/sql/statement.h"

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
                 strcmp(name, "as") != 0; /* the only keyword that a statement refuses as a name */
    if (plain)
        buf_put_str(out, name);
    else
        put_quoted(out, '"', name);
}

static bool has_own_clause(const char *option)
{
    return strcmp(option, "query") == 0 || strcmp(option, "columns") == 0 ||
           strcmp(option, "schedule") == 0;
}

static void put_options(Buf *out, const RawDef *raw_def)
{
    size_t written = 0;
    for (size_t i = 0; i < raw_def->option_count; i++) {
        const RawOption *option = &raw_def->options[i];
        if (!option->value.text || has_own_clause(option->name.text))
            continue;
        buf_put_str(out, written++ ? ",\n      " : "\nWITH (");
        put_name(out, option->name.text);
        buf_put_str(out, " = ");
        put_quoted(out, '\'', option->value.text);
    }
    if (written)
        buf_put_byte(out, ')');
}

void ddl_put_name(Buf *out, Name name)
{
    if (strcmp(name.schema, "public") != 0) {
        put_name(out, name.schema);
        buf_put_byte(out, '.');
    }
    put_name(out, name.name);
}

/*
 * An option's text from its first token to its last. A final comment or semicolon is left out,
 * since it would cut off what is printed after it.
 */
static Bytes body_of(Arena *arena, const RawDef *raw_def, const char *option)
{
    Bytes text = bytes_str(raw_def_option(raw_def, option)->value.text);
    SqlTokens tokens;
    Error ignored = { 0 };
    if (!parse_tokens(arena, text, &tokens, &ignored) || tokens.count == 0) {
        error_clear(&ignored);
        return text;
    }
    const SqlToken *first = tokens.items;
    const SqlToken *last = first + tokens.count - 1;
    while (last > first && token_is(last, ";"))
        last--;
    return bytes_of(first->text.data, last->offset + last->text.len - first->offset);
}

static void put_table(Buf *out, Arena *arena, const RawDef *raw_def)
{
    buf_put_str(out, "CREATE DYNAMIC TABLE ");
    ddl_put_name(out, raw_def->name);
    for (size_t i = 0; i < raw_def->column_name_count; i++) {
        buf_put_str(out, i ? ", " : " (");
        put_name(out, raw_def->column_names[i].text);
    }
    if (raw_def->column_name_count)
        buf_put_byte(out, ')');
    const RawOption *schedule = raw_def_option(raw_def, "schedule");
    if (schedule) {
        buf_put_str(out, "\nSCHEDULE ");
        put_quoted(out, '\'', schedule->value.text);
    }
    put_options(out, raw_def);
    Bytes query = body_of(arena, raw_def, "query");
    buf_printf(out, "\nAS %.*s%s", BYTES_ARGS(query), raw_def->no_data ? "\nWITH NO DATA" : "");
}

static void put_source(Buf *out, Arena *arena, const RawDef *raw_def)
{
    buf_put_str(out, "CREATE SOURCE ");
    ddl_put_name(out, raw_def->name);
    Bytes columns = body_of(arena, raw_def, "columns");
    buf_printf(out, " (%.*s)", BYTES_ARGS(columns));
    put_options(out, raw_def);
}

const char *ddl_print(Arena *arena, const RawDef *raw_def)
{
    Buf out = { 0 };
    Arena scratch = { 0 };
    (raw_def->kind == DEF_TABLE ? put_table : put_source)(&out, &scratch, raw_def);
    buf_put_byte(&out, ';');
    const char *ddl = arena_string(arena, buf_bytes(&out));
    buf_free(&out);
    arena_free(&scratch);
    return ddl;
}

const char *ddl_print_type(Arena *arena, const RawType *type)
{
    Buf out = { 0 };
    buf_printf(&out, "CREATE %s ",
               type->kind == RAW_DOMAIN      ? "DOMAIN"
               : type->kind == RAW_COLLATION ? "COLLATION"
                                             : "TYPE");
    ddl_put_name(&out, type->name);
    if (type->kind == RAW_ENUM) {
        buf_put_str(&out, " AS ENUM (");
        for (size_t i = 0; i < type->label_count; i++) {
            buf_put_str(&out, i ? ", " : "");
            put_quoted(&out, '\'', type->labels[i]);
        }
        buf_put_str(&out, ");");
    } else {
        buf_printf(&out, " %s%s;", type->kind == RAW_DOMAIN ? "AS " : "", type->body.text);
    }
    const char *ddl = arena_string(arena, buf_bytes(&out));
    buf_free(&out);
    return ddl;
}

const char *ddl_print_table(Arena *arena, const RawDef *raw_def, const TableDef *table)
{
    RawDef with_schedule = *raw_def;
    if (!raw_def_option(raw_def, "schedule"))
        raw_def_set_option(arena, &with_schedule, "schedule", table->schedule_text);
    return ddl_print(arena, &with_schedule);
}
