/* Checks a source's declaration against its upstream tables. The layout must have no obstacle. */
#pragma once

#include "layout.h"

/* Fails if a table lacks a column that is not optional. */
bool declaration_check_columns(const Layout *layout, Error *err);

/* These two find TableFacts' `mismatch` and `mismatch_if_bare`. */
bool declaration_check(const Layout *layout, Error *err);
bool declaration_check_units(const Layout *layout, Error *err);
