/* Counts the holders of an arena. */
#include "freshet/base/shared_arena.h"

#include "freshet/base/memory.h"

static void release(void *object)
{
    SharedArena *shared = object;
    if (--shared->holder_count > 0)
        return;
    arena_free(&shared->arena);
    free(shared);
}

SharedArena *shared_arena_new(Arena *holder)
{
    SharedArena *shared = MEM_NEW(SharedArena, 1);
    shared_arena_hold(shared, holder);
    return shared;
}

void shared_arena_hold(SharedArena *shared, Arena *holder)
{
    shared->holder_count++;
    arena_defer(holder, release, shared);
}
