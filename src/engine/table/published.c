/* Stores what the target holds of a table. */
#include "published.h"

void published_init(PublishedState *state, size_t source_count, Arena *arena)
{
    *state = (PublishedState){ .offsets = ARENA_NEW(arena, Offsets, source_count),
                               .source_count = source_count };
}

void published_free(PublishedState *state)
{
    for (size_t i = 0; i < state->source_count; i++)
        offsets_free(&state->offsets[i]);
}

static void set_frontier(PublishedState *state, const Offsets *offsets, int64_t clock_us)
{
    for (size_t i = 0; i < state->source_count; i++)
        offsets_copy(&state->offsets[i], &offsets[i]);
    state->clock_us = clock_us;
}

void published_take_claim(PublishedState *state, const StoredTableState *claimed)
{
    set_frontier(state, claimed->offsets, claimed->clock_us);
    state->refresh_id = claimed->refresh_id;
    state->is_unpopulated = claimed->no_data;
    state->lacks_indexes_grants = claimed->lacks_indexes_grants;
}

void published_compare(PublishedState *state, const StoredTableState *claimed, bool is_same_build,
                       const Result *result)
{
    state->is_outdated = !is_same_build && !claimed->no_data;
    state->is_lost = claimed->refresh_id > 0 && !claimed->populated && !claimed->no_data;
    state->expected = claimed->checksum;
    state->is_recovering =
        !result->awaits_first_refresh && !checksum_equal(state->expected, result->published);
}

void published_end_recovery(PublishedState *state)
{
    state->is_recovering = false;
}

void published_note_sealed(PublishedState *state, const Publication *publication)
{
    set_frontier(state, publication->offsets, publication->clock_us);
}

void published_confirm(PublishedState *state, const Publication *publication)
{
    state->refresh_id = publication->refresh_id;
    state->is_outdated = state->is_lost = state->lacks_indexes_grants = false;
    state->is_unpopulated = publication->no_data;
}

void published_set_refresh_id(PublishedState *state, int64_t refresh_id)
{
    state->refresh_id = refresh_id;
}

void published_note_lost(PublishedState *state)
{
    state->is_outdated = state->is_lost = true;
}

void published_forget_offsets(PublishedState *state, size_t source)
{
    offsets_free(&state->offsets[source]);
}
