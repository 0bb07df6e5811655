/* Hashes the keys of rows to shards. Stored state depends on this hash, so it must not change. */
#include "freshet/base/hash.h"
#include "freshet/expr/eval.h"
#include "freshet/ops/placement.h"

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* All integer types have one key form, so their values can stand for it. */
static void add_key(uint64_t *hashes, Type type, const Value *values, size_t count)
{
    if (type.id == TYPE_INT2 || type.id == TYPE_INT4 || type.id == TYPE_INT8) {
        for (size_t row = 0; row < count; row++)
            hashes[row] = mix(hashes[row], values[row].null ? 0 : (uint64_t)values[row].i);
        return;
    }
    Buf key = { 0 };
    for (size_t row = 0; row < count; row++) {
        key.len = 0;
        key_encode(type, values[row], &key);
        hashes[row] = mix(hashes[row], hash_bytes(buf_bytes(&key), 0));
    }
    buf_free(&key);
}

typedef struct Routing {
    const ShardRoute *route;
    size_t shard_count;
    uint8_t *shards;
} Routing;

static void route_slice(void *context, Eval *eval, size_t first)
{
    const Routing *routing = context;
    const ShardRoute *route = routing->route;
    size_t count = eval->input->count;
    uint64_t *hashes = ARENA_NEW(eval->arena, uint64_t, count);
    for (size_t i = 0; i < route->key_count; i++) {
        const Value *values = expr_eval(eval, route->keys[i]);
        if (eval->is_stopped)
            return;
        add_key(hashes, route->keys[i]->type, values, count);
    }

    /* A row whose key fails goes to the first shard, where its operator finds the same failure. */
    for (size_t row = 0; row < count; row++) {
        bool has_failed = eval->failures && eval->failures[row];
        routing->shards[first + row] =
            has_failed ? 0 : (uint8_t)((mix(hashes[row], 0) >> 32) * routing->shard_count >> 32);
    }
}

uint8_t *route_rows(const ShardRoute *route, const Delta *delta, size_t shard_count,
                    const Zone *zone, EvalWatch *watch, Arena *arena)
{
    Routing routing = { route, shard_count, ARENA_NEW(arena, uint8_t, delta->count) };
    Arena values = { 0 };
    eval_in_slices(&(Eval){ .arena = &values, .zone = zone, .input = delta, .watch = watch },
                   route_slice, &routing);
    arena_free(&values);
    return routing.shards;
}
