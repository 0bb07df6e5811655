/*
 * Converts a stored mirror to a new list of columns, without any event. The mirror must not be open
 * meanwhile. A conversion that changes rows reads and writes each of them once.
 */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/state/store.h"
#include "freshet/types/named.h"

#define NO_OLD_COLUMN SIZE_MAX

/* Where one of the new columns gets its values. */
typedef struct ColumnConversion {
    size_t from;     /* the old column; or NO_OLD_COLUMN */
    Value fill;      /* for NO_OLD_COLUMN */
    bool is_recast;  /* each value is printed, and read as the new type */
    bool is_checked; /* some value may not suit the new column */
    bool is_in_doubt;
    const LabelRename *renames; /* applied in order to each value that is recast */
    size_t rename_count;
} ColumnConversion;

typedef struct MirrorConversion {
    Store *store;
    const char *prefix;
    Schema old;
    const SourceDef *source;         /* the new definition, with the same primary key */
    const ColumnConversion *columns; /* one for each of its columns */
} MirrorConversion;

/* Whether every stored value suits its new column. It changes nothing. */
bool mirror_can_convert(const MirrorConversion *conversion);

/*
 * The mirror emits nothing. Returns false if those that took its deltas can no longer follow it,
 * even if they read only columns that have stayed as they were.
 */
bool mirror_convert(const MirrorConversion *conversion);

/* Whether the mirror has had events that came without a schema. */
bool mirror_has_read_without_schema(Store *store, const char *prefix);
