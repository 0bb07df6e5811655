/*
 * A mirror's layout is a note in its state that describes the definition under which its rows are
 * stored. With it, the mirror can be converted when that definition is no longer at hand.
 */
#pragma once

#include "freshet/base/hash.h"
#include "freshet/catalog/definition.h"
#include "freshet/state/store.h"

/* This name is part of the stored format. */
#define LAYOUT_NOTE "layout"

typedef struct LayoutColumn {
    const char *name;
    const char *first_name; /* this and `generation` are as in column_history.h */
    uint32_t generation;
    Type type; /* without its collation and its NamedType */
    bool nullable;
    bool is_added;
    uint64_t default_hash; /* 0 if it has no default */
    ColumnOrigin origin;
    uint64_t encoding; /* a number for its ColumnEncoding and its length in bits */
    Name type_name;    /* of an enum or a carried type; otherwise both parts are empty */
    const char *const *labels;
    size_t label_count;
    size_t rename_count; /* how many of the enum's renames its values have had */
    bool is_unread;      /* events that were read before it was declared may have had it */
} LayoutColumn;

typedef struct MirrorLayout {
    uint64_t id;               /* random; it stays while tables can go on following the mirror */
    uint64_t conversion_count; /* how often the mirror has been converted or moved */
    const char *topic;
    uint64_t modes_hash;
    LayoutColumn *columns;
    size_t column_count;
    size_t *key;
    size_t key_count;
} MirrorLayout;

/* The layout of a new mirror. It borrows from `source`. */
MirrorLayout mirror_layout_of(Arena *arena, const SourceDef *source);

/* Whether rows and keys that are made for one definition are right for the other. */
bool mirror_layout_is_same(const SourceDef *a, const SourceDef *b);

Bytes mirror_layout_encode(Arena *arena, const MirrorLayout *layout);

/* Returns a layout without columns if `note` is empty. */
MirrorLayout mirror_layout_decode(Arena *arena, Bytes note);

/* The encoded layout of the mirror at `prefix`, which is borrowed; empty if it has none. */
Bytes mirror_layout_note(Store *store, const char *prefix);

static inline MirrorLayout mirror_layout_load(Arena *arena, Store *store, const char *prefix)
{
    return mirror_layout_decode(arena, mirror_layout_note(store, prefix));
}

/* It changes whenever the mirror's columns, or the labels of their enums, do. */
static inline uint64_t mirror_layout_hash(Store *store, const char *prefix)
{
    return hash_bytes(mirror_layout_note(store, prefix), 0);
}

void mirror_layout_save(Store *store, const char *prefix, const MirrorLayout *layout);
