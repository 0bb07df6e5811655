/*
 * The note has a hash of the ids of the mirrors, the sum of their conversion counts, and the number
 * of each essential operator. Those numbers shift when a scan gains or loses its projection.
 */
#include "table_state.h"

#include "freshet/base/hash.h"
#include "freshet/sql/plan_signature.h"
#include "freshet/state/subtree.h"
#include "mirror_layout.h"
#include "state_directory.h"

/* This name is part of the stored format. */
#define NOTE "inputs"

typedef struct StateInputs {
    uint64_t mirrors_hash;
    uint64_t conversion_count;
    size_t *operators;
    size_t operator_count;
} StateInputs;

void table_state_adopt_former(const TableNode *table, uint64_t former_build_id, uint64_t build_id)
{
    Arena arena = { 0 };
    for (uint64_t slot = 0; former_build_id != build_id && slot < 2; slot++) {
        const char *former = state_table_prefix(&arena, table->spec, former_build_id + slot);
        Bytes record;
        if (state_get_record(table->store, former, &record))
            state_move(table->store, former,
                       state_table_prefix(&arena, table->spec, build_id + slot));
    }
    arena_free(&arena);
}

static StateInputs present_inputs(const TableNode *table, Arena *arena)
{
    StateInputs inputs = { 0 };
    for (size_t i = 0; i < table->source_count; i++) {
        MirrorLayout layout = mirror_layout_load(arena, table->store, table->sources[i]->prefix);
        inputs.mirrors_hash =
            hash_bytes(bytes_of(&layout.id, sizeof layout.id), inputs.mirrors_hash);
        inputs.conversion_count += layout.conversion_count;
    }
    PlanList nodes = plan_list(arena, table->spec->plan);
    for (size_t i = 0; i < nodes.count; i++) {
        if (plan_node_is_essential(nodes.items[i]))
            *ARENA_PUSH(arena, inputs.operators, inputs.operator_count) = i;
    }
    return inputs;
}

static void save(Store *store, const char *prefix, const StateInputs *inputs)
{
    Buf note = { 0 };
    buf_put_be64(&note, inputs->mirrors_hash);
    buf_put_varint(&note, inputs->conversion_count);
    for (size_t i = 0; i < inputs->operator_count; i++)
        buf_put_varint(&note, inputs->operators[i]);
    state_put_note(store, prefix, NOTE, buf_bytes(&note));
    buf_free(&note);
}

static bool load(Store *store, const char *prefix, Arena *arena, StateInputs *inputs)
{
    Bytes note;
    if (!state_get_note(store, prefix, NOTE, &note))
        return false;
    *inputs = (StateInputs){ .mirrors_hash = take_be64(&note) };
    inputs->conversion_count = take_varint(&note);
    while (note.len)
        *ARENA_PUSH(arena, inputs->operators, inputs->operator_count) = take_varint(&note);
    return true;
}

/* It goes by way of other names, since one operator's new number may be another's old one. */
static void renumber_operators(Store *store, const char *prefix, const StateInputs *old,
                               const StateInputs *next, Arena *arena)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < next->operator_count; i++) {
            const char *aside = arena_printf(arena, "%smoving/%zu/", prefix, i);
            const char *own =
                arena_printf(arena, "%s%zu/", prefix, (pass ? next : old)->operators[i]);
            if (old->operators[i] != next->operators[i])
                subtree_move(&(Subtree){ .store = store, .prefix = pass ? aside : own },
                             pass ? own : aside);
        }
    }
}

/* State without the note is older than conversions, and has followed the present mirrors. */
bool table_state_prepare(const TableNode *table, const char *prefix)
{
    Arena arena = { 0 };
    StateInputs next = present_inputs(table, &arena), old = next;
    load(table->store, prefix, &arena, &old);
    bool is_kept =
        old.mirrors_hash == next.mirrors_hash && old.operator_count == next.operator_count;
    Bytes record;
    size_t shard_count = is_kept && state_get_record(table->store, prefix, &record)
                             ? table_node_record_shard_count(record)
                             : 0;
    for (size_t i = 0; i < shard_count; i++)
        renumber_operators(table->store, table_node_shard_prefix(&arena, prefix, i), &old, &next,
                           &arena);
    if (!is_kept)
        state_remove(table->store, prefix);
    save(table->store, prefix, &next);
    arena_free(&arena);
    return is_kept && old.conversion_count != next.conversion_count;
}

/*
 * A conversion changes the order of a scan. Failing rows, and rows that wait for ids, are stored
 * with all the columns of a source.
 */
bool table_state_depends_on_layout(const TableNode *table)
{
    return table_node_is_scanning(table) || table_node_failure_count(table) > 0 ||
           table_node_missing_id_count(table) > 0;
}
