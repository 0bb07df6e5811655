/* Compares mirrors with their tables in the upstream database, while both keep changing. */
#pragma once

#include "freshet/engine/verify.h"
#include "private_mirrors.h"

/* Adds to `out` an outcome for each source that the chosen tables read. */
void verify_upstream(PrivateMirrors *mirrors, const VerifyOptions *options, Arena *arena,
                     Verification *out);

/*
 * Returns the finding for a table or source that `err` kept from being checked, and clears `err`.
 */
VerifyFinding finding_unverified(Arena *arena, Error *err);
