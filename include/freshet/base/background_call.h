/*
 * Makes a library call that cannot be interrupted, such as connecting to a server, on a thread of
 * its own. The caller can then stop waiting for it, and the thread ends by itself.
 */
#pragma once

#include "freshet/base/background.h"

typedef struct BackgroundCall {
    const char *name; /* of the thread */
    BackgroundFunction *function;
    void *context;               /* must own all that `function` uses */
    BackgroundFunction *discard; /* frees the context of a call that was abandoned */
    const atomic_bool *stop;     /* NULL, or a flag that abandons the call */
    int64_t deadline_ms;         /* when it is abandoned, by the steady clock; or NEVER_MS */
} BackgroundCall;

/* Returns false if the call was abandoned. The caller must then not touch the context again. */
bool background_call(const BackgroundCall *call);
