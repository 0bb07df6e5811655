/*
 * A source can have several mirrors, since those of earlier definitions are kept until a new one
 * has caught up. Of those that can be converted, the one that has read furthest is taken.
 *
 * A conversion depends only on the mirror and the definition. So if no checkpoint saves it, it is
 * simply made again after a restart, and by `freshet verify`.
 */
#include "mirror_inherit.h"

#include <stdlib.h>

#include "add_columns.h"
#include "freshet/base/hash.h"
#include "freshet/base/log.h"
#include "freshet/kafka/offsets.h"
#include "layout_change.h"
#include "migrate_collated.h"
#include "mirror_draft.h"
#include "reused_names.h"
#include "state_directory.h"

typedef struct Heir {
    Arena arena;
    Store *store;
    const SourceDef *source;
    const char *prefix;
    TopicFollower topics;
} Heir;

typedef struct StoredMirror {
    const char *prefix;
    uint64_t rank; /* twice the sum of its offsets, plus one if it is the present definition's */
} StoredMirror;

static int compare_ranks(const void *a, const void *b)
{
    uint64_t first = ((const StoredMirror *)a)->rank, second = ((const StoredMirror *)b)->rank;
    return (first < second) - (first > second);
}

/* Lists the best first. A source's record begins with its offsets. */
static size_t list_mirrors(Arena *arena, Store *store, const char *prefix, StoredMirror **mirrors)
{
    const char **prefixes;
    size_t count = state_list_mirrors(store, prefix, arena, &prefixes);
    *mirrors = ARENA_NEW(arena, StoredMirror, count);
    for (size_t i = 0; i < count; i++) {
        Bytes record = { 0 };
        Offsets offsets = { 0 };
        state_get_record(store, prefixes[i], &record);
        offsets_decode(&offsets, &record);
        (*mirrors)[i] =
            (StoredMirror){ prefixes[i], 2 * offsets_distance(&(Offsets){ 0 }, &offsets) +
                                             (strcmp(prefixes[i], prefix) == 0) };
        offsets_free(&offsets);
    }
    qsort(*mirrors, count, sizeof **mirrors, compare_ranks);
    return count;
}

static bool is_key_column(const SourceDef *source, size_t column)
{
    for (size_t i = 0; i < source->key_count; i++) {
        if (source->key[i] == column)
            return true;
    }
    return false;
}

/*
 * A mirror from before there were layouts is known only by its fingerprint. That of the present
 * definition is tried, and then of each that lacks some of its last columns.
 */
static void label_older_mirror(Heir *heir)
{
    for (SourceDef narrow = *heir->source;; narrow.schema.count--) {
        migrate_collated_mirror(heir->store, &narrow);
        const char *prefix = state_source_prefix(&heir->arena, &narrow);
        Bytes record;
        if (state_get_record(heir->store, prefix, &record)) {
            MirrorLayout layout = mirror_layout_of(&heir->arena, &narrow);
            if (!mirror_layout_note(heir->store, prefix).len)
                mirror_layout_save(heir->store, prefix, &layout);
            return;
        }
        if (narrow.schema.count == 1 || is_key_column(&narrow, narrow.schema.count - 1))
            return;
    }
}

static void note_dropped_columns(const Heir *heir, const LayoutChange *change)
{
    for (size_t old = 0; old < change->old.column_count; old++) {
        size_t i = 0;
        while (i < change->next.column_count && change->columns[i].from != old)
            i++;
        if (i == change->next.column_count)
            add_columns_note_fields(heir->store, heir->prefix, change->old.columns[old].name);
    }
}

