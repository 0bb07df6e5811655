/*
 * A subtree is all the structures whose names start with one prefix, seen as a single set of
 * entries. It lets backups copy state out of one store and into another without interpreting it.
 *
 * An entry's path is "m" for a map or "i" for an index, the rest of the structure's name, a zero
 * byte, and the key.
 */
#pragma once

#include "freshet/state/map.h"

/* Set `store` and `prefix`, and zero `recent`. Do not keep a Subtree across a store_drop. */
typedef struct Subtree {
    Store *store;
    const char *prefix;
    Map *recent;
} Subtree;

typedef struct SubtreeEntry {
    Bytes path;
    Bytes value;
    bool present; /* false if the entry has been deleted */
} SubtreeEntry;

uint64_t subtree_count(const Subtree *tree);

/* `value` is borrowed, as from map_get. Returns false if the path is absent or malformed. */
bool subtree_get(Subtree *tree, Bytes path, Bytes *value);

/* Writes or deletes the entry. Returns false, and does nothing, if the path is malformed. */
bool subtree_set(Subtree *tree, const SubtreeEntry *entry);

/*
 * Renames the subtree's structures to start with `prefix`, after dropping those that already do.
 * Pointers to the renamed structures stay valid.
 */
void subtree_move(const Subtree *tree, const char *prefix);

/*
 * From now on, records in `journal` the path of every entry that is written or deleted. The
 * recording stops when the subtree or the journal is dropped, or when the process ends. The journal
 * must lie outside every watched subtree.
 */
void subtree_watch(const Subtree *tree, Map *journal);

/* The entry is borrowed for the call, which must not use the store. Return false to stop. */
typedef bool SubtreeVisitor(void *context, const SubtreeEntry *entry, Error *err);

/*
 * subtree_visit calls `visit` for every entry. subtree_visit_changes calls it for each path in the
 * journal, with the entry's current value. Both stay within the store's memory budget.
 */
bool subtree_visit(Subtree *tree, SubtreeVisitor *visit, void *context, Error *err);
bool subtree_visit_changes(Subtree *tree, Map *journal, SubtreeVisitor *visit, void *context,
                           Error *err);
