/* Parses a schema's JSON into a tree whose strings point into that JSON. */
#include "freshet/cdc/avro_schema.h"

#include "freshet/base/memory.h"

typedef struct SchemaParser {
    Arena *arena;
    json_t *names; /* full name -> index in `named` */
    const AvroType **named;
    size_t named_count;
    Error *err;
} SchemaParser;

static const char *const kind_names[] = {
    [AVRO_KIND_NULL] = "null",     [AVRO_KIND_BOOLEAN] = "boolean", [AVRO_KIND_INT] = "int",
    [AVRO_KIND_LONG] = "long",     [AVRO_KIND_FLOAT] = "float",     [AVRO_KIND_DOUBLE] = "double",
    [AVRO_KIND_BYTES] = "bytes",   [AVRO_KIND_STRING] = "string",   [AVRO_KIND_FIXED] = "fixed",
    [AVRO_KIND_ENUM] = "enum",     [AVRO_KIND_ARRAY] = "array",     [AVRO_KIND_MAP] = "map",
    [AVRO_KIND_RECORD] = "record",
};

static const char *string_member(json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static bool refuse(SchemaParser *parser, const char *cause)
{
    return error_set(parser->err, SQLSTATE_DATA_EXCEPTION, "%s", cause);
}

static bool refuse_depth(SchemaParser *parser)
{
    return error_set(parser->err, SQLSTATE_TOO_COMPLEX, "its types nest more than %d deep",
                     AVRO_MAX_DEPTH);
}

static const char *qualify(SchemaParser *parser, Bytes space, const char *name)
{
    if (space.len == 0 || strchr(name, '.'))
        return name;
    return arena_printf(parser->arena, "%.*s.%s", BYTES_ARGS(space), name);
}

static const AvroType *find_named(SchemaParser *parser, Bytes space, const char *name)
{
    json_t *index = json_object_get(parser->names, qualify(parser, space, name));
    if (!index)
        index = json_object_get(parser->names, name);
    const AvroType *type = index ? parser->named[json_integer_value(index)] : NULL;
    if (!type)
        error_fill(parser->err, SQLSTATE_UNDEFINED_OBJECT, "type \"%.200s\" is not defined", name);
    else if (type->depth == 0)
        error_fill(parser->err, SQLSTATE_FEATURE_NOT_SUPPORTED, "type \"%.200s\" contains itself",
                   name);
    return type && type->depth ? type : NULL;
}

/* Changes `space` to the namespace of the type's own members. */
static bool define(SchemaParser *parser, AvroType *type, Bytes *space)
{
    enum { MAX_NAME_BYTES = 1024 };
    const char *name = string_member(type->properties, "name");
    const char *own_space = string_member(type->properties, "namespace");
    if (own_space)
        *space = bytes_str(own_space);
    if (!name || !*name || space->len + strlen(name) > MAX_NAME_BYTES)
        return refuse(parser, "a record, an enum or a fixed needs a name of 1 to 1024 bytes");
    type->name = qualify(parser, *space, name);
    const char *dot = strrchr(type->name, '.');
    *space = bytes_of(type->name, dot ? (size_t)(dot - type->name) : 0);
    json_object_set_new_nocheck(parser->names, type->name,
                                json_integer((json_int_t)parser->named_count));
    *ARENA_PUSH(parser->arena, parser->named, parser->named_count) = type;
    return true;
}

static const AvroType *parse_type(SchemaParser *parser, json_t *json, Bytes space, size_t level);

static bool parse_members(SchemaParser *parser, AvroType *type, json_t *list, Bytes space,
                          size_t level)
{
    if (!json_is_array(list))
        return refuse(parser, "a record needs a list of fields, and an enum one of symbols");
    type->count = json_array_size(list);
    type->members = ARENA_NEW(parser->arena, AvroMember, type->count);
    for (size_t i = 0; i < type->count; i++) {
        AvroMember *member = &type->members[i];
        json_t *json = json_array_get(list, i);
        if (type->kind != AVRO_KIND_UNION) {
            member->name =
                json_is_string(json) ? json_string_value(json) : string_member(json, "name");
            if (!member->name)
                return refuse(parser, "a field or a symbol has no name");
            member->default_value = json_object_get(json, "default");
            json = json_object_get(json, "type");
        }
        if (type->kind == AVRO_KIND_ENUM)
            continue;
        member->type = parse_type(parser, json, space, level + 1);
        if (!member->type)
            return false;
        if (type->kind == AVRO_KIND_UNION && member->type->kind == AVRO_KIND_UNION)
            return refuse(parser, "a union holds a union");
    }
    return true;
}

static bool parse_items(SchemaParser *parser, AvroType *type, Bytes space, size_t level)
{
    bool is_array = type->kind == AVRO_KIND_ARRAY;
    json_t *items = json_object_get(type->properties, is_array ? "items" : "values");
    type->count = 1;
    type->members = ARENA_NEW(parser->arena, AvroMember, 1);
    type->members->type = parse_type(parser, items, space, level + 1);
    if (!type->members->type)
        return false;
    /* Otherwise a few bytes of input could stand for any number of items. */
    return !is_array || !type->members->type->is_empty ||
           refuse(parser, "an array's items take no bytes");
}

static bool parse_contents(SchemaParser *parser, AvroType *type, json_t *json, Bytes space,
                           size_t level)
{
    switch (type->kind) {
    case AVRO_KIND_UNION:
        return parse_members(parser, type, json, space, level);
    case AVRO_KIND_RECORD:
    case AVRO_KIND_ENUM: {
        json_t *list = json_object_get(json, type->kind == AVRO_KIND_ENUM ? "symbols" : "fields");
        return define(parser, type, &space) && parse_members(parser, type, list, space, level);
    }
    case AVRO_KIND_ARRAY:
    case AVRO_KIND_MAP:
        return parse_items(parser, type, space, level);
    case AVRO_KIND_FIXED: {
        json_t *size = json_object_get(json, "size");
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return refuse(parser, "a fixed needs a size");
        type->count = (size_t)json_integer_value(size);
        return define(parser, type, &space);
    }
    default:
        return true;
    }
}

static bool measure(SchemaParser *parser, AvroType *type)
{
    type->depth = type->types = 1;
    type->is_empty = type->kind == AVRO_KIND_NULL || type->kind == AVRO_KIND_RECORD ||
                     (type->kind == AVRO_KIND_FIXED && type->count == 0);
    for (size_t i = 0; type->kind >= AVRO_KIND_ARRAY && i < type->count; i++) {
        const AvroType *member = type->members[i].type;
        type->depth = MAX(type->depth, member->depth + 1);
        type->types += member->types;
        type->is_empty &= member->is_empty;
    }
    if (type->types > AVRO_MAX_TYPES)
        return error_set(parser->err, SQLSTATE_TOO_COMPLEX, "it expands to more than %d types",
                         AVRO_MAX_TYPES);
    return type->depth <= AVRO_MAX_DEPTH || refuse_depth(parser);
}

static const AvroType *parse_type(SchemaParser *parser, json_t *json, Bytes space, size_t level)
{
    if (level > AVRO_MAX_DEPTH) {
        refuse_depth(parser);
        return NULL;
    }
    size_t kind = AVRO_KIND_UNION;
    if (!json_is_array(json)) {
        const char *name =
            json_is_string(json) ? json_string_value(json) : string_member(json, "type");
        if (!name) {
            refuse(parser, "a type must be a name, a list, or an object with a \"type\"");
            return NULL;
        }
        for (kind = 0; kind < COUNT_OF(kind_names) && strcmp(kind_names[kind], name) != 0;)
            kind++;
        if (kind == COUNT_OF(kind_names) || (kind > AVRO_KIND_STRING && json_is_string(json)))
            return find_named(parser, space, name);
    }
    AvroType *type = ARENA_NEW(parser->arena, AvroType, 1);
    *type = (AvroType){ .kind = (AvroKind)kind, .properties = json };
    return parse_contents(parser, type, json, space, level) && measure(parser, type) ? type : NULL;
}

AvroSchema *avro_schema_new(json_t *parts, Error *err)
{
    AvroSchema *schema = MEM_NEW(AvroSchema, 1);
    schema->parts = json_incref(parts);
    SchemaParser parser = { .arena = &schema->arena, .names = json_object(), .err = err };
    size_t done = 0;
    do
        schema->root = parse_type(&parser, json_array_get(parts, done), (Bytes){ 0 }, 1);
    while (schema->root && ++done < json_array_size(parts));
    json_decref(parser.names);
    if (schema->root)
        return schema;
    error_context(err, "invalid Avro schema");
    avro_schema_free(schema);
    return NULL;
}

json_t *avro_schema_load(Bytes text, Error *err)
{
    if (text.len > (size_t)AVRO_MAX_SCHEMA_MB << 20) {
        error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "the Avro schema is larger than %d MB",
                   AVRO_MAX_SCHEMA_MB);
        return NULL;
    }
    /* The default of a decimal or of bytes is a string that can hold \u0000. */
    json_error_t failure;
    json_t *json = json_loadb(text.len ? (const char *)text.data : "", text.len,
                              JSON_DECODE_ANY | JSON_ALLOW_NUL, &failure);
    if (!json)
        error_fill(err, SQLSTATE_DATA_EXCEPTION, "the Avro schema is not valid JSON, at byte %d",
                   failure.position);
    return json;
}

AvroSchema *avro_schema_parse(Bytes text, Error *err)
{
    json_t *json = avro_schema_load(text, err);
    if (!json)
        return NULL;
    json_t *parts = json_pack("[o]", json);
    AvroSchema *schema = avro_schema_new(parts, err);
    json_decref(parts);
    return schema;
}

void avro_schema_free(AvroSchema *schema)
{
    if (!schema)
        return;
    json_decref(schema->parts);
    arena_free(&schema->arena);
    free(schema);
}

const AvroType *avro_without_null(const AvroType *type)
{
    if (type->kind != AVRO_KIND_UNION || type->count == 0 || type->count > 2)
        return type;
    const AvroType *first = type->members[0].type, *last = type->members[type->count - 1].type;
    if (first->kind == AVRO_KIND_NULL || type->count == 1)
        return last;
    return last->kind == AVRO_KIND_NULL ? first : type;
}
