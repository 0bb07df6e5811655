/* A RawType is a CREATE TYPE, CREATE DOMAIN or CREATE COLLATION, as it was written. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/catalog/document.h"
#include "freshet/types/named.h"

typedef enum RawTypeKind {
    RAW_ENUM,
    RAW_DOMAIN,
    RAW_CARRIED, /* a composite, range or base type */
    RAW_COLLATION
} RawTypeKind;

typedef struct RawType {
    RawTypeKind kind;
    Name name;
    Span place;          /* where the name was written */
    const char **labels; /* of an enum */
    size_t label_count;
    const LabelRename *renames; /* only for project_build_with_enums */
    size_t rename_count;
    Span body; /* of the other kinds: what follows the name, without a domain's AS */
    Name base; /* the name with which a domain's body begins */
    /* The built-in collation that has a collation's rules; NULL if there can be none. */
    const char *equivalent;
    bool has_check; /* a domain has a CHECK */
    bool is_dumped; /* pg_dump wrote it */
} RawType;
