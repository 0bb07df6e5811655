/*
 * All the structures whose names begin alike, seen as one set of entries: for copying state out of
 * a store and into another, whatever it means.
 *
 * An entry's path is "m" for a map or "i" for an index, the rest of the structure's name, a zero
 * byte, and the key.
 */
#pragma once

#include "freshet/state/map.h"

/* Set the first two members and zero the third. It must not be kept across a store_drop. */
typedef struct Subtree {
    Store *store;
    const char *prefix;
    Map *recent;
} Subtree;

typedef struct SubtreeEntry {
    Bytes path;
    Bytes value;
    bool present; /* otherwise it has been deleted */
} SubtreeEntry;

uint64_t subtree_count(const Subtree *tree);

/* `value` is borrowed as from a map. False for a path that is malformed, too. */
bool subtree_get(Subtree *tree, Bytes path, Bytes *value);

/* Puts or deletes. Returns false, and does nothing, if the path is malformed. */
bool subtree_set(Subtree *tree, const SubtreeEntry *entry);

/* Gives it the names of another prefix, in place of what had those. Its handles stay good. */
void subtree_move(const Subtree *tree, const char *prefix);

/*
 * From now on, notes in `journal` the path of every entry that is written or deleted. That ends
 * when the subtree or the journal is dropped, and does not outlast the process. The journal
 * must lie outside every watched subtree.
 */
void subtree_watch(const Subtree *tree, Map *journal);

/* The entry is borrowed for the call, which must not use the store. False ends the visit. */
typedef bool SubtreeVisitor(void *context, const SubtreeEntry *entry, Error *err);

/* These keep to the store's budget. The second gives the journal's entries as they are now. */
bool subtree_visit(Subtree *tree, SubtreeVisitor *visit, void *context, Error *err);
bool subtree_visit_changes(Subtree *tree, Map *journal, SubtreeVisitor *visit, void *context,
                           Error *err);
