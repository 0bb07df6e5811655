/*
 * A clock that moves only when a test moves it. A program that lists fake_clock.c among its sources
 * gets these in place of the functions of base/clock.c.
 */
#pragma once

#include "freshet/base/clock.h"

/* Both clocks move by that much. */
void fake_clock_advance(int64_t duration_ms);

/* Only the wall clock moves, as when an operator sets it. */
void fake_clock_set_wall_by(int64_t change_ms);
