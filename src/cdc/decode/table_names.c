/* Identifies a table by the names of its connector, its database, its schema and itself. */
#include "table_names.h"

#include <ctype.h>

#include "freshet/base/hash.h"

void table_names_free(TableNames *names)
{
    buf_free(&names->last_fields);
    arena_free(&names->arena);
}

void table_names_inherit(TableNames *names, const TableNames *original)
{
    for (size_t i = 0; i < original->count; i++)
        *ARENA_PUSH(&names->arena, names->tables, names->count) = original->tables[i];
}

uint64_t collection_hash(const char *name)
{
    return hash_bytes(bytes_str(name), 0) | 1;
}

static uint64_t hash_connector(Bytes name)
{
    return hash_bytes(name, 0);
}

bool upstream_table_names_connector(const UpstreamTable *table)
{
    return table->server != hash_connector(bytes_str(""));
}

static Bytes text_of(Scalar field)
{
    return field.kind == SCALAR_TEXT ? field.text : (Bytes){ 0 };
}

static bool is_last(const TableNames *names, const Scalar *fields)
{
    Bytes last = buf_bytes(&names->last_fields);
    for (EnvelopeField field = FIELD_SERVER; field <= FIELD_TABLE; field++) {
        if (!bytes_equal(take_sized(&last), text_of(fields[field])))
            return false;
    }
    return true;
}

/* Ignores case if there is no schema: MySQL spells the names in a TRUNCATE as the statement did. */
static uint64_t hash_name(const Scalar *fields, EnvelopeField field, uint64_t seed, Arena *arena)
{
    Bytes name = arena_copy(arena, text_of(fields[field]));
    for (size_t i = 0; text_of(fields[FIELD_SCHEMA]).len == 0 && i < name.len; i++)
        ((uint8_t *)name.data)[i] = (uint8_t)tolower(name.data[i]);
    return hash_bytes(name, seed);
}

static UpstreamTable *add_table(TableNames *names, const Scalar *fields, uint64_t spelling)
{
    Arena *arena = &names->arena;
    Buf name = { 0 };
    size_t short_start = 0;
    for (EnvelopeField field = FIELD_DATABASE; field <= FIELD_TABLE; field++) {
        if (field == FIELD_SCHEMA && text_of(fields[field]).len && name.len)
            short_start = name.len + 1;
        if (text_of(fields[field]).len)
            buf_printf(&name, "%s%s", name.len ? "." : "", wire_label(fields[field].text, arena));
    }
    UpstreamTable *table = ARENA_NEW(arena, UpstreamTable, 1);
    *table = (UpstreamTable){ .spelling = spelling,
                              .server = hash_connector(text_of(fields[FIELD_SERVER])),
                              .name = arena_string(arena, buf_bytes(&name)) };
    table->database = hash_name(fields, FIELD_DATABASE, table->server, arena);
    uint64_t schema = hash_name(fields, FIELD_SCHEMA, table->database, arena);
    table->id = hash_name(fields, FIELD_TABLE, schema, arena) | 1;
    table->short_name = table->name + short_start;
    table->collections[0] = collection_hash(table->name);
    table->collections[1] = collection_hash(table->short_name);
    buf_free(&name);
    return *ARENA_PUSH(arena, names->tables, names->count) = table;
}

static const UpstreamTable *find_table(TableNames *names, const Scalar *fields)
{
    names->last_fields.len = 0;
    for (EnvelopeField field = FIELD_SERVER; field <= FIELD_TABLE; field++)
        buf_put_sized(&names->last_fields, text_of(fields[field]));
    uint64_t spelling = hash_bytes(buf_bytes(&names->last_fields), 0);
    for (size_t i = 0; i < names->count; i++) {
        if (names->tables[i]->spelling == spelling)
            return names->tables[i];
    }
    return names->count < UPSTREAM_TABLES_MAX ? add_table(names, fields, spelling) : NULL;
}

bool table_names_read(TableNames *names, const Scalar *fields, Event *out, Error *err)
{
    if (text_of(fields[FIELD_TABLE]).len == 0)
        return true;
    if (!is_last(names, fields))
        names->last = find_table(names, fields);
    out->table = names->last;
    return out->table ||
           error_set(err, SQLSTATE_LIMIT_EXCEEDED, "the topic has events of more than %d tables",
                     UPSTREAM_TABLES_MAX);
}
