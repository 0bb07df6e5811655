/* Comparing a mirror with the table that it mirrors, while both change. */
#pragma once

#include "freshet/engine/verify.h"
#include "shadow.h"

/* Adds an outcome for each source of the chosen tables. */
bool against_run(Shadow *shadow, const VerifyOptions *options, Arena *arena, Verification *out,
                 Error *err);

/* The finding for what could not be checked because of this error, which it clears. */
Finding finding_unverified(Arena *arena, Error *err);
