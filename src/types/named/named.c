/* Makes enums, domains and carried types, and keeps sets of them. */
#include "freshet/types/named.h"

#include <stdlib.h>

#include "types/type_class.h"

#define SQLSTATE_DUPLICATE_OBJECT "42710"

/* A plain name needs no quotes, unless it stands where it could be taken for a keyword. */
static void put_name(Buf *out, const char *name, bool may_be_keyword)
{
    if (!may_be_keyword && name[0] >= '_' &&
        !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")]) {
        buf_put_str(out, name);
        return;
    }
    buf_put_byte(out, '"');
    for (; *name; name++) {
        if (*name == '"')
            buf_put_byte(out, '"');
        buf_put_byte(out, (uint8_t)*name);
    }
    buf_put_byte(out, '"');
}

static NamedType *named_new(Arena *arena, NamedKind kind, const char *schema, const char *name)
{
    NamedType *named = ARENA_NEW(arena, NamedType, 1);
    named->kind = kind;
    named->schema = schema ? arena_strdup(arena, schema) : NULL;
    named->name = arena_strdup(arena, name);
    bool is_plain = !schema || strcmp(schema, "public") == 0;
    named->display = is_plain ? named->name : arena_printf(arena, "%s.%s", schema, name);
    named->modifiers = "";
    Buf sql = { 0 };
    if (schema) {
        put_name(&sql, schema, !is_plain);
        buf_put_byte(&sql, '.');
    }
    put_name(&sql, name, !schema && (!name_is_known_type(name) || strcmp(name, "char") == 0));
    named->sql = arena_string(arena, buf_bytes(&sql));
    buf_free(&sql);
    return named;
}

static int compare_labels(const void *a, const void *b, void *labels)
{
    const char *const *list = labels;
    return strcmp(list[*(const uint32_t *)a], list[*(const uint32_t *)b]);
}

static Type enum_new(Arena *arena, const char *schema, const char *name, const char *const *labels,
                     size_t count)
{
    const char **copies = ARENA_NEW(arena, const char *, count + 1);
    uint32_t *by_text = ARENA_NEW(arena, uint32_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        copies[i] = arena_strdup(arena, labels[i]);
        by_text[i] = (uint32_t)i;
    }
    qsort_r(by_text, count, sizeof *by_text, compare_labels, (void *)copies);
    NamedType *named = named_new(arena, NAMED_ENUM, schema ? schema : "public", name);
    named->labels = copies;
    named->label_count = count;
    named->by_text = by_text;
    return (Type){ .id = TYPE_ENUM, .mod = -1, .named = named };
}

bool type_new_enum(Arena *arena, const char *schema, const char *name, const char *const *labels,
                   size_t label_count, Type *out, Error *err)
{
    *out = enum_new(arena, schema, name, labels, label_count);
    const uint32_t *by_text = out->named->by_text;
    for (size_t i = 1; i < label_count; i++) {
        if (strcmp(labels[by_text[i - 1]], labels[by_text[i]]) == 0)
            return error_set(err, SQLSTATE_DUPLICATE_OBJECT, "enum %s has the label \"%s\" twice",
                             out->named->display, labels[by_text[i]]);
    }
    return true;
}

Type type_with_renames(Arena *arena, Type type, const LabelRename *renames, size_t count)
{
    LabelRename *copies = ARENA_NEW(arena, LabelRename, count + 1);
    for (size_t i = 0; i < count; i++)
        copies[i] = (LabelRename){ arena_strdup(arena, renames[i].from),
                                   arena_strdup(arena, renames[i].to) };
    NamedType *named = arena_memdup(arena, type.named, sizeof *named);
    named->renames = copies;
    named->rename_count = count;
    type.named = named;
    return type;
}

Type type_new_domain(Arena *arena, const char *schema, const char *name, Type base,
                     bool constrained)
{
    NamedType *named = named_new(arena, NAMED_DOMAIN, schema ? schema : "public", name);
    named->base = base;
    named->constrained = constrained || (base.named && base.named->constrained);
    base.named = named;
    return base;
}

Type type_new_carried(Arena *arena, const char *schema, const char *name, const char *modifiers)
{
    NamedType *named = named_new(arena, NAMED_CARRIED, schema, name);
    if (modifiers)
        named->modifiers = arena_strdup(arena, modifiers);
    return (Type){ .id = TYPE_CARRIED, .mod = -1, .named = named };
}

