/*
 * A replay has no later events to wait for. So a doubt that would hold a worker's table fails it.
 */
#pragma once

#include "steps.h"

/*
 * Call it after the last event. It settles the snapshots, and fails if a table reads what is in
 * doubt. With `accepts` it only warns.
 */
bool replay_check_doubts(const Steps *steps, Error *err);
