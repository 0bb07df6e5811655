/*
 * Lets other threads see that the engine is stuck: that one turn has gone on for too long. The time
 * between turns does not count, so an engine that is idle, starting or stopping is never stuck.
 */
#pragma once

#include <stdatomic.h>

#include "freshet/base/error.h"

/* It starts zeroed. Any thread may ask it, and the engine's calls the other functions. */
typedef struct EngineWatch {
    _Atomic int64_t turn_ms; /* when the present turn began, by the steady clock; 0 if none has */
    _Atomic(const char *) activity;
    _Atomic int64_t stuck_turn_ms; /* `turn_ms` of the last turn that was found stuck */
    atomic_bool has_saved;
} EngineWatch;

void engine_watch_begin_turn(EngineWatch *watch, int64_t now_ms);

/* `activity` is a constant that completes "the engine is", and names no source or table. */
void engine_watch_note(EngineWatch *watch, const char *activity);

/* Call it before the engine sleeps, and before work that is expected to take long. */
void engine_watch_end_turn(EngineWatch *watch);

/* The worker is stopping, and has saved all that it is going to. */
void engine_watch_note_saved(EngineWatch *watch);

/* For how long the engine has been in its turn, if it is stuck. Otherwise 0, with no reason. */
int64_t engine_watch_stuck_ms(EngineWatch *watch, Error *reason);
