/* The lock that lets only one worker of a cluster change the stored definitions at a time. */
#pragma once

#include "service_internal.h"

/*
 * Like service_lock_locally, but in a cluster it also takes the cluster's lock, and applies the
 * changes that other workers have made.
 */
bool service_lock(Service *service, Error *err);

/*
 * Unlocks. If the stored definitions have changed, it notifies the other workers before it returns.
 */
void service_unlock(Service *service);
