/* An arena that lasts for as long as some other arena holds it. */
#pragma once

#include <stdatomic.h>

#include "freshet/base/arena.h"

typedef struct SharedArena {
    Arena arena;
    atomic_size_t holder_count;
} SharedArena;

SharedArena *shared_arena_new(Arena *holder);

/* Keeps it until `holder` is reset or freed. Holders may belong to different threads. */
void shared_arena_hold(SharedArena *shared, Arena *holder);
