/* A turn takes milliseconds, so the limit leaves room for a slow disk. */
#include "engine_watch.h"

#include "freshet/base/clock.h"
#include "freshet/base/load.h"
#include "freshet/engine/service_state.h"

enum { STUCK_AFTER_MS = 3000 };

void engine_watch_begin_turn(EngineWatch *watch, int64_t now_ms)
{
    watch->activity = "taking the outcomes of refreshes";
    watch->turn_ms = now_ms;
}

void engine_watch_note(EngineWatch *watch, const char *activity)
{
    watch->activity = activity;
}

void engine_watch_end_turn(EngineWatch *watch)
{
    watch->turn_ms = 0;
}

void engine_watch_note_saved(EngineWatch *watch)
{
    watch->has_saved = true;
}

/* The machine's load varies, and a turn that was found stuck must stay so until it ends. */
int64_t engine_watch_stuck_ms(EngineWatch *watch, Error *reason)
{
    int64_t now_ms = clock_steady_ms(), turn_ms = watch->turn_ms;
    int64_t age_ms = turn_ms ? now_ms - turn_ms : 0;
    if (age_ms < STUCK_AFTER_MS ||
        (turn_ms != watch->stuck_turn_ms && age_ms < load_stretch_ms(STUCK_AFTER_MS)))
        return 0;
    watch->stuck_turn_ms = turn_ms;
    error_fill(reason, SQLSTATE_ENGINE_STUCK,
               "the engine is stuck: it has finished no turn for %lld seconds, and is %s",
               (long long)(age_ms / 1000), (const char *)watch->activity);
    error_hint(reason, "See whether the disk of the state folder answers. If it does, restart the "
                       "worker, which loses nothing.");
    return age_ms;
}
