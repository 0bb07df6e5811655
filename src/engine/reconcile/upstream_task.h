/* What each of the threads that ask the upstream databases is given. */
#pragma once

#include "engine/worker/engine_call.h"
#include "freshet/base/background.h"
#include "freshet/upstream/databases.h"

/* Makes the running definitions use those labels for an enum. It waits for the engine. */
typedef bool FollowEnum(void *context, const char *schema, const char *name,
                        const char *const *labels, size_t count, Error *err);

typedef struct UpstreamTaskOptions {
    const UpstreamConfigs *configs;
    EngineCalls *calls;
    FollowEnum *follow_enum;
    void *follow_context;
} UpstreamTaskOptions;

typedef struct UpstreamTask {
    UpstreamTaskOptions options;
    Background thread;
    Databases *databases; /* its own connections */
} UpstreamTask;

/* The threads' functions, each in the file of that name. `task` is an UpstreamTask. */
BackgroundFunction catalog_watch_run, value_lookups_run, reconciler_run;
