/*
 * A replay has no later events to wait for. So a doubt that would hold a worker's table makes the
 * replay fail.
 */
#pragma once

#include "steps.h"

/*
 * Call it after the last event. It settles the snapshots, and fails if a table reads a source or
 * column that is in doubt. With `accepts` it only warns.
 */
bool replay_check_doubts(const Steps *steps, Error *err);
