/*
 * Moves drafts between prefixes in the store. A submitted draft waits under "next/NAME/", and its
 * record there begins with the prefix that the draft is meant for. "draft/" and "next/" are part of
 * the stored format.
 */
#include "mirror_draft.h"

#include <stdio.h>

#include "freshet/base/hash.h"
#include "freshet/state/subtree.h"
#include "mirror_layout.h"
#include "state_directory.h"

#define DRAFTS "draft/"

void mirror_draft_name(char prefix[DRAFT_PREFIX_SIZE])
{
    snprintf(prefix, DRAFT_PREFIX_SIZE, DRAFTS "%016llx/", (unsigned long long)random_u64());
}

void mirror_draft_drop_all(Store *store)
{
    store_drop(store, DRAFTS);
}

void mirror_draft_submit(Store *store, const char *draft_prefix, const char *prefix, Bytes record)
{
    Arena arena = { 0 };
    const char *next = state_source_family(&arena, "next", prefix);
    Bytes layout = arena_copy(&arena, mirror_layout_note(store, prefix));
    if (layout.len && !mirror_layout_note(store, draft_prefix).len)
        state_put_note(store, draft_prefix, LAYOUT_NOTE, layout);
    subtree_move(&(Subtree){ .store = store, .prefix = draft_prefix }, next);
    Buf submitted = { 0 };
    buf_put_sized(&submitted, bytes_str(prefix));
    buf_put_bytes(&submitted, record);
    state_put_record(store, next, buf_bytes(&submitted));
    buf_free(&submitted);
    arena_free(&arena);
}

const char *mirror_draft_adopt(Store *store, const char *source_prefix, Arena *arena)
{
    const char *next = state_source_family(arena, "next", source_prefix);
    Bytes record;
    if (!state_get_record(store, next, &record))
        return NULL;
    record = arena_copy(arena, record);
    const char *prefix = arena_string(arena, take_sized(&record));
    state_move(store, next, prefix);
    state_put_record(store, prefix, record);
    return prefix;
}
