/* Fetches particular rows from the upstream tables. */
#pragma once

#include "events.h"
#include "freshet/upstream/comparison.h"

/* As comparison_fetch_rows, but from the tables of that layout even if the catalog has changed. */
bool lookup_rows(const Layout *layout, EventMaker *maker, const Delta *wanted, Arena *arena,
                 FetchedRows *rows, Error *err);
