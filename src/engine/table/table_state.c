/*
 * The note has a hash of the ids of the mirrors, the sum of their conversion counts, and the number
 * of each essential operator. Those numbers shift when a scan gains or loses its projection.
 */
#include "table_state.h"

#include "engine/state/mirror_layout.h"
#include "engine/state/state_directory.h"
#include "freshet/base/hash.h"
#include "freshet/sql/plan_signature.h"
#include "freshet/state/subtree.h"

/* This name is part of the stored format. */
#define NOTE "inputs"

typedef struct StateInputs {
    uint64_t mirrors_hash;
    uint64_t conversion_count;
    size_t *operators;
    size_t operator_count;
} StateInputs;

void table_state_adopt_former(const Table *table, Arena *arena)
{
    Store *store = table->node.store;
    for (uint64_t slot = 0; slot < 2; slot++) {
        const char *former =
            state_table_prefix(arena, table->spec, table->target.former_build_id + slot);
        Bytes record;
        if (table->target.former_build_id != table->target.build_id &&
            state_get_record(store, former, &record))
            state_move(store, former,
                       state_table_prefix(arena, table->spec, table->target.build_id + slot));
    }
}

static StateInputs present_inputs(const Table *table, Arena *arena)
{
    StateInputs inputs = { 0 };
    for (size_t i = 0; i < table->source_count; i++) {
        MirrorLayout layout =
            mirror_layout_load(arena, table->node.store, table->sources[i]->node.prefix);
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

static void save(const Table *table, const StateInputs *inputs)
{
    Buf note = { 0 };
    buf_put_be64(&note, inputs->mirrors_hash);
    buf_put_varint(&note, inputs->conversion_count);
    for (size_t i = 0; i < inputs->operator_count; i++)
        buf_put_varint(&note, inputs->operators[i]);
    state_put_note(table->node.store, table->prefix, NOTE, buf_bytes(&note));
    buf_free(&note);
}

static bool load(const Table *table, Arena *arena, StateInputs *inputs)
{
    Bytes note;
    if (!state_get_note(table->node.store, table->prefix, NOTE, &note))
        return false;
    *inputs = (StateInputs){ .mirrors_hash = take_be64(&note) };
    inputs->conversion_count = take_varint(&note);
    while (note.len)
        *ARENA_PUSH(arena, inputs->operators, inputs->operator_count) = take_varint(&note);
    return true;
}

/* It goes by way of other names, since one operator's new number may be another's old one. */
static void renumber_operators(const Table *table, const StateInputs *old, const StateInputs *next,
                               Arena *arena)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < next->operator_count; i++) {
            const char *aside = arena_printf(arena, "%smoving/%zu/", table->prefix, i);
            const char *own = arena_printf(arena, "%sstate/%zu/", table->prefix,
                                           (pass ? next : old)->operators[i]);
            if (old->operators[i] != next->operators[i])
                subtree_move(&(Subtree){ .store = table->node.store, .prefix = pass ? aside : own },
                             pass ? own : aside);
        }
    }
}

static bool reads_replaced_mirror(const Table *table)
{
    for (size_t i = 0; i < table->source_count; i++) {
        if (table->sources[i]->repair.is_replaced)
            return true;
    }
    return false;
}

/* State without the note is older than conversions, and has followed the present mirrors. */
bool table_state_prepare(const Table *table)
{
    Arena arena = { 0 };
    StateInputs next = present_inputs(table, &arena), old = next;
    load(table, &arena, &old);
    bool is_kept = !reads_replaced_mirror(table) && old.mirrors_hash == next.mirrors_hash &&
                   old.operator_count == next.operator_count;
    if (is_kept)
        renumber_operators(table, &old, &next, &arena);
    else
        state_remove(table->node.store, table->prefix);
    save(table, &next);
    arena_free(&arena);
    return is_kept && old.conversion_count != next.conversion_count;
}

/*
 * A conversion changes the order of a scan. Failing rows, and rows that wait for ids, are stored
 * with all the columns of a source.
 */
bool table_state_depends_on_layout(const Table *table)
{
    const Pipeline *pipeline = table->node.pipeline;
    return table_node_is_scanning(&table->node) || pipeline_failure_count(pipeline) > 0 ||
           pipeline_wanted_count(pipeline) > 0;
}
