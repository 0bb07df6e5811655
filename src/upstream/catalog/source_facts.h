/* Collects the facts about one source's tables. */
#pragma once

#include "layout.h"

/* Returns the fingerprint of a layout that has no obstacle. */
Bytes layout_fingerprint(const Layout *layout, Arena *arena);
