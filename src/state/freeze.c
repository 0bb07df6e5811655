/* Freezes the dirty entries of a range, lists them, and thaws them after the checkpoint. */
#include "freeze.h"

#include "freshet/base/memory.h"

/* A visit to a random entry or segment costs about as much as a scan of this many slots. */
enum { RANDOM_ACCESS = 32 };

static void spend(size_t *work, size_t amount)
{
    *work -= MIN(*work, amount);
}

Freeze *contents_freeze(MapContents *contents)
{
    Freeze *freeze = contents->freeze = MEM_NEW(Freeze, 1);
    freeze->capacity = contents->unlisted_count = contents->dirty_count;
    freeze->slots = region_alloc(freeze->capacity * sizeof(Slot));
    freeze->next_hash = contents->first_hash;
    hash_table_mark_unlisted(&contents->table);
    contents->dirty_count = 0;
    contents->frozen = true;
    contents->on_disk = true;
    return freeze;
}

void contents_list_segment(MapContents *contents, uint64_t hash)
{
    Segment *segment = hash_table_segment(&contents->table, hash);
    if (!segment->unlisted)
        return;
    Freeze *freeze = contents->freeze;
    Slot *slots = freeze->slots + freeze->slot_count;
    size_t count = segment_take_dirty(segment, slots);
    if (count)
        *MEM_PUSH(freeze->runs, freeze->run_count) = (DiskChanges){ contents->id, slots, count };
    freeze->slot_count += count;
    contents->unlisted_count -= count;
}

bool contents_list(MapContents *contents, size_t *work)
{
    while (contents->unlisted_count && *work) {
        uint64_t hash = contents->freeze->next_hash;
        const Segment *segment = hash_table_segment(&contents->table, hash);
        spend(work, RANDOM_ACCESS + (segment->unlisted ? segment->size : 0));
        contents_list_segment(contents, hash);
        contents->freeze->next_hash = segment_end(segment, hash);
    }
    return contents->unlisted_count == 0;
}

/* Of the slots that were written, the thaw needs only the absent ones. */
void freeze_finish(Freeze *freeze, bool written)
{
    freeze->written = written;
    if (!written)
        return;
    size_t count = 0;
    for (size_t i = 0; i < freeze->slot_count; i++) {
        if (freeze->slots[i].ref & SLOT_ABSENT)
            freeze->slots[count++] = freeze->slots[i];
    }
    Slot *absent = count ? region_alloc(count * sizeof(Slot)) : NULL;
    if (absent)
        memcpy(absent, freeze->slots, count * sizeof(Slot));
    region_free(freeze->slots, freeze->capacity * sizeof(Slot));
    freeze->slots = absent;
    freeze->slot_count = freeze->capacity = count;
}

static void release(MapContents *contents, HashEntry *entry)
{
    heap_release(&contents->heap, entry, entry_size(entry));
}

static void thaw_slot(MapContents *contents, const Slot *frozen, bool written)
{
    Slot *slot = hash_table_find_entry(&contents->table, frozen->hash, slot_entry(frozen));
    if (!slot || slot->ref & SLOT_DIRTY) /* changed since the freeze */
        return;
    if (!written) {
        contents_mark_dirty(contents, slot);
    } else if (slot->ref & SLOT_ABSENT) {
        release(contents, slot_entry(slot));
        contents_remove_slot(contents, slot);
    }
}

bool contents_thaw(MapContents *contents, size_t *work)
{
    Freeze *freeze = contents->freeze;
    if (!freeze)
        return true;
    contents->frozen = false;
    for (; freeze->slot_count && *work; spend(work, RANDOM_ACCESS))
        thaw_slot(contents, &freeze->slots[--freeze->slot_count], freeze->written);
    for (; freeze->replaced_count && *work; spend(work, RANDOM_ACCESS))
        release(contents, freeze->replaced[--freeze->replaced_count]);
    if (freeze->slot_count || freeze->replaced_count)
        return false;
    freeze_free(freeze);
    contents->freeze = NULL;
    return true;
}

void freeze_free(Freeze *freeze)
{
    if (!freeze)
        return;
    region_free(freeze->slots, freeze->capacity * sizeof(Slot));
    free(freeze->runs);
    free(freeze->replaced);
    free(freeze);
}
