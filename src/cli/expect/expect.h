/* Compares a replayed table with a CSV file, by type and in any order. */
#pragma once

#include "freshet/engine/replay.h"

enum { EXPECT_MAX_MB = 1024 };

/*
 * The file is as COPY ... CSV HEADER writes it, or as a spreadsheet saves that (docs/replay.md).
 * Prints the verdict and the rows that differ. Fails if the file cannot be read as that table's, or
 * can be read in two ways.
 */
bool expect_compare(RowCursor rows, const char *path, bool *equal, Error *err);
