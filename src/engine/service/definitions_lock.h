/* The lock under which the stored definitions are changed, by one worker of a cluster at a time. */
#pragma once

#include "service_internal.h"

/* Like service_lock_locally. It also takes up the changes that other workers have made. */
bool service_lock(Service *service, Error *err);

/* If the stored definitions have changed, every other worker has been told when this returns. */
void service_unlock(Service *service);
