/*
 * Types that are not built into Freshet: enums, domains and carried types.
 *
 *   enum     TYPE_ENUM. A value is its label, so only its order depends on the list of labels.
 *   domain   Has the id, modifier and collation of its base type, and behaves as that type.
 *   carried  TYPE_CARRIED. A value is its text in PostgreSQL, which Freshet does not look into.
 *
 * A Type points to its NamedType, which never changes and lives as long as the arena that it was
 * made in. Two NamedTypes are the same type if they have the same name: see type_same.
 */
#pragma once

#include "freshet/types/value.h"

typedef enum NamedKind { NAMED_ENUM, NAMED_DOMAIN, NAMED_CARRIED, NAMED_CITEXT } NamedKind;

typedef struct LabelRename {
    const char *from, *to;
} LabelRename;

struct NamedType {
    NamedKind kind;
    const char *schema; /* NULL for a carried type that was written without one */
    const char *name;
    const char *display; /* for messages: qualified unless in public */
    const char *sql;     /* qualified, quoted if need be, and without modifiers */

    const char *const *labels; /* NAMED_ENUM: in the enum's order */
    size_t label_count;
    const uint32_t *by_text;    /* the positions of the labels, in byte order */
    const LabelRename *renames; /* oldest first; value_parse follows them for an unknown label */
    size_t rename_count;

    Type base;        /* NAMED_DOMAIN */
    bool constrained; /* it, or a domain under it, has CHECK or NOT NULL */

    const char *modifiers; /* NAMED_CARRIED: "(point,4326)", or "" */

    const Collation *folding; /* NAMED_CITEXT: see type_with_folding */
};

/*
 * These copy their arguments. A NULL `schema` means public for an enum or a domain.
 * type_new_enum fails if a label is repeated.
 */
bool type_new_enum(Arena *arena, const char *schema, const char *name, const char *const *labels,
                   size_t label_count, Type *out, Error *err);
Type type_new_domain(Arena *arena, const char *schema, const char *name, Type base,
                     bool constrained);

/* Returns the same enum, with copies of these renames. `type` must be what type_new_enum made. */
Type type_with_renames(Arena *arena, Type type, const LabelRename *renames, size_t count);

/* `modifiers` is SQL, with its parentheses, or NULL. */
Type type_new_carried(Arena *arena, const char *schema, const char *name, const char *modifiers);

/*
 * Makes a citext ignore case by the rules of `folding`, the database's default collation. Without
 * this it uses Unicode's simple mappings. Other types are returned as they are.
 */
Type type_with_folding(Arena *arena, Type type, const Collation *folding);

/* Returns the text in the form that a citext of this type is compared in. */
Bytes citext_fold(Type type, Bytes text, Arena *arena);

/* Returns a copy of the type whose NamedType lives as long as `arena`. The collation is shared. */
Type type_copy(Arena *arena, Type type);

/* Removes all domains from a type, or from the elements of an array. */
Type type_base(Type type);

bool type_is_array_of_domain(Type type);

/* Whether type_is_standard holds for all columns. */
bool schema_is_standard(const Schema *schema);

/* Returns the enum or the carried type behind any domains and arrays. NULL for other types. */
const NamedType *type_definition(Type type);

/* Whether a carried type may be a composite type, which is so unless its name is a known one. */
bool type_may_be_row(Type type);

/* Fails with the error that sends a query which looks into a carried value to full mode. */
bool type_refuse_carried(Type type, Error *err);

/* Returns a label's position in the enum, or `label_count` if the enum lacks it. */
size_t enum_position(const NamedType *type, Bytes label);

/* Fails with SQLSTATE_INVALID_TEXT unless the enum has the label. */
bool enum_check_label(const NamedType *type, Bytes label, Error *err);

/* Returns what a label is called now. That is the label itself, if the enum has it. */
Bytes enum_current_label(const NamedType *type, Bytes label);

/* The types that definitions have declared. It starts zeroed, and a NULL pointer is an empty set.
 */
struct TypeSet {
    Type *types; /* in the order in which they were added, so a domain follows its base type */
    size_t count;
};

/* Adds a type made by a type_new_ function. Fails if the set has a type of that name. */
bool type_set_add(TypeSet *set, Arena *arena, Type type, Error *err);

/* A NULL `schema` means public. Returns NULL if there is no such type. */
const Type *type_set_find(const TypeSet *set, const char *schema, const char *name);

/* A type as SQL names it, with the names that PostgreSQL's parser and pg_type use: "int4". */
typedef struct WrittenType {
    const char *schema; /* NULL if none is written */
    const char *name;
    const char *const *modifiers; /* each as text: "10", "point" */
    size_t modifier_count;
    bool is_array;
} WrittenType;

/*
 * Finds the type of a column or of a domain: a built-in type, then a type of the set, and otherwise
 * a carried type. A name without a schema is an error if it looks like a misspelling of a known
 * type, or is the name that another database has for one.
 */
bool type_resolve(Arena *arena, const TypeSet *set, const WrittenType *written, Type *out,
                  Error *err);
