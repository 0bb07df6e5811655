/* Both drivers keep their conversions as templates of SQL. */
#include "driver.h"

const char *sql_fill(Arena *arena, const char *template, const char *value)
{
    Buf sql = { 0 };
    for (; *template; template ++)
        buf_put_bytes(&sql, *template == '@' ? bytes_str(value) : bytes_of(template, 1));
    const char *text = arena_string(arena, buf_bytes(&sql));
    buf_free(&sql);
    return text;
}
