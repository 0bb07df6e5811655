/* Makes one enum, domain or extension type exist in the target. */
#pragma once

#include "target_types.h"

/* Returns the type's name in the target, without modifiers. */
const char *named_type_provide(Pg *pg, const NamedType *type, TypePolicy policy, Error *err);

/* Drops the types that have been replaced, once nothing uses them. */
bool named_type_drop_replaced(Pg *pg, Error *err);

/* How the target's enum differs from the declared one. */
typedef struct EnumDifference {
    bool is_reordered;   /* the labels that both have are in another order */
    bool has_more;       /* the target has labels that the declaration lacks */
    const char *changes; /* statements that rename and add labels; empty if none are needed */
} EnumDifference;

/* enum_labels.c. `name` is the enum's in the target. */
bool enum_labels_compare(Pg *pg, const NamedType *type, const char *name, EnumDifference *out,
                         Error *err);

/* Returns the labels as a list of literals. */
const char *enum_labels_sql(Pg *pg, const NamedType *type);