static Type citext_new(Arena *arena, const Collation *folding)
{
    NamedType *named = named_new(arena, NAMED_CITEXT, NULL, "citext");
    named->sql = named->name;
    named->folding = folding;
    return (Type){ .id = TYPE_CITEXT, .mod = -1, .named = named };
}

static Type copy_definition(Arena *arena, const NamedType *n)
{
    if (n->kind == NAMED_ENUM)
        return type_with_renames(arena,
                                 enum_new(arena, n->schema, n->name, n->labels, n->label_count),
                                 n->renames, n->rename_count);
    if (n->kind == NAMED_DOMAIN)
        return type_new_domain(arena, n->schema, n->name, type_copy(arena, n->base),
                               n->constrained);
    if (n->kind == NAMED_CARRIED)
        return type_new_carried(arena, n->schema, n->name, n->modifiers);
    return citext_new(arena, n->folding);
}

Type type_copy(Arena *arena, Type type)
{
    if (type.named)
        type.named = copy_definition(arena, type.named).named;
    return type;
}

static bool is_domain(const NamedType *named)
{
    return named && named->kind == NAMED_DOMAIN;
}

Type type_with_folding(Arena *arena, Type type, const Collation *folding)
{
    if (ELEMENT_OF(type.id) != TYPE_CITEXT)
        return type;
    if (is_domain(type.named)) {
        NamedType *domain = arena_memdup(arena, type.named, sizeof *domain);
        domain->base = type_with_folding(arena, domain->base, folding);
        type.named = domain;
    } else {
        type.named = citext_new(arena, folding).named;
    }
    return type;
}

const NamedType *named_of_elements(const NamedType *named)
{
    while (is_domain(named) && type_is_array(named->base.id))
        named = named->base.named;
    return named;
}

Type type_base(Type type)
{
    while (is_domain(type.named))
        type.named = type.named->base.named;
    return type;
}

bool type_is_array_of_domain(Type type)
{
    return type_is_array(type.id) && is_domain(type.named) && !type_is_array(type.named->base.id);
}

bool schema_is_standard(const Schema *schema)
{
    for (size_t i = 0; i < schema->count; i++) {
        if (!type_is_standard(schema->columns[i].type))
            return false;
    }
    return true;
}

const NamedType *type_definition(Type type)
{
    const NamedType *named = type_base(type).named;
    return named && named->kind != NAMED_CITEXT ? named : NULL;
}

bool type_same(Type a, Type b)
{
    const NamedType *x = type_definition(a), *y = type_definition(b);
    return a.id == b.id && (x == y || (x && y && strcmp(x->display, y->display) == 0));
}

bool type_refuse_carried(Type type, Error *err)
{
    return error_set(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                     "looking into a value of type %s is not supported",
                     type_definition(type)->display);
}

size_t enum_position(const NamedType *type, Bytes label)
{
    size_t low = 0, high = type->label_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = bytes_compare(label, bytes_str(type->labels[type->by_text[middle]]));
        if (order == 0)
            return type->by_text[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return type->label_count;
}

bool enum_check_label(const NamedType *type, Bytes label, Error *err)
{
    return enum_position(type, label) < type->label_count ||
           error_set(err, SQLSTATE_INVALID_TEXT, "invalid input value for enum %s: \"%.*s\"",
                     type->display, BYTES_ARGS(label));
}

Bytes enum_current_label(const NamedType *type, Bytes label)
{
    if (enum_position(type, label) < type->label_count)
        return label;
    for (size_t i = 0; i < type->rename_count; i++) {
        if (bytes_equal(label, bytes_str(type->renames[i].from)))
            label = bytes_str(type->renames[i].to);
    }
    return label;
}

const Type *type_set_find(const TypeSet *set, const char *schema, const char *name)
{
    for (size_t i = 0; set && i < set->count; i++) {
        const NamedType *named = set->types[i].named;
        if (strcmp(named->name, name) == 0 &&
            strcmp(named->schema ? named->schema : "public", schema ? schema : "public") == 0)
            return &set->types[i];
    }
    return NULL;
}

bool type_set_add(TypeSet *set, Arena *arena, Type type, Error *err)
{
    if (type_set_find(set, type.named->schema, type.named->name))
        return error_set(err, SQLSTATE_DUPLICATE_OBJECT, "type \"%s\" already exists",
                         type.named->display);
    *ARENA_PUSH(arena, set->types, set->count) = type;
    return true;
}