/* The backup is written whole after a conversion or a move, so it needs no journals. */
static void convert(Heir *heir, const char *from, LayoutChange *change)
{
    Store *store = heir->store;
    log_write(LOG_INFO, "source \"%s\": keeping its rows under its new definition",
              heir->source->name.display);
    store_drop(store, arena_printf(&heir->arena, STATE_NOT_BACKED_UP "%sjournal/", from));
    if (strcmp(from, heir->prefix) != 0)
        state_move(store, from, heir->prefix);
    if (strcmp(change->old.topic, heir->source->topic) != 0)
        heir->topics.adopt(store, heir->prefix, change->old.topic);
    MirrorConversion conversion =
        layout_change_conversion(&heir->arena, change, heir->source, store, heir->prefix);
    if (change->is_conversion && !mirror_convert(&conversion))
        change->next.id = random_u64();
    change->next.conversion_count++;
    note_dropped_columns(heir, change);
    for (size_t i = 0; i < change->next.column_count; i++) {
        if (change->columns[i].from == NO_OLD_COLUMN)
            reused_names_note_column(store, heir->prefix, heir->source, i);
    }
}

static bool try_mirror(Heir *heir, const char *from)
{
    Store *store = heir->store;
    const SourceDef *source = heir->source;
    MirrorLayout old = mirror_layout_load(&heir->arena, store, from);
    LayoutChange change;
    if (!layout_change_find(&heir->arena, &old, source, &change) ||
        (strcmp(old.topic, source->topic) != 0 &&
         !heir->topics.can_follow(store, from, old.topic, source)))
        return false;
    layout_change_find_doubts(&change, source, store, from);
    if (change.is_conversion || strcmp(from, heir->prefix) != 0) {
        MirrorConversion conversion =
            layout_change_conversion(&heir->arena, &change, source, store, from);
        if (!mirror_can_convert(&conversion))
            return false;
        convert(heir, from, &change);
    }
    mirror_layout_save(store, heir->prefix, &change.next);
    return true;
}

/* Whether the state under the prefix is the source's as it stands, which is the usual case. */
static bool has_present_layout(Heir *heir)
{
    MirrorLayout stored = mirror_layout_load(&heir->arena, heir->store, heir->prefix);
    LayoutChange change;
    return layout_change_find(&heir->arena, &stored, heir->source, &change) &&
           bytes_equal(mirror_layout_encode(&heir->arena, &change.next),
                       mirror_layout_note(heir->store, heir->prefix));
}

/* A mirror that has the source's fingerprint, but does not fit, is set aside to allow an undo. */
static void start_empty(Heir *heir)
{
    Bytes record;
    if (state_get_record(heir->store, heir->prefix, &record))
        state_move(heir->store, heir->prefix, state_unused_prefix(&heir->arena, heir->prefix));
    MirrorLayout layout = mirror_layout_of(&heir->arena, heir->source);
    mirror_layout_save(heir->store, heir->prefix, &layout);
}

static void take_best_mirror(Heir *heir)
{
    StoredMirror *mirrors;
    size_t count = list_mirrors(&heir->arena, heir->store, heir->prefix, &mirrors);
    for (size_t i = 0; i < count; i++) {
        if (mirror_layout_note(heir->store, mirrors[i].prefix).len)
            continue;
        label_older_mirror(heir);
        count = list_mirrors(&heir->arena, heir->store, heir->prefix, &mirrors);
        break;
    }
    for (size_t i = 0; i < count; i++) {
        if (try_mirror(heir, mirrors[i].prefix))
            return;
    }
    start_empty(heir);
}

bool mirror_inherit(Store *store, const SourceDef *source, const char *prefix, TopicFollower topics)
{
    Heir heir = { .store = store, .source = source, .prefix = prefix, .topics = topics };
    const char *draft = mirror_draft_adopt(store, prefix, &heir.arena);
    bool is_migrated = migrate_collated_mirror(store, source);
    if (!(draft && try_mirror(&heir, draft)) && !has_present_layout(&heir))
        take_best_mirror(&heir);
    arena_free(&heir.arena);
    return draft || is_migrated;
}

MirrorLayout mirror_inherit_layout(Arena *arena, Store *store, const SourceDef *source)
{
    const char *prefix = state_source_prefix(arena, source);
    StoredMirror *mirrors;
    if (!mirror_layout_note(store, prefix).len && list_mirrors(arena, store, prefix, &mirrors))
        prefix = mirrors[0].prefix;
    return mirror_layout_load(arena, store, prefix);
}
