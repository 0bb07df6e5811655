/* Comparing a mirror with the table that it mirrors, while both change. */
#pragma once

#include "freshet/engine/verify.h"
#include "private_mirrors.h"

/* Adds an outcome for each source of the chosen tables. `audit` is of the source database. */
void verify_upstream(PrivateMirrors *mirrors, Audit *audit, const VerifyOptions *options,
                     Arena *arena, Verification *out);

/* The finding for what could not be checked because of this error, which it clears. */
Finding finding_unverified(Arena *arena, Error *err);
