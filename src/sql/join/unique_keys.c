/* Infers the unique keys of a join. As in plan/infer.c, each must hold for all data. */
#include "join_internal.h"

/* Every key of one input can pair with every key of the other, so only the shortest are kept. */
enum { MAX_JOIN_KEYS = 8 };

/* Whether a join key fixes the column's value, given a row of the other input. */
static bool is_equated(const Join *join, size_t side, size_t column)
{
    for (size_t i = 0; i < join->key_count; i++) {
        if (infer_underlying_column(join->keys[i].sides[side]) == column)
            return true;
    }
    return false;
}

bool join_is_lookup(const Join *join, const PlanNode *input, size_t side)
{
    for (const UniqueKey *key = input->keys; key < input->keys + input->key_count; key++) {
        size_t equated = 0;
        while (equated < key->count && is_equated(join, side, key->columns[equated]))
            equated++;
        if (equated == key->count)
            return true;
    }
    return false;
}

static bool contains(const UniqueKey *whole, const UniqueKey *part)
{
    size_t found = 0;
    for (size_t i = 0; i < part->count; i++) {
        for (size_t k = 0; k < whole->count; k++)
            found += whole->columns[k] == part->columns[i];
    }
    return found == part->count;
}

/* Keeps the shortest keys first, and none that contains another. */
static void add_key(PlanNode *node, UniqueKey key)
{
    size_t kept = 0;
    for (size_t i = 0; i < node->key_count; i++) {
        if (contains(&key, &node->keys[i]))
            return;
    }
    for (size_t i = 0; i < node->key_count; i++) {
        if (!contains(&node->keys[i], &key))
            node->keys[kept++] = node->keys[i];
    }
    UniqueKey *slot = &node->keys[kept];
    for (; slot > node->keys && slot[-1].count > key.count; slot--)
        slot[0] = slot[-1];
    *slot = key;
    node->key_count = MIN(kept + 1, MAX_JOIN_KEYS);
}

/*
 * Concatenates a key of each input. For input `implied`, if any, it omits the columns that the
 * other input's row determines.
 */
static UniqueKey combine(Arena *arena, const PlanNode *node, const UniqueKey *const *keys,
                         size_t implied)
{
    UniqueKey key = { .columns = ARENA_NEW(arena, size_t, keys[0]->count + keys[1]->count) };
    for (size_t side = 0; side < JOIN_INPUTS; side++) {
        size_t first = side == JOIN_LEFT_INPUT ? 0 : node->inputs[JOIN_LEFT_INPUT]->schema.count;
        for (size_t i = 0; i < keys[side]->count; i++) {
            size_t column = keys[side]->columns[i];
            if (side != implied || !is_equated(node->join, side, column))
                key.columns[key.count++] = first + column;
        }
    }
    return key;
}

static bool can_be_all_null(const PlanNode *input, const UniqueKey *key)
{
    for (size_t i = 0; i < key->count; i++) {
        if (!input->schema.columns[key->columns[i]].nullable)
            return false;
    }
    return true;
}

/*
 * Padded rows all have the same NULLs, so a padded side's key determines nothing. In a full join,
 * a padded left row and a padded right one look alike if both of their keys are NULL.
 */
static void add_combinations(Arena *arena, PlanNode *node, const UniqueKey *const *keys)
{
    JoinKind kind = node->join->kind;
    if (kind != JOIN_FULL)
        add_key(node, combine(arena, node, keys, JOIN_RIGHT_INPUT));
    if (kind == JOIN_INNER)
        add_key(node, combine(arena, node, keys, JOIN_LEFT_INPUT));
    if (kind == JOIN_FULL &&
        !(can_be_all_null(node->inputs[0], keys[0]) && can_be_all_null(node->inputs[1], keys[1])))
        add_key(node, combine(arena, node, keys, JOIN_INPUTS));
}

void join_infer_keys(Arena *arena, PlanNode *node)
{
    const PlanNode *left = node->inputs[JOIN_LEFT_INPUT], *right = node->inputs[JOIN_RIGHT_INPUT];
    node->keys = ARENA_NEW(arena, UniqueKey, MAX_JOIN_KEYS + 1);
    for (size_t l = 0; l < left->key_count; l++) {
        if (!join_yields_pairs(node->join->kind)) {
            add_key(node, left->keys[l]);
            continue;
        }
        for (size_t r = 0; r < right->key_count; r++)
            add_combinations(arena, node, (const UniqueKey *[]){ &left->keys[l], &right->keys[r] });
    }
}
