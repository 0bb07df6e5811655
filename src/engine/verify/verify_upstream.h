/* Comparing a mirror with the table that it mirrors, while both change. */
#pragma once

#include "freshet/engine/verify.h"
#include "private_mirrors.h"

/* Adds an outcome for each source of the chosen tables. `verify_session` is of the source database.
 */
void verify_upstream(PrivateMirrors *mirrors, VerifySession *verify_session,
                     const VerifyOptions *options, Arena *arena, Verification *out);

/* The finding for what could not be checked because of this error, which it clears. */
VerifyFinding finding_unverified(Arena *arena, Error *err);
