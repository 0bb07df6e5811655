/* Turns names and values into pieces of SQL and into parameters. None of this needs a server. */
#include "freshet/pg/pg.h"

const char *pg_number(Pg *pg, int64_t number)
{
    return arena_printf(&pg->arena, "%lld", (long long)number);
}

/*
 * Puts `text` between `opening` and the last character of `opening`, and doubles each character
 * that is in `special`.
 */
static const char *quote(Pg *pg, const char *opening, const char *text, const char *special)
{
    Buf quoted = { 0 };
    buf_put_str(&quoted, opening);
    for (; *text; text++) {
        if (strchr(special, *text))
            buf_put_byte(&quoted, (uint8_t)*text);
        buf_put_byte(&quoted, (uint8_t)*text);
    }
    buf_put_byte(&quoted, (uint8_t)opening[strlen(opening) - 1]);
    const char *copy = arena_string(&pg->arena, buf_bytes(&quoted));
    buf_free(&quoted);
    return copy;
}

const char *pg_identifier(Pg *pg, const char *name)
{
    return quote(pg, "\"", name, "\"");
}

const char *pg_literal(Pg *pg, const char *text)
{
    return quote(pg, "E'", text, "'\\");
}

const char *pg_qualified(Pg *pg, const char *schema, const char *name)
{
    return arena_printf(&pg->arena, "%s.%s", pg_identifier(pg, schema), pg_identifier(pg, name));
}

void pg_put_field(Buf *out, Bytes contents)
{
    buf_put_be32(out, (uint32_t)contents.len);
    buf_put_bytes(out, contents);
}

void pg_array_begin(Buf *out, uint32_t element_type)
{
    /* The number of dimensions, whether there are NULLs, the type, the length, the lower bound. */
    const uint32_t header[] = { 1, 0, element_type, 0, 1 };
    out->len = 0;
    for (size_t i = 0; i < COUNT_OF(header); i++)
        buf_put_be32(out, header[i]);
}

void pg_array_end(Buf *out, uint32_t length)
{
    buf_patch_be32(out, 3 * sizeof(uint32_t), length);
}
