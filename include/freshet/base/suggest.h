/*
 * Finds the known name that is nearest to a mistyped one, for a "Did you mean" hint. Call
 * suggestion_offer with each candidate, and then suggestion_hint.
 */
#pragma once

#include "freshet/base/error.h"

typedef struct Suggestion {
    const char *typed; /* the only member that the caller sets */
    const char *best;  /* NULL while nothing is near enough */
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *candidate);

/* Sets the hint 'Did you mean "..."?' and returns true, if a candidate was near enough. */
bool suggestion_hint(const Suggestion *suggestion, Error *err);
