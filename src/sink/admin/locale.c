/* Reads a database's default collation, and a sample of how the server sorts with it. */
#include "probe_internal.h"

/*
 * Words that collation libraries and their versions sort differently. They are ASCII, which a
 * database in any encoding accepts.
 */
#define SAMPLE                                                                                     \
    "a|A|b|B|z|Z|aa|aA|Aa|ab|a b|a-b|a_b|a.b|a c|ch|cz|d|h|i|I|v|w|wa|vb|y|0|9|10|11|1-1|1a|1 a|"  \
    " a|-a|_a|.a|$a|+a|@a|~a"

/* The row is read through JSON because pg_database's columns differ between versions. */
bool locale_read(Pg *pg, Arena *arena, const DatabaseLocale **out, Error *err)
{
    static const char sql[] =
        "SELECT coalesce(d->>'datlocprovider', 'c') AS provider, datcollate, datctype,"
        "  coalesce(d->>'datlocale', d->>'daticulocale', '') AS locale,"
        "  coalesce(d->>'daticurules', '') AS rules,"
        "  (SELECT string_agg(word, chr(10) ORDER BY word)"
        "   FROM unnest(string_to_array('" SAMPLE "', '|')) word) AS sample "
        "FROM pg_database, to_jsonb(pg_database) d WHERE datname = current_database()";
    if (!pg_run(pg, sql, err))
        return false;
    DatabaseLocale locale = { .provider = pg_text(pg, 0, "provider"),
                              .collate = pg_text(pg, 0, "datcollate"),
                              .ctype = pg_text(pg, 0, "datctype"),
                              .locale = pg_text(pg, 0, "locale"),
                              .rules = pg_text(pg, 0, "rules"),
                              .sorted_sample = pg_text(pg, 0, "sample") };
    *out = database_locale_copy(arena, &locale);
    return true;
}
